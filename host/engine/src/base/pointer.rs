//! JSON Pointers in which `*` stands for every element of an array.

use std::{borrow::Cow, fmt};

use serde::{
    Deserialize, Deserializer,
    de::{self, DeserializeSeed, IgnoredAny, MapAccess, SeqAccess, Visitor},
};
use serde_json::{Map, Value};

fn segments(pointer: &str) -> Vec<String> {
    pointer
        .split('/')
        .skip(1)
        .map(|segment| segment.replace("~1", "/").replace("~0", "~"))
        .collect()
}

fn escape(key: &str) -> String {
    key.replace('~', "~0").replace('/', "~1")
}

/// The pointer to one annotation.
pub fn annotation(key: &str) -> String {
    format!("/metadata/annotations/{}", escape(key))
}

/// The pointer to one label.
pub fn label(key: &str) -> String {
    format!("/metadata/labels/{}", escape(key))
}

/// Whether everything that `inner` reaches lies within `outer`. A last segment `-` reaches only the shape of its parent.
pub fn covers(outer: &str, inner: &str) -> bool {
    let outer = segments(outer);
    let inner = segments(inner);
    let same = |(a, b): (&String, &String)| a == b || (a == "*" && b.parse::<usize>().is_ok());
    match inner.split_last() {
        Some((last, parent)) if last == "-" => outer.iter().zip(parent).all(same),
        _ => outer.len() <= inner.len() && outer.iter().zip(&inner).all(same),
    }
}

/// The value at `pointer`; with a `*`, the array of all matches.
pub fn get(value: &Value, pointer: &str) -> Option<Value> {
    let path = segments(pointer);
    let mut found = vec![value];
    for segment in &path {
        found = found
            .into_iter()
            .flat_map(|value| children(value, segment))
            .collect();
    }
    if path.iter().any(|segment| segment == "*") {
        (!found.is_empty()).then(|| found.into_iter().cloned().collect())
    } else {
        found.pop().cloned()
    }
}

fn children<'a>(value: &'a Value, segment: &str) -> Vec<&'a Value> {
    match value {
        Value::Array(items) if segment == "*" => items.iter().collect(),
        Value::Array(items) => segment
            .parse()
            .ok()
            .and_then(|at: usize| items.get(at))
            .into_iter()
            .collect(),
        _ => value.get(segment).into_iter().collect(),
    }
}

/// Cuts objects down to what a set of pointers reaches, keeping their shape.
#[derive(Clone, Debug, Default)]
pub struct Projection {
    whole: bool,
    children: Vec<(String, Projection)>,
}

impl Projection {
    /// Keeps everything below each of the pointers.
    pub fn new<S: AsRef<str>>(pointers: impl IntoIterator<Item = S>) -> Self {
        let mut root = Self::default();
        for pointer in pointers {
            let mut at = &mut root;
            for segment in segments(pointer.as_ref()) {
                let known = at.children.iter().position(|(name, _)| *name == segment);
                let index = known.unwrap_or_else(|| {
                    at.children.push((segment, Self::default()));
                    at.children.len() - 1
                });
                at = &mut at.children[index].1;
            }
            at.whole = true;
        }
        root
    }

    /// A copy of `value` with only what is kept.
    pub fn apply(&self, value: &Value) -> Value {
        Rules(vec![self]).deserialize(value).unwrap_or_default()
    }

    /// What is kept of a JSON text. The rest is skipped, and never built.
    pub fn read(&self, json: &str) -> serde_json::Result<Value> {
        Rules(vec![self]).deserialize(&mut serde_json::Deserializer::from_str(json))
    }
}

/// Several rules can reach one element: `*` and its index.
struct Rules<'a>(Vec<&'a Projection>);

#[derive(Deserialize)]
struct MapKey<'a>(#[serde(borrow)] Cow<'a, str>);

impl Rules<'_> {
    fn below(&self, matches: impl Fn(&str) -> bool) -> Self {
        let children = self.0.iter().flat_map(|rule| &rule.children);
        Self(
            children
                .filter(|(name, _)| matches(name))
                .map(|(_, rule)| rule)
                .collect(),
        )
    }
}

impl<'de> DeserializeSeed<'de> for Rules<'_> {
    type Value = Value;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<Value, D::Error> {
        if self.0.iter().any(|rule| rule.whole) {
            Value::deserialize(deserializer)
        } else {
            deserializer.deserialize_any(self)
        }
    }
}

/// A value that has no parts becomes null where only a part of it is kept.
macro_rules! visit_as_null {
    ($($method:ident($($kind:ty)?)),*) => {
        $(fn $method<E: de::Error>(self $(, _: $kind)?) -> Result<Value, E> {
            Ok(Value::Null)
        })*
    };
}

impl<'de> Visitor<'de> for Rules<'_> {
    type Value = Value;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("JSON")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<Value, A::Error> {
        let mut kept = Map::new();
        while let Some(MapKey(key)) = entries.next_key()? {
            let rules = self.below(|name| name == key);
            if rules.0.is_empty() {
                entries.next_value::<IgnoredAny>()?;
            } else {
                kept.insert(key.into_owned(), entries.next_value_seed(rules)?);
            }
        }
        Ok(kept.into())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Value, A::Error> {
        let mut kept = Vec::new();
        while let Some(item) = items
            .next_element_seed(self.below(|name| name == "*" || name.parse() == Ok(kept.len())))?
        {
            kept.push(item);
        }
        Ok(kept.into())
    }

    visit_as_null!(
        visit_unit(),
        visit_bool(bool),
        visit_i64(i64),
        visit_u64(u64),
        visit_f64(f64),
        visit_str(&str)
    );
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_projection_keeps_only_what_is_pointed_at() {
        let pod = json!({"a/b": 1, "env": 2, "list": [{"x": 1, "y": 2}, {"x": 3, "y": 4}]});
        let kept = Projection::new(["/a~1b", "/list/*/x", "/list/1/y", "/absent"]).apply(&pod);
        assert_eq!(
            kept,
            json!({"a/b": 1, "list": [{"x": 1}, {"x": 3, "y": 4}]})
        );
        assert_eq!(get(&kept, "/list/*/x"), Some(json!([1, 3])));
        assert_eq!(get(&kept, "/list/0/y"), None);
    }

    #[test]
    fn a_grant_covers_what_is_below_it_and_nothing_beside_it() {
        assert!(covers("/spec/containers", "/spec/containers/*/ports"));
        assert!(!covers("/spec/containers/*/ports", "/spec/containers"));
        assert!(!covers("/spec/host", "/spec/hostNetwork"));
    }
}
