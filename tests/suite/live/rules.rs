//! Rules in CEL beside a real API server.

use std::{collections::BTreeMap, fs, time::Duration};

use crate::support::*;

/// The server's fields, spelt as in the table that `strategies/rules/src/shapes.rs` reads.
struct FieldTable<'a> {
    schemas: &'a Value,
    types: BTreeMap<String, Vec<String>>,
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
                self.types.insert(name.into(), fields);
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
    table.named("io.k8s.api.core.v1.Namespace");
    // The table may be of a newer Kubernetes.
    let known = fs::read_to_string(repo("strategies/rules/src/fields.txt"))?;
    let known = BTreeMap::from_iter(known.lines().filter_map(|line| line.split_once(' ')));
    for (name, fields) in &table.types {
        let own = known.get(name.as_str()).unwrap_or(&"");
        for field in fields {
            assert!(own.split(' ').any(|own| own == field), "{name} {field}");
        }
    }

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

/// Each line of the file, with whether it should hold or fail.
fn expressions() -> Result<Vec<(String, bool)>> {
    let text = fs::read_to_string(repo("tests/cases/expressions.txt"))?;
    let lines = text
        .lines()
        .filter(|line| !line.is_empty() && !line.starts_with('#'));
    Ok(Vec::from_iter(lines.map(
        |line| match line.strip_prefix("fails: ") {
            Some(expression) => (expression.into(), false),
            None => (line.into(), true),
        },
    )))
}

#[test]
fn expressions_mean_what_they_do_in_an_admission_policy() -> Result<()> {
    let mut cluster = shop(1);
    cluster[0]["metadata"]["labels"]["team"] = "checkout".into();
    cluster[0]["metadata"]["annotations"] = json!({"example.com/owner": "ops"});
    let plane = ControlPlane::start(cluster)?;
    let all = expressions()?;
    let validations = all
        .iter()
        .map(|(expression, _)| json!({"expression": expression}));
    let pods = json!({"apiGroups": [""], "apiVersions": ["v1"], "operations": ["UPDATE"], "resources": ["pods"]});
    for (kind, spec) in [
        (
            "ValidatingAdmissionPolicy",
            json!({"matchConstraints": {"resourceRules": [pods]}, "validations": Vec::from_iter(validations)}),
        ),
        (
            "ValidatingAdmissionPolicyBinding",
            json!({"policyName": "all", "validationActions": ["Warn"]}),
        ),
    ] {
        let object = objects::object("admissionregistration.k8s.io/v1", kind, "", "all");
        plane.apply(&with(object, json!({"spec": spec})).to_string())?;
    }
    let warnings = reseat_rig::wait_within(Duration::from_secs(60), "the policy to apply", || {
        let update = plane.admin.request(
            http::Method::PATCH,
            "/api/v1/namespaces/shop/pods/web-00?dryRun=All",
        );
        let update = update
            .header("content-type", "application/merge-patch+json")
            .body("{}");
        let reply = update.send().ok()?;
        let all = reply.headers().get_all("warning").iter();
        Some(String::from_iter(all.filter_map(|text| text.to_str().ok())))
            .filter(|all| !all.is_empty())
    })?;
    for (expression, holds) in &all {
        let failure = format!("{expression}' resulted in error");
        assert!(
            if *holds {
                !warnings.contains(expression)
            } else {
                warnings.contains(&failure)
            },
            "{expression}: {warnings}"
        );
    }
    assert_eq!(
        warnings.matches("Validation failed").count(),
        all.iter().filter(|(_, holds)| !holds).count()
    );

    let mut differing = Vec::new();
    for (expression, holds) in &all {
        let rule = profile(
            "p",
            "deschedule",
            "RemovePodsMatching",
            json!({"expression": expression}),
            json!({}),
        );
        plane.write("policy", &policy(&[rule], json!({})).to_string())?;
        let ran = Ran::of(&mut plane.reseat("plan --policy policy -o json"))?;
        let has_failed = ran.code == Some(2) || ran.out.contains("the expression failed");
        if has_failed == *holds || ran.out.contains("holds for no pod") {
            differing.push(format!(
                "{expression}: {}{}",
                ran.err,
                ran.json().unwrap_or_default()["notes"]
            ));
        }
    }
    assert!(differing.is_empty(), "{}", differing.join("\n"));
    Ok(())
}
