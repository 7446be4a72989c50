//! Rules in CEL beside a real API server.

use std::{collections::BTreeMap, fs};

use crate::support::*;

/// Writes the table that `strategies/rules/src/shapes.rs` reads.
struct FieldTable<'a> {
    schemas: &'a Value,
    types: BTreeMap<String, String>,
}

impl FieldTable<'_> {
    fn shape(&mut self, schema: &Value) -> String {
        if let Some(only) = schema["allOf"].get(0) {
            self.shape(only)
        } else if let Some(reference) = schema["$ref"].as_str() {
            self.named(reference.trim_start_matches("#/components/schemas/"))
        } else if let Some(element) = schema.get("items") {
            format!("[]{}", self.shape(element))
        } else if let Some(value) = schema.get("additionalProperties") {
            format!("{{}}{}", self.shape(value))
        } else {
            let scalar = ["string", "integer", "boolean"]
                .into_iter()
                .find(|name| schema["type"] == *name);
            scalar.unwrap_or("-").into()
        }
    }

    fn named(&mut self, full_name: &str) -> String {
        let name = full_name.rsplit('.').next().unwrap_or_default();
        match self.schemas[full_name]["properties"].as_object() {
            Some(fields) => {
                let fields = BTreeMap::from_iter(fields).into_iter();
                let fields = Vec::from_iter(
                    fields.map(|(field, schema)| format!("{field}:{}", self.shape(schema))),
                );
                self.types.insert(name.into(), fields.join(" "));
                name.into()
            }
            None if name == "Time" || name == "Quantity" => name.into(),
            None => "-".into(),
        }
    }
}

#[test]
fn a_rule_knows_the_servers_fields_and_evicts_by_them() -> Result<()> {
    let mut cluster = shop(2);
    cluster[4]["spec"]["containers"][0]["image"] = "web:latest".into();
    let plane = ControlPlane::start(cluster)?;
    let document = plane.admin.get("/openapi/v3/api/v1")?;
    let mut table = FieldTable {
        schemas: &document["components"]["schemas"],
        types: BTreeMap::new(),
    };
    table.named("io.k8s.api.core.v1.Pod");
    table.named("io.k8s.api.core.v1.Node");
    let served = String::from_iter(
        table
            .types
            .iter()
            .map(|(name, fields)| format!("{name} {fields}\n")),
    );
    let renewed = concat!(env!("CARGO_TARGET_TMPDIR"), "/fields.txt");
    fs::write(renewed, &served)?;
    assert!(
        fs::read_to_string(repo("strategies/rules/src/fields.txt"))? == served,
        "copy {renewed} over strategies/rules/src/fields.txt"
    );

    Ran::of(
        plane
            .reseat("run --secure-port=0 --policy-config-file")
            .arg(repo("examples/rules/unpinned-image.yaml")),
    )?
    .ends(0, &["runs an unpinned image"]);
    assert_eq!(plane.evicted(), ["shop/web-01"]);
    Ok(())
}

#[test]
fn a_snapshot_keeps_what_a_rule_reads_and_no_more() -> Result<()> {
    let mut cluster = shop(1);
    cluster[3]["spec"]["containers"][0]["env"] = json!([{"name": "LEGACY", "value": "a-password"}]);
    let plane = ControlPlane::start(cluster)?;
    let expression =
        "pod.spec.containers.exists(c, c.?env.orValue([]).exists(e, e.name == 'LEGACY'))";
    let rule = profile(
        "rule",
        "deschedule",
        "RemovePodsMatching",
        json!({"expression": expression}),
        json!({}),
    );
    let scratch = Scratch::with(&policy(&[rule], json!({})), &[])?;
    let snapshot = |flags: &str| {
        let taken = scratch
            .run(&format!(
                "snapshot {flags} --kubeconfig {}",
                plane.path("kubeconfig").display()
            ))?
            .ends(0, &[])
            .out;
        scratch.write("cluster", &taken)?;
        anyhow::Ok(taken)
    };
    assert!(!snapshot("--policy policy")?.contains("a-password"));
    assert_eq!(
        names(&scratch.plan("")?.json()?["evictions"]),
        ["shop/web-00"]
    );
    assert!(!snapshot("")?.contains("LEGACY"));
    scratch
        .plan("")?
        .ends(1, &["/spec/containers/*/env/*/name"]);
    Ok(())
}
