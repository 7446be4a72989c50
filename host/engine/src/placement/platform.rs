//! What a node must be for a pod to run there, beyond what the pod's own rules ask of it.

use super::Misfit;
use crate::{
    object::{Node, Pod, Template},
    snapshot::{NodeId, PodId, Snapshot},
    workload::Controller,
};

const OS: &str = "kubernetes.io/os";
const ARCH: &str = "kubernetes.io/arch";
/// In seconds. After that, a DaemonSet's pod that is not Ready says more about the DaemonSet than about the node.
const NEW_FOR: i64 = 30 * 60;

/// What one pod's replacement needs.
pub struct Platform<'a> {
    template: &'a Template,
    /// Where the pod is known to run.
    home: Option<&'a Node>,
    os: Option<&'a str>,
}

impl<'a> Platform<'a> {
    pub fn of(snapshot: &'a Snapshot, pod: PodId) -> Self {
        let template = snapshot.newcomer(pod);
        let home = snapshot.row(pod).node.map(|node| snapshot.node(node));
        let stated = Some(&template.traits.os).filter(|os| !os.is_empty());
        // An image is seldom built for two systems, so a pod that names none keeps its own.
        let os =
            (stated.or(template.node_rules.selector.find(OS))).or_else(|| home?.labels.find(OS));
        Self {
            template,
            home,
            os: os.map(|os| os.as_str()),
        }
    }

    pub fn misfit(&self, node: &Node) -> Option<Misfit> {
        let is_other_os = |os: &str| match node.labels.find(OS) {
            Some(own) => *own != os,
            None => os != "linux",
        };
        // Where no node declares anything, the scheduler does not check.
        let is_checked = || (self.home.iter().chain([&node])).any(|node| !node.features.is_empty());
        let mut needed = self.template.traits.node_features.iter();
        if self.template.node_rules.tolerate_only_briefly(node) {
            Some(Misfit::BriefToleration)
        } else if self.os.is_some_and(is_other_os) {
            Some(Misfit::OperatingSystem)
        } else if needed.any(|feature| !node.features.contains(feature)) && is_checked() {
            Some(Misfit::NodeFeature)
        } else {
            None
        }
    }

    /// What the pod may need of its own node and the destination lacks.
    pub fn unmodelled(&self, destination: &Node) -> impl Iterator<Item = String> {
        let arch = (destination.labels.find(ARCH))
            .filter(|arch| {
                self.home
                    .and_then(|home| home.labels.find(ARCH))
                    .is_some_and(|own| own != *arch)
            })
            .map(|arch| format!("whether its images are built for {arch}"));
        let mut features = self.home.iter().flat_map(|home| &home.features);
        let feature = (features.find(|feature| !destination.features.contains(feature)))
            .map(|feature| format!("whether it needs the node feature {feature}"));
        arch.into_iter().chain(feature)
    }
}

/// The new nodes whose DaemonSets' pods, such as those for the network and for volumes, are not all Ready.
pub fn starting_nodes(snapshot: &Snapshot, now: i64) -> Vec<NodeId> {
    let is_new = |node: &NodeId| now.saturating_sub(snapshot.node(*node).created) < NEW_FOR;
    let mut nodes = Vec::from_iter(snapshot.node_ids().filter(is_new));
    if nodes.is_empty() {
        return nodes;
    }
    let is_awaited =
        |pod: &&Pod| !pod.ready && pod.is_live() && pod.template.is_owned_by(Controller::DaemonSet);
    let awaited = Vec::from_iter(snapshot.pods.iter().map(|pod| &**pod).filter(is_awaited));
    nodes.retain(|node| {
        let node = snapshot.node(*node);
        awaited.iter().any(|pod| match pod.node.is_empty() {
            true => pod.template.node_rules.allow(node),
            false => pod.node == node.name,
        })
    });
    nodes
}
