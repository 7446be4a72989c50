//! What a test case expects of its plan.

use std::collections::{BTreeMap, BTreeSet};

use reseat_engine::{
    base::text::count,
    decision::Cause,
    plan::{Entry, Plan},
    record::PluginStores,
};
use schemars::JsonSchema;
use serde::Deserialize;

use super::cycles::{Stores, Verdict};

/// Pods go by `namespace/name`. All but the last two are of the first cycle.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Expect {
    /// Exactly these pods.
    evicted: Option<BTreeSet<String>>,
    /// No more evictions than this.
    at_most: Option<usize>,
    /// No eviction in these namespaces.
    none_in: Vec<String>,
    /// These pods go, each to its node.
    destinations: BTreeMap<String, String>,
    /// At least these refusals.
    refused: BTreeMap<String, Cause>,
    /// Texts that must each be part of a reason, a refusal's detail or a note.
    says: Vec<String>,
    /// Part of a plugin's failure. Without it, no plugin may fail.
    pub failure: Option<String>,
    /// Exactly what these plugins have stored after the first cycle.
    pub stores: Stores,
    /// How the cycles end.
    pub verdict: Option<Verdict>,
    /// How many pods go in each cycle.
    pub evictions_by_cycle: Option<Vec<usize>>,
}

type ByPod<'a> = BTreeMap<String, Entry<'a>>;

fn name(entry: &Entry<'_>) -> String {
    format!("{}/{}", entry.namespace, entry.name)
}

impl Expect {
    /// Otherwise it would pass a plan that evicts every pod.
    pub fn bounds_the_plan(&self) -> bool {
        self.evicted.is_some()
            || self.at_most.is_some()
            || !self.none_in.is_empty()
            || !self.destinations.is_empty()
            || self.verdict.is_some()
            || self.evictions_by_cycle.is_some()
    }

    /// What is wrong, with the context to understand it. Empty if the plan is as expected.
    pub fn compare(&self, plan: &Plan, stores: &PluginStores) -> Vec<String> {
        let evicted = ByPod::from_iter(
            plan.evictions
                .iter()
                .map(|eviction| plan.eviction(eviction))
                .map(|entry| (name(&entry), entry)),
        );
        let mut faults = self.faults_of_evictions(plan, &evicted);
        faults.extend(self.faults_of_words(plan));
        faults.extend(self.stores.faults(plan, stores));
        if faults.is_empty() {
            return faults;
        }
        faults.extend(
            evicted
                .iter()
                .filter(|(pod, _)| self.allows(pod))
                .map(|(pod, entry)| format!("evicted {pod}: {}", entry.reason)),
        );
        faults.extend(plan.refused.iter().map(|refusal| {
            format!(
                "refused {} as {}: {}",
                name(&plan.refusal(refusal)),
                refusal.cause,
                refusal.detail
            )
        }));
        faults.extend(plan.notes().iter().map(|note| format!("note from {note}")));
        for run in &plan.runs {
            let plugin = &plan.policy.slots[run.slot].plugin;
            faults.extend(
                run.log
                    .iter()
                    .map(|line| format!("log of {plugin}: {line}")),
            );
        }
        faults
    }

    fn allows(&self, pod: &str) -> bool {
        let (namespace, _) = pod.split_once('/').unwrap_or_default();
        self.evicted
            .as_ref()
            .is_none_or(|exactly| exactly.contains(pod))
            && !self.none_in.iter().any(|spared| spared == namespace)
    }

    fn faults_of_evictions(&self, plan: &Plan, evicted: &ByPod<'_>) -> Vec<String> {
        let mut faults = Vec::new();
        for pod in BTreeSet::from_iter(
            self.evicted
                .iter()
                .flatten()
                .chain(self.destinations.keys()),
        ) {
            match (evicted.get(pod), self.destinations.get(pod)) {
                (None, _) => faults.push(format!("- {pod} was expected, and not evicted")),
                (Some(entry), Some(node)) if entry.destination != Some(node) => {
                    let found = entry
                        .destination
                        .unwrap_or("no planned node, as fit is not checked");
                    faults.push(format!(
                        "- {pod} was expected to go to {node}, and goes to {found}"
                    ));
                }
                (Some(_), _) => {}
            }
        }
        for (pod, entry) in evicted.iter().filter(|(pod, _)| !self.allows(pod)) {
            faults.push(format!(
                "+ {pod} was evicted, and not expected ({}: {})",
                entry.strategy, entry.reason
            ));
        }
        if let Some(most) = self.at_most.filter(|most| evicted.len() > *most) {
            faults.push(format!(
                "+ found {}, and expected at most {most}",
                count(evicted.len(), "eviction")
            ));
        }
        for namespace in self
            .none_in
            .iter()
            .filter(|name| plan.snapshot.find_namespace(name).is_none())
        {
            faults.push(format!(
                "- the cluster has no namespace {namespace}, so noneIn checks nothing"
            ));
        }
        for (pod, cause) in &self.refused {
            if !plan
                .refused
                .iter()
                .any(|refusal| refusal.cause == *cause && name(&plan.refusal(refusal)) == *pod)
            {
                faults.push(format!("- {pod} was not refused as {cause}"));
            }
        }
        faults
    }

    fn faults_of_words(&self, plan: &Plan) -> Vec<String> {
        let reasons = plan
            .evictions
            .iter()
            .chain(&plan.observed)
            .map(|eviction| eviction.reason.to_string());
        let refusals = plan
            .refused
            .iter()
            .flat_map(|refusal| [refusal.reason.to_string(), refusal.detail.to_string()]);
        let said = Vec::from_iter(
            reasons
                .chain(refusals)
                .chain(plan.notes().iter().map(ToString::to_string)),
        );
        let unsaid = self
            .says
            .iter()
            .filter(|text| !said.iter().any(|line| line.contains(*text)));
        let mut faults = Vec::from_iter(unsaid.map(|text| format!("- nothing says {text:?}")));
        let (wanted, unwanted): (Vec<_>, Vec<_>) =
            plan.failures().into_iter().partition(|failure| {
                self.failure
                    .as_ref()
                    .is_some_and(|text| failure.message.contains(text))
            });
        faults.extend(
            unwanted
                .iter()
                .map(|failure| format!("+ failed: {failure}")),
        );
        if let Some(text) = &self.failure
            && wanted.is_empty()
        {
            faults.push(format!("- no plugin failed with {text:?}"));
        }
        faults
    }
}
