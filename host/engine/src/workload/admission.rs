//! What a namespace's quotas and limit ranges do to a new pod.

use std::sync::Arc;

use crate::object::{LimitRange, Quota, Sizing, Template};

/// Those of one namespace.
#[derive(Debug, Default)]
pub struct Admission {
    /// In name order.
    pub quotas: Vec<Arc<Quota>>,
    /// The same.
    pub limit_ranges: Vec<Arc<LimitRange>>,
}

impl Admission {
    /// Adds the defaults that a new pod would get.
    pub(super) fn fill_in(&self, sizing: &mut Sizing) {
        for range in &self.limit_ranges {
            range.fill_in(sizing);
        }
    }

    /// Why such a pod is refused, however much the quotas have left.
    pub fn refusal(&self, pod: &Template) -> Option<String> {
        let mut ranges = self.limit_ranges.iter();
        if let Some(resource) = ranges.find_map(|range| range.broken_by(&pod.traits.sizing)) {
            return Some(format!(
                "a LimitRange in its namespace refuses its {resource}"
            ));
        }
        let resource = self
            .quotas
            .iter()
            .find_map(|quota| quota.unstated_by(pod))?;
        Some(format!(
            "its namespace's quota refuses a container that does not set {resource}"
        ))
    }

    /// Why the quotas cannot take the pods that `come`, once the others `go`.
    pub fn shortage(&self, come: &[&Template], go: &[&Template]) -> Option<String> {
        let mut quotas = self.quotas.iter();
        let resource = quotas.find_map(|quota| quota.exceeded_by(come, go))?;
        Some(format!("its namespace's quota of {resource} is full"))
    }
}
