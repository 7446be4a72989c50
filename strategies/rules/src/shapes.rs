//! The fields of a pod, a node and a namespace, which `scripts/derive_types.py` writes.

use std::{collections::BTreeMap, sync::LazyLock};

type Fields = BTreeMap<&'static str, Shape>;

/// The file has a line for each type: its name, and then `field:shape` for each field.
static TYPES: LazyLock<BTreeMap<&str, Fields>> = LazyLock::new(|| {
    let lines = include_str!("fields.txt")
        .lines()
        .filter_map(|line| line.split_once(' '));
    BTreeMap::from_iter(lines.map(|(name, fields)| {
        let fields = fields.split(' ').filter_map(|field| field.split_once(':'));
        (
            name,
            fields.map(|(name, shape)| (name, Shape(shape))).collect(),
        )
    }))
});

/// `Type` for an object, `[]shape` for a list, `{}shape` for a map, `Time`, `Quantity`, OpenAPI's name
/// for a scalar, or `-` for any other value.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Shape(&'static str);

impl Shape {
    pub const POD: Self = Self("Pod");
    pub const NODE: Self = Self("Node");
    pub const NAMESPACE: Self = Self("Namespace");
    /// Also of what is not in the table.
    pub const PLAIN: Self = Self("-");

    pub fn is_time(self) -> bool {
        self.0 == "Time"
    }

    /// Whether it has parts.
    pub fn is_composite(self) -> bool {
        self.0.starts_with(['[', '{']) || TYPES.contains_key(self.0)
    }

    /// Whether the API server has it as text.
    pub fn is_text(self) -> bool {
        self.0 == "string" || self.0 == "Quantity"
    }

    /// As the table spells it.
    pub fn name(self) -> &'static str {
        self.0
    }

    /// Of a map's values.
    pub fn value(self) -> Option<Self> {
        self.0.strip_prefix("{}").map(Self)
    }

    /// Of a list's elements.
    pub fn element(self) -> Option<Self> {
        self.0.strip_prefix("[]").map(Self)
    }

    /// Of an object. Anything else has none.
    pub fn field_names(self) -> impl Iterator<Item = &'static str> {
        TYPES
            .get(self.0)
            .into_iter()
            .flat_map(Fields::keys)
            .copied()
    }

    /// Of what a key leads to in an object or a map.
    pub fn under(self, key: &str) -> Option<Self> {
        self.value()
            .or_else(|| TYPES.get(self.0)?.get(key).copied())
    }
}
