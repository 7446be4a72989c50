//! The table of messages, which `scripts/derive_types.py` writes.
//!
//! A line is a message's name, and then `number:name:shape` for each field. A shape is a message or
//! a scalar, after `[]` for a list, `{}` for a map, or `?` if JSON leaves its zero out. A field
//! without a name is a message whose fields JSON has inline.

use std::sync::LazyLock;

/// One type of message.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Message(usize);

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Shape {
    Text,
    Int,
    Bool,
    Time,
    Quantity,
    IntOrText,
    Message(Message),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Arity {
    One,
    OneUnlessZero,
    List,
    Map,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Field {
    pub name: &'static str,
    pub arity: Arity,
    pub shape: Shape,
}

const TABLE: &str = include_str!("messages.txt");

/// In order.
static NAMES: LazyLock<Vec<&str>> = LazyLock::new(|| {
    TABLE
        .lines()
        .filter_map(|line| line.split(' ').next())
        .collect()
});

/// By message, and then by number.
static FIELDS: LazyLock<Vec<Vec<Option<Field>>>> =
    LazyLock::new(|| TABLE.lines().map(fields_of).collect());

fn fields_of(line: &'static str) -> Vec<Option<Field>> {
    let mut fields = Vec::new();
    for (number, field) in line.split(' ').skip(1).filter_map(parse_field) {
        fields.resize(fields.len().max(number + 1), None);
        fields[number] = Some(field);
    }
    fields
}

fn parse_field(text: &'static str) -> Option<(usize, Field)> {
    let (number, rest) = text.split_once(':')?;
    let (name, shape) = rest.split_once(':')?;
    let marks = [
        ("?", Arity::OneUnlessZero),
        ("[]", Arity::List),
        ("{}", Arity::Map),
        ("", Arity::One),
    ];
    let (shape, arity) = marks
        .into_iter()
        .find_map(|(mark, arity)| Some((shape.strip_prefix(mark)?, arity)))?;
    let shape = match shape {
        "text" => Shape::Text,
        "int" => Shape::Int,
        "bool" => Shape::Bool,
        "time" => Shape::Time,
        "quantity" => Shape::Quantity,
        "intOrText" => Shape::IntOrText,
        message => Shape::Message(Message::named(message)?),
    };
    Some((number.parse().ok()?, Field { name, arity, shape }))
}

impl Message {
    /// By its group's first label and its name, such as `core.Pod` or `meta.Status`.
    pub fn named(name: &str) -> Option<Self> {
        NAMES.binary_search(&name).ok().map(Self)
    }

    /// By number.
    pub(super) fn fields(self) -> &'static [Option<Field>] {
        &FIELDS[self.0]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_entry_of_the_table_is_understood() {
        assert!(NAMES.is_sorted());
        for entry in TABLE.lines().flat_map(|line| line.split(' ').skip(1)) {
            assert!(parse_field(entry).is_some(), "{entry}");
        }
    }
}
