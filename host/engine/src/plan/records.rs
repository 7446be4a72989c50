//! A plan's evictions as records, which have no ids and so outlive its snapshot.

use std::sync::Arc;

use foldhash::HashMap;

use super::Plan;
use crate::{
    base::text::one_line,
    decision::{Aim, Eviction, Purpose},
    eviction::Siblings,
    object::{Node, Resources},
    record::{Basis, Membership, Method, Record},
};

impl Plan {
    /// One for each eviction, in order, all planned.
    pub fn records(&self) -> Vec<Record> {
        let nodes = self.snapshot.nodes.iter().cloned().collect();
        let groups = self.memberships();
        let mut records = Vec::from_iter(self.evictions.iter().map(|eviction| Record {
            group: eviction.group.and_then(|group| groups[group].clone()),
            ..self.record(eviction, &nodes)
        }));
        let siblings = Siblings::new(&records, |namespace| self.snapshot.pods_in(namespace));
        let mut live = HashMap::default();
        for (record, eviction) in records.iter_mut().zip(&self.evictions) {
            siblings.note_newest(record, record.at);
            let workload = self.snapshot.group(eviction.pod).workload;
            record.replicas = workload.map_or(0, |workload| {
                *live
                    .entry(workload)
                    .or_insert_with(|| self.live_pods(workload))
            });
        }
        records
    }

    fn live_pods(&self, workload: u32) -> u32 {
        let snapshot = &self.snapshot;
        let groups = snapshot.groups_of_workload(workload).iter();
        let pods = groups.flat_map(|group| snapshot.pods_of(*group));
        pods.filter(|pod| snapshot.row(**pod).is_live()).count() as u32
    }

    fn record(&self, eviction: &Eviction, nodes: &Arc<[Arc<Node>]>) -> Record {
        let pod = &self.snapshot.pods[eviction.pod];
        let entry = self.eviction(eviction);
        let requests = &self.snapshot.group(eviction.pod).successor.traits.requests;
        Record {
            profile: entry.profile.into(),
            strategy: entry.strategy.into(),
            reason: one_line(entry.reason, Record::LONGEST_REASON).into(),
            is_renewal: eviction.purpose == Purpose::Renew,
            destination: entry.destination.unwrap_or_default().into(),
            requests: entry
                .destination
                .map(|_| Resources::clone(requests))
                .unwrap_or_default(),
            method: if eviction.is_surged() {
                Method::surge()
            } else {
                Method::Evict
            },
            is_steered: eviction.is_steered,
            basis: Some(Box::new(Basis {
                slot: eviction.slot,
                pod: pod.clone(),
                nodes: nodes.clone(),
                has_targets: eviction.purpose == Purpose::Move,
                reason: eviction.reason.clone(),
                is_in_turn: eviction.is_in_turn,
                reopens: eviction.reopens,
                announced_until: None,
            })),
            ..Record::planned(pod, self.now.as_second())
        }
    }

    /// One for each group. One without a move uses the room that an earlier one leaves over, and joins that.
    fn memberships(&self) -> Vec<Option<Membership>> {
        let mut all = Vec::<Option<Membership>>::new();
        for (number, group) in self.groups.iter().enumerate() {
            let node = group
                .aim
                .node()
                .map(|node| self.snapshot.node(node).name.clone());
            let first = self
                .evictions
                .get(group.start)
                .filter(|first| first.group == Some(number));
            let gang = match group.aim {
                Aim::RoomFor(pod, _) => self.snapshot.pod(pod).gang(),
                Aim::Together | Aim::Empties(..) => None,
            };
            all.push(first.map(|first| Membership {
                id: match gang {
                    Some(gang) => format!("gang {}", gang.key).into(),
                    None => self.snapshot.pod(first.pod).key().to_string().into(),
                },
                node: node.clone().unwrap_or_default(),
                room_for: Vec::new(),
            }));
            if let Aim::RoomFor(pod, _) = group.aim
                && let Some(maker) = all
                    .iter_mut()
                    .flatten()
                    .rfind(|maker| Some(&maker.node) == node.as_ref())
            {
                let pod = self.snapshot.pod(pod);
                maker
                    .room_for
                    .push((pod.template.namespace.clone(), (*pod.name).into()));
            }
        }
        all
    }
}
