//! The cluster as a cycle found it, against which its evictions are recorded.

use std::sync::Arc;

use foldhash::HashMap;

use crate::{
    base::text::Text,
    decision::{Fate, Purpose, Sent},
    object::{Pod, Resources, Workload},
    policy::Policy,
    record::{Departure, History, Move},
    snapshot::Snapshot,
};

/// A cycle's first snapshot, with the counts that tell a replacement from the pods before it.
#[derive(Debug)]
pub struct Baseline {
    snapshot: Arc<Snapshot>,
    /// When the newest pod was created, by namespace and controller.
    newest: HashMap<(Text, Text), i64>,
    live: HashMap<Workload, u32>,
}

impl Baseline {
    /// Takes one pass over the pods.
    pub fn new(snapshot: Arc<Snapshot>) -> Self {
        let mut newest = HashMap::<_, i64>::default();
        let mut live = HashMap::<_, u32>::default();
        for (id, group) in snapshot.groups.iter_enumerated() {
            let template = &group.template;
            let Some((controller, workload)) = template.controller().zip(template.workload())
            else {
                continue;
            };
            let newest = newest
                .entry((template.namespace.clone(), controller.name.clone()))
                .or_insert(i64::MIN);
            let live = live.entry(workload).or_default();
            for pod in snapshot.pods_of(id).iter().map(|pod| snapshot.pod(*pod)) {
                *newest = pod.created.max(*newest);
                *live += u32::from(pod.is_live());
            }
        }
        Self {
            snapshot,
            newest,
            live,
        }
    }

    /// Whether the pod was there when the cycle began.
    pub(crate) fn had(&self, pod: &Pod) -> bool {
        self.snapshot.find_same(pod).is_some()
    }

    pub(crate) fn replicas(&self, workload: &Workload) -> u32 {
        self.live.get(workload).copied().unwrap_or(0)
    }

    /// When the newest pod of the pod's controller was created.
    pub(crate) fn newest_sibling(&self, pod: &Pod) -> i64 {
        let template = &pod.template;
        let known = template.controller().and_then(|owner| {
            self.newest
                .get(&(template.namespace.clone(), owner.name.clone()))
        });
        known.copied().unwrap_or(pod.created)
    }

    fn requests_of_successor(&self, pod: &Pod) -> Resources {
        let known = self
            .snapshot
            .find_same(pod)
            .map(|id| &self.snapshot.group(id).successor);
        Resources::clone(&known.unwrap_or(&pod.template).traits.requests)
    }

    /// Remembers an eviction that happened at the time `at`, or may have.
    pub fn record(&self, history: &mut History, policy: &Policy, sent: &Sent, at: i64) {
        let Sent { pod, fate, .. } = sent;
        let template = &pod.template;
        if *fate != Fate::AlreadyGone {
            history.count_eviction(at);
        }
        let mut departure = Departure {
            namespace: template.namespace.clone(),
            name: (*pod.name).into(),
            uid: pod.uid.clone(),
            at,
            confirmed: *fate != Fate::InDoubt,
            controller: Text::default(),
            newest: pod.created,
            destination: sent.destination.clone(),
            requests: if sent.destination.is_empty() {
                Resources::default()
            } else {
                self.requests_of_successor(pod)
            },
        };
        if let Some((controller, workload)) = pod.replacer().zip(template.workload()) {
            departure.newest = self.newest_sibling(pod);
            departure.controller = controller.name.clone();
            let may_come_back = sent.purpose == Purpose::Renew || *fate == Fate::AlreadyGone;
            history.add_move(Move {
                controller: controller.name.clone(),
                strategy: policy.slots[sent.slot].plugin.clone(),
                at,
                pods: 1,
                origins: if may_come_back {
                    Vec::new()
                } else {
                    vec![pod.node.clone()]
                },
                newest: departure.newest,
                replicas: self.replicas(&workload),
                workload,
            });
        }
        history.add_departure(departure);
    }
}
