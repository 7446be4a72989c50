//! Every count and name in a report is that of the JSON, in each format, with and without `-n`.

mod check;

use std::collections::BTreeSet;

use check::{Check, counted, workload};
use reseat_rig::generate::{Recipe, Shape};

use crate::{rendered::Rendered, support::*};

const FORMATS: [&str; 3] = ["table", "markdown", "html"];

/// The policies spread, empty nodes, and have two strategies want the same pods while a third is observed.
fn seeded(seed: u64) -> Result<(Scratch, Vec<Value>)> {
    let recipe = Recipe {
        pods_per_node: 8,
        shape: [Shape::Typical, Shape::ManyBudgets][seed as usize % 2],
        seed,
        now: Recipe::NOW,
        lean: true,
        ..Recipe::new(6 + seed as usize % 7)
    };
    let example = |name| {
        anyhow::Ok(serde_saphyr::from_slice::<Value>(&std::fs::read(repo(
            name,
        ))?)?)
    };
    let written = match seed % 3 {
        0 => example("examples/policy.yaml")?,
        1 => example("examples/consolidate.yaml")?,
        _ => {
            let again = with(
                lifetime(15 * 86_400, json!({"nodeFit": true})),
                json!({"name": "again"}),
            );
            let observed =
                json!({"reseat": {"plugins": [{"name": "LowNodeUtilization", "observe": true}]}});
            policy(
                &[lifetime(17 * 86_400, json!({})), again, relieve()],
                observed,
            )
        }
    };
    let lone = objects::pod("team-0", "lone", "lone-0", "node-0000");
    let objects = Vec::from_iter(recipe.objects().chain([lone]));
    Ok((Scratch::with(&written, &objects)?, objects))
}

/// Calls `check` for each format of a command, without `-n` and with one namespace. It gets that run's JSON, the
/// JSON without `-n`, and the end of the sentence that counts the pods. Returns the cases that have come up.
fn for_each_report(
    command: &str,
    seeds: std::ops::Range<u64>,
    check: impl Fn(&mut Check<'_>, [&Value; 2], Option<&str>, &str),
) -> Result<BTreeSet<String>> {
    let mut met = BTreeSet::new();
    for seed in seeds {
        let (scratch, objects) = seeded(seed)?;
        let run = |flags: &str| {
            scratch
                .run(&format!("{command} {INPUTS} --all-rows {flags}"))
                .map(|ran| ran.ends(0, &[]))
        };
        let whole = run("-o json")?.json()?;
        let of_kind =
            |kind: &'static str| objects.iter().filter(move |object| object["kind"] == kind);
        let own = format!("team-{}", seed / 3 % 3);
        for namespace in [None, Some(own.as_str())] {
            let flag = namespace
                .map(|name| format!("-n {name}"))
                .unwrap_or_default();
            let json = run(&format!("{flag} -o json"))?.json()?;
            for key in ["nodes", "pools", "groups", "pinned", "notes", "verdict"] {
                assert_eq!(json[key], whole[key], "{key} of seed {seed}");
            }
            for key in [
                "evictions",
                "refused",
                "observed",
                "workloads",
                "stillMoving",
            ] {
                let within = items(&whole[key])
                    .iter()
                    .filter(|entry| namespace.is_none_or(|name| entry["namespace"] == name));
                assert_eq!(
                    items(&json[key]),
                    Vec::from_iter(within.cloned()),
                    "{key} of seed {seed}"
                );
            }
            let pods = of_kind("Pod")
                .filter(|pod| namespace.is_none_or(|name| pod["metadata"]["namespace"] == name));
            let among = format!(
                "among {} {}.",
                counted(pods.count(), "pod"),
                match namespace {
                    Some(name) => format!("in namespace {name}"),
                    None => format!("on {} nodes", of_kind("Node").count()),
                }
            );
            for format in FORMATS {
                let mut checking = Check {
                    shown: Rendered::of(format, &run(&format!("{flag} -o {format}"))?.out)?,
                    place: format!("seed {seed} {flag} -o {format}"),
                    met: &mut met,
                };
                checking.workloads(&json);
                checking.nodes(&json);
                checking.notes(&whole);
                check(&mut checking, [&json, &whole], namespace, &among);
            }
        }
    }
    Ok(met)
}

fn assert_met(met: &BTreeSet<String>, cases: &[&str]) {
    assert!(
        cases.iter().all(|case| met.contains(*case)),
        "only these came up: {met:?}"
    );
}

#[test]
fn a_plans_report_says_what_its_json_says() -> Result<()> {
    let met = for_each_report(
        "plan",
        seeds("RESEAT_REPORT_CLUSTERS", 9)?,
        |check, [json, whole], namespace, among| {
            let [evictions, refused] = ["evictions", "refused"].map(|key| items(&json[key]));
            check.says(&format!(
                "{} and {}, {among}",
                counted(evictions.len(), "eviction"),
                counted(refused.len(), "refused proposal")
            ));
            if namespace.is_some() {
                check.says(&format!(
                    "The whole plan has {}.",
                    counted(items(&whole["evictions"]).len(), "eviction")
                ));
            }
            check.figure(evictions.len(), "pod", "to evict");
            check.figure(refused.len(), "proposal", "refused by a check");
            check.figure(items(&json["workloads"]).len(), "workload", "losing a pod");
            check.evictions("Evictions", &json["evictions"]);
            check.evictions("Observed, not evicted", &json["observed"]);
            check.refusals(refused);
            check.totals(json, whole, namespace.is_some());
            for node in items(&whole["nodes"]) {
                let from = items(&whole["evictions"])
                    .iter()
                    .filter(|entry| entry["node"] == node["name"]);
                assert!(
                    node["leaving"].as_u64() <= Some(from.count() as u64),
                    "{node}"
                );
            }
            for note in items(&json["notes"])
                .iter()
                .filter(|note| note["message"] == "found no pod to propose")
            {
                let mut all = ["evictions", "refused", "observed"]
                    .into_iter()
                    .flat_map(|key| items(&whole[key]));
                assert!(!all.any(|entry| entry["strategy"] == note["plugin"]
                    && entry["profile"] == note["profile"]));
            }
        },
    )?;
    assert_met(
        &met,
        &[
            "Evictions",
            "Observed, not evicted",
            "Groups of moves",
            "Nodes that stay",
            "Refusals",
            "a pod that is refused twice",
            "an outage",
            "emptied",
            "relieved",
            "mixed",
            "fuller",
        ],
    );
    Ok(())
}

#[test]
fn a_simulations_report_says_what_its_json_says() -> Result<()> {
    // This scheduler sends the pods of a spreading policy back, so some still move.
    let met = for_each_report(
        "simulate --cycles 2 --scheduler packing",
        0..4,
        |check, [json, _], _, among| {
            let cycles = items(&json["cycles"]);
            let evictions = cycles.iter().map(|cycle| items(&cycle["evictions"]).len());
            check.says(&format!(
                "{} in 2 cycles, {among}",
                counted(evictions.clone().sum(), "eviction")
            ));
            let lost = items(&json["workloads"])
                .iter()
                .filter_map(|loss| loss["evictions"].as_u64());
            assert!(lost.sum::<u64>() <= evictions.clone().sum::<usize>() as u64);
            let rows = evictions.enumerate().map(|(at, count)| {
                check.row(
                    &[
                        ("cycle", (at + 1).to_string()),
                        ("evictions", count.to_string()),
                    ],
                    &[],
                )
            });
            check.table("Cycles", rows.collect());

            let renewing = [
                "PodLifeTime",
                "RemoveFailedPods",
                "RemovePodsHavingTooManyRestarts",
            ];
            let moves = items(&cycles[1]["evictions"])
                .iter()
                .filter(|entry| !renewing.contains(&text(&entry["strategy"])));
            let moved = BTreeSet::from_iter(moves.map(|entry| {
                format!("{}/{}", text(&entry["namespace"]), text(&entry["workload"]))
            }));
            assert_eq!(
                BTreeSet::from_iter(items(&json["stillMoving"]).iter().map(workload)),
                moved
            );
            if json["verdict"]["result"] != "settles" {
                let listed = check
                    .shown
                    .tables
                    .get("Workloads that still move")
                    .into_iter()
                    .flatten();
                let loops = BTreeSet::from_iter(
                    items(&json["verdict"]["loops"])
                        .iter()
                        .map(|found| workload(&found["workload"])),
                );
                let mut in_last_cycle = BTreeSet::new();
                for row in listed {
                    assert_eq!(
                        row["loop"] == "proven",
                        loops.contains(&row["workload"]),
                        "{row:?}"
                    );
                    in_last_cycle.extend(
                        (row["moves in the last cycle"] != "0").then(|| row["workload"].clone()),
                    );
                    check.met.insert(row["loop"].clone());
                }
                assert_eq!(in_last_cycle, moved, "{}", check.place);
            }
        },
    )?;
    assert_met(&met, &["Cycles", "proven", "not proven"]);
    Ok(())
}
