//! Nodes, one at a time and in lists.

use std::sync::LazyLock;

use crate::{Condition, Count, Pod, Pods, Requirement, Result, Taint, host};

pub(crate) static ALL_NODES: LazyLock<Vec<host::nodes::Node>> = LazyLock::new(host::nodes::all);

/// A node. Orders by name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Node(pub(crate) u32);

impl Node {
    fn row(self) -> &'static host::nodes::Node {
        &ALL_NODES[self.index()]
    }

    /// Its position in [`Cluster::all_nodes`](crate::Cluster::all_nodes), for keeping data in a `Vec`.
    pub fn index(self) -> usize {
        self.0 as usize
    }

    /// `metadata.name`.
    pub fn name(self) -> String {
        host::nodes::name(self.0)
    }

    /// Seconds since the Unix epoch.
    pub fn created(self) -> i64 {
        self.row().created
    }

    /// False if its Ready condition is not True.
    pub fn is_ready(self) -> bool {
        self.row().ready
    }

    /// `spec.unschedulable`.
    pub fn is_cordoned(self) -> bool {
        self.row().unschedulable
    }

    /// Ready and matching the policy's `nodeSelector`.
    pub fn is_in_scope(self) -> bool {
        self.row().in_scope
    }

    /// One label's value.
    pub fn label(self, key: &str) -> Option<String> {
        host::nodes::label(&[self.0], key).pop().flatten()
    }

    /// All labels, by key.
    pub fn labels(self) -> Vec<(String, String)> {
        host::nodes::labels(self.0)
    }

    /// `spec.taints`, apart from reseat's own; see [`Nodes::open`].
    pub fn taints(self) -> Vec<Taint> {
        host::nodes::taints(self.0)
    }

    /// `status.conditions`.
    pub fn conditions(self) -> Vec<Condition> {
        host::nodes::conditions(self.0)
    }

    /// The pods that keep it in use and are not planned. DaemonSet, static, finished and terminating ones do not.
    pub fn holders(self) -> Pods {
        Pods(host::survey::holders(self.0))
    }

    /// Tells the plan why it was not emptied, with the pod that is the cause if one is.
    pub fn report_pin(self, pod: Option<Pod>, why: impl AsRef<str>) {
        host::costs::report_pin(self.0, pod.map(|pod| pod.0.id), why.as_ref());
    }

    /// Every pod bound to it that is not planned yet.
    pub fn pods(self) -> Pods {
        Pods(host::pods::on_node(self.0))
    }
}

/// A list of nodes. Its methods make one host call for all of them, and answer in its order.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Nodes(pub(crate) Vec<u32>);

impl FromIterator<Node> for Nodes {
    fn from_iter<I: IntoIterator<Item = Node>>(nodes: I) -> Self {
        Self(nodes.into_iter().map(|node| node.0).collect())
    }
}

impl Nodes {
    /// Each node.
    pub fn iter(
        &self,
    ) -> impl DoubleEndedIterator<Item = Node> + ExactSizeIterator + Clone + use<'_> {
        self.0.iter().copied().map(Node)
    }

    /// How many there are.
    pub fn len(&self) -> usize {
        self.0.len()
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Those whose labels match.
    pub fn matching(&self, selector: &[Requirement]) -> Self {
        Self(host::nodes::matching(&self.0, selector))
    }

    /// For each, why no autoscaler would remove it once it is empty.
    pub fn why_kept(&self) -> Vec<Option<String>> {
        host::survey::why_kept(&self.0)
    }

    /// Those that are neither being emptied, nor held for a Pending pod, nor too new for a steered pod.
    pub fn open(&self) -> Self {
        Self(host::survey::open_nodes(&self.0))
    }

    /// Those that reseat has emptied, and that still have its taint.
    pub fn emptied(&self) -> Self {
        Self(host::survey::emptied_nodes(&self.0))
    }

    /// Each one's price for an hour by `reseat.prices`. `None` if the policy has no prices.
    pub fn prices(&self) -> Result<Option<Vec<Option<f64>>>> {
        Ok(host::costs::prices(&self.0)?)
    }

    /// Each one's devices of a DRA driver, as the plan so far leaves them.
    pub fn devices(&self, driver: &str) -> Vec<Count> {
        host::devices::on_nodes(&self.0, driver)
    }

    /// Each one's GPUs, whether as extended resources or as devices.
    pub fn gpus(&self) -> Vec<Count> {
        host::devices::gpus(&self.0)
    }

    /// Each one's value of a label. With a topology key, that is its domain.
    pub fn label(&self, key: &str) -> Vec<Option<String>> {
        host::nodes::label(&self.0, key)
    }

    /// Each one's allocatable amount: millicores for `cpu`, whole units otherwise.
    pub fn allocatable(&self, resource: &str) -> Vec<Option<i64>> {
        host::nodes::allocatable(&self.0, resource)
    }

    /// What each one's pods request, as the plan so far leaves it. For `pods`, their number.
    pub fn requested(&self, resource: &str) -> Vec<i64> {
        host::nodes::requested(&self.0, resource)
    }

    /// Each one's usage from metrics.k8s.io, if asked for in `configure`.
    pub fn usage(&self, resource: &str) -> Result<Vec<Option<i64>>> {
        Ok(host::metrics::node_usage(&self.0, resource)?)
    }

    /// Each one's value of a field that was asked for in `configure`.
    pub fn field<T: serde::de::DeserializeOwned>(&self, pointer: &str) -> Result<Vec<Option<T>>> {
        crate::text::decode(host::nodes::field(&self.0, pointer))
    }
}
