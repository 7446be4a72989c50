//! Plays one move: the model stands in for the webhook, the controllers, the scheduler and the kubelet.

use crate::{
    base::{selector::Labels, text::Shared},
    decision::{Aim, Eviction},
    eviction::{self, Action, StepContext},
    object::{Handover, Key, Native, Node, Owner, Pod, Traits, annotation},
    placement::{Placement, Scheduler},
    plan::Plan,
    record::{Mark, Phase, Record},
    snapshot::{NodeId, PodId, Store},
};

/// The cluster while a plan is played.
pub(super) struct Stage<'a> {
    pub store: &'a mut Store,
    pub placement: &'a mut Placement,
    pub plan: &'a Plan,
    pub scheduler: Scheduler,
    pub home: &'a str,
}

fn detached(pod: &Pod, record: &Record) -> Pod {
    let deployment = Owner {
        kind: "Deployment".into(),
        name: (*record.holder().name).into(),
        controller: true,
        ..Owner::default()
    };
    let kept = pod.template.traits.owners.iter().map(|owner| Owner {
        controller: false,
        ..owner.clone()
    });
    let mark = Mark::new(record, &Key::new("", "")).to_string();
    Pod {
        template: pod.template.with_traits(Traits {
            owners: [deployment].into_iter().chain(kept).collect(),
            ..Traits::clone(&pod.template.traits)
        }),
        annotations: Shared::new(Labels::from_iter([(annotation::MOVE.into(), mark.into())])),
        ..pod.clone()
    }
}

impl Stage<'_> {
    pub fn put(&mut self, pod: Pod) {
        self.store.put_pod(pod);
    }

    pub fn remove(&mut self, pod: &Pod) {
        self.store.remove(&Native::Pod.kind(), &pod.key());
    }

    /// The nominated node if it fits, as for the scheduler.
    pub fn schedule(&mut self, pod: PodId, nominated: Option<NodeId>) -> Option<NodeId> {
        let probe = self.placement.probe(pod);
        let node = nominated.filter(|node| probe.misfit(*node).is_none());
        let node = node.or_else(|| {
            self.scheduler
                .choose(&self.plan.snapshot, self.placement, pod)
        });
        self.placement.relocate(pod, node);
        node
    }

    /// Lifts the taints that are due, and closes the nodes of the plan's groups. An emptied one stays so.
    pub fn hand_over(&mut self) {
        let plan = self.plan;
        for node in &plan.lifts {
            self.placement.close(*node, -1);
            self.set_handover(*node, None);
        }
        for group in &plan.groups {
            match group.aim {
                Aim::Together => {}
                Aim::Empties(node, _) => {
                    self.placement.close(node, 1);
                    self.set_handover(
                        node,
                        Some(Handover {
                            empties: true,
                            since: plan.now.as_second(),
                        }),
                    );
                }
                Aim::RoomFor(_, node) => self.placement.close(node, 1),
            }
        }
    }

    fn set_handover(&mut self, node: NodeId, handover: Option<Handover>) {
        let node = Node {
            handover,
            ..self.plan.snapshot.node(node).clone()
        };
        self.store.put_node(node);
    }

    /// Tries the pods that waited before the plan, first those that it has made room for.
    pub fn schedule_waiting(&mut self, mut waiting: Vec<PodId>) -> Vec<(PodId, Option<NodeId>)> {
        let plan = self.plan;
        let room = |pod: PodId| {
            plan.groups.iter().find_map(|group| match group.aim {
                Aim::RoomFor(other, node) if other == pod => Some(node),
                _ => None,
            })
        };
        waiting.sort_by_cached_key(|pod| room(*pod).is_none());
        let mut place = |pod: PodId| {
            self.placement.release_claim_of(pod);
            self.schedule(
                pod,
                room(pod).or(plan.snapshot.find_node(&plan.snapshot.pod(pod).nominated)),
            )
        };
        waiting.into_iter().map(|pod| (pod, place(pod))).collect()
    }

    /// Steps the move to its end. `successor` makes the replacement, with or without a node.
    /// Returns false if the move was undone.
    pub fn play(
        &mut self,
        eviction: &Eviction,
        planned: &Record,
        successor: impl Fn(Option<NodeId>) -> Pod,
    ) -> bool {
        let plan = self.plan;
        let old = plan.snapshot.pod(eviction.pod);
        let mut record = Record {
            phase: Phase::Intended,
            ..planned.clone()
        };
        eviction::begin(
            &mut record,
            &[],
            self.store,
            plan.policy.moves.timeout,
            planned.at,
        );
        if record.is_surge() {
            self.put(detached(old, &record));
        } else {
            self.remove(old);
        }
        let first = if record.is_steered {
            Pod {
                awaits_steering: true,
                ..successor(None)
            }
        } else {
            successor(self.schedule(eviction.pod, None))
        };
        self.put(first);
        let mut now = record.at;
        while record.is_open_move() {
            let context = StepContext {
                store: self.store,
                policy: Some(&plan.policy),
                home: self.home,
                now,
            };
            let Some(step) = eviction::advance(&[record], |_| true, context).pop() else {
                return true;
            };
            record = step.record;
            if step.actions.is_empty() {
                // Only time can change anything, and doubling it reaches the deadline soon.
                now += (now - record.at).max(1);
            }
            for action in step.actions {
                match action {
                    // A sibling that was gated in the snapshot.
                    Action::Release { pod, .. } if pod.name != successor(None).name => {
                        self.put(Pod {
                            awaits_steering: false,
                            ..Pod::clone(&pod)
                        });
                    }
                    Action::Release { destination, .. } => {
                        let nominated = destination.and_then(|node| plan.snapshot.find_node(&node));
                        let node = self.schedule(eviction.pod, nominated);
                        self.put(successor(node));
                    }
                    Action::Finish { pod, .. } => self.remove(&pod),
                    _ => {}
                }
            }
            // The model's budgets recover at once, so an undo never has to wait.
            if record.phase == Phase::Undoing {
                self.remove(&successor(None));
                self.put(old.clone());
                self.placement.restore(eviction.pod);
                return false;
            }
        }
        true
    }
}
