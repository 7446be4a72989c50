//! What holds for every plan, over seeded clusters and policies.

use std::collections::BTreeMap;

use fastrand::Rng;
use reseat_rig::generate::{Recipe, Shape};

use crate::support::*;

fn random_case(seed: u64) -> Result<(Value, Vec<Value>)> {
    let mut rng = Rng::with_seed(seed);
    let shape = [
        Shape::Typical,
        Shape::Typical,
        Shape::ManyBudgets,
        Shape::UniquePods,
    ][rng.usize(..4)];
    let recipe = Recipe {
        nodes: rng.usize(5..14),
        pods_per_node: 12,
        shape,
        seed,
        now: "2026-01-01T00:00:00Z".parse()?,
        lean: true,
        usage: false,
    };
    let mut written: Value =
        serde_saphyr::from_slice(&std::fs::read(repo("examples/policy.yaml"))?)?;
    let mut evictor = || json!({"nodeFit": rng.bool(), "priorityThreshold": {"value": 2000}});
    written["profiles"][0]["pluginConfig"][0]["args"] = evictor();
    let pack = profile(
        "pack",
        "balance",
        "HighNodeUtilization",
        json!({"thresholds": {"cpu": 35}}),
        evictor(),
    );
    let profiles = [
        written["profiles"][0].take(),
        lifetime(15 * 86_400, evictor()),
        pack,
    ];
    let limits = json!({"maxNoOfPodsToEvictTotal": rng.u8(5..60), "maxNoOfPodsToEvictPerNode": rng.u8(1..8), "maxNoOfPodsToEvictPerNamespace": rng.u8(3..20)});
    Ok((policy(&profiles, limits), recipe.objects().collect()))
}

#[test]
fn no_plan_passes_a_limit_or_a_budget_or_takes_a_protected_pod() -> Result<()> {
    let mut causes = std::collections::BTreeSet::new();
    for seed in 0..40 {
        let (written, objects) = random_case(seed)?;
        let plan = Scratch::with(&written, &objects)?
            .plan("")?
            .ends(0, &[])
            .json()?;
        let find = |kind: &str, namespace: &Value, name: &Value| {
            objects.iter().find(|object| {
                object["kind"] == kind
                    && object["metadata"]["namespace"] == *namespace
                    && object["metadata"]["name"] == *name
            })
        };
        let mut used = BTreeMap::<String, u64>::new();
        for entry in items(&plan["evictions"]) {
            let pod = find("Pod", &entry["namespace"], &entry["name"]).unwrap();
            let is_protected = pod["spec"]["priority"].as_i64() >= Some(2000)
                || pod["spec"]["volumes"].is_array()
                || pod["metadata"]["ownerReferences"][0]["kind"] == "DaemonSet";
            assert!(!is_protected, "seed {seed}: {entry}");
            let budget = if pod["status"]["phase"] == "Running" {
                find(
                    "PodDisruptionBudget",
                    &entry["namespace"],
                    &pod["metadata"]["labels"]["app"],
                )
            } else {
                None
            };
            let counters = [
                ("total".to_owned(), &written["maxNoOfPodsToEvictTotal"]),
                (
                    format!("node {}", entry["node"]),
                    &written["maxNoOfPodsToEvictPerNode"],
                ),
                (
                    format!("namespace {}", entry["namespace"]),
                    &written["maxNoOfPodsToEvictPerNamespace"],
                ),
                (format!("pod {}", pod["metadata"]["uid"]), &json!(1)),
            ];
            for (counter, limit) in counters.into_iter().chain(budget.map(|budget| {
                (
                    budget["metadata"]["uid"].to_string(),
                    &budget["status"]["disruptionsAllowed"],
                )
            })) {
                let count = used.entry(counter.clone()).or_default();
                *count += 1;
                assert!(
                    Some(*count) <= limit.as_u64(),
                    "seed {seed}: {counter} passes {limit}"
                );
            }
        }
        causes.extend(
            items(&plan["refused"])
                .iter()
                .map(|entry| text(&entry["cause"]).to_owned()),
        );
    }
    for cause in [
        "TotalLimit",
        "NodeLimit",
        "NamespaceLimit",
        "DisruptionBudget",
        "PriorityThreshold",
        "DaemonSet",
        "LocalStorage",
    ] {
        assert!(causes.contains(cause), "no seed tests {cause}");
    }
    Ok(())
}

#[test]
fn shuffling_the_objects_changes_no_byte() -> Result<()> {
    for seed in 100..120 {
        let (written, mut objects) = random_case(seed)?;
        let plan = Scratch::with(&written, &objects)?
            .plan("")?
            .ends(0, &["strategy"])
            .out;
        Rng::with_seed(seed).shuffle(&mut objects);
        assert_eq!(
            Scratch::with(&written, &objects)?.plan("")?.out,
            plan,
            "seed {seed}"
        );
    }
    Ok(())
}

/// The minimum comes from trying every floor, which the strategy does not do.
#[test]
fn one_spread_constraint_is_restored_with_the_fewest_pods() -> Result<()> {
    let written = policy(
        &[profile(
            "p",
            "balance",
            "RemovePodsViolatingTopologySpreadConstraint",
            json!({}),
            json!({}),
        )],
        json!({}),
    );
    for seed in 0..40 {
        let mut rng = Rng::with_seed(seed);
        let skew = rng.usize(1..4);
        let counts = Vec::from_iter((0..rng.usize(2..7)).map(|_| rng.usize(..10)));
        let spec = json!({"spec": {"topologySpreadConstraints": [with(objects::spread("web", objects::HOST), json!({"maxSkew": skew}))]}});
        let mut cluster = Vec::new();
        for (node, count) in counts
            .iter()
            .enumerate()
            .map(|(node, count)| (format!("n{node}"), *count))
        {
            cluster.extend((0..count).map(|index| {
                with(
                    objects::pod("shop", "web", &format!("{node}-{index}"), &node),
                    spec.clone(),
                )
            }));
            cluster.push(objects::node(&node, "a", 16));
        }
        let total = counts.iter().sum::<usize>();
        let domains = counts.len();
        let floors =
            (0..10).filter(|floor| (floor * domains..=(floor + skew) * domains).contains(&total));
        let moves = |floor: usize| {
            counts
                .iter()
                .map(|count| count.saturating_sub(floor + skew))
                .sum::<usize>()
                .max(
                    counts
                        .iter()
                        .map(|count| floor.saturating_sub(*count))
                        .sum(),
                )
        };
        let plan = Scratch::with(&written, &cluster)?.plan("")?.json()?;
        assert_eq!(
            Some(items(&plan["evictions"]).len()),
            floors.map(moves).min(),
            "{counts:?}, maxSkew {skew}"
        );
    }
    Ok(())
}
