//! The host treats a built-in no differently under another name.

use std::{path::Path, sync::Arc};

use reseat_cluster::collections;
use reseat_engine::{
    consequences::{Consequences, PlanJson},
    gate::Context,
    plan::plan,
    policy::{API_VERSION, Draft, Point, settings::Limits},
    simulate::{Scheduler, SimulationSettings, simulate},
    snapshot::{self, Snapshot},
};
use reseat_plugins::Loader;
use reseat_rig::generate::{Recipe, Shape, objects};
use serde_json::{Value, json};

use crate::metrics::Metrics;

/// Goes before each name, and is taken out of all that is compared.
const PREFIX: &str = "Their";

fn args(name: &str) -> Value {
    match name {
        "EvacuateNodes" => json!({"nodeNames": ["node-0003"]}),
        "HighNodeUtilization" => json!({"thresholds": {"cpu": 25}}),
        "KeepPodsMatching" => json!({"expression": "pod.metadata.name.endsWith('1')"}),
        "LowNodeUtilization" => json!({"thresholds": {"cpu": 30}, "targetThresholds": {"cpu": 50}}),
        "PodLifeTime" => json!({"maxPodLifeTimeSeconds": 19 * 86_400}),
        "RemovePodsHavingTooManyRestarts" => json!({"podRestartThreshold": 50}),
        "RemovePodsMatching" => json!({"expression": "pod.metadata.name.endsWith('7')"}),
        "RemovePodsViolatingNodeAffinity" => {
            json!({"nodeAffinityType": ["requiredDuringSchedulingIgnoredDuringExecution"]})
        }
        _ => json!({}),
    }
}

/// With usage, Pending pods, and a virtual machine that is migrating.
fn cluster() -> Vec<u8> {
    let recipe = Recipe {
        shape: Shape::Fragmented,
        pods_per_node: 8,
        now: Recipe::NOW,
        lean: true,
        usage: true,
        ..Recipe::new(20)
    };
    let launcher = objects::with(
        objects::pod("team-0", "vm", "vm", "node-0002"),
        json!({"metadata": {"creationTimestamp": "2020-01-01T00:00:00Z", "annotations": {"kubevirt.io/domain": "vm"}}}),
    );
    let machine = objects::with(
        objects::object("kubevirt.io/v1", "VirtualMachineInstance", "team-0", "vm"),
        json!({"status": {"migrationState": {"startTimestamp": Recipe::NOW}}}),
    );
    let mut file = Vec::new();
    let all = recipe.objects().chain([launcher, machine]);
    recipe.write_objects(all, &mut file).unwrap();
    file
}

/// The warnings, watches, plan, violations and metrics of a policy with these plugins.
async fn behaviour(
    loader: &Loader,
    plugins: &[(String, Point)],
    prefix: &str,
    steer: bool,
) -> Vec<String> {
    let grants = json!({
        "podFields": ["/metadata", "/spec"], "nodeFields": ["/metadata"], "podAnnotations": ["kubevirt.io/domain"],
        "objects": [{"apiVersion": "kubevirt.io/v1", "kind": "VirtualMachineInstance"}, {"apiVersion": "kubevirt.io/v1", "kind": "VirtualMachineInstanceMigration"}],
    });
    let (mut configs, mut entries, mut enabled) = (Vec::new(), Vec::new(), json!({}));
    for (own, point) in plugins {
        let name = format!("{prefix}{own}");
        configs.push(json!({"name": name, "args": args(own)}));
        let cap = (!point.is_filter()).then_some(1000);
        entries.push(json!({"name": name, "maxEvictions": cap, "grants": grants}));
        let list = &mut enabled[point.name()]["enabled"];
        *list = list
            .as_array()
            .into_iter()
            .flatten()
            .cloned()
            .chain([json!(name)])
            .collect();
    }
    let written = json!({
        "apiVersion": API_VERSION, "kind": "DeschedulerPolicy",
        "profiles": [{"name": "p", "pluginConfig": configs, "plugins": enabled}],
        "reseat": {"moves": {"steer": steer}, "plugins": entries},
    });
    let draft = Draft::among("policy", vec![written]).unwrap();
    let loaded = loader.load(draft, Path::new(""), &[]).await.unwrap();
    let policy = &loaded.policy;
    let (store, header) = snapshot::read("cluster", &cluster()[..], &policy.needs).unwrap();
    let snapshot = Arc::new(Snapshot::new(&store, header));
    let context = Context {
        now: Recipe::NOW,
        ..Context::default()
    };
    let made = plan(&snapshot, policy, &context, &loaded.sandbox);
    assert!(made.failures().is_empty(), "{}", made.failures()[0]);
    let metrics = Metrics::default();
    metrics.runs(&made);
    metrics.refusals(&made);
    let metrics = metrics.encode();
    let steady = metrics
        .lines()
        .filter(|line| !line.contains("duration") && !line.contains("memory_bytes"));
    let mut steady = Vec::from_iter(steady);
    steady.sort_unstable();
    let settings = SimulationSettings::usual(Scheduler::Spreading, 1);
    let played = simulate(
        store,
        &snapshot,
        policy,
        context,
        &settings,
        &loaded.sandbox,
    )
    .unwrap();
    let all = [
        format!(
            "{:?}",
            [
                &policy.problems.warnings,
                &policy.coverage(&snapshot).warnings
            ]
        ),
        format!("{:?}", collections::watched_to_act(policy)),
        json!(PlanJson(made.excerpt(None), &Consequences::of(&made, None))).to_string(),
        json!(played.before).to_string(),
        steady.join("\n"),
    ];
    all.map(|text| text.replace(PREFIX, "")).into()
}

#[tokio::test]
async fn each_built_in_under_another_name_has_the_same_plans_watches_warnings_and_metrics() {
    let ours = Loader::new(Vec::new(), None, None).unwrap();
    let mut theirs = ours.clone();
    let mut all = Vec::new();
    for built_in in ours.sandbox.plugins() {
        let wasm = built_in.built_in_wasm().unwrap();
        let mut external = ours.sandbox.load(wasm, Limits::default()).unwrap();
        let about = &mut external.description;
        all.push((about.name.clone(), about.points[0]));
        about.name.insert_str(0, PREFIX);
        theirs.sandbox.add(external).unwrap();
    }
    let named = |names: &[&str]| {
        Vec::from_iter(
            all.iter()
                .filter(|(name, _)| names.contains(&&**name))
                .cloned(),
        )
    };
    let mut policies = Vec::from_iter(all.chunks(1).map(Vec::from));
    policies.extend([
        named(&[
            "PodLifeTime",
            "KubevirtMigrationAware",
            "RemoveDuplicates",
            "LowNodeUtilization",
        ]),
        named(&["ConsolidateNodes", "RelieveHotNodes", "RemoveDuplicates"]),
    ]);
    let mut seen = String::new();
    for plugins in &policies {
        for steer in [false, true] {
            let expected = behaviour(&ours, plugins, "", steer).await;
            let found = behaviour(&theirs, plugins, PREFIX, steer).await;
            for (found, expected) in found.iter().zip(&expected) {
                assert_eq!(found, expected, "{plugins:?}, steer: {steer}");
            }
            seen.extend(expected);
        }
    }
    for sign in [
        "packs the nodes that RemoveDuplicates spreads over",
        "needs steering or a scheduler that packs",
        "scheduling.volcano.sh",
        r#""aim":"emptyNode""#,
        "descheduler_kubevirt_eviction_blocks_total{",
        "descheduler_lownodeutilization_node_classification{",
    ] {
        assert!(seen.contains(sign), "no policy shows {sign}");
    }
}
