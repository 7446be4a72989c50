//! A quantity as a case writes it.

use serde::Deserialize;

/// Such as `0.5` or `500m`.
#[derive(Deserialize)]
#[serde(untagged)]
pub enum Quantity {
    Number(serde_json::Number),
    Text(String),
}

impl schemars::JsonSchema for Quantity {
    fn schema_name() -> std::borrow::Cow<'static, str> {
        "Quantity".into()
    }

    fn json_schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
        schemars::json_schema!({"type": ["number", "string"], "minimum": 0})
    }
}

/// An API server gives every quantity as text.
pub fn quantity(amount: &Quantity) -> String {
    match amount {
        Quantity::Number(number) => number.to_string(),
        Quantity::Text(text) => text.clone(),
    }
}
