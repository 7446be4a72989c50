//! Reading the JSON that reseat and the API server give.

use super::Value;

pub fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// `namespace/name` of each entry, in order.
pub fn names(entries: &Value) -> Vec<String> {
    items(entries)
        .iter()
        .map(|entry| format!("{}/{}", text(&entry["namespace"]), text(&entry["name"])))
        .collect()
}
