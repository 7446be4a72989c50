//! Terms that match nearly every pod, held against a plain reading of the rule.

use fastrand::Rng;

use super::*;

const NODES: usize = 40;

/// Two nodes share a rack, and the last has none. Most pods repel every tenant but theirs, some all.
fn tenants(rng: &mut Rng) -> Placement {
    let nodes = (0..NODES).map(|index| {
        let rack = if index + 1 < NODES {
            json!({"rack": format!("r{}", index / 2)})
        } else {
            json!({})
        };
        with(
            node(&format!("n{index:02}"), 64),
            json!({"metadata": {"labels": rack}}),
        )
    });
    let pods = (0..60).map(|index| {
        let tenant = format!("t{}", rng.usize(..40));
        let spared = if rng.u8(..5) == 0 { format!("not-{tenant}") } else { tenant.clone() };
        let others = json!({"matchExpressions": [{"key": "tenant", "operator": "NotIn", "values": [spared]}]});
        let key = [HOST, "rack"][rng.usize(..2)];
        let terms = if rng.u8(..4) == 0 { json!([]) } else { json!([{"topologyKey": key, "labelSelector": others}]) };
        let spec = json!({"affinity": {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": terms}}});
        with(pod(&format!("web-{index}"), &format!("n{:02}", rng.usize(..NODES)), 0), json!({"metadata": {"labels": {"tenant": tenant}}, "spec": spec}))
    });
    Placement::new(snapshot(&Vec::from_iter(nodes.chain(pods))))
}

/// Whether a term of `holder`, if that is on `node`, forbids `other` where that is.
fn repels(placement: &Placement, holder: (PodId, NodeId), other: (PodId, NodeId)) -> bool {
    let snapshot = &placement.snapshot;
    snapshot
        .template(holder.0)
        .pod_rules
        .required(true)
        .any(|term| {
            let [here, there] =
                [holder.1, other.1].map(|node| snapshot.node(node).labels.get(&term.topology_key));
            here.is_some()
                && here == there
                && snapshot.term_matches(term, snapshot.row(other.0).group)
        })
}

fn others(placement: &Placement, pod: PodId) -> Vec<(PodId, NodeId)> {
    let others = placement.snapshot.pod_ids().filter(|other| *other != pod);
    others
        .filter_map(|other| Some((other, placement.occupancy().location(other)?)))
        .collect()
}

#[test]
fn fit_agrees_with_the_rule_as_pods_move() {
    for seed in 0..5 {
        let rng = &mut Rng::with_seed(seed);
        let mut placement = tenants(rng);
        for pod in placement.snapshot.pod_ids() {
            let others = others(&placement, pod);
            for node in placement.snapshot.node_ids() {
                let expected = if others
                    .iter()
                    .any(|other| repels(&placement, (pod, node), *other))
                {
                    Some(Misfit::AntiAffinity)
                } else {
                    others
                        .iter()
                        .any(|other| repels(&placement, *other, (pod, node)))
                        .then_some(Misfit::ResidentAntiAffinity)
                };
                let found = placement
                    .probe(pod)
                    .misfit(node)
                    .filter(|misfit| *misfit != Misfit::Predecessor);
                assert_eq!(found, expected, "{seed} {pod:?} {node:?}");
            }
            placement.relocate(pod, rng.bool().then(|| rng.usize(..NODES).into()));
        }
    }
}

#[test]
fn a_rival_is_found_for_just_the_pods_that_have_one() {
    for seed in 0..5 {
        let mut placement = tenants(&mut Rng::with_seed(seed));
        let pods = Vec::from_iter(placement.snapshot.pod_ids());
        let counts = |pod: PodId| !pod.0.is_multiple_of(7);
        for (pod, rival) in pods.iter().zip(placement.rivals(&pods, counts)) {
            let node = placement.occupancy().location(*pod).unwrap();
            let mut rivals = others(&placement, *pod);
            rivals.retain(|other| counts(other.0) && repels(&placement, (*pod, node), *other));
            match rival {
                _ if usize::from(node) + 1 == NODES => {}
                Some(rival) => assert!(
                    rivals.iter().any(|other| other.0 == rival.pod),
                    "{seed} {pod:?}"
                ),
                None => assert_eq!(rivals, [], "{seed} {pod:?}"),
            }
        }
    }
}
