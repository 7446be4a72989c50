//! Plays one move: the model stands in for the webhook, the controllers, the scheduler and the kubelet.

use std::sync::Arc;

use crate::{
    base::text::Shared,
    decision::Eviction,
    moves::{self, Action, Circumstances, Next},
    object::{Key, Native, Object, Owner, Pod, Template, annotation},
    placement::{Placement, Scheduler},
    plan::Plan,
    record::OpenMove,
    snapshot::{NodeId, Store},
};

/// The cluster while a plan is played.
pub(super) struct Stage<'a> {
    pub store: &'a mut Store,
    pub placement: &'a mut Placement,
    pub plan: &'a Plan,
    pub scheduler: Scheduler,
    pub home: &'a str,
}

fn detached(pod: &Pod, open: &OpenMove) -> Pod {
    let owner = Owner {
        kind: open.workload.kind.clone(),
        name: open.workload.name.clone(),
        ..open.controller.clone()
    };
    let mark = open.mark(&Key::new("", "")).to_string();
    Pod {
        template: Shared::new(Template {
            owners: [owner].into(),
            ..Template::clone(&pod.template)
        }),
        annotations: [(annotation::MOVE.into(), mark.into())]
            .into_iter()
            .collect(),
        ..pod.clone()
    }
}

impl Stage<'_> {
    pub fn put(&mut self, pod: Pod) {
        self.store
            .put(Native::Pod, pod.key(), Object::Pod(Arc::new(pod)));
    }

    pub fn remove(&mut self, pod: &Pod) {
        self.store.kind_mut(&Native::Pod.kind()).remove(&pod.key());
    }

    /// The nominated node if it fits, as for the scheduler.
    pub fn schedule(&mut self, eviction: &Eviction, nominated: Option<NodeId>) -> Option<NodeId> {
        let probe = self.placement.probe(eviction.pod);
        let node = nominated.filter(|node| probe.misfit(*node).is_none());
        let node = node.or_else(|| {
            self.scheduler
                .choose(&self.plan.snapshot, self.placement, eviction.pod)
        });
        self.placement.relocate(eviction.pod, node);
        node
    }

    /// Steps the move to its end. `successor` makes the replacement, with or without a node.
    /// Returns false if the move was undone.
    pub fn play(
        &mut self,
        eviction: &Eviction,
        mut open: OpenMove,
        successor: impl Fn(Option<NodeId>) -> Pod,
    ) -> bool {
        let plan = self.plan;
        let old = plan.snapshot.pod(eviction.pod);
        if open.surge.is_some() {
            self.put(detached(old, &open));
        } else {
            self.remove(old);
        }
        let first = if open.is_steered {
            Pod {
                awaits_steering: true,
                ..successor(None)
            }
        } else {
            successor(self.schedule(eviction, None))
        };
        self.put(first);
        let mut now = open.started;
        let mut stands = true;
        loop {
            let step = moves::advance(
                &open,
                Circumstances {
                    store: self.store,
                    policy: Some(&plan.policy),
                    home: self.home,
                    now,
                },
            );
            if step.actions.is_empty() {
                // Only time can change anything, and doubling it reaches the deadline soon.
                now += (now - open.started).max(1);
            }
            for action in step.actions {
                match action {
                    // A sibling that was gated in the snapshot.
                    Action::Release(pod, _) if pod.name != successor(None).name => {
                        self.put(Pod {
                            awaits_steering: false,
                            ..Pod::clone(&pod)
                        });
                    }
                    Action::Release(_, nominated) => {
                        let node = self.schedule(
                            eviction,
                            nominated.and_then(|node| plan.snapshot.find_node(&node)),
                        );
                        self.put(successor(node));
                    }
                    Action::Evict(pod) | Action::Discard(pod) => self.remove(&pod),
                    Action::GiveBack(_) => {
                        self.remove(&successor(None));
                        self.put(old.clone());
                        self.placement.restore(eviction.pod);
                        stands = false;
                    }
                }
            }
            match step.next {
                Next::Open(phase) => open.phase = phase,
                Next::Ended(_) => return stands,
            }
        }
    }
}
