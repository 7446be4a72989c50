use serde_json::{Value, json};

use crate::{
    decision::Cause,
    gate::{Context, GateView},
    plan::{self, Load, Plan, Plugins, Run, Utilization},
    record::{History, Outcome, Phase, Record},
    testing::*,
};

fn cluster(replacement_age: i64, status: Value) -> Vec<Value> {
    let replacement =
        json!({"metadata": {"creationTimestamp": time(replacement_age)}, "status": status});
    vec![
        node("n1", 8),
        node("n2", 8),
        pod("web-0", "n1", 1),
        with(pod("web-new", "n2", 1), replacement),
    ]
}

fn plan(objects: &[Value], top: Value, history: &History, pods: &[&str]) -> Plan {
    drain(
        objects,
        top,
        &Context {
            history: history.clone(),
            ..context()
        },
        pods,
    )
}

fn moved() -> History {
    History {
        evictions: vec![record_of("web", "n1")],
        ..History::default()
    }
}

#[test]
fn the_ready_pods_stay_for_as_long_as_a_replacement_is_not_ready() {
    let unready = json!({"conditions": []});
    let no_image = json!({"conditions": [], "containerStatuses": [{"state": {"waiting": {"reason": "ImagePullBackOff"}}}]});
    for (age, status, is_a_miss) in [
        (5, &unready, false),
        (5, &no_image, true),
        (200, &unready, true),
    ] {
        let objects = cluster(age, status.clone());
        let first = plan(&objects, json!({}), &moved(), &["web-0"]);
        assert_eq!(refused(&first), [("web-0", Cause::LoopBreaker)]);
        assert_eq!(
            first.new_backoffs.first().map(|backoff| backoff.outcome),
            is_a_miss.then_some(Outcome::NotReady)
        );

        let next_day = Context {
            now: time(-86_400),
            history: first.history.clone(),
            ..context()
        };
        assert_eq!(
            evicted(&drain(
                &objects,
                json!({}),
                &next_day,
                &["web-0", "web-new"]
            )),
            ["web-new"]
        );
        let recovered = plan(
            &cluster(age, json!({})),
            json!({}),
            &first.history,
            &["web-0"],
        );
        assert_eq!(
            (evicted(&recovered), &recovered.history.backoffs[..]),
            (vec!["web-0"], &[][..])
        );
    }
}

#[test]
fn failures_are_cleared_only_once_the_strategy_has_seen_the_replacement() {
    let history = History {
        backoffs: vec![backoff_of("web", NOW - 400)],
        ..moved()
    };
    let objects = cluster(200, json!({}));
    for (top, pods) in [
        (json!({}), &["fail"][..]),
        (json!({"maxNoOfPodsToEvictTotal": 0}), &["web-0"]),
        (json!({"profiles": []}), &[]),
    ] {
        let kept = plan(&objects, top, &history, pods).history;
        assert_eq!(
            (&kept.backoffs, kept.evictions[0].outcome),
            (&history.backoffs, Outcome::Landed)
        );
    }
    assert_eq!(
        plan(&objects, json!({}), &history, &[]).history.backoffs,
        []
    );
}

fn new_pod(name: &str, node: &str, seconds_ago: i64, patch: Value) -> Value {
    let created = json!({"metadata": {"creationTimestamp": time(seconds_ago)}});
    with(with(pod(name, node, 1), created), patch)
}

fn with_nodes(pods: &[Value]) -> Vec<Value> {
    [&["n1", "n2", "n3"].map(|name| node(name, 8))[..], pods].concat()
}

/// The outcomes once a plan has proposed `proposed` in a cluster with these pods.
fn look(history: &mut History, pods: &[Value], proposed: &[&str]) -> Vec<Outcome> {
    *history = plan(&with_nodes(pods), json!({}), history, proposed).history;
    history
        .evictions
        .iter()
        .map(|record| record.outcome)
        .collect()
}

#[test]
fn each_fate_of_a_replacement_has_its_outcome_and_only_a_failure_begins_a_backoff() {
    use Outcome::*;
    let unready = || json!({"status": {"conditions": []}});
    let unschedulable =
        json!({"status": {"conditions": [{"type": "PodScheduled", "reason": "Unschedulable"}]}});
    for (replacement, proposed, outcome, backoffs) in [
        (new_pod("web-1", "n2", 200, json!({})), &[][..], Helped, 0),
        (
            new_pod("web-1", "n2", 200, json!({})),
            &["web-1"],
            NoBetter,
            1,
        ),
        (new_pod("web-1", "n1", 200, json!({})), &[], CameBack, 1),
        (new_pod("web-1", "n2", 10, unready()), &[], Starting, 0),
        (new_pod("web-1", "n2", 200, unready()), &[], NotReady, 1),
        (new_pod("web-1", "", 10, unschedulable), &[], Pending, 0),
        (new_pod("web-1", "", 200, unready()), &[], Pending, 1),
        (pod("web-1", "n2", 1), &[], Evicted, 0),
    ] {
        let mut history = moved();
        for _ in 0..2 {
            assert_eq!(
                look(&mut history, std::slice::from_ref(&replacement), proposed),
                [outcome]
            );
            assert_eq!(
                history
                    .backoffs
                    .iter()
                    .map(|backoff| backoff.failures)
                    .sum::<u32>(),
                backoffs,
                "{outcome:?}"
            );
        }
    }
}

#[test]
fn a_replacement_belongs_to_one_eviction_and_first_to_the_one_that_expected_it() {
    let meant_for = |name: &str, node: &str| Record {
        name: name.into(),
        destination: node.into(),
        ..record_of("web", "n1")
    };
    let mut history = History {
        evictions: vec![meant_for("web-0", "n2"), meant_for("web-1", "n3")],
        ..History::default()
    };
    let first = new_pod("web-7", "n3", 200, json!({}));
    for _ in 0..2 {
        assert_eq!(
            look(&mut history, std::slice::from_ref(&first), &[]),
            [Outcome::Evicted, Outcome::Helped]
        );
        history.retire(&mut Default::default(), NOW);
    }
    look(
        &mut history,
        &[first, new_pod("web-8", "n3", 100, json!({}))],
        &[],
    );
    let second = &history.evictions[0];
    assert_eq!((&*second.replacement, &*second.landed_on), ("web-8", "n3"));
}

#[test]
fn an_eviction_that_was_only_announced_is_told_only_if_its_pod_has_gone() {
    let announced = |app| Record {
        phase: Phase::Intended,
        outcome: Outcome::Unconfirmed,
        ..record_of(app, "n1")
    };
    let mut history = History {
        evictions: vec![announced("api"), announced("web")],
        ..History::default()
    };
    look(&mut history, &[pod("api-gone", "n1", 1)], &[]);
    let told = history
        .evictions
        .iter()
        .filter(|record| record.is_worth_telling());
    assert_eq!(
        Vec::from_iter(told.map(|record| (&*record.name, record.outcome))),
        [("web-gone", Outcome::Evicted)]
    );
}

#[test]
fn an_eviction_has_not_helped_while_its_strategy_finds_either_node_overloaded() {
    struct Measuring<'a>([Load; 3], Drain<'a>);
    impl Plugins for Measuring<'_> {
        fn run(&self, view: GateView) -> (GateView, Run) {
            let utilization = Some(Utilization {
                nodes: view.snapshot().node_ids().collect(),
                loads: self.0.into(),
                gauges: Vec::new(),
                relative: false,
            });
            let (view, run) = self.1.run(view);
            (view, Run { utilization, ..run })
        }
    }
    use Load::*;
    let cluster = snapshot(&with_nodes(&[
        new_pod("web-1", "n2", 200, json!({})),
        pod("hog-0", "n1", 1),
    ]));
    let context = Context {
        history: moved(),
        ..context()
    };
    for (loads, proposed, outcome) in [
        ([Between, Between, Over], &[][..], Outcome::Helped),
        ([Over, Between, Under], &[], Outcome::NotEnough),
        ([Over, Between, Under], &["hog-0"], Outcome::Landed),
        ([Between, Over, Under], &[], Outcome::NoBetter),
    ] {
        let plan = plan::plan(
            &cluster,
            &policy(json!({})),
            &context,
            &Measuring(loads, Drain(proposed)),
        );
        assert_eq!(plan.history.evictions[0].outcome, outcome);
    }
}
