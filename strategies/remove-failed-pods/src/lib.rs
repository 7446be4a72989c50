//! RemoveFailedPods: clears away pods in the Failed phase.

use reseat_sdk::{Cluster, Plan, Pod, Result, Role, Strategy, Trait, span};
use schemars::JsonSchema;
use serde::Deserialize;

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
struct RemoveFailedPods {
    /// Younger pods stay, so that people can look at them. Default: 3600.
    min_pod_lifetime_seconds: Option<u32>,
    /// Only pods that give one of these, themselves or in a container.
    reasons: Vec<String>,
    /// Only pods with a container that ended with one of these.
    exit_codes: Vec<i32>,
    /// Whether init containers count for reasons and exit codes.
    including_init_containers: bool,
    exclude_owner_kinds: Vec<String>,
}

impl RemoveFailedPods {
    /// What the pod failed with, if that is among what the arguments ask for.
    fn failure(&self, pod: Pod) -> Option<String> {
        let mut containers = pod.containers();
        containers.retain(|container| {
            container.role == Role::App
                || (container.role == Role::Init && self.including_init_containers)
        });
        let mut reasons = [pod.reason()]
            .into_iter()
            .chain(containers.iter().map(|container| container.reason.clone()));
        let reason = reasons.find(|reason| {
            !reason.is_empty() && (self.reasons.is_empty() || self.reasons.contains(reason))
        });
        let mut codes = containers
            .iter()
            .filter_map(|container| container.exit_code);
        let code = codes.find(|code| self.exit_codes.is_empty() || self.exit_codes.contains(code));
        let wanted = (self.reasons.is_empty() || reason.is_some())
            && (self.exit_codes.is_empty() || code.is_some());
        wanted.then(|| {
            [
                Some("failed".into()),
                reason,
                code.map(|code| format!("exit code {code}")),
            ]
            .into_iter()
            .flatten()
            .collect::<Vec<_>>()
            .join(", ")
        })
    }
}

impl Strategy for RemoveFailedPods {
    const NAME: &str = "RemoveFailedPods";
    const SUMMARY: &str = "Clears away pods in the Failed phase";
    const TRAITS: &[Trait] = &[Trait::JudgesEachWorkloadAlone, Trait::IgnoresFit];

    fn run(&self, cluster: &Cluster, plan: &mut Plan) -> Result {
        let least = self.min_pod_lifetime_seconds.unwrap_or(3600).into();
        for pod in cluster
            .pods()
            .in_phase(&["Failed"])
            .iter()
            .filter(|pod| pod.age() >= least && !pod.is_owned_by(&self.exclude_owner_kinds))
        {
            if let Some(failure) = self.failure(pod) {
                plan.renew(
                    pod,
                    format!(
                        "{failure}; {} old, minimum {}",
                        span(pod.age()),
                        span(least)
                    ),
                );
            }
        }
        Ok(())
    }
}

reseat_sdk::strategy!(RemoveFailedPods);
