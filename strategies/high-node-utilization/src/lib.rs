//! HighNodeUtilization: empties idle nodes into the others, so that an autoscaler can remove them.

use reseat_sdk::{Cluster, Load, Plan, Point, Result, Setup, Strategy, Trait};
use reseat_utilization::{Drain, EvictableNamespaces, Source, Survey, Thresholds};
use schemars::JsonSchema;
use serde::Deserialize;

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct HighNodeUtilization {
    /// A node at or below all of these is emptied.
    thresholds: Thresholds,
    /// Act only when more nodes than this are underutilized.
    #[serde(default)]
    number_of_nodes: i64,
    #[serde(default)]
    eviction_modes: Vec<EvictionMode>,
    #[serde(default)]
    evictable_namespaces: EvictableNamespaces,
}

#[derive(Deserialize, JsonSchema)]
enum EvictionMode {
    /// Evict only pods that request a resource named in `thresholds`.
    OnlyThresholdingResources,
}

impl Strategy for HighNodeUtilization {
    const NAME: &str = "HighNodeUtilization";
    const SUMMARY: &str = "Empties idle nodes into the others";
    const POINT: Point = Point::Balance;
    const TRAITS: &[Trait] = &[Trait::Packs];
    const SCOPE: &[&str] = &[];

    fn configure(&self, setup: &mut Setup) {
        self.evictable_namespaces.check(setup);
    }

    fn run(&self, cluster: &Cluster, plan: &mut Plan) -> Result {
        let mut survey = Survey::take(cluster, plan, Source::Requests, &self.thresholds)?;
        survey.mark(|resource, _| Some((*self.thresholds.0.get(resource)?, 100.0)));
        let loads = Vec::from_iter(survey.positions().map(|at| {
            if survey.is_under(at) {
                Load::Under
            } else {
                Load::Between
            }
        }));
        survey.report(cluster, &loads, false);
        let (sources, mut targets): (Vec<_>, Vec<_>) =
            survey.positions().partition(|at| loads[*at] == Load::Under);
        targets.retain(|at| !survey.node(*at).is_cordoned());
        if sources.is_empty() {
            cluster.note(format!(
                "no node is under the thresholds{}",
                survey.nearest(false, |_| true)
            ));
        } else if sources.len() as i64 <= self.number_of_nodes {
            cluster.note(format!(
                "{} nodes are under the thresholds, and numberOfNodes asks for more than {}",
                sources.len(),
                self.number_of_nodes
            ));
        } else if targets.is_empty() {
            cluster.note("every schedulable node is under the thresholds, so there is none to pack pods onto");
        } else {
            let required_resources = if self.eviction_modes.is_empty() {
                Vec::new()
            } else {
                self.thresholds.0.keys().map(String::as_str).collect()
            };
            let excluded_namespaces = &self.evictable_namespaces.exclude;
            Drain {
                sources,
                targets,
                empties: true,
                node_limit: None,
                excluded_namespaces,
                required_resources,
            }
            .run(cluster, plan, survey)?;
        }
        Ok(())
    }
}

reseat_sdk::strategy!(HighNodeUtilization);
