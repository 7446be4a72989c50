//! The `placement` interface.

use reseat_engine::{
    base::text::one_line,
    object::{self, Node, NodeRules},
};
use wasmtime::{Result, bail};

use super::convert::write_selector;
use crate::{
    bindings::reseat::plugin::{placement, types},
    state::{State, write_ids},
};

impl State {
    fn nodes_where(
        &self,
        pod: u32,
        nodes: Vec<u32>,
        rule: fn(&NodeRules, &Node) -> bool,
    ) -> Result<Vec<u32>> {
        let rules = &self.pod(pod)?.template.node_rules;
        let snapshot = self.snapshot()?;
        Ok(write_ids(
            self.node_ids(nodes)?
                .into_iter()
                .filter(|node| rule(rules, snapshot.node(*node))),
        ))
    }
}

impl placement::Host for State {
    fn with_rule(&mut self, pods: Vec<u32>, kind: String) -> Result<Vec<u32>> {
        let Ok(rule) = kind.parse() else {
            let kind = one_line(&kind, 40);
            bail!("it asked for the unknown kind of rule {kind:?}");
        };
        self.those(pods, |snapshot, pod| snapshot.group(pod).has(rule))
    }

    fn spread_constraints(&mut self, pod: u32) -> Result<Vec<placement::SpreadConstraint>> {
        Ok(Vec::from_iter(
            self.pod(pod)?
                .template
                .pod_rules
                .spread
                .iter()
                .map(|spread| placement::SpreadConstraint {
                    topology_key: spread.topology_key.to_string(),
                    max_skew: spread.max_skew,
                    min_domains: spread.min_domains,
                    when_unsatisfiable: spread.when_unsatisfiable.to_string(),
                    selector: spread.selector.as_ref().map(write_selector),
                    honors_node_affinity: spread.honors_affinity,
                    honors_node_taints: spread.honors_taints,
                }),
        ))
    }

    fn pod_affinity_terms(&mut self, pod: u32) -> Result<Vec<placement::PodAffinityTerm>> {
        let snapshot = self.snapshot()?;
        let pod = self.pod_id(pod)?;
        Ok(Vec::from_iter(
            snapshot
                .template(pod)
                .pod_rules
                .terms
                .iter()
                .map(|term| placement::PodAffinityTerm {
                    repels: term.repels,
                    weight: term.weight,
                    topology_key: term.topology_key.to_string(),
                    namespaces: write_ids(snapshot.term_namespaces(term)),
                    selector: term.selector.as_ref().map(write_selector),
                }),
        ))
    }

    fn node_class(&mut self, pod: u32) -> Result<u32> {
        let pod = self.pod_id(pod)?;
        Ok(self.gate_mut()?.node_class(pod))
    }

    fn allowed(&mut self, pod: u32, nodes: Vec<u32>) -> Result<Vec<u32>> {
        self.nodes_where(pod, nodes, NodeRules::allow)
    }

    fn tolerated(&mut self, pod: u32, nodes: Vec<u32>) -> Result<Vec<u32>> {
        self.nodes_where(pod, nodes, |rules, node| {
            rules.tolerate(node) && node.handover.is_none()
        })
    }

    fn preference(&mut self, pod: u32, nodes: Vec<u32>) -> Result<Vec<i32>> {
        let rules = &self.pod(pod)?.template.node_rules;
        let snapshot = self.snapshot()?;
        Ok(self
            .node_ids(nodes)?
            .iter()
            .map(|node| rules.preference(snapshot.node(*node)))
            .collect())
    }

    fn tolerates(&mut self, pod: u32, taints: Vec<types::Taint>) -> Result<bool> {
        let tolerations = &self.pod(pod)?.template.node_rules.tolerations;
        let mut taints = taints.into_iter().map(|taint| object::Taint {
            key: taint.key.into(),
            value: taint.value.into(),
            effect: taint.effect.into(),
        });
        Ok(taints.all(|taint| object::tolerates(tolerations, &taint)))
    }

    fn misfit(&mut self, pod: u32, node: u32) -> Result<Option<String>> {
        self.check_may_ask_about_fit()?;
        let pod = self.pod_id(pod)?;
        let node = self.node_id(node)?;
        Ok(self
            .gate_mut()?
            .misfit(pod, node)
            .map(|phrase| format!("the node {phrase}")))
    }

    fn fit_elsewhere(&mut self, pods: Vec<u32>, nodes: Vec<u32>) -> Result<Vec<u32>> {
        self.check_may_ask_about_fit()?;
        let nodes = self.node_ids(nodes)?;
        self.those_in_time(pods, |gate, pod| gate.fits_one_of(pod, &nodes))
    }
}
