use serde_json::{Value, json};

use super::{Action, StepContext, Stray, advance, begin, strays};
use crate::{
    object::Key,
    record::{EndReason, Phase, Record},
    testing::*,
};

fn cluster(spec: Value) -> Vec<Value> {
    [deployment(1, spec), vec![node("n1", 4), node("n2", 4)]].concat()
}

fn begun() -> Record {
    let objects = cluster(json!({}));
    let mut record = drain(&objects, moving(json!({})), &context(), &["web-0"])
        .records()
        .remove(0);
    begin(&mut record, &[], &store(&objects), 600, NOW);
    record.phase = Phase::Intended;
    record
}

fn newcomer(name: &str, node: &str, patch: Value) -> Value {
    with(
        with(
            replica(name, node),
            json!({"metadata": {"creationTimestamp": time(0)}}),
        ),
        patch,
    )
}

fn starting(node: &str) -> Value {
    newcomer("web-new", node, json!({"status": {"conditions": []}}))
}

fn gated(name: &str) -> Value {
    newcomer(
        name,
        "",
        json!({"spec": {"schedulingGates": [{"name": "reseat.dev/steer"}]}, "status": {"conditions": []}}),
    )
}

fn ready() -> Value {
    newcomer("web-new", "n2", json!({}))
}

fn word(action: &Action) -> String {
    let name = &action.pod().name;
    match action {
        Action::Release {
            destination: Some(node),
            ..
        } => format!("send {name} to {node}"),
        Action::Release { .. } => format!("release {name}"),
        Action::Finish { .. } => format!("evict {name}"),
        Action::Discard { .. } => format!("discard {name}"),
        Action::EvictSurplus { surplus, .. } => format!("evict {} for {name}", surplus.name),
        Action::GiveBack {
            surplus: Some(surplus),
            ..
        } => format!("give back {name} for {}", surplus.name),
        Action::GiveBack { .. } => format!("give back {name}"),
        Action::Decline { request, .. } => format!("decline {name}: {}", request.declined),
        Action::KeepOwner { uid, .. } => format!("keep {uid} on {name}"),
    }
}

/// One step so many seconds on, with these in place of the old pod, as "phase reason: action, action".
fn step(record: Record, objects: &[Value], spec: Value, settings: Value, seconds: i64) -> String {
    let is_replaced = |known: &Value| {
        objects
            .iter()
            .any(|object| object["metadata"]["name"] == known["metadata"]["name"])
    };
    let mut all = Vec::from_iter(
        cluster(spec)
            .into_iter()
            .skip(1)
            .filter(|known| !is_replaced(known)),
    );
    all.extend_from_slice(objects);
    let context = StepContext {
        store: &store(&all),
        policy: Some(&policy(moving(settings))),
        home: "home",
        now: NOW + seconds,
    };
    let step = advance(&[record], |_| true, context).remove(0);
    let reason = step.record.end_reason.map(|reason| format!(" {reason:?}"));
    let actions = Vec::from_iter(step.actions.iter().map(word)).join(", ");
    format!(
        "{}{}: {actions}",
        step.record.phase,
        reason.unwrap_or_default()
    )
}

fn in_phase(phase: Phase) -> Record {
    Record { phase, ..begun() }
}

#[test]
fn each_state_of_the_pods_has_its_step() {
    use Phase::*;
    let old = || detached("web-0");
    let owned = || replica("web-0", "n1");
    let no_image = json!({"status": {"containerStatuses": [{"state": {"waiting": {"reason": "ImagePullBackOff"}}}]}});
    let tainted = |key: &str, effect: &str| {
        with(
            node("n2", 4),
            json!({"spec": {"taints": [{"key": key, "effect": effect}]}}),
        )
    };
    let tolerant = with(
        ready(),
        json!({"spec": {"tolerations": [{"operator": "Exists"}]}}),
    );
    for (phase, objects, seconds, expected) in [
        (Intended, vec![owned()], 0, "Intended: "),
        (Intended, vec![owned()], 15, "Done NotStarted: "),
        (Intended, vec![old()], 0, "Expecting: "),
        (
            Expecting,
            vec![old(), gated("web-a"), gated("web-b")],
            0,
            "Starting: send web-a to n2, release web-b",
        ),
        (Starting, vec![old(), starting("n2")], 599, "Starting: "),
        (Starting, vec![old(), ready()], 0, "Starting: evict web-0"),
        (Starting, vec![ready()], 0, "Expecting Moved: "),
        (
            Starting,
            vec![gated("web-a")],
            0,
            "Expecting Overtaken: send web-a to n2",
        ),
        (Starting, vec![owned(), ready()], 0, "Done Reverted: "),
        (
            Starting,
            vec![old(), starting("n1")],
            0,
            "Undoing CameBack: give back web-0 for web-new",
        ),
        (
            Starting,
            vec![old(), with(starting("n2"), no_image)],
            0,
            "Undoing FailedToStart: give back web-0 for web-new",
        ),
        (
            Starting,
            vec![old(), gated("web-a")],
            600,
            "Undoing TimedOut: release web-a, give back web-0 for web-a",
        ),
        (
            Starting,
            vec![old(), ready(), tainted("spot-interruption", "NoExecute")],
            0,
            "Undoing NodeClosed: evict web-new for web-0",
        ),
        (
            Starting,
            vec![
                old(),
                tolerant,
                tainted("karpenter.sh/disrupted", "NoSchedule"),
            ],
            0,
            "Undoing NodeClosed: evict web-new for web-0",
        ),
        (
            Starting,
            vec![
                old(),
                ready(),
                tainted("DeletionCandidateOfClusterAutoscaler", "PreferNoSchedule"),
            ],
            0,
            "Starting: evict web-0",
        ),
    ] {
        assert_eq!(
            step(in_phase(phase), &objects, json!({}), json!({}), seconds),
            expected
        );
    }
}

#[test]
fn an_undo_leaves_the_replica_set_no_choice_among_ready_pods() {
    let old = || detached("web-0");
    let unready = || with(old(), json!({"status": {"conditions": []}}));
    let set = |name: &str, replicas: u32| json!({"apiVersion": "apps/v1", "kind": "ReplicaSet", "metadata": {"namespace": "shop", "name": name}, "spec": {"replicas": replicas}});
    let budget = json!({"apiVersion": "policy/v1", "kind": "PodDisruptionBudget", "metadata": {"namespace": "shop", "name": "all"}, "spec": {"selector": {}}, "status": {"disruptionsAllowed": 0}});
    let mut orphaned = old();
    orphaned["metadata"]["ownerReferences"]
        .as_array_mut()
        .unwrap()
        .pop();
    let mut of_version_1 = orphaned.clone();
    of_version_1["metadata"]["annotations"]["reseat.dev/move"] =
        include_str!("../../../../tests/fixtures/moves/mark.json").into();
    let rolled = with(
        ready(),
        json!({"metadata": {"labels": {"pod-template-hash": "def"}, "ownerReferences": [{"kind": "ReplicaSet", "name": "web-def"}]}}),
    );
    for (objects, expected) in [
        (vec![old()], "give back web-0"),
        (vec![old(), starting("n2")], "give back web-0 for web-new"),
        (vec![old(), ready()], "evict web-new for web-0"),
        (
            vec![old(), ready(), gated("web-z")],
            "release web-z, give back web-0 for web-z",
        ),
        (vec![old(), ready(), set("web-abc", 2)], "give back web-0"),
        (vec![old(), ready(), budget], ""),
        (vec![unready(), ready()], ""),
        (vec![old(), set("web-def", 1)], ""),
        (vec![orphaned.clone()], ""),
        (vec![orphaned, rolled], "discard web-0"),
        (vec![of_version_1, ready()], "keep web-abc on web-0"),
    ] {
        let mut record = begun();
        record.undo(EndReason::Paused);
        assert_eq!(
            step(record, &objects, json!({}), json!({}), 0),
            format!("Undoing Paused: {expected}")
        );
    }
}

#[test]
fn the_old_pod_stays_until_as_many_others_are_available_as_were_wanted_at_the_start() {
    let conditions = json!([{"type": "Ready", "status": "True", "lastTransitionTime": time(0)}]);
    let pods = [
        detached("web-0"),
        with(ready(), json!({"status": {"conditions": conditions}})),
    ];
    let evicts = |replicas, spec, seconds| {
        let record = Record {
            replicas,
            ..in_phase(Phase::Starting)
        };
        step(record, &pods, spec, json!({}), seconds) == "Starting: evict web-0"
    };
    assert!(!evicts(2, json!({"replicas": 2}), 0));
    assert!(evicts(1, json!({"replicas": 2}), 0));
    assert!(evicts(2, json!({"replicas": 1}), 0));
    assert!(!evicts(1, json!({"minReadySeconds": 30}), 29));
    assert!(evicts(1, json!({"minReadySeconds": 30}), 30));
}

#[test]
fn a_pause_a_closed_window_or_surge_turned_off_undoes_a_move_that_could_finish() {
    let pods = [detached("web-0"), ready()];
    for (settings, reason) in [
        (json!({"paused": true}), "Paused"),
        (
            json!({"windows": {"forbid": [{"from": "00:01", "to": "01:00"}]}}),
            "WindowClosed",
        ),
        (json!({"moves": {"surge": false}}), "Stopped"),
    ] {
        let taken = step(in_phase(Phase::Starting), &pods, json!({}), settings, 90);
        assert_eq!(taken, format!("Undoing {reason}: evict web-new for web-0"));
    }
}

#[test]
fn a_stray_is_freed_at_once_unless_another_installation_may_still_want_it() {
    let store = store(
        &[
            &cluster(json!({}))[1..],
            &[detached("web-0"), gated("web-a")],
        ]
        .concat(),
    );
    let freed = |name, records: &[Record], seconds| {
        let found = strays(&store, &Key::new("home", name), records, NOW + seconds);
        Vec::from_iter(found.iter().map(|stray| match stray {
            Stray::Marked(action) => word(action),
            Stray::Detached(record) => format!("undo {}", record.name),
        }))
    };
    assert_eq!(freed("moves", &[begun()], 0), [""; 0]);
    assert_eq!(freed("moves", &[], 0), ["undo web-0", "release web-a"]);
    assert_eq!(freed("other", &[], 659), ["release web-a"]);
    assert_eq!(freed("other", &[], 660), ["undo web-0", "release web-a"]);
    let mut evicted = begun();
    evicted.finish(EndReason::Moved, NOW);
    assert_eq!(
        freed("moves", &[evicted], 0),
        ["release web-a"],
        "the cache lags behind the eviction"
    );
}

#[test]
fn the_webhook_expects_a_replacement_only_until_the_deadline() {
    assert!(begun().expects("web-abc", "", NOW + 599));
    assert!(!begun().expects("web-abc", "", NOW + 600));
    assert!(!begun().expects("another", "", NOW));
}
