use serde_json::{Value, json};

use crate::{
    decision::Cause,
    gate::Context,
    plan::Plan,
    record::{History, Miss},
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
        moves: vec![move_of("web", "n1")],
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
            first.new_holds.first().map(|hold| hold.miss),
            is_a_miss.then_some(Miss::NotReady)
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
            (evicted(&recovered), &recovered.history.holds[..]),
            (vec!["web-0"], &[][..])
        );
    }
}

#[test]
fn strikes_are_cleared_only_once_the_strategy_has_seen_the_replacement() {
    let history = History {
        holds: vec![hold_of("web", NOW - 400)],
        ..moved()
    };
    let objects = cluster(200, json!({}));
    for (top, pods) in [
        (json!({}), &["fail"][..]),
        (json!({"maxNoOfPodsToEvictTotal": 0}), &["web-0"]),
        (json!({"profiles": []}), &[]),
    ] {
        assert_eq!(plan(&objects, top, &history, pods).history, history);
    }
    assert_eq!(
        plan(&objects, json!({}), &history, &[]).history,
        History::default()
    );
}
