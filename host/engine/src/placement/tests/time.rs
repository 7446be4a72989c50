use super::*;
use crate::decision::Cause;

const ZONE: &str = "topology.kubernetes.io/zone";

fn zoned(name: &str, cores: u32, zone: &str) -> Value {
    with(
        node(name, cores),
        json!({"metadata": {"labels": {ZONE: zone}}}),
    )
}

fn waiting(name: &str, cores: u32, priority: i32) -> Value {
    let status = json!({"phase": "Pending", "conditions": [{"type": "PodScheduled", "status": "False", "reason": "Unschedulable"}]});
    with(
        pod(name, "", cores),
        json!({"spec": {"priority": priority}, "status": status}),
    )
}

fn with_term(pod: Value, kind: &str, key: &str, app: &str) -> Value {
    let term = json!({"topologyKey": key, "labelSelector": {"matchLabels": {"app": app}}});
    with(
        pod,
        json!({"spec": {"affinity": {kind: {"requiredDuringSchedulingIgnoredDuringExecution": [term]}}}}),
    )
}

fn nominated(pod: Value) -> Value {
    with(pod, json!({"status": {"nominatedNodeName": "n2"}}))
}

fn retiring(node: Value) -> Value {
    with(node, json!({"spec": {"unschedulable": true}}))
}

#[test]
fn a_nominated_pod_holds_room_against_its_own_priority_and_lower_ones() {
    let ranked =
        |name, priority: i32| with(pod(name, "n1", 1), json!({"spec": {"priority": priority}}));
    let mut placement = cluster(&[
        ranked("a-0", 4),
        ranked("b-0", 5),
        ranked("c-0", 6),
        nominated(waiting("vip-0", 2, 5)),
    ]);
    for (name, fits) in [("c-0", true), ("a-0", false), ("c-0", true), ("b-0", false)] {
        let pod = id(&placement, name);
        assert_eq!(placement.probe(pod).misfit(N2).is_none(), fits, "{name}");
        assert_eq!(placement.occupancy().requested(N2, &"cpu".into()), 0);
    }
}

#[test]
fn a_nominated_pod_repels_but_does_not_attract() {
    let web = || pod("web-0", "n1", 0);
    let vip = || nominated(waiting("vip-0", 0, 5));
    for (objects, expected) in [
        (
            [with_term(web(), "podAntiAffinity", HOST, "vip"), vip()],
            Misfit::AntiAffinity,
        ),
        (
            [web(), with_term(vip(), "podAntiAffinity", HOST, "web")],
            Misfit::ResidentAntiAffinity,
        ),
        (
            [with_term(web(), "podAffinity", HOST, "vip"), vip()],
            Misfit::Affinity,
        ),
    ] {
        assert_eq!(misfit_on_n2(&objects), Some(expected));
    }
}

#[test]
fn freed_room_goes_first_to_a_pod_that_waits_for_it() {
    let gated = json!({"status": {"conditions": [{"type": "PodScheduled", "status": "False", "reason": "SchedulingGated"}]}});
    for (queued, is_taken) in [
        (waiting("queued-0", 2, 5), true),
        (waiting("queued-0", 2, 0), true),
        (waiting("queued-0", 2, -5), false),
        (waiting("queued-0", 3, 5), false),
        (with(waiting("queued-0", 2, 5), gated), false),
    ] {
        let mut placement = cluster(&[pod("web-0", "n1", 2), pod("old-0", "n2", 2), queued]);
        let [web, old] = ["web-0", "old-0"].map(|name| id(&placement, name));
        for _ in 0..2 {
            placement.relocate(old, None);
            placement.offer_room_of(old);
            assert_eq!(placement.probe(web).misfit(N2).is_some(), is_taken);
            placement.restore(old);
        }
        placement.relocate(old, None);
        assert_eq!(placement.probe(web).misfit(N2), None, "the claim has ended");
    }
}

#[test]
fn a_replacement_meets_its_predecessor_unless_it_has_to_wait_for_it() {
    let clingy = || with_term(pod("web-0", "n1", 1), "podAffinity", HOST, "web");
    let stateful =
        json!({"metadata": {"ownerReferences": [{"kind": "StatefulSet", "name": "web"}]}});
    let aloof = || with_term(pod("web-0", "n1", 1), "podAntiAffinity", ZONE, "web");
    for (objects, expected) in [
        (vec![clingy()], Some(Misfit::Predecessor)),
        (vec![clingy(), node("n1", 1)], None),
        (vec![clingy(), retiring(node("n1", 8))], None),
        (vec![with(clingy(), stateful)], None),
        (
            vec![aloof(), zoned("n1", 8, "a"), zoned("n2", 8, "a")],
            None,
        ),
        (
            vec![
                aloof(),
                zoned("n1", 8, "a"),
                zoned("n2", 8, "a"),
                zoned("n3", 8, "b"),
            ],
            Some(Misfit::Predecessor),
        ),
    ] {
        assert_eq!(misfit_on_n2(&objects), expected, "{objects:?}");
    }
}

#[test]
fn a_pod_stays_if_another_replacement_could_take_its_only_place() {
    let cluster = |second: u32| {
        [
            retiring(node("n1", 8)),
            node("n2", 3),
            node("n3", second),
            pod("big-0", "n1", 3),
            pod("small-0", "n1", 1),
        ]
    };
    let plan = drain(&cluster(1), json!({}), &context(), &["big-0", "small-0"]);
    assert_eq!(evicted(&plan), ["small-0"]);
    assert_eq!(refused(&plan), [("big-0", Cause::ArrivalOrder)]);
    let plan = drain(&cluster(3), json!({}), &context(), &["big-0", "small-0"]);
    assert_eq!(evicted(&plan), ["big-0", "small-0"]);
}

#[test]
fn room_that_two_evictions_free_together_may_go_to_a_waiting_pod() {
    let pinned = |pod, node: &str| with(pod, json!({"spec": {"nodeSelector": {HOST: node}}}));
    let objects = [
        retiring(node("n1", 8)),
        node("n2", 4),
        node("n3", 4),
        pinned(pod("a-0", "n2", 2), "n3"),
        pinned(pod("b-0", "n1", 2), "n2"),
        pinned(pod("c-0", "n2", 2), "n3"),
        pinned(waiting("queued-0", 3, 5), "n2"),
    ];
    let plan = drain(&objects, json!({}), &context(), &["a-0", "b-0", "c-0"]);
    assert_eq!(evicted(&plan), ["a-0", "c-0"]);
    assert_eq!(refused(&plan), [("b-0", Cause::ArrivalOrder)]);
}
