//! The part of a plan that a reader has asked for.

use super::Plan;
use crate::{
    decision::{Eviction, Refusal},
    snapshot::PodId,
};

/// The pods of one namespace, or of all. The plan stays whole, so that what is said of it holds.
#[derive(Clone, Copy)]
pub struct Excerpt<'a> {
    /// For the whole cluster.
    pub plan: &'a Plan,
    /// `None` for all.
    pub namespace: Option<&'a str>,
}

impl Plan {
    /// Its pods in a namespace, or without one all of them.
    pub fn excerpt<'a>(&'a self, namespace: Option<&'a str>) -> Excerpt<'a> {
        Excerpt {
            plan: self,
            namespace,
        }
    }
}

impl<'a> Excerpt<'a> {
    fn has(self, pod: PodId) -> bool {
        self.namespace
            .is_none_or(|name| self.plan.snapshot.template(pod).namespace == name)
    }

    /// In the plan's order.
    pub fn evictions(self) -> impl Iterator<Item = &'a Eviction> + Clone {
        (self.plan.evictions.iter()).filter(move |eviction| self.has(eviction.pod))
    }

    /// What observed strategies would have evicted.
    pub fn observed(self) -> impl Iterator<Item = &'a Eviction> + Clone {
        (self.plan.observed.iter()).filter(move |eviction| self.has(eviction.pod))
    }

    /// One for each pod and strategy.
    pub fn refused(self) -> impl Iterator<Item = &'a Refusal> + Clone {
        (self.plan.refused.iter()).filter(move |refusal| self.has(refusal.pod))
    }
}
