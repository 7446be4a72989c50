//! Tries a starting point on the cluster, for as many cycles as its size allows.

use std::sync::Arc;

use reseat_engine::{
    consequences::Consequences,
    gate::Context,
    placement::Scheduler,
    plan::{self, Plan, Plugins},
    policy::Policy,
    simulate::{self, Conclusion, SimulationSettings},
    snapshot::{Snapshot, Store},
};

/// As many as `reseat simulate` plays unasked, but all plans together have no more than so many pods.
const CYCLES: usize = 10;
const PODS_IN_ALL_PLANS: usize = 110_000;

pub(super) struct Trial {
    pub first: Plan,
    pub consequences: Consequences,
    /// It does, or was cut short before that could show.
    pub may_settle: bool,
    /// The cycles played, if pods were still moving when the cluster's size ended the trial.
    pub cut_after: Option<usize>,
    pub failures: Vec<String>,
}

/// A simulation makes one plan more than it has cycles.
fn cycles(snapshot: &Snapshot) -> usize {
    let plans = PODS_IN_ALL_PLANS / snapshot.pods.len().max(1);
    plans.saturating_sub(1).min(CYCLES)
}

impl Trial {
    /// Whether a trial of this cluster is cut short.
    pub fn is_short_for(snapshot: &Snapshot) -> bool {
        cycles(snapshot) < CYCLES
    }

    /// `snapshot` is of `store`.
    pub fn run(
        store: &Store,
        snapshot: &Arc<Snapshot>,
        policy: Policy,
        context: &Context,
        plugins: &dyn Plugins,
    ) -> Result<Self, String> {
        let cycles = cycles(snapshot);
        if cycles == 0 {
            let first = plan::plan(snapshot, &Arc::new(policy), context, plugins);
            return Ok(Self {
                consequences: Consequences::of(&first, None),
                may_settle: true,
                cut_after: Some(1),
                failures: Vec::from_iter(first.failures().iter().map(ToString::to_string)),
                first,
            });
        }
        let settings = SimulationSettings::usual(Scheduler::of_cluster(snapshot), cycles as u32);
        let (store, context) = (store.clone(), context.clone());
        let run = simulate::simulate(store, snapshot, &policy, context, &settings, plugins)?;
        let is_cut = run.verdict == Conclusion::Unsettled && cycles < CYCLES;
        Ok(Self {
            may_settle: is_cut || matches!(run.verdict, Conclusion::Settles { .. }),
            cut_after: is_cut.then_some(cycles),
            first: run.first,
            consequences: run.consequences,
            failures: run.failures,
        })
    }
}
