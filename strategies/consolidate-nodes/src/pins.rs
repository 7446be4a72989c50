//! Why each node stays in use, for the plan.

use std::collections::{BTreeMap, BTreeSet};

use reseat_packing::{Item, Model};
use reseat_sdk::{Node, Pod, Pods, Refusal};

/// The first cause stands, since later ones may only follow from the moves that were planned.
#[derive(Default)]
pub struct Pins(BTreeMap<Node, (Option<Pod>, String)>);

impl Pins {
    fn add(&mut self, node: Node, pod: Option<Pod>, why: impl FnOnce() -> String) {
        self.0.entry(node).or_insert_with(|| (pod, why()));
    }

    pub fn kept(&mut self, node: Node, why: &str) {
        self.add(node, None, || why.into());
    }

    /// For a pod that may not be moved.
    pub fn guarded(&mut self, node: Node, pod: Pod) {
        self.add(node, Some(pod), || {
            let guard = Pods::from_iter([pod]).guarded().next();
            guard.map_or("it may not be moved".into(), |(_, why)| why.to_string())
        });
    }

    /// For one that no other node could take.
    pub fn homeless(&mut self, node: Node, item: &Item, model: &Model) {
        let why = if model.lacks_usage_of(item.pod) {
            "too little is known of its usage"
        } else if item.prefers_its_node() {
            "no other node that it prefers as much can take it"
        } else {
            "no other node can take it"
        };
        self.add(node, Some(item.pod), || why.into());
    }

    pub fn refused(&mut self, node: Node, pod: Option<Pod>, refusal: &Refusal) {
        self.add(node, pod, || refusal.to_string());
    }

    /// `is_done` says that as many nodes have been emptied as may be.
    pub fn report(&mut self, eligible: &BTreeSet<Node>, is_done: bool) {
        let otherwise = match is_done {
            true => "maxNodes is reached for this cycle",
            false => "the nodes that stay lack the room for its pods",
        };
        for node in eligible {
            self.kept(*node, otherwise);
        }
        for (node, (pod, why)) in &self.0 {
            node.report_pin(*pod, why);
        }
    }
}
