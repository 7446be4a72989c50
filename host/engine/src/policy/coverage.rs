//! Finds the parts of a policy that reach nothing in a given cluster.

use serde_json::Value;

use super::{Policy, Trait, operator::Facts};
use crate::{
    base::{
        problem::{Problems, join},
        selector::Selector,
        text::near_miss,
    },
    snapshot::Snapshot,
};

impl Policy {
    /// Warnings for `validate`. A running instance does without them, since namespaces and labels come and go.
    pub fn coverage(&self, snapshot: &Snapshot) -> Problems {
        let mut problems = self.problems.clone();
        problems.warnings.clear();
        // A resource's expansion names namespaces that its writer never did.
        warn_of_namespaces(&self.as_written, "", snapshot, &mut problems);
        self.warn_of_selectors(snapshot, &mut problems);
        let empties_nodes = self
            .slots
            .iter()
            .find(|slot| slot.has(Trait::Packs) && !slot.has(Trait::ProposesGroups));
        if let Some(slot) = empties_nodes
            && !self.moves.steer
            && self.resource.is_none()
            && !Facts::of(snapshot).scheduler_packs()
        {
            problems.warn(
                &format!("profiles[{}].plugins.{}", slot.profile, slot.point.name()),
                format!("{} needs steering or a scheduler that packs, and the default one spreads the pods out again", slot.plugin),
                "set reseat.moves.steer, or make sure that the scheduler scores by MostAllocated",
            );
        }
        problems
    }

    fn warn_of_selectors(&self, snapshot: &Snapshot, problems: &mut Problems) {
        let has_node = |selector: &Selector| {
            snapshot
                .nodes
                .iter()
                .any(|node| selector.matches(&node.labels))
        };
        let has_pod = |selector: &Selector| {
            snapshot
                .groups
                .iter()
                .any(|group| selector.matches(&group.template.labels))
        };
        let has_namespace = |selector: &Selector| {
            snapshot
                .namespaces
                .iter()
                .any(|(_, namespace)| selector.matches(&namespace.labels))
        };
        let mut check = |path: String,
                         selector: &Selector,
                         noun: &str,
                         has_match: &dyn Fn(&Selector) -> bool| {
            if !selector.0.is_empty() && !has_match(selector) {
                problems.warn(
                    &path,
                    format!("matches no {noun} of this cluster"),
                    "check its keys and values",
                );
            }
        };
        check(
            "nodeSelector".into(),
            &self.node_selector,
            "node",
            &has_node,
        );
        for profile in &self.profiles {
            let at = &profile.evictor_path;
            check(
                format!("{at}.nodeSelector"),
                &profile.evictor.fit_nodes,
                "node",
                &has_node,
            );
            check(
                format!("{at}.labelSelector"),
                &profile.evictor.pods,
                "pod",
                &has_pod,
            );
            check(
                format!("{at}.namespaceLabelSelector"),
                &profile.evictor.namespaces,
                "namespace",
                &has_namespace,
            );
        }
        for slot in &self.slots {
            let configs = self.document["profiles"][slot.profile]["pluginConfig"].as_array();
            let Some(position) = configs
                .into_iter()
                .flatten()
                .position(|config| config["name"] == *slot.plugin)
            else {
                continue;
            };
            let at = format!("profiles[{}].pluginConfig[{position}].args", slot.profile);
            check(
                format!("{at}.labelSelector"),
                &slot.scope.selector,
                "pod",
                &has_pod,
            );
            let args: Value = serde_json::from_str(&slot.args).unwrap_or_default();
            if let Some(Ok(selector)) = args["nodeSelector"].as_str().map(str::parse) {
                check(format!("{at}.nodeSelector"), &selector, "node", &has_node);
            }
        }
    }
}

/// Looks at every list of namespaces under `value`.
fn warn_of_namespaces(value: &Value, at: &str, snapshot: &Snapshot, problems: &mut Problems) {
    for (index, item) in value.as_array().into_iter().flatten().enumerate() {
        warn_of_namespaces(item, &format!("{at}[{index}]"), snapshot, problems);
    }
    for (key, item) in value.as_object().into_iter().flatten() {
        let path = join(at, key);
        let effect = match key.as_str() {
            _ if !at.ends_with(".namespaces") && !at.ends_with(".evictableNamespaces") => {
                warn_of_namespaces(item, &path, snapshot, problems);
                continue;
            }
            "include" | "included" => "selects",
            "exclude" | "excluded" => "protects",
            _ => continue,
        };
        for (index, name) in item
            .as_array()
            .into_iter()
            .flatten()
            .filter_map(Value::as_str)
            .enumerate()
        {
            if snapshot.find_namespace(name).is_none() {
                let known = snapshot.namespaces.iter().map(|(name, _)| name.as_str());
                let fix = near_miss(name, known).map_or("check the name".into(), |meant| {
                    format!("did you mean {meant}?")
                });
                problems.warn(
                    &format!("{path}[{index}]"),
                    format!("this cluster has no namespace {name:?}, so this {effect} nothing"),
                    fix,
                );
            }
        }
    }
}
