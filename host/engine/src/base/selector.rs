//! Labels, and selectors in both of Kubernetes' forms.

use std::{collections::BTreeMap, fmt, str::FromStr};

use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, de};

use crate::base::text::Text;

/// A small map in key order.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Labels(Box<[(Text, Text)]>);

impl Labels {
    /// The value under `key`, compared by address.
    pub fn get(&self, key: &Text) -> Option<&Text> {
        self.iter()
            .find(|(name, _)| name == key)
            .map(|(_, value)| value)
    }

    /// As [`Self::get`], for a key that is not shared.
    pub fn find(&self, key: &str) -> Option<&Text> {
        self.iter()
            .find(|(name, _)| *name == key)
            .map(|(_, value)| value)
    }

    /// In key order.
    pub fn iter(&self) -> std::slice::Iter<'_, (Text, Text)> {
        self.0.iter()
    }

    /// Whether there is no entry.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

impl FromIterator<(Text, Text)> for Labels {
    fn from_iter<I: IntoIterator<Item = (Text, Text)>>(pairs: I) -> Self {
        let mut pairs: Box<[_]> = pairs.into_iter().collect();
        pairs.sort_unstable();
        Self(pairs)
    }
}

impl<'de> Deserialize<'de> for Labels {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Visitor;
        impl<'de> de::Visitor<'de> for Visitor {
            type Value = Labels;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("a map of strings")
            }

            fn visit_map<A: de::MapAccess<'de>>(self, mut map: A) -> Result<Labels, A::Error> {
                std::iter::from_fn(|| map.next_entry().transpose()).collect()
            }
        }
        deserializer.deserialize_map(Visitor)
    }
}

/// How a requirement holds a label against its values.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Deserialize)]
pub enum Operator {
    /// The label has one of the values.
    In,
    /// The label is absent, or has none of the values.
    NotIn,
    /// The label is present.
    Exists,
    /// The label is absent.
    DoesNotExist,
    /// The label is a greater whole number.
    Gt,
    /// The label is a smaller whole number.
    Lt,
}

/// One condition on one label.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Deserialize)]
#[serde(from = "LabelSelectorRequirement")]
pub struct Requirement {
    /// The label's.
    pub key: Text,
    test: Test,
}

/// Nearly every requirement has one value, which then needs no memory of its own.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
enum Test {
    One(Operator, Text),
    Other(Operator, Box<Box<[Text]>>),
}

#[derive(Deserialize)]
struct LabelSelectorRequirement {
    key: Text,
    operator: Operator,
    #[serde(default)]
    values: Vec<Text>,
}

impl From<LabelSelectorRequirement> for Requirement {
    fn from(written: LabelSelectorRequirement) -> Self {
        Self::new(written.key, written.operator, written.values)
    }
}

impl Requirement {
    /// It is not validated.
    pub fn new(key: Text, operator: Operator, values: Vec<Text>) -> Self {
        let test = match <[Text; 1]>::try_from(values) {
            Ok([value]) => Test::One(operator, value),
            Err(values) => Test::Other(operator, Box::new(values.into())),
        };
        Self { key, test }
    }

    /// A requirement with a single value.
    pub fn one(key: &Text, operator: Operator, value: &Text) -> Self {
        Self {
            key: key.clone(),
            test: Test::One(operator, value.clone()),
        }
    }

    /// How the label is compared.
    pub fn operator(&self) -> Operator {
        let (Test::One(operator, _) | Test::Other(operator, _)) = self.test;
        operator
    }

    /// What it is compared with.
    pub fn values(&self) -> &[Text] {
        match &self.test {
            Test::One(_, value) => std::slice::from_ref(value),
            Test::Other(_, values) => values,
        }
    }

    /// Whether a label with this value, or an absent one, meets the requirement.
    pub fn admits(&self, value: Option<&Text>) -> bool {
        let order = || {
            Some(
                value?
                    .parse::<i64>()
                    .ok()?
                    .cmp(&self.values().first()?.parse().ok()?),
            )
        };
        match self.operator() {
            Operator::In => value.is_some_and(|value| self.values().contains(value)),
            Operator::NotIn => !value.is_some_and(|value| self.values().contains(value)),
            Operator::Exists => value.is_some(),
            Operator::DoesNotExist => value.is_none(),
            Operator::Gt => order().is_some_and(|order| order.is_gt()),
            Operator::Lt => order().is_some_and(|order| order.is_lt()),
        }
    }

    /// The API server's rules, for selectors that never passed through it.
    fn validate(&self) -> Result<(), String> {
        let (key, operator, values) = (&self.key, self.operator(), self.values());
        let word = |text: &str, limit| {
            let edge = |c: char| c.is_ascii_alphanumeric();
            let inner = text.chars().all(|c| edge(c) || "-_.".contains(c));
            text.len() <= limit && inner && text.starts_with(edge) && text.ends_with(edge)
        };
        let (prefix, name) = key
            .split_once('/')
            .map_or((None, key.as_str()), |(prefix, name)| (Some(prefix), name));
        if !word(name, 63) || prefix.is_some_and(|prefix| !word(prefix, 253)) {
            return Err(format!(
                "{key:?} is not a label key; write one such as app or example.com/tier"
            ));
        }
        if let Some(value) = values
            .iter()
            .find(|value| !value.is_empty() && !word(value, 63))
        {
            return Err(format!(
                "{value:?} is not a label value; use up to 63 letters, digits, '-', '_' and '.'"
            ));
        }
        match (operator, values) {
            (Operator::In | Operator::NotIn, []) => Err(format!(
                "{operator:?} on {key} has no values; list at least one"
            )),
            (Operator::Exists | Operator::DoesNotExist, [_, ..]) => Err(format!(
                "{operator:?} on {key} takes no values; remove them"
            )),
            (Operator::Gt | Operator::Lt, [value]) if value.parse::<i64>().is_err() => Err(
                format!("{key} is compared with {value:?}; write a whole number"),
            ),
            _ => Ok(()),
        }
    }
}

/// Requirements that must all hold, so the empty selector matches everything.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Deserialize)]
#[serde(from = "LabelSelector")]
pub struct Selector(pub Box<[Requirement]>);

/// Selects by labels. Every entry must hold.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct LabelSelector {
    #[schemars(with = "BTreeMap<String, String>")]
    match_labels: Labels,
    #[schemars(schema_with = "expressions_schema")]
    match_expressions: Vec<Requirement>,
}

fn expressions_schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
    schemars::json_schema!({"type": "array", "items": {
        "type": "object",
        "required": ["key", "operator"],
        "properties": {
            "key": {"type": "string"},
            "operator": {"enum": ["In", "NotIn", "Exists", "DoesNotExist"]},
            "values": {"type": "array", "items": {"type": "string"}},
        },
    }})
}

impl From<LabelSelector> for Selector {
    fn from(written: LabelSelector) -> Self {
        let equal = written
            .match_labels
            .iter()
            .map(|(key, value)| Requirement::one(key, Operator::In, value));
        Self(equal.chain(written.match_expressions).collect())
    }
}

impl Selector {
    /// Whether every requirement holds.
    pub fn matches(&self, labels: &Labels) -> bool {
        self.0
            .iter()
            .all(|requirement| requirement.admits(labels.get(&requirement.key)))
    }

    /// Fails with a sentence if the API server would refuse it.
    pub fn validate(&self) -> Result<(), String> {
        self.0.iter().try_for_each(Requirement::validate)
    }

    /// Adds a requirement for each of `keys` that `labels` has, as `matchLabelKeys` does. The API server
    /// does that once, at creation, so a key that is here already keeps its value from then.
    pub fn narrow(&mut self, keys: &[Text], operator: Operator, labels: &Labels) {
        let is_merged = |key: &Text| {
            self.0.iter().any(|rule| {
                rule.key == *key && rule.operator() == operator && rule.values().len() == 1
            })
        };
        let added: Vec<_> = keys
            .iter()
            .filter(|key| !is_merged(key))
            .filter_map(|key| Some(Requirement::one(key, operator, labels.get(key)?)))
            .collect();
        if !added.is_empty() {
            self.0 = self.0.iter().cloned().chain(added).collect();
        }
    }
}

/// The form of `kubectl -l`: `a=b,c!=d,e in (f,g),!h`.
impl FromStr for Selector {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        if text.trim().is_empty() {
            return Ok(Self::default());
        }
        let mut in_list = false;
        let clauses = text.split(|c| {
            in_list = c == '(' || (in_list && c != ')');
            c == ',' && !in_list
        });
        let parsed = clauses
            .map(|text| clause(text.trim()))
            .collect::<Option<_>>()
            .map(Self);
        let selector = parsed.ok_or_else(|| {
            format!("{text:?} is not a selector; write one such as pool=blue,zone in (a,b)")
        })?;
        selector.validate()?;
        Ok(selector)
    }
}

fn clause(text: &str) -> Option<Requirement> {
    let requirement = |key: &str, operator, values: &[&str]| {
        let values = values.iter().map(|value| value.trim().into());
        Requirement::new(key.trim().into(), operator, values.collect())
    };
    if let Some((head, list)) = text.split_once('(') {
        let values: Vec<_> = list.strip_suffix(')')?.split(',').collect();
        return match head.split_whitespace().collect::<Vec<_>>()[..] {
            [key, "in"] => Some(requirement(key, Operator::In, &values)),
            [key, "notin"] => Some(requirement(key, Operator::NotIn, &values)),
            _ => None,
        };
    }
    let signs = [
        ("!=", Operator::NotIn),
        ("==", Operator::In),
        ("=", Operator::In),
        (">", Operator::Gt),
        ("<", Operator::Lt),
    ];
    let compared = signs.iter().find_map(|(sign, operator)| {
        text.split_once(sign)
            .map(|(key, value)| requirement(key, *operator, &[value]))
    });
    compared.or_else(|| match text.strip_prefix('!') {
        Some(key) => Some(requirement(key, Operator::DoesNotExist, &[])),
        None => Some(requirement(text, Operator::Exists, &[])),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_operator_of_the_text_form_works() {
        let labels = [("pool", "blue"), ("cores", "8")]
            .into_iter()
            .map(|(k, v)| (k.into(), v.into()))
            .collect();
        for (text, matches) in [
            ("", true),
            ("pool = blue, !gpu", true),
            ("pool==red", false),
            ("pool in (red, blue),cores>4", true),
            ("pool notin (blue)", false),
            ("zone!=a,pool", true),
            ("cores<8", false),
        ] {
            assert_eq!(
                text.parse::<Selector>()
                    .map(|selector| selector.matches(&labels)),
                Ok(matches),
                "{text}"
            );
        }
    }

    #[test]
    fn malformed_selectors_are_refused() {
        for text in ["pool: blue", "a in (b", "a,,b", "=b", "a>b", "a within (b)"] {
            assert!(text.parse::<Selector>().is_err(), "{text}");
        }
    }
}
