use serde_json::{Value, json};

use super::{Action, Circumstances, Next, advance, open, strays};
use crate::{
    object::Key,
    record::{Ending, OpenMove, OpenMoves, Phase},
    testing::*,
};

fn cluster(spec: Value) -> Vec<Value> {
    [deployment(1, spec), vec![node("n1", 4), node("n2", 4)]].concat()
}

fn planned() -> OpenMove {
    let objects = cluster(json!({}));
    let plan = drain(&objects, moving(json!({})), &context(), &["web-0"]);
    open(&plan, &plan.evictions[0], &store(&objects), NOW).unwrap()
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

fn words(actions: &[Action]) -> Vec<String> {
    let word = |action: &Action| match action {
        Action::Release(pod, Some(node)) => format!("send {} to {node}", pod.name),
        Action::Release(pod, None) => format!("release {}", pod.name),
        Action::Evict(pod) => format!("evict {}", pod.name),
        Action::GiveBack(pod) => format!("give back {}", pod.name),
        Action::Discard(pod) => format!("discard {}", pod.name),
    };
    actions.iter().map(word).collect()
}

/// One step so many seconds on, with these in place of the old pod.
fn step(
    phase: Phase,
    pods: &[Value],
    spec: Value,
    settings: Value,
    seconds: i64,
) -> (Next, Vec<String>) {
    let store = store(&[&cluster(spec)[1..], pods].concat());
    let policy = policy(moving(settings));
    let circumstances = Circumstances {
        store: &store,
        policy: Some(&policy),
        home: "home",
        now: NOW + seconds,
    };
    let step = advance(&OpenMove { phase, ..planned() }, circumstances);
    (step.next, words(&step.actions))
}

#[test]
fn each_state_of_the_pods_has_its_step() {
    use Ending::*;
    use Next::*;
    use Phase::*;
    let old = || detached("web-0");
    let ready = || newcomer("web-new", "n2", json!({}));
    let failing = with(
        starting("n2"),
        json!({"status": {"containerStatuses": [{"state": {"waiting": {"reason": "ImagePullBackOff"}}}]}}),
    );
    let cases: [(_, _, _, _, &[&str]); 14] = [
        (
            Intended,
            vec![replica("web-0", "n1")],
            0,
            Open(Intended),
            &[],
        ),
        (
            Intended,
            vec![replica("web-0", "n1")],
            15,
            Ended(NotStarted),
            &[],
        ),
        (Intended, vec![old()], 0, Open(Expecting), &[]),
        (
            Expecting,
            vec![old(), gated("web-a"), gated("web-b")],
            0,
            Open(Starting),
            &["send web-a to n2", "release web-b"],
        ),
        (
            Starting,
            vec![old(), starting("n2")],
            599,
            Open(Starting),
            &[],
        ),
        (
            Starting,
            vec![old(), ready()],
            0,
            Open(Starting),
            &["evict web-0"],
        ),
        (Starting, vec![ready()], 0, Ended(Moved), &[]),
        (
            Starting,
            vec![gated("web-a")],
            0,
            Ended(Overtaken),
            &["send web-a to n2"],
        ),
        (
            Starting,
            vec![replica("web-0", "n1"), ready()],
            0,
            Ended(Reverted),
            &[],
        ),
        (
            Starting,
            vec![old(), starting("n1")],
            0,
            Open(Undoing(CameBack)),
            &["give back web-0"],
        ),
        (
            Starting,
            vec![old(), failing],
            0,
            Open(Undoing(FailedToStart)),
            &["give back web-0"],
        ),
        (
            Starting,
            vec![old(), gated("web-a")],
            600,
            Open(Undoing(TimedOut)),
            &["release web-a", "give back web-0"],
        ),
        (
            Undoing(Paused),
            vec![old(), ready()],
            0,
            Open(Undoing(Paused)),
            &["give back web-0"],
        ),
        (
            Undoing(Paused),
            vec![replica("web-0", "n1")],
            0,
            Ended(Paused),
            &[],
        ),
    ];
    for (index, (phase, pods, seconds, next, actions)) in cases.into_iter().enumerate() {
        let taken = step(phase, &pods, json!({}), json!({}), seconds);
        assert_eq!(
            taken,
            (
                next,
                Vec::from_iter(actions.iter().map(|word| word.to_string()))
            ),
            "case {index}"
        );
    }
}

#[test]
fn the_old_pod_stays_until_the_deployment_has_all_that_it_wants_available() {
    let conditions = json!([{"type": "Ready", "status": "True", "lastTransitionTime": time(0)}]);
    let pods = [
        detached("web-0"),
        newcomer(
            "web-new",
            "n2",
            json!({"status": {"conditions": conditions}}),
        ),
    ];
    let evicts =
        |spec, seconds| step(Phase::Starting, &pods, spec, json!({}), seconds).1 == ["evict web-0"];
    assert!(!evicts(json!({"replicas": 2}), 0));
    assert!(!evicts(json!({"minReadySeconds": 30}), 29));
    assert!(evicts(json!({"minReadySeconds": 30}), 30));
}

#[test]
fn a_pause_a_closed_window_or_surge_turned_off_undoes_a_move_that_could_finish() {
    let pods = [detached("web-0"), newcomer("web-new", "n2", json!({}))];
    let cases = [
        (json!({"paused": true}), Ending::Paused),
        (
            json!({"windows": {"forbid": [{"from": "00:01", "to": "01:00"}]}}),
            Ending::WindowClosed,
        ),
        (json!({"moves": {"surge": false}}), Ending::Stopped),
    ];
    for (settings, ending) in cases {
        let taken = step(Phase::Starting, &pods, json!({}), settings, 90);
        assert_eq!(
            taken,
            (
                Next::Open(Phase::Undoing(ending)),
                vec!["give back web-0".into()]
            )
        );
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
    let freed = |name, open: &[OpenMove], seconds| {
        words(&strays(
            &store,
            &Key::new("home", name),
            open,
            NOW + seconds,
        ))
    };
    assert_eq!(freed("moves", &[planned()], 0), [""; 0]);
    assert_eq!(freed("moves", &[], 0), ["give back web-0", "release web-a"]);
    assert_eq!(freed("other", &[], 659), ["release web-a"]);
    assert_eq!(
        freed("other", &[], 660),
        ["give back web-0", "release web-a"]
    );
}

#[test]
fn the_journal_and_the_mark_of_version_1_open_whole() {
    let stored = include_str!("../../../../tests/fixtures/moves/journal.json");
    let journal = OpenMoves::parse(stored).unwrap();
    assert_eq!(
        json!(journal),
        serde_json::from_str::<Value>(stored).unwrap()
    );
    let mark: crate::record::Mark =
        serde_json::from_str(include_str!("../../../../tests/fixtures/moves/mark.json")).unwrap();
    assert_eq!(
        journal.moves[0].mark(&Key::new("reseat", "reseat-moves")),
        mark
    );
}
