mod devices;
mod sizes;
mod tenants;
mod time;
mod volumes;

use serde_json::{Value, json};

use super::{Misfit, Occupant, Placement, Search};
use crate::{
    snapshot::{NodeId, PodId},
    testing::*,
};

const HOST: &str = "kubernetes.io/hostname";
const FIRST: PodId = PodId(0);
const SECOND: PodId = PodId(1);
const N2: NodeId = NodeId(1);

fn object(api_version: &str, kind: &str, name: &str, body: Value) -> Value {
    let metadata = if kind.contains("Claim") || kind.ends_with("Set") {
        json!({"namespace": "shop", "name": name})
    } else {
        json!({"name": name})
    };
    with(
        json!({"apiVersion": api_version, "kind": kind, "metadata": metadata}),
        body,
    )
}

/// A cluster of `objects`, in which n1 has eight cores and n2 two.
fn cluster(objects: &[Value]) -> Placement {
    let has = |name: &str| {
        objects
            .iter()
            .any(|object| object["kind"] == "Node" && object["metadata"]["name"] == name)
    };
    let nodes = [("n1", 8), ("n2", 2)]
        .into_iter()
        .filter(|(name, _)| !has(name))
        .map(|(name, cores)| node(name, cores));
    Placement::new(snapshot(&Vec::from_iter(
        nodes.chain(objects.iter().cloned()),
    )))
}

fn id(placement: &Placement, pod: &str) -> PodId {
    placement.snapshot.find_pod("shop", pod).unwrap()
}

/// Why the replacement of `web-0` does not fit n2.
fn misfit_on_n2(objects: &[Value]) -> Option<Misfit> {
    let mut placement = cluster(objects);
    let pod = id(&placement, "web-0");
    placement.probe(pod).misfit(N2)
}

fn unmodelled(objects: &[Value]) -> Vec<String> {
    let placement = cluster(objects);
    placement.unmodelled(id(&placement, "web-0"), N2)
}

/// Two replicas with this spec on n1, and an empty n2 of two cores.
fn twins(cores: u32, spec: Value) -> Placement {
    let pods = ["web-0", "web-1"].map(|name| with(pod(name, "n1", cores), json!({"spec": spec})));
    Placement::new(snapshot(
        &[&[node("n1", 8), node("n2", 2)], &pods[..]].concat(),
    ))
}

fn exclusive_rules() -> [(u32, Value, Misfit); 4] {
    let term = json!({"topologyKey": HOST, "labelSelector": {"matchLabels": {"app": "web"}}});
    let spread = with(
        term.clone(),
        json!({"maxSkew": 1, "minDomains": 3, "whenUnsatisfiable": "DoNotSchedule"}),
    );
    let apart =
        json!({"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [term]}});
    [
        (2, json!({}), Misfit::Lacks(1)),
        (
            0,
            json!({"containers": [{"ports": [{"hostPort": 80}]}]}),
            Misfit::HostPort,
        ),
        (
            0,
            json!({"topologySpreadConstraints": [spread]}),
            Misfit::Spread,
        ),
        (0, json!({"affinity": apart}), Misfit::AntiAffinity),
    ]
}

#[test]
fn a_relocated_pod_takes_its_place_and_gives_it_back() {
    for (cores, spec, misfit) in exclusive_rules() {
        let mut placement = twins(cores, spec);
        for (location, expected) in [(None, None), (Some(N2), Some(misfit)), (None, None)] {
            placement.relocate(FIRST, location);
            assert_eq!(placement.probe(SECOND).misfit(N2), expected);
        }
    }
}

#[test]
fn a_reservation_counts_as_the_pod_that_it_stands_for() {
    for (cores, spec, misfit) in exclusive_rules() {
        let mut placement = twins(cores, spec);
        for (by, expected) in [(1, Some(misfit)), (-1, None)] {
            placement.reserve(Occupant::replacement(0.into()), N2, by);
            assert_eq!(placement.probe(SECOND).misfit(N2), expected);
        }
    }
}

#[test]
fn room_that_a_pod_may_not_leave_is_no_load_and_is_not_free() {
    let mut placement = Placement::new(snapshot(&[
        node("n1", 2),
        node("n2", 2),
        pod("a-0", "n2", 2),
        pod("b-0", "n1", 2),
    ]));
    placement.relocate(FIRST, None);
    placement.keep_room_of(FIRST, 1);
    assert_eq!(placement.occupancy().requested(N2, &"cpu".into()), 0);
    assert_eq!(placement.probe(SECOND).misfit(N2), Some(Misfit::Lacks(1)));
}

#[test]
fn a_search_that_failed_for_a_sibling_is_made_again_after_a_change() {
    let term = json!({"topologyKey": HOST, "labelSelector": {"matchLabels": {"app": "db"}}});
    let near = json!({"spec": {"affinity": {"podAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [term]}}}});
    let mut objects = Vec::from_iter((0..70).map(|index| node(&format!("n{index:02}"), 8)));
    objects.push(pod("db-0", "n00", 1));
    objects.extend(["web-0", "web-1"].map(|name| with(pod(name, "n00", 1), near.clone())));
    let mut placement = Placement::new(snapshot(&objects));
    let [db, first, second] = ["db-0", "web-0", "web-1"].map(|name| id(&placement, name));
    let nodes = Vec::from_iter(placement.snapshot.node_ids());
    let search = Search {
        list_id: Some(0),
        ..Search::any_of(&nodes)
    };
    for pod in [first, second] {
        assert_eq!(
            placement.find(pod, search),
            Err("69 fail its pod affinity".into())
        );
    }
    placement.relocate(db, Some(NodeId(40)));
    assert_eq!(placement.find(second, search), Ok(NodeId(40)));
}
