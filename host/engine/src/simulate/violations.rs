//! Counts what each strategy finds at fault, as a person would. A strategy tries many pods for one fault.

use std::collections::BTreeMap;

use serde::Serialize;

use crate::{
    base::text::Text,
    decision::Cause,
    plan::{Load, Plan, Run, by_frequency},
    policy::{Point, Trait, Unit},
    snapshot::{NodeId, PodId},
};

/// One strategy's violations.
#[derive(Debug, Serialize)]
pub struct Violations {
    /// What is counted.
    pub unit: Unit,
    /// How many stay for each cause of the gate, or as `Planned` or `NotProposed`.
    pub causes: BTreeMap<String, usize>,
}

impl Violations {
    /// How many there are.
    pub fn count(&self) -> usize {
        self.causes.values().sum()
    }
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Fault {
    Pod(PodId),
    Family(u32),
    Node(NodeId),
}

pub(super) type ByStrategy = BTreeMap<Text, Violations>;

/// The plan must not have been cut short by a limit.
pub(super) fn count(plan: &Plan) -> ByStrategy {
    let mut found = ByStrategy::new();
    for run in &plan.runs {
        let slot = &plan.policy.slots[run.slot];
        if slot.point.is_filter() {
            continue;
        }
        let unit = match slot.point {
            _ if let Some(unit) = slot.traits.violation_unit => unit,
            _ if plan.proposes_groups(run.slot) => Unit::Group,
            _ if run.utilization.is_some() => Unit::Node,
            Point::Balance => Unit::Workload,
            _ => Unit::Pod,
        };
        let violations = found.entry(slot.plugin.clone()).or_insert(Violations {
            unit,
            causes: BTreeMap::new(),
        });
        for answers in answers_by_fault(plan, run, unit) {
            *violations.causes.entry(main_cause(&answers)).or_default() += 1;
        }
    }
    found
}

/// For each fault, the gate's answers to its proposals: a cause, or `None` for an accepted one.
fn answers_by_fault(plan: &Plan, run: &Run, unit: Unit) -> Vec<Vec<Option<Cause>>> {
    let snapshot = &plan.snapshot;
    if unit == Unit::Group {
        return vec![
            vec![None];
            plan.groups
                .iter()
                .filter(|group| group.slot == run.slot)
                .count()
        ];
    }
    let fault_of = |pod: PodId| match unit {
        Unit::Node => snapshot.row(pod).node.map(Fault::Node),
        Unit::Workload if let Some(family) = snapshot.group(pod).family => {
            Some(Fault::Family(family))
        }
        _ => Some(Fault::Pod(pod)),
    };
    let mut faults = BTreeMap::<_, Vec<_>>::new();
    if let (Some(found), Unit::Node) = (&run.utilization, unit) {
        let empties = plan.policy.slots[run.slot].has(Trait::Packs);
        for (node, load) in found.nodes.iter().zip(&found.loads) {
            let is_in_use = || snapshot.is_held(*node);
            let is_at_fault = if empties {
                *load == Load::Under && is_in_use()
            } else {
                *load == Load::Over
            };
            if is_at_fault {
                faults.insert(Fault::Node(*node), Vec::new());
            }
        }
    }
    let accepted = plan
        .evictions
        .iter()
        .chain(&plan.observed)
        .map(|eviction| (eviction.slot, eviction.pod, None));
    let refused = plan
        .refused
        .iter()
        .map(|refusal| (refusal.slot, refusal.pod, Some(refusal.cause)));
    for (_, pod, answer) in accepted
        .chain(refused)
        .filter(|(slot, ..)| *slot == run.slot)
    {
        if let Some(fault) = fault_of(pod) {
            faults.entry(fault).or_default().push(answer);
        }
    }
    faults.into_values().collect()
}

/// The most frequent cause among the pods that came closest to going.
fn main_cause(answers: &[Option<Cause>]) -> String {
    if answers.contains(&None) {
        return "Planned".into();
    }
    let causes = by_frequency(answers.iter().flatten().copied());
    let closest = causes
        .iter()
        .find(|(cause, _)| *cause >= Cause::ApiRefused)
        .or(causes.first());
    closest.map_or("NotProposed".into(), |(cause, _)| cause.to_string())
}
