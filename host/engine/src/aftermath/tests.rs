use serde_json::{Value, json};

use super::*;
use crate::{
    breaker::Baseline,
    record::{Chronicle, Outcome},
    testing::*,
};

fn nodes() -> Vec<Value> {
    Vec::from(["n1", "n2", "n3"].map(|name| node(name, 8)))
}

/// With these pods evicted from n1 five minutes ago.
fn evicting(pods: &[&str], outcome: Outcome) -> Chronicle {
    let objects = [
        nodes(),
        pods.iter().map(|name| pod(name, "n1", 1)).collect(),
    ]
    .concat();
    let plan = drain(&objects, json!({}), &context(), pods);
    let baseline = Baseline::new(plan.snapshot.clone());
    let mut chronicle = Chronicle::default();
    for eviction in &plan.evictions {
        chronicle.add(of_eviction(&plan, eviction, &baseline, outcome, NOW - 300));
    }
    chronicle
}

fn new_pod(name: &str, node: &str, seconds_ago: i64, patch: Value) -> Value {
    let created = json!({"metadata": {"creationTimestamp": time(seconds_ago)}});
    with(with(pod(name, node, 1), created), patch)
}

/// The outcomes once a plan has proposed `proposed` in a cluster with these pods.
fn look(chronicle: &mut Chronicle, pods: &[Value], proposed: &[&str]) -> Vec<Outcome> {
    let plan = drain(&[&nodes(), pods].concat(), json!({}), &context(), proposed);
    follow(chronicle, &plan.snapshot, 120, NOW);
    judge(chronicle, &plan);
    chronicle
        .episodes
        .iter()
        .map(|episode| episode.outcome)
        .collect()
}

#[test]
fn each_fate_of_a_replacement_has_its_outcome() {
    let unready = || json!({"status": {"conditions": []}});
    for (replacement, proposed, outcome) in [
        (
            new_pod("web-1", "n2", 200, json!({})),
            &[][..],
            Outcome::Helped,
        ),
        (
            new_pod("web-1", "n2", 200, json!({})),
            &["web-1"],
            Outcome::NoBetter,
        ),
        (
            new_pod("web-1", "n1", 200, json!({})),
            &[],
            Outcome::CameBack,
        ),
        (
            new_pod("web-1", "n2", 10, unready()),
            &[],
            Outcome::Starting,
        ),
        (
            new_pod("web-1", "n2", 200, unready()),
            &[],
            Outcome::NotReady,
        ),
        (new_pod("web-1", "", 200, unready()), &[], Outcome::Pending),
        (pod("web-1", "n2", 1), &[], Outcome::Evicted),
    ] {
        let mut chronicle = evicting(&["web-0"], Outcome::Evicted);
        assert_eq!(look(&mut chronicle, &[replacement], proposed), [outcome]);
    }
}

#[test]
fn a_replacement_belongs_to_one_eviction_and_first_to_the_one_that_expected_it() {
    let mut chronicle = evicting(&["web-0", "web-1"], Outcome::Evicted);
    chronicle.episodes[0].destination = "n2".into();
    chronicle.episodes[1].destination = "n3".into();
    let first = new_pod("web-7", "n3", 200, json!({}));
    for _ in 0..2 {
        assert_eq!(
            look(&mut chronicle, std::slice::from_ref(&first), &[]),
            [Outcome::Evicted, Outcome::Helped]
        );
    }
    look(
        &mut chronicle,
        &[first, new_pod("web-8", "n3", 100, json!({}))],
        &[],
    );
    let question = Question {
        namespace: "shop",
        kind: "po",
        name: "web-8",
        since: None,
    };
    let [story] = &question.stories(&chronicle)[..] else {
        panic!("{chronicle:?}")
    };
    assert_eq!(
        (story.name, story.destination, story.landed_on),
        ("web-0", "n2", "n3")
    );
}

#[test]
fn an_eviction_that_was_only_announced_stays_only_if_its_pod_has_gone() {
    let mut chronicle = evicting(&["api-0", "web-0"], Outcome::Unconfirmed);
    assert_eq!(
        look(&mut chronicle, &[pod("api-0", "n1", 1)], &[]),
        [Outcome::Evicted]
    );
    assert_eq!(&*chronicle.episodes[0].name, "web-0");
}
