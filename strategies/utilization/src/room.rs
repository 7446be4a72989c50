//! What the nodes that take pods can still take.

use reseat_sdk::Taint;

use crate::{Survey, survey::Column};

pub(crate) struct Room {
    /// For each column, over all targets.
    pub total: Vec<i64>,
    /// For each column, whether the drain ends when it runs out.
    is_vital: Vec<bool>,
    /// Each distinct list of taints among the targets.
    pub taints: Vec<Vec<Taint>>,
    /// Searches start where the last one ended, so that no node is offered every time.
    pub cursor: usize,
}

impl Room {
    pub fn new(survey: &Survey<'_>, targets: &[usize], checks_fit: bool) -> Self {
        let mut taints = Vec::from_iter(targets.iter().map(|at| survey.node(*at).taints()));
        taints.sort_by_cached_key(|taints| (taints.len(), format!("{taints:?}")));
        taints.dedup();
        let total = survey.columns.iter().map(|column| {
            targets.iter().fold(0i64, |sum, at| {
                sum.saturating_add(column.ceiling(*at) - column.used[*at])
            })
        });
        // Where each pod's place is checked, an extended resource matters only to the pods that ask for it.
        let is_vital = survey.columns.iter().map(|column| {
            targets.iter().any(|at| column.is_on(*at))
                && !(checks_fit && column.resource.contains('/'))
        });
        Self {
            total: total.collect(),
            is_vital: is_vital.collect(),
            taints,
            cursor: 0,
        }
    }

    /// A resource whose running out ends the drain.
    pub fn spent<'a>(&self, survey: &'a Survey<'_>) -> Option<&'a Column> {
        let at = (0..self.total.len()).find(|at| self.is_vital[*at] && self.total[*at] <= 0)?;
        Some(&survey.columns[at])
    }

    /// A resource that a pod with this usage needs, and that has run out.
    pub fn lacking<'a>(&self, survey: &'a Survey<'_>, usage: &[i64]) -> Option<&'a Column> {
        let at = (0..self.total.len()).find(|at| usage[*at] > 0 && self.total[*at] <= 0)?;
        Some(&survey.columns[at])
    }
}

/// Whether the targets have room for some pods all together, the largest first. `usages` has a
/// list for each column.
pub(crate) fn holds_all(
    survey: &Survey<'_>,
    targets: &[usize],
    usages: &[Vec<Option<i64>>],
) -> bool {
    let count = usages.first().map_or(0, Vec::len);
    let of_pod = |pod: usize| Vec::from_iter(usages.iter().map(|column| column[pod].unwrap_or(0)));
    let mut pods: Vec<_> = (0..count).map(of_pod).collect();
    pods.sort_unstable();
    // Only as many targets are looked at as it takes.
    let mut unopened = targets.iter().map(|at| {
        Vec::from_iter(
            survey
                .columns
                .iter()
                .map(|column| column.ceiling(*at) - column.used[*at]),
        )
    });
    let mut opened: Vec<Vec<i64>> = Vec::new();
    for pod in pods.iter().rev() {
        let takes = |free: &[i64]| {
            pod.iter()
                .zip(free)
                .all(|(amount, free)| *amount == 0 || amount <= free)
        };
        let mut at = opened.iter().position(|free| takes(free));
        while at.is_none()
            && let Some(free) = unopened.next()
        {
            at = takes(&free).then_some(opened.len());
            opened.push(free);
        }
        let Some(at) = at else { return false };
        for (free, amount) in opened[at].iter_mut().zip(pod) {
            *free -= amount;
        }
    }
    true
}
