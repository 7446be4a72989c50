//! The way in to this cycle's snapshot.

use std::sync::LazyLock;

use crate::{Node, Nodes, Pods, Result, host, node::ALL_NODES};
pub use host::{
    metrics::Sample,
    report::{Gauge, Load},
};

/// An instance lives for one call, so this never goes stale.
pub(crate) static NOW: LazyLock<i64> = LazyLock::new(host::cluster::now);

/// The cluster at one instant.
pub struct Cluster(pub(crate) ());

impl Cluster {
    /// Seconds since the Unix epoch when the snapshot was taken. There is no other clock.
    pub fn now(&self) -> i64 {
        *NOW
    }

    /// The pods to look at, by name: those on nodes in scope, within the plugin's `namespaces`
    /// and `labelSelector`, and not yet planned.
    pub fn pods(&self) -> Pods {
        Pods(host::pods::in_scope())
    }

    /// Every pod, unscheduled ones too.
    pub fn all_pods(&self) -> Pods {
        Pods(host::pods::all())
    }

    /// The pods that wait for a node, and have no claim on one.
    pub fn pending_pods(&self) -> Pods {
        Pods(host::survey::pending())
    }

    /// The nodes that are Ready and match the policy's `nodeSelector`.
    pub fn nodes(&self) -> Nodes {
        ALL_NODES
            .iter()
            .filter(|node| node.in_scope)
            .map(|node| Node(node.id))
            .collect()
    }

    /// Every node.
    pub fn all_nodes(&self) -> Nodes {
        ALL_NODES.iter().map(|node| Node(node.id)).collect()
    }

    /// The parts of another kind's objects that were asked for in `configure`.
    pub fn objects<T: serde::de::DeserializeOwned>(
        &self,
        api_version: &str,
        kind: &str,
    ) -> Result<Vec<T>> {
        host::cluster::objects(api_version, kind)?
            .iter()
            .map(|json| Ok(serde_json::from_str(json)?))
            .collect()
    }

    /// The answer to a query that was asked for in `configure`.
    pub fn prometheus(&self, query: &str) -> Result<Vec<Sample>> {
        Ok(host::metrics::prometheus(query)?)
    }

    /// Adds a sentence to the plan, such as why nothing was proposed.
    pub fn note(&self, text: impl AsRef<str>) {
        host::report::note(text.as_ref());
    }

    /// Gives the plan prices that the plugin has read itself, one for each of [`Self::all_nodes`].
    pub fn report_prices(&self, prices: &[Option<f64>]) {
        host::costs::report_prices(prices);
    }

    /// Says how these nodes were judged, for `explain`, the HTML report and the metrics.
    pub fn report_utilization(
        &self,
        nodes: &Nodes,
        loads: &[Load],
        gauges: &[Gauge],
        relative: bool,
    ) {
        host::report::utilization(&nodes.0, loads, gauges, relative);
    }
}
