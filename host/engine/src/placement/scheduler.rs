//! A model of kube-scheduler: its filters in full, and the four scores that decide most placements.

use foldhash::HashMap;
use serde::Serialize;

use super::Placement;
use crate::{
    base::text::Text,
    object::Node,
    policy::{Policy, operator::Facts},
    snapshot::{GroupId, NodeId, PodId, Snapshot},
};

/// How the model scores a node's resources.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Scheduler {
    /// LeastAllocated, the default.
    Spreading,
    /// MostAllocated, with the weight that OpenShift's packing profile gives it.
    Packing,
}

impl std::fmt::Display for Scheduler {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(if *self == Self::Packing {
            "packing"
        } else {
            "spreading"
        })
    }
}

/// A constraint that only scores: its key, its skew, and how many matching pods each domain holds.
struct SoftSpread {
    key: Text,
    max_skew: f64,
    counts: HashMap<Text, f64>,
}

/// The scheduler stops looking once it has found this many that fit, or in a large cluster some more.
const NODES_SCORED: usize = 100;

/// Every real node has the label with its name, though a typed snapshot may leave it out.
fn domain<'a>(node: &'a Node, key: &Text) -> Option<&'a Text> {
    node.labels
        .get(key)
        .or((*key == Node::HOSTNAME).then_some(&node.name))
}

impl Scheduler {
    /// The one that the cluster says it has.
    pub fn of_cluster(snapshot: &Snapshot) -> Self {
        if Facts::of(snapshot).scheduler_packs() {
            Self::Packing
        } else {
            Self::Spreading
        }
    }

    /// Takes the pods away, and places a replacement for each of `replaced`. One that is created at
    /// once finds the evicted pods still terminating, and waits for them only if it must.
    pub fn replace(
        self,
        snapshot: &Snapshot,
        placement: &mut Placement,
        evicted: &[PodId],
        replaced: &[PodId],
    ) {
        for pod in evicted {
            placement.relocate(*pod, None);
            placement.keep_room_of(*pod, 1);
        }
        let at_once = replaced
            .iter()
            .filter(|pod| snapshot.group(**pod).is_replaced_at_once());
        self.schedule(snapshot, placement, at_once);
        for pod in evicted {
            placement.keep_room_of(*pod, -1);
        }
        self.schedule(snapshot, placement, replaced.iter());
    }

    /// Gives a node to each of these replacements that has none, if any takes it.
    fn schedule<'a>(
        self,
        snapshot: &Snapshot,
        placement: &mut Placement,
        pods: impl Iterator<Item = &'a PodId>,
    ) {
        // Until another pod lands, a sibling of this group would find no node either.
        let mut stuck = None;
        for pod in pods {
            let group = snapshot.row(*pod).group;
            if placement.occupancy().location(*pod).is_some() || stuck == Some(group) {
                continue;
            }
            let node = self.choose(snapshot, placement, *pod);
            placement.relocate(*pod, node);
            stuck = node.is_none().then_some(group);
        }
    }

    /// The node that the replacement of `pod` would get.
    pub fn choose(
        self,
        snapshot: &Snapshot,
        placement: &mut Placement,
        pod: PodId,
    ) -> Option<NodeId> {
        let nodes = placement.sample_fitting(pod, NODES_SCORED);
        self.best_of(snapshot, placement, pod, &nodes)
    }

    /// The one that suits a policy: emptying nodes works only if pods are packed.
    pub fn suiting(policy: &Policy) -> Self {
        if policy.packs() {
            Self::Packing
        } else {
            Self::Spreading
        }
    }

    /// The node that scores highest for the replacement of `pod`, among some that fit.
    pub fn best_of(
        self,
        snapshot: &Snapshot,
        placement: &mut Placement,
        pod: PodId,
        nodes: &[NodeId],
    ) -> Option<NodeId> {
        let template = snapshot.template(pod);
        let spreads = soft_spreads(snapshot, placement, pod);
        let probe = placement.probe(pod);

        let each =
            |score: &dyn Fn(NodeId) -> f64| Vec::from_iter(nodes.iter().map(|node| score(*node)));
        let soft_taints = each(&|node| template.node_rules.soft_taints(snapshot.node(node)) as f64);
        let preference = each(&|node| template.node_rules.preference(snapshot.node(node)).into());
        let mut crowding = vec![0.0; nodes.len()];
        for spread in &spreads {
            let domains = Vec::from_iter(
                nodes
                    .iter()
                    .map(|node| domain(snapshot.node(*node), &spread.key)),
            );
            let weight =
                (foldhash::HashSet::from_iter(domains.iter().flatten()).len() as f64 + 2.0).ln();
            for (sum, domain) in crowding.iter_mut().zip(domains) {
                *sum += domain.map_or(0.0, |domain| {
                    spread.counts.get(domain).unwrap_or(&0.0) * weight + spread.max_skew - 1.0
                });
            }
        }
        let [taint_scale, preference_scale, crowding_scale] =
            [&soft_taints, &preference, &crowding]
                .map(|all| all.iter().copied().fold(f64::MIN_POSITIVE, f64::max));
        let score = |at: usize| {
            let load = probe.load(nodes[at]) as f64 / 1e6;
            let resources = if self == Self::Packing {
                5.0 * load
            } else {
                -load
            };
            resources - 3.0 * soft_taints[at] / taint_scale
                + 2.0 * preference[at] / preference_scale
                - 2.0 * crowding[at] / crowding_scale
        };
        (0..nodes.len())
            .map(|at| (score(at), nodes[at]))
            .max_by(|a, b| a.0.total_cmp(&b.0).then(b.1.cmp(&a.1)))
            .map(|(_, node)| node)
    }
}

/// The pod's ScheduleAnyway constraints, or the scheduler's defaults for a pod with none at all.
fn soft_spreads(snapshot: &Snapshot, placement: &Placement, pod: PodId) -> Vec<SoftSpread> {
    let group = snapshot.group(pod);
    let template = &group.template;
    let tally = |key: Text, max_skew: u32, groups: &[GroupId]| {
        let mut counts = HashMap::<Text, f64>::default();
        let nodes = groups
            .iter()
            .flat_map(|group| snapshot.pods_of(*group))
            .filter_map(|pod| placement.occupancy().location(*pod));
        for domain in nodes.filter_map(|node| domain(snapshot.node(node), &key)) {
            *counts.entry(domain.clone()).or_default() += 1.0;
        }
        SoftSpread {
            key,
            max_skew: max_skew.into(),
            counts,
        }
    };
    if template.pod_rules.spread.is_empty() {
        let siblings = group
            .family
            .map_or(&[][..], |family| snapshot.groups_of(family));
        return vec![
            tally(Node::HOSTNAME.into(), 3, siblings),
            tally(Node::ZONE.into(), 5, siblings),
        ];
    }
    let soft = template
        .pod_rules
        .spread
        .iter()
        .filter(|spread| !spread.is_hard());
    soft.filter_map(|spread| {
        Some(tally(
            spread.topology_key.clone(),
            spread.max_skew,
            &snapshot.select(group.namespace, spread.selector.as_ref()?),
        ))
    })
    .collect()
}
