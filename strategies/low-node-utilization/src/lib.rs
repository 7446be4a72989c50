//! LowNodeUtilization: moves pods from overloaded nodes while idle ones have room.

use reseat_sdk::{Cluster, Load, Plan, Point, Result, Setup, Strategy, Trait, parse_duration};
use reseat_utilization::{Drain, EvictableNamespaces, METRIC, Source, Survey, Thresholds};
use schemars::JsonSchema;
use serde::Deserialize;

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct LowNodeUtilization {
    /// A node at or below all of these is underutilized.
    thresholds: Thresholds,
    /// A node above any of these is overutilized.
    target_thresholds: Thresholds,
    /// Read both as distances from the mean over all nodes.
    #[serde(default)]
    use_deviation_thresholds: bool,
    /// Act only when more nodes than this are underutilized.
    #[serde(default)]
    number_of_nodes: i64,
    #[serde(default)]
    evictable_namespaces: EvictableNamespaces,
    #[serde(default)]
    eviction_limits: EvictionLimits,
    /// Pods younger than this overload no node, as in `15m`, so that a burst of them moves nothing.
    min_load_age: Option<String>,
    /// Judge by measured usage instead of requests.
    metrics_utilization: Option<Metrics>,
}

#[derive(Default, Deserialize, JsonSchema)]
struct EvictionLimits {
    /// The most pods that this strategy takes from one node in a cycle.
    node: Option<u32>,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
struct Metrics {
    #[schemars(extend("enum" = ["KubernetesMetrics", "Prometheus", ""]))]
    source: String,
    /// The older way to say KubernetesMetrics.
    metrics_server: bool,
    prometheus: Option<Prometheus>,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
struct Prometheus {
    /// Must give values from 0 to 1, with the node's name in the label `instance`.
    query: String,
}

impl LowNodeUtilization {
    fn source(&self) -> std::result::Result<Source<'_>, (&'static str, &'static str)> {
        let Some(metrics) = &self.metrics_utilization else {
            return Ok(Source::Requests);
        };
        match (
            metrics.source.as_str(),
            metrics.metrics_server,
            &metrics.prometheus,
        ) {
            ("KubernetesMetrics", false, None) | ("", true, _) => Ok(Source::Measured),
            ("Prometheus", false, Some(Prometheus { query })) if !query.is_empty() => {
                Ok(Source::Query(query))
            }
            ("", ..) => Err((
                "names no source",
                "set source to KubernetesMetrics or Prometheus",
            )),
            (_, true, _) => Err(("has both source and metricsServer", "remove metricsServer")),
            ("Prometheus", ..) => Err(("has no query", "set prometheus.query")),
            _ => Err(("has a prometheus section, but another source", "remove one")),
        }
    }
}

impl Strategy for LowNodeUtilization {
    const NAME: &str = "LowNodeUtilization";
    const SUMMARY: &str = "Moves pods from overloaded nodes while idle ones have room";
    const POINT: Point = Point::Balance;
    const TRAITS: &[Trait] = &[Trait::Spreads, Trait::FillsIdleNodes];
    const SCOPE: &[&str] = &[];

    fn configure(&self, setup: &mut Setup) {
        let low = &self.thresholds.0;
        let high = &self.target_thresholds.0;
        self.evictable_namespaces.check(setup);
        if !low.keys().eq(high.keys()) {
            setup.refuse(
                "targetThresholds",
                "names other resources than thresholds",
                "list the same ones in both",
            );
        }
        for (resource, _) in low.iter().filter(|(resource, low)| {
            !self.use_deviation_thresholds && high.get(*resource).is_some_and(|high| *low > high)
        }) {
            setup.refuse(
                format!("thresholds.{resource}"),
                "is above its target threshold",
                "lower it, or raise the target",
            );
        }
        if let Some(Err(cause)) = self.min_load_age.as_deref().map(parse_duration) {
            setup.refuse("minLoadAge", cause, "write one such as 15m");
        }
        match self.source() {
            Ok(Source::Query(_)) if !low.keys().eq([METRIC]) => setup.refuse(
                "thresholds",
                "a query has one resource",
                format!("name only {METRIC}"),
            ),
            Ok(Source::Query(query)) => setup.need_prometheus(query),
            Ok(Source::Measured) => setup.need_measured_usage(),
            Ok(Source::Requests) => {}
            Err((cause, fix)) => setup.refuse("metricsUtilization", cause, fix),
        }
    }

    fn run(&self, cluster: &Cluster, plan: &mut Plan) -> Result {
        let mut survey = Survey::take(
            cluster,
            plan,
            self.source().map_err(|(cause, _)| cause)?,
            &self.thresholds,
        )?;
        survey.mark(|resource, mean| {
            let low = *self.thresholds.0.get(resource)?;
            let high = *self.target_thresholds.0.get(resource)?;
            Some(if self.use_deviation_thresholds {
                (
                    (mean - low).clamp(0.0, 100.0),
                    (mean + high).clamp(0.0, 100.0),
                )
            } else {
                (low, high)
            })
        });
        let is_idle = |at| survey.is_under(at) && !survey.node(at).is_cordoned();
        let idle = Vec::from_iter(survey.positions().map(is_idle));
        if let Some(age) = &self.min_load_age {
            survey.discount_spikes(cluster, parse_duration(age)?.as_secs() as i64)?;
        }
        let loads =
            Vec::from_iter(
                survey
                    .positions()
                    .map(|at| match (idle[at], survey.is_over(at)) {
                        (true, _) => Load::Under,
                        (_, true) => Load::Over,
                        _ => Load::Between,
                    }),
            );
        survey.report(cluster, &loads, self.use_deviation_thresholds);
        let [targets, sources] = [Load::Under, Load::Over]
            .map(|load| Vec::from_iter(survey.positions().filter(|at| loads[*at] == load)));
        if targets.is_empty() {
            cluster.note(format!(
                "no node is under the thresholds{}",
                survey.nearest(false, |node| !node.is_cordoned())
            ));
        } else if targets.len() as i64 <= self.number_of_nodes {
            cluster.note(format!(
                "{} nodes are under the thresholds, and numberOfNodes asks for more than {}",
                targets.len(),
                self.number_of_nodes
            ));
        } else if sources.is_empty() {
            cluster.note(format!(
                "no node is over the target thresholds{}",
                survey.nearest(true, |_| true)
            ));
        } else {
            let node_limit = self.eviction_limits.node;
            let excluded_namespaces = &self.evictable_namespaces.exclude;
            Drain {
                sources,
                targets,
                empties: false,
                node_limit,
                excluded_namespaces,
                required_resources: Vec::new(),
            }
            .run(cluster, plan, survey)?;
        }
        Ok(())
    }
}

reseat_sdk::strategy!(LowNodeUtilization);
