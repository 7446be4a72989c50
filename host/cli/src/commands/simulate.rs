//! `reseat simulate`.

use std::{sync::Arc, time::Duration};

use anyhow::Result;
use reseat_engine::{
    base::{
        duration,
        problem::{ProblemKind, Problems},
        text::{Text, count},
    },
    object::Taint,
    policy::{Manual, Moves, Policy, operator::SCHEDULER},
    simulate::{self, Conclusion, Scheduler, Simulation, SimulationSettings, WhatIf},
    snapshot::Snapshot,
};
use reseat_plugins::LoadedPolicy;

use super::{drain, presenting::exit_for};
use crate::{
    args::{SchedulerModel, SimulateArgs},
    exit::Exit,
    input::{Source, progress},
    report::{self, Fact},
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
    if policy
        .slots
        .iter()
        .any(|slot| !slot.needs.queries.is_empty())
    {
        tracing::warn!(
            "a query's answer stays as it was captured while pods move, so strategies that use it may seem to loop"
        );
    }
    problems.check()
}

fn facts_of(settings: &SimulationSettings) -> Vec<Fact> {
    let WhatIf {
        added,
        removed,
        tainted,
    } = &settings.what_if;
    let mut flags = Vec::from_iter(
        added
            .iter()
            .map(|(node, count)| format!("--add-nodes {node}={count}")),
    );
    flags.extend(removed.iter().map(|node| format!("--remove-node {node}")));
    flags.extend(tainted.iter().map(|(node, Taint { key, value, effect })| {
        let equals = if value.is_empty() { "" } else { "=" };
        format!("--taint-node {node}={key}{equals}{value}:{effect}")
    }));
    flags.extend(settings.is_armed.then(|| "--armed".into()));
    let interval = i64::try_from(settings.interval.as_secs()).unwrap_or(i64::MAX);
    let mut facts = Vec::from_iter((!flags.is_empty()).then(|| ("What if", flags.join(" "))));
    facts.push(("Scheduler", settings.scheduler.to_string()));
    facts.push(("Interval", duration::short(interval)));
    facts
}

pub async fn simulate(args: SimulateArgs) -> Result<Exit> {
    let shared = &args.plan;
    let mut source = Source::new(&shared.inputs.whereabouts);
    let LoadedPolicy { policy, sandbox } = source.policy(&shared.inputs).await?;
    let mut policy = Arc::unwrap_or_clone(policy);
    if args.scheduler.is_none() {
        policy.needs.objects.insert(SCHEDULER.need());
    }
    let what_if = WhatIf::from(args.what_if);
    let removed = Vec::from_iter(what_if.removed.iter().map(|name| Text::from(name.as_str())));
    let moves = Moves {
        surge: policy.takes_requests(),
        ..policy.moves
    };
    let draining = match removed.is_empty() {
        true => None,
        false => Some(
            drain::load(&(removed.clone(), Manual::default()), moves)
                .await?
                .policy,
        ),
    };
    let policies = Vec::from_iter([&policy].into_iter().chain(draining.as_deref()));
    let cluster = source.cluster(&policies).await?;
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
        what_if,
        group_by: shared.group_by.clone(),
    };
    let context = cluster.context(&policy, shared.now);
    let bar = progress("simulating: {elapsed}");
    let bad_input = |cause| Problems::one("", "", cause, "");
    let drain = draining.map(|draining| {
        let (mut store, now) = (cluster.store.clone(), context.now.as_second());
        let before = settings.what_if.before_removal();
        before.apply(&mut store, &cluster.snapshot, settings.scheduler, now)?;
        simulate::cordon(&mut store, &removed);
        simulate::drain(
            &mut store,
            &cluster.snapshot.header,
            &draining,
            false,
            &context,
            &sandbox,
        )
    });
    let drain = drain.transpose().map_err(bad_input)?;
    let mut simulation = simulate::simulate(
        cluster.store,
        &cluster.snapshot,
        &policy,
        context,
        &settings,
        &sandbox,
    )
    .map_err(bad_input)?;
    simulation.drain = drain;
    drop(bar);
    if let Some(namespace) = shared.namespace() {
        simulation.keep_namespace(namespace);
    }
    let mut facts = source.facts_with_policy(&shared.inputs);
    facts.extend(facts_of(&settings));
    shared.print(&simulation.first, facts, &simulation, || {
        report::simulation(&simulation, shared.namespace(), shared.reach_of_refusals())
    })?;

    let Simulation {
        verdict, stranded, ..
    } = &simulation;
    let mut faults = simulation.failures.clone();
    faults.extend(shared.objections(simulation.evictions().count(), &simulation.consequences));
    if shared.fail_on_outage && !stranded.is_empty() {
        faults.push(format!(
            "--fail-on-outage: {} would stay Pending",
            count(stranded.len(), "replacement")
        ));
    }
    let blockers = Vec::from_iter(simulation.drain.iter().flat_map(|drain| &drain.blockers));
    if let Some(first) = blockers.first().filter(|_| shared.fail_on_outage) {
        faults.push(format!(
            "--fail-on-outage: {} would block the drain, such as {}",
            count(blockers.len(), "pod"),
            first.subject.key()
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
