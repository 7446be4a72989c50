//! What was read for a snapshot beside its pods and nodes, and why anything is missing.

use std::sync::Arc;

use super::{Header, NodeId, PodId, QueryAnswer, Sample, Snapshot};
use crate::object::{
    Kind, Native, Usage, UsageSeries,
    needs::{Need, Needs},
    redact,
};

const RETAKE: &str = "take one with `reseat snapshot --policy FILE`, giving this policy";

impl Snapshot {
    pub(super) fn is_listed(&self, kind: &Kind) -> bool {
        self.header.kinds.contains(&kind.to_string())
    }

    /// The parts of another kind's objects that were asked for, as JSON.
    pub fn objects(&self, kind: &Kind) -> Result<&[Arc<str>], String> {
        self.readable(kind)?;
        if !self.header.kinds.is_empty() && !self.is_listed(kind) {
            return Err(format!(
                "the cluster does not serve {kind}; install it, or use a version that `kubectl api-resources` lists"
            ));
        }
        self.extract(kind)
    }

    fn extract(&self, kind: &Kind) -> Result<&[Arc<str>], String> {
        match self.extracts.get(kind) {
            Some(objects) => Ok(objects),
            None if self.header.captured.is_some() => Ok(&[]),
            None => Err(format!(
                "the snapshot has no {kind} objects, and does not say that there were none; {RETAKE}"
            )),
        }
    }

    /// Whether the kind was read, so that an object which is not here does not exist.
    pub fn knows(&self, native: Native) -> bool {
        let kind = native.kind();
        if self.header.kinds.is_empty() {
            // A file from kubectl, or from before the list was kept, shows a kind only by its objects.
            (self.extracts.keys()).any(|present| Native::of(present) == Some(native))
        } else {
            self.is_listed(&kind)
        }
    }

    /// What may keep a pod or refuse its replacement, and is known not to have been read.
    pub fn blind_spots(&self) -> impl Iterator<Item = String> {
        let is_refused = |native: Native| self.readable(&native.kind()).is_err();
        let refused = [Native::StatefulSet, Native::Quota, Native::LimitRange]
            .into_iter()
            .filter(move |native| is_refused(*native))
            .map(|native| {
                let kind = native.names().kind;
                format!("reseat may not read {kind} objects, so it is unknown whether one keeps a replacement from being made")
            });
        // Opt-outs have been kept for as long as LimitRanges have.
        let is_older = self.header.taken_at.is_some()
            && self.header.captured.is_some()
            && !self.is_listed(&Native::LimitRange.kind())
            && !is_refused(Native::LimitRange);
        refused.chain(is_older.then(|| {
            format!("the snapshot is from a reseat that kept no opt-outs, restart policies or LimitRanges, so a pod that goes here may stay in the cluster; {RETAKE}")
        }))
    }

    /// Fails if metrics.k8s.io was not read for this kind.
    pub fn measured(&self, native: Native) -> Result<(), String> {
        self.readable(&native.kind())?;
        self.extract(&native.kind()).map(drop)
    }

    /// When the snapshot was taken, or else `now`.
    pub(super) fn measured_at(&self, now: i64) -> i64 {
        self.header.taken_at.map_or(now, |time| time.as_second())
    }

    /// What the node uses, unless its sample was too old when the snapshot was taken, or else at `now`.
    pub fn usage_of_node(&self, node: NodeId, now: i64) -> Option<Usage> {
        let usage = self.node_usage.get(&self.node(node).name).copied();
        usage.filter(|usage| usage.is_fresh(self.measured_at(now)))
    }

    /// The same for a pod.
    pub fn usage_of_pod(&self, pod: PodId, now: i64) -> Option<Usage> {
        let pod = self.pod(pod);
        let usage = self.pod_usage.get(&pod.template.namespace, &pod.name);
        usage.filter(|usage| usage.is_fresh(self.measured_at(now)))
    }

    /// What the pod's workload has used over time.
    pub fn series_of(&self, pod: PodId) -> Option<&UsageSeries> {
        Some(self.series.get(&self.pod(pod).workload_or_self())?)
    }

    /// Fails with the reason if the API server would not list the kind.
    pub fn readable(&self, kind: &Kind) -> Result<(), String> {
        self.header
            .unreadable
            .get(&kind.to_string())
            .map_or(Ok(()), |why| Err(why.clone()))
    }

    /// The answer to a Prometheus query, or why there is none.
    pub fn samples(&self, query: &str) -> Result<&[Sample], String> {
        match self.header.queries.get(query) {
            Some(QueryAnswer::Samples(samples)) => Ok(samples),
            Some(QueryAnswer::Error(why)) => Err(why.clone()),
            None => Err(format!(
                "the snapshot has no answer to {}; {RETAKE}",
                Need::Query(query)
            )),
        }
    }

    /// Fails if the snapshot was taken without something in `needs`, or while that was stale.
    pub fn check_captured(&self, needs: &Needs) -> Result<(), String> {
        let past = (needs.store || needs.past_evictions).then(|| Header::PAST.into());
        let mut kinds = (needs.objects.iter().map(|need| need.kind.to_string())).chain(past);
        if let Some(why) = kinds.find_map(|kind| self.header.stale.get(&kind)) {
            return Err(why.clone());
        }
        let Some(captured) = &self.header.captured else {
            return Ok(());
        };
        let lacking: Vec<_> = needs
            .iter()
            .filter(|need| !redact::answers(captured, *need))
            .map(|need| need.to_string())
            .collect();
        if lacking.is_empty() {
            Ok(())
        } else {
            Err(format!(
                "the snapshot was taken without {}; {RETAKE}",
                lacking.join(" and ")
            ))
        }
    }
}
