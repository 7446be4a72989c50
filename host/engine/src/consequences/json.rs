//! The JSON form of a plan.

use serde::{Serialize, Serializer, ser::SerializeMap};

use super::Consequences;
use crate::{
    decision::{Aim, MoveGroup},
    plan::Excerpt,
    snapshot::Snapshot,
};

/// What `plan -o json` prints.
pub struct PlanJson<'a>(pub Excerpt<'a>, pub &'a Consequences);

/// One group, by name.
#[derive(Serialize)]
struct GroupEntry<'a> {
    aim: &'static str,
    /// In all namespaces.
    moves: usize,
    #[serde(skip_serializing_if = "Option::is_none")]
    node: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pod: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    price: Option<f64>,
}

impl<'a> GroupEntry<'a> {
    fn new(snapshot: &'a Snapshot, group: &MoveGroup, moves: usize) -> Self {
        let (aim, pod, price) = match group.aim {
            Aim::Together => ("together", None, None),
            Aim::Empties(_, price) => ("emptyNode", None, price),
            Aim::RoomFor(pod, _) => ("roomFor", Some(snapshot.pod(pod).key().to_string()), None),
        };
        let node = group
            .aim
            .node()
            .map(|node| snapshot.node(node).name.as_str());
        Self {
            aim,
            moves,
            node,
            pod,
            price,
        }
    }
}

/// Serializes an iterator without collecting it: a plan can refuse every pod of a cluster.
struct Lazily<I>(I);

impl<I: Iterator<Item: Serialize> + Clone> Serialize for Lazily<I> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.0.clone())
    }
}

impl Serialize for PlanJson<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let Self(excerpt, consequences) = self;
        let plan = excerpt.plan;
        let entry = |eviction| plan.eviction(eviction);
        let groups = plan
            .groups
            .iter()
            .zip(plan.sizes_of_groups())
            .map(|(group, moves)| GroupEntry::new(&plan.snapshot, group, moves));
        let mut map = serializer.serialize_map(None)?;
        map.serialize_entry("version", &1)?;
        map.serialize_entry("now", &plan.now)?;
        map.serialize_entry("evictions", &Lazily(excerpt.evictions().map(entry)))?;
        map.serialize_entry(
            "refused",
            &Lazily(excerpt.refused().map(|refusal| plan.refusal(refusal))),
        )?;
        map.serialize_entry("observed", &Lazily(excerpt.observed().map(entry)))?;
        map.serialize_entry("groups", &Lazily(groups))?;
        map.serialize_entry("workloads", &consequences.workloads)?;
        map.serialize_entry("nodes", &consequences.nodes)?;
        map.serialize_entry("pools", &consequences.pools)?;
        if let Some(savings) = &consequences.savings {
            map.serialize_entry("savings", savings)?;
            map.serialize_entry("pinned", &consequences.pinned)?;
        }
        map.serialize_entry("failures", &plan.failures())?;
        map.serialize_entry("notes", &plan.notes())?;
        map.end()
    }
}
