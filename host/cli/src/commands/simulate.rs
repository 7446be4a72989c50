//! `reseat simulate`.

use std::{sync::Arc, time::Duration};

use anyhow::Result;
use reseat_engine::{
    base::{
        problem::{ProblemKind, Problems},
        text::count,
    },
    policy::{Policy, operator::SCHEDULER},
    simulate::{self, Conclusion, Scheduler, Simulation, SimulationSettings},
    snapshot::Snapshot,
};
use reseat_plugins::LoadedPolicy;

use super::presenting::{exit_for, print};
use crate::{
    args::{SchedulerModel, SimulateArgs},
    exit::Exit,
    input::{Source, progress},
    report,
};

/// As [`Policy::check`], but showing what a conflict with the scheduler does is the point here.
fn check(policy: &Policy, snapshot: &Snapshot) -> Result<(), Problems> {
    let mut problems = policy.check(snapshot).unwrap_or_else(|problems| problems);
    problems.warnings.extend(
        problems
            .errors
            .extract_if(.., |problem| problem.kind == ProblemKind::SchedulerConflict),
    );
    problems.log_warnings();
    if policy.needs.measured_usage || !policy.needs.queries.is_empty() {
        tracing::warn!(
            "measured usage stays as it was captured while pods move, so strategies that use it may seem to loop"
        );
    }
    problems.check()
}

pub async fn simulate(args: SimulateArgs) -> Result<Exit> {
    let shared = &args.plan;
    let mut source = Source::new(&shared.inputs.whereabouts);
    let LoadedPolicy { policy, sandbox } = source.policy(&shared.inputs).await?;
    let mut policy = Arc::unwrap_or_clone(policy);
    if args.scheduler.is_none() {
        policy.needs.objects.insert(SCHEDULER.need());
    }
    let cluster = source.cluster(&[&policy]).await?;
    check(&policy, &cluster.snapshot)?;
    shared.check_names(&cluster.snapshot)?;
    let settings = SimulationSettings {
        cycles: args.cycles,
        interval: args
            .interval
            .or(policy.resource.as_ref().map(|resource| resource.interval()))
            .unwrap_or(Duration::from_secs(300)),
        scheduler: match args.scheduler {
            Some(SchedulerModel::Packing) => Scheduler::Packing,
            Some(SchedulerModel::Spreading) => Scheduler::Spreading,
            None => Scheduler::of_cluster(&cluster.snapshot),
        },
        is_armed: args.armed,
        what_if: args.what_if.into(),
        group_by: shared.group_by.clone(),
    };
    let context = cluster.context(&policy, shared.now);
    let bar = progress("simulating: {elapsed}");
    let mut simulation = simulate::simulate(
        cluster.store,
        &cluster.snapshot,
        &policy,
        context,
        &settings,
        &sandbox,
    )
    .map_err(|cause| Problems::one("", "", cause, ""))?;
    drop(bar);
    if let Some(namespace) = shared.namespace() {
        simulation.keep_namespace(namespace);
    }
    print(&shared.display, shared.namespace(), &simulation, || {
        report::simulation(&simulation, shared.reach_of_refusals())
    })?;

    let Simulation {
        verdict, stranded, ..
    } = &simulation;
    let mut faults = simulation.failures.clone();
    faults.extend(shared.objections(simulation.evictions().count(), &simulation.consequences));
    if shared.fail_on_outage && *stranded > 0 {
        faults.push(format!(
            "--fail-on-outage: {} would stay Pending",
            count(*stranded, "replacement")
        ));
    }
    if args.fail_on_loop
        && matches!(
            verdict,
            Conclusion::Loops { .. } | Conclusion::Unknown { .. }
        )
    {
        faults.push(format!("--fail-on-loop: the policy {verdict}"));
    }
    Ok(exit_for(faults))
}
