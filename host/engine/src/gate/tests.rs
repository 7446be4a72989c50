use std::sync::Arc;

use serde_json::{Value, json};

use super::Context;
use crate::{
    decision::Cause,
    plan::{self, Outdated, Plan, Recheck},
    record::{EndReason, Phase, Record},
    snapshot::{Header, Snapshot},
    testing::*,
};

/// What the API server's answer does to a record that has been sent.
type Answer = fn(&mut Record);
const EVICTED: Answer = Record::confirm;
const IN_DOUBT: Answer = |_| {};
const ALREADY_GONE: Answer = |record| record.finish(EndReason::AlreadyGone, NOW);

fn send(record: &mut Record, answer: Answer) {
    record.phase = Phase::Intended;
    answer(record);
}

/// The context of the next cycle, once every eviction of the plan has had this answer.
fn after(plan: &Plan, answer: Answer) -> Context {
    let mut context = context();
    for mut record in plan.records() {
        send(&mut record, answer);
        record.basis = None;
        context.history.evictions.push(record);
    }
    context
}

/// The same cycle, once the plan's first eviction has had this answer, if it was not refused.
fn midway(plan: &Plan, answer: Option<Answer>, objects: &[Value]) -> (Arc<Snapshot>, Context) {
    let mut context = Context {
        baseline: Some(plan.snapshot.clone()),
        ..context()
    };
    let records = &mut context.history.evictions;
    *records = plan.records();
    match answer {
        Some(answer) => send(&mut records[0], answer),
        None => drop(records.remove(0)),
    }
    let restored = context.history.evicted_in_this_cycle();
    let snapshot = Snapshot::with_pods_restored(&store(objects), Header::default(), restored);
    (Arc::new(snapshot), context)
}

fn recheck_second(plan: &Plan, answer: Option<Answer>, objects: &[Value]) -> Result<(), Outdated> {
    let (snapshot, context) = midway(plan, answer, objects);
    let mut recheck = Recheck::new(&snapshot, &plan.policy, &context, &Drain(&[]));
    recheck.admit(&plan.records()[1]).map(drop)
}

fn cause(result: Result<(), Outdated>) -> Option<Cause> {
    if let Err(Outdated::Refused(cause, _)) = result {
        Some(cause)
    } else {
        None
    }
}

fn young(pod: Value) -> Value {
    with(pod, json!({"metadata": {"creationTimestamp": time(1)}}))
}

/// n2 has room for one of the two.
fn one_slot() -> Vec<Value> {
    vec![
        node("n1", 4),
        node("n2", 2),
        pod("a-0", "n1", 2),
        pod("b-0", "n1", 2),
    ]
}

/// b fits only n2, which a must leave for n3 first.
fn chain() -> Vec<Value> {
    vec![
        node("n1", 3),
        node("n2", 3),
        node("n3", 2),
        pod("a-0", "n2", 2),
        pod("b-0", "n1", 3),
    ]
}

fn replicas() -> Vec<Value> {
    vec![
        node("n1", 8),
        node("n2", 8),
        pod("web-0", "n1", 1),
        pod("web-1", "n1", 1),
        pod("web-2", "n1", 1),
    ]
}

#[test]
fn a_failed_strategy_gives_back_its_room_and_its_slots() {
    let profile = |name| json!({"name": name, "pluginConfig": [{"name": "Drain"}], "plugins": {"deschedule": {"enabled": ["Drain"]}}});
    let policy = policy(
        json!({"maxNoOfPodsToEvictTotal": 1, "profiles": [profile("fails"), profile("works")]}),
    );
    struct ByProfile;
    impl plan::Plugins for ByProfile {
        fn run(&self, view: super::GateView) -> (super::GateView, plan::Run) {
            Drain(if view.profile().name == "fails" {
                &["a-0", "fail"]
            } else {
                &["b-0"]
            })
            .run(view)
        }
    }
    assert_eq!(
        evicted(&plan::plan(
            &snapshot(&one_slot()),
            &policy,
            &context(),
            &ByProfile
        )),
        ["b-0"]
    );
}

#[test]
fn only_the_last_refusal_of_a_pod_is_kept_however_often_it_is_proposed() {
    let mut gate = super::Gate::new(
        snapshot(&one_slot()),
        policy(json!({"reseat": {"paused": true}})),
        &context(),
    );
    for attempt in 0..1000 {
        gate.propose(
            0,
            0.into(),
            crate::decision::Intent::Renew,
            false,
            &format!("reason {attempt}"),
        );
    }
    assert_eq!(
        Vec::from_iter(
            gate.take_refusals()
                .iter()
                .map(|refusal| refusal.reason.as_str())
        ),
        ["reason 999"]
    );
}

#[test]
fn promised_room_is_kept_until_the_replacement_has_a_node() {
    let next = after(
        &drain(&one_slot(), json!({}), &context(), &["a-0", "b-0"]),
        EVICTED,
    );
    let terminating = with(
        pod("a-0", "n1", 2),
        json!({"metadata": {"deletionTimestamp": time(0)}}),
    );
    for (of_a, is_kept) in [
        (Some(pod("a-0", "n1", 2)), true),
        (Some(terminating), true),
        (None, true),
        (Some(young(pod("a-1", "", 2))), true),
        (Some(young(pod("a-1", "n1", 2))), false),
    ] {
        let cluster = Vec::from_iter(
            [node("n1", 4), node("n2", 2), pod("b-0", "n1", 2)]
                .into_iter()
                .chain(of_a),
        );
        let plan = drain(&cluster, json!({}), &next, &["b-0"]);
        assert_eq!(plan.evictions.is_empty(), is_kept, "{cluster:?}");
    }
}

#[test]
fn room_for_a_replacement_that_never_comes_is_given_up() {
    let next = after(
        &drain(&one_slot(), json!({}), &context(), &["a-0"]),
        EVICTED,
    );
    let cluster = [node("n1", 4), node("n2", 2), pod("b-0", "n1", 2)];
    assert_eq!(
        evicted(&drain(
            &cluster,
            json!({}),
            &Context {
                now: time(-301),
                ..next
            },
            &["b-0"]
        )),
        ["b-0"]
    );
}

#[test]
fn a_pod_in_doubt_weighs_on_others_and_may_itself_be_tried_again() {
    let next = after(
        &drain(&one_slot(), json!({}), &context(), &["a-0"]),
        IN_DOUBT,
    );
    assert_eq!(
        evicted(&drain(&one_slot(), json!({}), &next, &["b-0", "a-0"])),
        ["a-0"]
    );
    let cap = json!({"reseat": {"maxUnavailable": 1}});
    let next = after(
        &drain(&replicas(), cap.clone(), &context(), &["web-1"]),
        IN_DOUBT,
    );
    assert_eq!(
        evicted(&drain(
            &replicas(),
            cap,
            &next,
            &["web-0", "web-1", "web-2"]
        )),
        ["web-1"]
    );
}

#[test]
fn a_pod_that_needs_anothers_room_goes_only_if_that_one_has() {
    let plan = drain(&chain(), json!({}), &context(), &["a-0", "b-0"]);
    assert_eq!(recheck_second(&plan, Some(EVICTED), &chain()), Ok(()));
    assert_eq!(
        cause(recheck_second(&plan, None, &chain())),
        Some(Cause::NoFit)
    );
    assert_eq!(
        cause(recheck_second(&plan, Some(IN_DOUBT), &chain())),
        Some(Cause::NoFit)
    );
}

#[test]
fn a_change_since_the_plan_is_seen() {
    let plan = drain(
        &replicas(),
        json!({"reseat": {"maxUnavailable": 2}}),
        &context(),
        &["web-0", "web-1"],
    );
    let changed = |at: usize, patch: Value| {
        let mut cluster = replicas();
        cluster[at] = with(cluster[at].take(), patch);
        recheck_second(&plan, Some(EVICTED), &cluster)
    };
    assert_eq!(
        changed(1, json!({"metadata": {"labels": {"new": "label"}}})),
        Ok(())
    );
    assert_eq!(
        cause(changed(1, json!({"spec": {"unschedulable": true}}))),
        Some(Cause::NoFit)
    );
    assert_eq!(
        cause(changed(4, json!({"status": {"conditions": []}}))),
        Some(Cause::WorkloadCap)
    );
    assert_eq!(
        cause(recheck_second(&plan, Some(EVICTED), &replicas()[..4])),
        Some(Cause::WorkloadCap)
    );
    assert_eq!(
        changed(3, json!({"metadata": {"labels": {"keep": "me"}}})),
        Err(Outdated::Changed)
    );
    assert_eq!(
        changed(0, json!({"metadata": {"labels": {"new": "label"}}})),
        Err(Outdated::Changed)
    );
    assert_eq!(
        changed(3, json!({"metadata": {"uid": "successor"}})),
        Err(Outdated::Gone)
    );
}

#[test]
fn without_fit_a_pod_still_stays_if_the_only_other_node_has_closed() {
    let plan = drain(
        &replicas(),
        json!({"reseat": {"nodeFit": false}}),
        &context(),
        &["web-0", "web-1"],
    );
    let mut cluster = replicas();
    cluster[1]["spec"] = json!({"unschedulable": true});
    assert_eq!(
        cause(recheck_second(&plan, Some(EVICTED), &cluster)),
        Some(Cause::NoBetterNode)
    );
}

#[test]
fn a_later_plan_of_the_cycle_counts_what_was_sent_and_spares_newcomers() {
    let top = json!({"maxNoOfPodsToEvictPerNode": 2});
    let first = drain(&replicas(), top, &context(), &["web-0"]);
    let mut cluster = replicas();
    cluster[2] = young(pod("web-new", "n2", 1));
    for (answer, expected) in [
        (EVICTED, &["web-1"][..]),
        (ALREADY_GONE, &["web-1", "web-2"]),
    ] {
        let (snapshot, context) = midway(&first, Some(answer), &cluster);
        let plan = plan::plan(
            &snapshot,
            &first.policy,
            &context,
            &Drain(&["web-new", "web-1", "web-2"]),
        );
        assert_eq!(evicted(&plan), expected);
        assert!(refused(&plan).contains(&("web-new", Cause::OutOfScope)));
    }
}

#[test]
fn a_pod_that_had_gone_is_a_missing_replica() {
    let first = drain(
        &replicas(),
        json!({"reseat": {"maxUnavailable": 1}}),
        &context(),
        &["web-0"],
    );
    let (snapshot, context) = midway(&first, Some(ALREADY_GONE), &replicas());
    let plan = plan::plan(&snapshot, &first.policy, &context, &Drain(&["web-1"]));
    assert_eq!(refused(&plan), [("web-1", Cause::WorkloadCap)]);
}
