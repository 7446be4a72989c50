//! How the owner of a pod asks that it be left alone, or agrees that it may go.

use super::{Pod, annotation};
use crate::base::duration;

fn is_denial(value: &str) -> bool {
    let denials = ["false", "no", "off", "0"];
    (denials.iter()).any(|denial| value.trim().eq_ignore_ascii_case(denial))
}

impl Pod {
    /// Whether the `evict` annotation lifts its protections.
    pub fn consents_to_eviction(&self) -> bool {
        (self.annotations.find(annotation::EVICT)).is_some_and(|value| !is_denial(value))
    }

    /// The annotation that keeps it from every strategy at `now`, if one does.
    pub fn opt_out(&self, now: i64) -> Option<&'static str> {
        let value = |key| self.annotations.find(key).map(|value| value.trim());
        // The autoscalers' annotations protect work, and a finished pod has none left.
        let is_unsafe = |value: &str| {
            !self.finished && (is_denial(value) || value.eq_ignore_ascii_case("on-completion"))
        };
        if value(annotation::PAUSED).is_some_and(|value| !value.eq_ignore_ascii_case("false")) {
            Some(annotation::PAUSED)
        } else if value(annotation::EVICT).is_some_and(is_denial) {
            Some(annotation::EVICT)
        } else if value(annotation::SAFE_TO_EVICT).is_some_and(is_unsafe) {
            Some(annotation::SAFE_TO_EVICT)
        } else {
            self.must_not_be_disrupted(now)
                .then_some(annotation::DO_NOT_DISRUPT)
        }
    }

    /// By Karpenter's annotation. A duration runs from the pod's start, and a value in doubt protects it.
    pub fn must_not_be_disrupted(&self, now: i64) -> bool {
        let Some(value) = self.annotations.find(annotation::DO_NOT_DISRUPT) else {
            return false;
        };
        let has_run_out = (duration::parse(value.trim()).ok().zip(self.started)).is_some_and(
            |(lasts, started)| now.saturating_sub(started) as f64 >= lasts.as_secs_f64(),
        );
        !(self.finished || has_run_out || value.trim().eq_ignore_ascii_case("false"))
    }
}
