//! Decides whether a run of plans settles or loops.

use std::{
    collections::{BTreeMap, BTreeSet},
    fmt,
};

use foldhash::HashMap;
use serde::Serialize;

use super::patience::Patience;
use crate::{
    base::text::{Text, count},
    decision::Purpose,
    plan::Plan,
    workload::Workload,
};

/// A workload that is moved again and again.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Loop {
    /// The one that is moved.
    pub workload: Workload,
    /// Those that move it.
    pub strategies: BTreeSet<Text>,
}

/// How a run of plans ends.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(
    tag = "result",
    rename_all = "camelCase",
    rename_all_fields = "camelCase"
)]
pub enum Conclusion {
    /// No pod is moved after this many cycles. Renewals may go on.
    Settles {
        /// The last cycle that moved a pod.
        after_cycles: usize,
    },
    /// Pods keep returning to where they were.
    Loops {
        /// One for each such workload.
        loops: Vec<Loop>,
    },
    /// Pods are still moving at the end, each time to somewhere new.
    Unsettled,
    /// No pod is moving, and something other than the policy's own judgement may be the cause.
    Unknown {
        /// Each such thing.
        why: Vec<String>,
    },
}

impl fmt::Display for Conclusion {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Settles { after_cycles } => {
                write!(f, "settles after {}", count(*after_cycles, "cycle"))
            }
            Self::Loops { loops } => write!(
                f,
                "loops, moving {} again and again",
                count(loops.len(), "workload")
            ),
            Self::Unknown { why } => write!(f, "cannot be judged: {}", why.join("; ")),
            Self::Unsettled => write!(
                f,
                "is still moving pods, with no loop so far; simulate more cycles"
            ),
        }
    }
}

/// One workload's moves.
#[derive(Default)]
struct Trail {
    /// The nodes of its pods, at each plan that moved one.
    layouts: Vec<Vec<Text>>,
    strategies: BTreeSet<Text>,
    moves: usize,
    /// Counted among the plans that moved a pod.
    last_plan: usize,
    /// It was moved from a layout that it had been moved from before, or each pod more than twice over.
    circles: bool,
}

#[derive(Default)]
pub(super) struct Tracker {
    plans: usize,
    last_moving_plan: usize,
    moving_plans: usize,
    /// How many pods each plan renewed.
    renewals: Vec<usize>,
    trails: BTreeMap<Workload, Trail>,
}

impl Tracker {
    pub fn observe(&mut self, plan: &Plan) {
        self.plans += 1;
        let renewals = plan
            .evictions
            .iter()
            .filter(|eviction| eviction.purpose == Purpose::Renew)
            .count();
        self.renewals.push(renewals);
        if renewals < plan.evictions.len() {
            self.moving_plans += 1;
            self.last_moving_plan = self.plans;
        }
        let snapshot = &*plan.snapshot;
        let mut layouts = HashMap::<Workload, Vec<Text>>::default();
        for eviction in plan
            .evictions
            .iter()
            .filter(|eviction| eviction.purpose != Purpose::Renew)
        {
            let Some(workload) = snapshot.template(eviction.pod).workload() else {
                continue;
            };
            layouts.entry(workload.clone()).or_default();
            let trail = self.trails.entry(workload).or_default();
            trail
                .strategies
                .insert(plan.policy.slots[eviction.slot].plugin.clone());
            trail.moves += 1;
            trail.last_plan = self.moving_plans;
        }
        for (group, entry) in snapshot.groups.iter_enumerated() {
            if let Some(layout) = entry
                .template
                .workload()
                .and_then(|workload| layouts.get_mut(&workload))
            {
                layout.extend(
                    snapshot
                        .pods_of(group)
                        .iter()
                        .map(|pod| snapshot.pod(*pod))
                        .filter(|pod| pod.is_live())
                        .map(|pod| pod.node.clone()),
                );
            }
        }
        for (workload, mut layout) in layouts {
            layout.sort_unstable();
            let trail = self.trails.entry(workload).or_default();
            trail.circles = trail.layouts.contains(&layout) || trail.moves > 2 * layout.len();
            trail.layouts.push(layout);
        }
    }

    /// The fewest pods that any of the last three plans renewed.
    pub fn renewed_each_cycle(&self) -> usize {
        self.renewals
            .iter()
            .rev()
            .take(3)
            .min()
            .copied()
            .unwrap_or(0)
    }

    pub fn conclude(self, patience: &Patience) -> Conclusion {
        // Two workloads can take turns, so the moving plan before the last counts too.
        let looping = self
            .trails
            .into_iter()
            .filter(|(_, trail)| trail.circles && trail.last_plan + 1 >= self.moving_plans);
        let loops = Vec::from_iter(looping.map(|(workload, trail)| Loop {
            workload,
            strategies: trail.strategies,
        }));
        let why = patience.doubts();
        if patience.may_go_on() && !loops.is_empty() {
            Conclusion::Loops { loops }
        } else if self.last_moving_plan == self.plans {
            Conclusion::Unsettled
        } else if why.is_empty() {
            Conclusion::Settles {
                after_cycles: self.last_moving_plan,
            }
        } else {
            Conclusion::Unknown { why }
        }
    }
}
