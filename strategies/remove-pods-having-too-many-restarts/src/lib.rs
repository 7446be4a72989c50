//! RemovePodsHavingTooManyRestarts: renews pods whose containers keep restarting.

use reseat_sdk::{Cluster, Plan, Pod, Result, Role, Strategy, Trait};
use schemars::JsonSchema;
use serde::Deserialize;

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct TooManyRestarts {
    /// Pods with at least this many restarts, over all containers, go.
    #[schemars(range(min = 1))]
    pod_restart_threshold: u32,
    #[serde(default)]
    including_init_containers: bool,
    /// Only pods in one of these states.
    #[serde(default)]
    #[schemars(extend("items" = {"enum": ["Running", "CrashLoopBackOff"]}))]
    states: Vec<String>,
}

impl TooManyRestarts {
    fn is_in_state(&self, pod: Pod, roles: &[Role]) -> bool {
        let waits = |container: &reseat_sdk::Container| {
            roles.contains(&container.role)
                && container.state == "waiting"
                && self.states.contains(&container.reason)
        };
        self.states.is_empty()
            || self.states.contains(&pod.phase())
            || pod.containers().iter().any(waits)
    }
}

impl Strategy for TooManyRestarts {
    const NAME: &str = "RemovePodsHavingTooManyRestarts";
    const SUMMARY: &str = "Renews pods whose containers keep restarting";
    const TRAITS: &[Trait] = &[Trait::JudgesEachWorkloadAlone, Trait::IgnoresFit];

    fn run(&self, cluster: &Cluster, plan: &mut Plan) -> Result {
        let roles: &[Role] = if self.including_init_containers {
            &[Role::App, Role::Init]
        } else {
            &[Role::App]
        };
        let mut pods = cluster.pods().restarted(self.pod_restart_threshold, roles);
        pods.sort_by_key(|(pod, restarts)| (pod.node(), std::cmp::Reverse(*restarts)));
        for (pod, restarts) in pods
            .into_iter()
            .filter(|(pod, _)| self.is_in_state(*pod, roles))
        {
            plan.renew(
                pod,
                format!(
                    "restarted {restarts} times, limit {}",
                    self.pod_restart_threshold
                ),
            );
        }
        Ok(())
    }
}

reseat_sdk::strategy!(TooManyRestarts);
