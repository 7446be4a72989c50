//! Evaluates a rule on pods and nodes.

use std::collections::{BTreeMap, HashMap};

use cel::{Context, Value};
use chrono::DateTime;
use reseat_sdk::{Cluster, Documents, Namespace, Node, Nodes, Pod, Pods, Result};
use serde_json::Value as Json;

use crate::{Rule, rule, shapes::Shape};

/// How many pods' fields are in memory at a time.
const BATCH: usize = 1024;
/// How many lists of nodes are kept, for the pods that look alike.
const MOST_REMEMBERED: usize = 64;

/// Whether a rule holds, or why it has no answer.
pub type Verdict = std::result::Result<bool, String>;

/// One rule, on one cluster.
pub struct Judge {
    rule: Rule,
    context: Context<'static, 'static>,
    /// Of every node.
    nodes: Documents,
    /// By name. `None` if the rule reads none.
    namespaces: Option<BTreeMap<String, Value>>,
    /// By a pod's document and namespace.
    matching_nodes: BTreeMap<(String, Option<Namespace>), Nodes>,
}

/// A null counts as absent, a time becomes a timestamp, and text that was typed without quotes is text.
fn convert(json: Json, shape: Shape) -> Value {
    match json {
        Json::Null => Value::Null,
        Json::Bool(_) | Json::Number(_) if shape.is_text() => json.to_string().into(),
        Json::Bool(truth) => truth.into(),
        Json::Number(number) => number
            .as_i64()
            .map_or_else(|| number.as_f64().into(), Value::Int),
        Json::String(text) if shape.is_time() => {
            DateTime::parse_from_rfc3339(&text).map_or_else(|_| text.into(), Value::Timestamp)
        }
        Json::String(text) => text.into(),
        Json::Array(items) => {
            let shape = shape.element().unwrap_or(Shape::PLAIN);
            Vec::from_iter(items.into_iter().map(|item| convert(item, shape))).into()
        }
        Json::Object(entries) => {
            let entries = entries
                .into_iter()
                .filter(|(_, value)| !value.is_null())
                .map(|(key, value)| {
                    let shape = shape.under(&key).unwrap_or(Shape::PLAIN);
                    (key, convert(value, shape))
                });
            HashMap::<_, _>::from_iter(entries).into()
        }
    }
}

/// For objects of which nothing is read.
fn all_alike(count: usize) -> Documents {
    Documents {
        distinct: vec!["{}".into()],
        positions: vec![0; count],
    }
}

impl Judge {
    /// `source` has passed [`Rule::configure`].
    pub fn new(source: &str, cluster: &Cluster) -> Result<Self> {
        let rule = Rule::new(source)?;
        let mut context = rule::functions()?;
        let now = DateTime::from_timestamp(cluster.now(), 0).ok_or("the time is out of range")?;
        context.add_variable_from_value("now", Value::Timestamp(now.fixed_offset()));
        let all = cluster.all_nodes();
        let nodes = if rule.reads_node() {
            all.view(&rule.reads.of_node)
        } else {
            all_alike(all.len())
        };
        let mut namespaces = None;
        if !rule.reads.of_namespace.is_empty() {
            let all = cluster.objects::<Json>("v1", "Namespace")?.into_iter();
            namespaces = Some(BTreeMap::from_iter(all.map(|json| {
                let name = json["metadata"]["name"].as_str().unwrap_or_default();
                (name.into(), convert(json, Shape::NAMESPACE))
            })));
        }
        Ok(Self {
            namespaces,
            rule,
            context,
            nodes,
            matching_nodes: BTreeMap::new(),
        })
    }

    /// The checked expression.
    pub fn rule(&self) -> &Rule {
        &self.rule
    }

    fn documents(&self, pods: &Pods) -> Documents {
        match &self.rule.reads.of_pod[..] {
            [] => all_alike(pods.len()),
            pointers => pods.view(pointers),
        }
    }

    fn position(&self, node: Node) -> usize {
        self.nodes.positions[node.index()] as usize
    }

    /// `None` if the rule says the same in every namespace.
    fn namespace(&self, pod: Pod) -> Option<Namespace> {
        self.namespaces.as_ref().map(|_| pod.namespace())
    }

    fn evaluate(&self, pod: &str, namespace: Option<Namespace>, node: usize) -> Verdict {
        let mut scope = self.context.new_inner_scope();
        if let Some((all, name)) = self.namespaces.as_ref().zip(namespace.map(Namespace::name)) {
            let found = all
                .get(&name)
                .ok_or(format!("the snapshot has no Namespace {name}"))?;
            scope.add_variable_from_value("namespaceObject", found.clone());
        }
        for (name, json, shape) in [
            ("pod", pod, Shape::POD),
            ("object", pod, Shape::POD),
            ("node", &self.nodes.distinct[node], Shape::NODE),
        ] {
            if !self.rule.reads.variables.contains(name) {
                continue;
            }
            let json = serde_json::from_str(json).map_err(|error| error.to_string())?;
            scope.add_variable_from_value(name, convert(json, shape));
        }
        match scope.resolve(&self.rule.expression) {
            Ok(Value::Bool(holds)) => Ok(holds),
            Ok(other) => Err(format!(
                "it gives a {}, and not true or false",
                other.type_of()
            )),
            Err(error) => Err(error.to_string()),
        }
    }

    /// Each pod that has a node, with the verdict on it and that node.
    pub fn verdicts(&self, pods: &Pods) -> impl Iterator<Item = (Pod, Verdict)> {
        pods.batches(BATCH).flat_map(|batch| {
            let documents = self.documents(&batch);
            let mut known = BTreeMap::new();
            Vec::from_iter(
                batch
                    .iter()
                    .zip(documents.positions)
                    .filter_map(|(pod, position)| {
                        let node = self.position(pod.node()?);
                        let namespace = self.namespace(pod);
                        let verdict =
                            known.entry((position, namespace, node)).or_insert_with(|| {
                                self.evaluate(
                                    &documents.distinct[position as usize],
                                    namespace,
                                    node,
                                )
                            });
                        Some((pod, verdict.clone()))
                    }),
            )
        })
    }

    /// The nodes in scope for which the rule holds with this pod. One on which it fails is not among them.
    pub fn matching_nodes(&mut self, cluster: &Cluster, pod: Pod) -> Nodes {
        let document = self.documents(&Pods::from_iter([pod])).distinct.concat();
        let key = (document, self.namespace(pod));
        if let Some(known) = self.matching_nodes.get(&key) {
            return known.clone();
        }
        let holds = Vec::from_iter(
            (0..self.nodes.distinct.len())
                .map(|node| self.evaluate(&key.0, key.1, node) == Ok(true)),
        );
        let nodes: Nodes = cluster
            .nodes()
            .iter()
            .filter(|node| holds[self.position(*node)])
            .collect();
        if self.matching_nodes.len() == MOST_REMEMBERED {
            self.matching_nodes.clear();
        }
        self.matching_nodes.insert(key, nodes.clone());
        nodes
    }
}
