//! A day of generated usage, with a plan every hour and the moves that it makes.

use std::collections::BTreeMap;

use jiff::Timestamp;
use reseat_rig::generate::usage::{Rhythm, STEP};

use crate::support::*;

const START: i64 = 1_767_225_600;
const NODES: usize = 12;
const MILLICORES: u32 = 8000;

#[derive(Debug, Default)]
struct Outcome {
    /// Steps of a node above 80% of its CPU, and above all of it.
    hot: usize,
    saturated: usize,
    moves: usize,
    most_in_use: usize,
}

/// The pods request a third of what they use, and start on `crowded` of the nodes.
fn play(seed: u64, crowded: usize, strategies: &[&str]) -> Result<Outcome> {
    let mut rng = fastrand::Rng::with_seed(seed);
    let nodes = (0..NODES).map(|index| objects::node(&format!("n{index}"), "a", MILLICORES / 1000));
    let mut pods = Vec::from_iter((0..72).map(|index| {
        let (app, size) = (format!("app{seed}x{index}"), rng.u32(200..700));
        let node = format!("n{}", index % crowded);
        let rhythm = Rhythm::of(&sized_pod(&app, &app, &node, size));
        (sized_pod(&app, &app, &node, size / 3), rhythm)
    }));
    let profiles = Vec::from_iter(strategies.iter().map(|name| {
        let args = match *name {
            "ConsolidateNodes" => json!({"maxNodes": "100%"}),
            _ => json!({}),
        };
        profile(name, "balance", name, args, json!({}))
    }));
    let settings = json!({"reseat": {"moves": {"steer": true}, "minAvailable": 0}});
    let mut outcome = Outcome::default();
    for time in (START..START + 86_400).step_by(STEP as usize) {
        if time % 3600 == 0 && !strategies.is_empty() {
            let now = Timestamp::from_second(time)?;
            let both =
                (pods.iter()).flat_map(|(pod, rhythm)| [pod.clone(), rhythm.series(pod, now)]);
            let cluster = Vec::from_iter(nodes.clone().chain(both));
            let scratch = Scratch::with(&policy(&profiles, settings.clone()), &cluster)?;
            let plan = scratch
                .run(&format!(
                    "plan --policy policy --snapshot cluster -o json --now {now}"
                ))?
                .ends(0, &[])
                .json()?;
            for eviction in items(&plan["evictions"]) {
                outcome.moves += 1;
                for (pod, _) in &mut pods {
                    if pod["metadata"]["name"] == eviction["name"] {
                        pod["spec"]["nodeName"] = eviction["destination"].clone();
                    }
                }
            }
        }
        let mut loads = BTreeMap::<_, u32>::new();
        for (pod, rhythm) in &pods {
            *loads.entry(text(&pod["spec"]["nodeName"])).or_default() += rhythm.cpu(time);
        }
        let above = |most: u32| loads.values().filter(|load| **load > most).count();
        outcome.hot += above(MILLICORES * 4 / 5);
        outcome.saturated += above(MILLICORES);
        outcome.most_in_use = outcome.most_in_use.max(loads.len());
    }
    Ok(outcome)
}

#[test]
fn a_few_moves_take_away_nearly_all_hot_hours() -> Result<()> {
    for seed in seeds("RESEAT_PROPERTY_SEEDS", 2)? {
        let (left, relieved) = (play(seed, 6, &[])?, play(seed, 6, &["RelieveHotNodes"])?);
        assert!(left.hot > 200, "{seed}: {left:?}");
        assert!(
            relieved.hot * 10 < left.hot && relieved.moves <= 20,
            "{seed}: {relieved:?}, from {left:?}"
        );
    }
    Ok(())
}

#[test]
fn packing_frees_nodes_and_saturates_none_with_relief_or_without() -> Result<()> {
    let both = ["RelieveHotNodes", "ConsolidateNodes"];
    for strategies in [&both[..], &both[1..]] {
        let packed = play(1, NODES, strategies)?;
        assert!(
            packed.saturated == 0 && packed.hot <= 12 && packed.most_in_use <= 9,
            "{strategies:?}: {packed:?}"
        );
    }
    Ok(())
}

/// The same report decides between `Helped` and `NotEnough`.
#[test]
fn a_hot_node_is_reported_as_overloaded() -> Result<()> {
    let scratch = Scratch::new()?;
    std::fs::copy(repo("examples/shop.json"), scratch.path("shop"))?;
    std::fs::copy(repo("examples/pack-by-load.yaml"), scratch.path("policy"))?;
    let ask = |words: &str| scratch.run(&format!("{words} --policy policy --snapshot shop"));
    let judged = "RelieveHotNodes (profile pack): a-1 is overutilized\n";
    ask("explain node/a-1")?.ends(0, &[judged]);
    assert!(!ask("explain node/a-2")?.out.contains("overutilized"));
    let simulation = ask("simulate -o json")?.json()?;
    let found = ["before", "after"].map(|time| &simulation[time]["findings"]["RelieveHotNodes"]);
    assert_eq!(found.map(|found| text(&found["unit"])), ["node"; 2]);
    assert_eq!(
        found.map(|found| &found["causes"]),
        [&json!({"Planned": 1}), &json!({})]
    );
    Ok(())
}
