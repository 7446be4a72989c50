//! What a test case expects of later cycles, and of the plugins' stores.

use std::collections::BTreeMap;

use reseat_engine::{
    base::problem::Problems,
    plan::Plan,
    policy::Policy,
    record::{Entries, PluginStores},
    simulate::{Conclusion, Simulation},
};
use schemars::JsonSchema;
use serde::Deserialize;

/// As `reseat simulate` has them.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Verdict {
    Settles,
    Loops,
    Unsettled,
    Unknown,
}

/// Each plugin's store by its name, in every profile that enables it.
#[derive(Default, Deserialize, JsonSchema)]
pub struct Stores(BTreeMap<String, Entries>);

fn store_names(policy: &Policy, plugin: &str) -> Vec<String> {
    let slots = policy.slots.iter();
    let own = slots.filter(|slot| slot.plugin == plugin && slot.needs.store);
    own.map(|slot| policy.store_name(slot)).collect()
}

impl Stores {
    /// Puts them in place of those that `all` has.
    pub fn fill(&self, all: &mut PluginStores, policy: &Policy, problems: &mut Problems) {
        for (plugin, entries) in &self.0 {
            let names = store_names(policy, plugin);
            if names.is_empty() {
                let cause = format!("the policy has no plugin {plugin} with a store");
                problems.error("cluster.stores", cause, "check the name");
            }
            for name in names {
                all.put(name, entries.clone(), &policy.store_names());
            }
        }
    }

    /// Where they differ from what the plan makes of `before`.
    pub fn faults(&self, plan: &Plan, before: &PluginStores) -> Vec<String> {
        let mut after = before.clone();
        plan.update_stores(&mut after);
        let differing = self.0.iter().filter_map(|(plugin, expected)| {
            let name = store_names(&plan.policy, plugin).into_iter().next();
            let found = name.map(|name| after.stores.get(&name).cloned().unwrap_or_default());
            match found {
                None => Some(format!("- the policy has no plugin {plugin} with a store")),
                Some(found) if found == *expected => None,
                Some(found) => Some(format!(
                    "- {plugin} was expected to store {expected:?}, and stores {found:?}"
                )),
            }
        });
        differing.collect()
    }
}

/// With each cycle's evictions, if anything is not as expected.
pub fn faults(
    played: &Simulation,
    verdict: Option<Verdict>,
    by_cycle: Option<&[usize]>,
    failure: Option<&str>,
) -> Vec<String> {
    let mut faults = Vec::new();
    let found = match played.verdict {
        Conclusion::Settles { .. } => Verdict::Settles,
        Conclusion::Loops { .. } => Verdict::Loops,
        Conclusion::Unsettled => Verdict::Unsettled,
        Conclusion::Unknown { .. } => Verdict::Unknown,
    };
    if let Some(expected) = verdict.filter(|expected| *expected != found) {
        let expected = format!("{expected:?}").to_lowercase();
        faults.push(format!(
            "- the verdict {expected} was expected, and the policy {}",
            played.verdict
        ));
    }
    let counts = Vec::from_iter(played.cycles.iter().map(|cycle| cycle.evictions.len()));
    if let Some(expected) = by_cycle.filter(|expected| *expected != counts) {
        faults.push(format!(
            "- the cycles were expected to evict {expected:?}, and evict {counts:?}"
        ));
    }
    let of_the_first = Vec::from_iter(played.first.failures().iter().map(ToString::to_string));
    let later = played.failures.iter().filter(|found| {
        !of_the_first.contains(found) && failure.is_none_or(|text| !found.contains(text))
    });
    faults.extend(later.map(|found| format!("+ failed in a later cycle: {found}")));
    if !faults.is_empty() {
        for cycle in &played.cycles {
            faults.extend(cycle.evictions.iter().map(|one| {
                let to = one.destination.as_deref().unwrap_or("no node");
                format!(
                    "cycle {} evicted {}/{} from {} to {to}: {}",
                    cycle.cycle, one.namespace, one.name, one.node, one.reason
                )
            }));
        }
    }
    faults
}
