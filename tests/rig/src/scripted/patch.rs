//! Patches, as the API server applies them to the few lists that reseat changes.

use serde_json::{Value, json};

/// The key by which a strategic patch merges this list.
fn merge_key(list: &str) -> Option<&'static str> {
    match list {
        "ownerReferences" => Some("uid"),
        "schedulingGates" => Some("name"),
        _ => None,
    }
}

/// A null removes its key. The entries of a merged list come in the patch's order, before the others.
pub(super) fn apply(base: Value, patch: &Value, is_strategic: bool) -> Value {
    let Value::Object(patch) = patch else {
        return patch.clone();
    };
    let mut base = match base {
        Value::Object(base) => base,
        _ => Default::default(),
    };
    for (name, change) in patch {
        let known = base.remove(name).unwrap_or_default();
        let merged = match (merge_key(name).filter(|_| is_strategic), change) {
            (Some(key), Value::Array(changes)) => merge_list(known, changes, key),
            _ => apply(known, change, is_strategic),
        };
        if !merged.is_null() {
            base.insert(name.clone(), merged);
        }
    }
    base.into()
}

fn merge_list(known: Value, changes: &[Value], key: &str) -> Value {
    let mut others = known.as_array().cloned().unwrap_or_default();
    let mut merged = Vec::new();
    for change in changes {
        let known = others
            .extract_if(.., |entry| entry[key] == change[key])
            .next();
        if change["$patch"] != "delete" {
            merged.push(apply(known.unwrap_or_default(), change, true));
        }
    }
    merged.extend(others);
    if merged.is_empty() {
        Value::Null
    } else {
        json!(merged)
    }
}
