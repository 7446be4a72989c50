//! The JSON Schema of a whole policy, for editors.

use serde_json::{Value, json};

use super::{
    Catalog, evictor,
    profile::full_schema,
    strays::{EVICTOR_SCHEMA, POLICY_SCHEMA},
    v1alpha2,
};

/// The v1alpha2 format, with each plugin's arguments chosen by its name.
pub fn editor_schema(catalog: &dyn Catalog) -> Value {
    let plugins = catalog
        .descriptions()
        .into_iter()
        .map(|plugin| (plugin.name.as_str(), full_schema(plugin)));
    let by_name = [(evictor::NAME, EVICTOR_SCHEMA.clone())].into_iter().chain(plugins).map(|(name, mut args)| {
        if let Some(args) = args.as_object_mut() {
            args.remove("$schema");
        }
        json!({"if": {"properties": {"name": {"const": name}}}, "then": {"properties": {"args": args}}})
    });
    let mut schema = POLICY_SCHEMA.clone();
    schema["required"] = json!(["apiVersion", "kind"]);
    schema["properties"]["apiVersion"] = json!({"const": v1alpha2::API_VERSION});
    schema["properties"]["kind"] = json!({"const": "DeschedulerPolicy"});
    schema["properties"]["profiles"]["items"]["properties"]["pluginConfig"]["items"]["allOf"] =
        by_name.collect();
    schema
}
