//! The names that an expression may use, and how each function is called.
//!
//! The interpreter finds a wrong call only when it evaluates one, which would keep every pod.

use std::sync::LazyLock;

use cel::{
    IdedExpr,
    common::ast::{CallExpr, ComprehensionExpr, Expr, LiteralValue},
};

/// Each with how it is written.
pub(crate) const MACROS: [(&str, &str); 14] = [
    (
        "all",
        "list.all(x, condition) or map.all(key, value, condition)",
    ),
    ("bind", "cel.bind(name, value, expression)"),
    (
        "exists",
        "list.exists(x, condition) or map.exists(key, value, condition)",
    ),
    (
        "existsOne",
        "list.existsOne(x, condition) or map.existsOne(key, value, condition)",
    ),
    ("exists_one", "list.exists_one(x, condition)"),
    ("filter", "list.filter(x, condition)"),
    ("has", "has(object.field)"),
    ("map", "list.map(x, result)"),
    ("optFlatMap", "optional.optFlatMap(x, result)"),
    ("optMap", "optional.optMap(x, result)"),
    ("sortBy", "list.sortBy(x, key)"),
    ("transformList", "list.transformList(index, x, result)"),
    ("transformMap", "map.transformMap(key, value, result)"),
    (
        "transformMapEntry",
        "map.transformMapEntry(key, value, {newKey: newValue})",
    ),
];
pub(crate) const TYPES: [&str; 10] = [
    "bool",
    "bytes",
    "double",
    "int",
    "list",
    "map",
    "null_type",
    "string",
    "type",
    "uint",
];
/// The variable of a comprehension that only binds a name.
pub(crate) const UNUSED: &str = "#unused";

/// One line of `signatures.txt`, such as `<string>.split(string, int?) strings`.
pub(crate) struct Signature {
    /// The line without its result.
    pub spelling: &'static str,
    pub name: &'static str,
    pub is_method: bool,
    /// The receiver first. Each is a list of words for types, which ends in `?` if it may be left out.
    pub takes: Vec<&'static str>,
    pub gives: &'static str,
}

pub(crate) static SIGNATURES: LazyLock<Vec<Signature>> = LazyLock::new(|| {
    let read = |line: &'static str| {
        let (spelling, gives) = line.rsplit_once(' ')?;
        let (called, arguments) = spelling.strip_suffix(')')?.split_once('(')?;
        let method = called
            .strip_prefix('<')
            .and_then(|rest| rest.split_once(">."));
        let arguments = arguments.split(", ").filter(|word| !word.is_empty());
        Some(Signature {
            spelling,
            name: method.map_or(called, |(_, name)| name),
            is_method: method.is_some(),
            takes: method
                .map(|(receiver, _)| receiver)
                .into_iter()
                .chain(arguments)
                .collect(),
            gives,
        })
    };
    include_str!("signatures.txt")
        .lines()
        .filter_map(read)
        .collect()
});

/// A call, with a prefix such as `sets.` as part of its name.
pub(crate) struct Spelled<'a> {
    pub name: &'a str,
    pub is_method: bool,
    /// The receiver first.
    pub operands: Vec<&'a IdedExpr>,
}

impl<'a> Spelled<'a> {
    pub fn of(call: &'a CallExpr) -> Self {
        let prefixed = call.target.as_ref().and_then(|target| match &target.expr {
            Expr::Ident(prefix) => {
                let name = format!("{prefix}.{}", call.func_name);
                SIGNATURES.iter().find(|known| known.name == name)
            }
            _ => None,
        });
        let receiver = call.target.as_deref().filter(|_| prefixed.is_none());
        Self {
            name: prefixed.map_or(&call.func_name, |known| known.name),
            is_method: receiver.is_some(),
            operands: receiver.into_iter().chain(&call.args).collect(),
        }
    }

    /// False for an operator, and for what a macro has written.
    pub fn is_named(&self) -> bool {
        self.name.starts_with(char::is_alphabetic)
    }
}

/// Whether it is what `cel.bind` expands to.
pub(crate) fn is_binding(comprehension: &ComprehensionExpr) -> bool {
    comprehension.iter_var == UNUSED
}

/// The text, if the expression is a constant one.
pub(crate) fn literal(expression: &IdedExpr) -> Option<&str> {
    match &expression.expr {
        Expr::Literal(LiteralValue::String(text)) => Some(text.inner()),
        _ => None,
    }
}
