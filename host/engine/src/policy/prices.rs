//! The settings under `reseat.prices`, and each node's price by them.

use std::collections::BTreeMap;

use foldhash::HashMap;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use crate::{
    base::{pointer, problem::Problems, text::Text},
    object::{Node, needs::Needs},
    snapshot::{ById, NodeId, Snapshot},
};

const INSTANCE_TYPE: &str = "node.kubernetes.io/instance-type";
/// The labels by which Karpenter, EKS, GKE and AKS mark a spot node.
const SPOT: [(&str, &str); 5] = [
    ("karpenter.sh/capacity-type", "spot"),
    ("eks.amazonaws.com/capacityType", "SPOT"),
    ("cloud.google.com/gke-spot", "true"),
    ("cloud.google.com/gke-preemptible", "true"),
    ("kubernetes.azure.com/scalesetpriority", "spot"),
];

/// Each node's price for an hour, if it has one.
pub type NodePrices = ById<NodeId, Option<f64>>;

/// How a node is paid for.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum CapacityType {
    /// By the label of Karpenter, EKS, GKE or AKS.
    Spot,
    /// Any other.
    OnDemand,
}

/// The price of the nodes that match all that the row names.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct PriceRow {
    /// The value of `node.kubernetes.io/instance-type`.
    instance_type: Option<String>,
    /// `spot` or `on-demand`.
    capacity_type: Option<CapacityType>,
    /// Any other labels.
    #[serde(default)]
    labels: BTreeMap<String, String>,
    /// For one node.
    #[schemars(range(min = 0, max = 1e9))]
    per_hour: f64,
}

impl PriceRow {
    fn terms(&self) -> usize {
        usize::from(self.instance_type.is_some())
            + usize::from(self.capacity_type.is_some())
            + self.labels.len()
    }

    fn matches(&self, node: &Node) -> bool {
        let has = |key: &str, value: &str| node.labels.find(key).is_some_and(|own| *own == value);
        let is_spot = SPOT.iter().any(|(key, value)| has(key, value));
        (self.instance_type.iter()).all(|wanted| has(INSTANCE_TYPE, wanted))
            && (self.capacity_type).is_none_or(|wanted| is_spot == (wanted == CapacityType::Spot))
            && self.labels.iter().all(|(key, value)| has(key, value))
    }
}

/// What nodes cost for an hour. Set one of `table`, `label`, `annotation` and `query`.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct PriceSettings {
    /// Shown after each amount, as in `USD`.
    #[schemars(length(max = 12))]
    currency: String,
    /// A node takes the matching row that names the most, and among those the first.
    table: Option<Vec<PriceRow>>,
    /// The node label that holds the price.
    #[schemars(length(min = 1))]
    label: Option<String>,
    /// The node annotation that does.
    #[schemars(length(min = 1))]
    annotation: Option<String>,
    /// A Prometheus query with the node's name in `node` or `instance`. `OpenCost` stands for that program's.
    #[schemars(length(min = 1))]
    query: Option<String>,
}

#[derive(Clone, Debug)]
enum Source {
    Table(Vec<PriceRow>),
    Label(String),
    /// As a JSON Pointer.
    Annotation(String),
    Query(String),
}

/// Where prices come from.
#[derive(Clone, Debug)]
pub struct Prices {
    /// May be empty.
    pub currency: Text,
    source: Source,
}

impl PriceSettings {
    /// Adds to `needs` what must be read for them.
    pub(super) fn read(
        &self,
        has_prometheus: bool,
        needs: &mut Needs,
        problems: &mut Problems,
    ) -> Option<Prices> {
        let annotation = self.annotation.as_deref().map(pointer::annotation);
        needs.node_fields.extend(annotation.clone());
        needs.queries.extend(self.query.clone());
        if self.query.is_some() && !has_prometheus {
            problems.error(
                "reseat.prices.query",
                "no Prometheus is named",
                "add a Prometheus source under metricsProviders",
            );
        }
        let sources = [
            self.table.clone().map(Source::Table),
            self.label.clone().map(Source::Label),
            annotation.map(Source::Annotation),
            self.query.clone().map(Source::Query),
        ];
        let mut given = sources.into_iter().flatten();
        let (Some(source), None) = (given.next(), given.next()) else {
            problems.error(
                "reseat.prices",
                "needs one source of prices",
                "set one of table, label, annotation and query",
            );
            return None;
        };
        Some(Prices {
            currency: self.currency.trim().into(),
            source,
        })
    }
}

/// A price as a label, an annotation or Prometheus has it.
fn parse(text: &str) -> Option<f64> {
    (text.trim().parse().ok()).filter(|price| (0.0..=1e9).contains(price))
}

impl Prices {
    /// Fails if the snapshot lacks their source.
    pub fn of_nodes(&self, snapshot: &Snapshot) -> Result<NodePrices, String> {
        let each = |price: &dyn Fn(&Node) -> Option<f64>| {
            Ok(snapshot.nodes.iter().map(|node| price(node)).collect())
        };
        match &self.source {
            Source::Table(rows) => each(&|node| {
                let matching = rows.iter().rev().filter(|row| row.matches(node));
                Some(matching.max_by_key(|row| row.terms())?.per_hour)
            }),
            Source::Label(key) => each(&|node| parse(node.labels.find(key)?)),
            Source::Annotation(pointer) => {
                snapshot.check_captured(&Needs {
                    node_fields: [pointer.clone()].into(),
                    ..Needs::default()
                })?;
                // A typed snapshot may have it without quotes.
                each(
                    &|node| match serde_json::from_str(node.fields.find(pointer)?).ok()? {
                        Value::String(text) => parse(&text),
                        other => parse(&other.to_string()),
                    },
                )
            }
            Source::Query(query) => {
                let samples = snapshot.samples(query)?.iter().filter_map(|sample| {
                    let node = (sample.labels.get("node")).or(sample.labels.get("instance"))?;
                    Some((node.as_str(), parse(&sample.value)?))
                });
                let by_node = HashMap::from_iter(samples);
                each(&|node| by_node.get(node.name.as_str()).copied())
            }
        }
    }
}
