//! The commands that take a policy and a cluster. Only those in `run` change anything.

mod run;
mod snapshot;

use std::{sync::Arc, time::Duration};

use anyhow::Result;
use clap::CommandFactory;
use reseat_cluster::Api;
use reseat_engine::{
    base::{
        problem::{ProblemKind, Problems},
        text::{count, printable},
    },
    explain::Subject,
    gate::Context,
    plan::{self, Plan},
    policy::{
        self, Policy,
        operator::{Facts, SCHEDULER},
    },
    simulate::{self, Conclusion, Scheduler},
};
use reseat_plugins::LoadedPolicy;
pub use run::{run, undo_moves};
pub use snapshot::snapshot;

use crate::{
    args::{
        Cli, ExplainArgs, Format, Inputs, PlanArgs, RenderArgs, SchedulerModel, SimulateArgs,
        ValidateArgs,
    },
    exit::Exit,
    files,
    input::{Cluster, progress},
    output::{self, html, table},
    shared_flags::PluginFlags,
};

async fn load(inputs: &Inputs) -> Result<LoadedPolicy> {
    if inputs.policy.as_os_str() == "-" && inputs.snapshot.as_ref() == Some(&inputs.policy) {
        return Err(Problems::one(
            "stdin",
            "",
            "is given as both the policy and the snapshot",
            "put one in a file",
        )
        .into());
    }
    let loaded = files::load_policy(
        &inputs.plugins.loader(Some(inputs.cluster.connection()))?,
        &inputs.policy,
    )
    .await;
    loaded
        .as_ref()
        .map_or_else(|problems| problems, |loaded| &loaded.policy.problems)
        .log_warnings();
    Ok(loaded?)
}

async fn load_with_cluster(inputs: &Inputs) -> Result<(LoadedPolicy, Cluster)> {
    let loaded = load(inputs).await?;
    let cluster = Cluster::read(inputs, &loaded.policy).await?;
    loaded.policy.check(&cluster.snapshot)?.log_warnings();
    Ok((loaded, cluster))
}

fn exit_for(plan: &Plan) -> Exit {
    let failures = plan.failures();
    for failure in &failures {
        tracing::error!("{}", printable(&failure.to_string()));
    }
    Exit::failed_if(!failures.is_empty())
}

pub async fn plan(args: PlanArgs) -> Result<Exit> {
    let (LoadedPolicy { policy, sandbox }, cluster) = load_with_cluster(&args.inputs).await?;
    let context = cluster.context(&policy, args.now);
    drop(cluster.store);
    let plan = {
        let _bar = progress("planning");
        plan::plan(&cluster.snapshot, &policy, &context, &sandbox)
    };
    let exit = exit_for(&plan);
    output::print(|out| match args.output {
        Format::Table => table::plan(out, &plan, args.refused),
        Format::Json => output::json(out, &plan),
        Format::Html => out.write_all(html::plan(&plan).as_bytes()),
    })?;
    Ok(exit)
}

pub async fn explain(ExplainArgs { target, plan: args }: ExplainArgs) -> Result<Exit> {
    if args.output == Format::Html {
        return Err(Problems::one(
            "",
            "--output",
            "explain has no HTML form",
            "use table or json",
        )
        .into());
    }
    let (LoadedPolicy { policy, sandbox }, cluster) = load_with_cluster(&args.inputs).await?;
    let subject = Subject::find(&cluster.snapshot, &target)
        .map_err(|cause| Problems::one("", "", cause, ""))?;
    let context = Context {
        focus: subject.pods.iter().copied().collect(),
        ..cluster.context(&policy, args.now)
    };
    let plan = plan::plan(&cluster.snapshot, &policy, &context, &sandbox);
    let explanation = plan.explain(&subject);
    let exit = exit_for(&plan);
    output::print(|out| {
        if args.output == Format::Json {
            output::json(out, &explanation)
        } else {
            output::explanation::write(out, &explanation)
        }
    })?;
    Ok(exit)
}

pub async fn simulate(args: SimulateArgs) -> Result<Exit> {
    let LoadedPolicy { policy, sandbox } = load(&args.plan.inputs).await?;
    let mut policy = Arc::unwrap_or_clone(policy);
    if args.scheduler.is_none() {
        policy.needs.objects.insert(SCHEDULER.need());
    }
    let cluster = Cluster::read(&args.plan.inputs, &policy).await?;
    // Showing what such a conflict does is the point here.
    let mut problems = policy
        .check(&cluster.snapshot)
        .unwrap_or_else(|problems| problems);
    problems.warnings.extend(
        problems
            .errors
            .extract_if(.., |problem| problem.kind == ProblemKind::SchedulerConflict),
    );
    problems.log_warnings();
    problems.check()?;
    if policy.needs.measured_usage || !policy.needs.queries.is_empty() {
        tracing::warn!(
            "measured usage stays as it was captured while pods move, so strategies that use it may seem to loop"
        );
    }
    let scheduler = match args.scheduler {
        Some(SchedulerModel::Packing) => Scheduler::Packing,
        None if Facts::of(&cluster.snapshot).scheduler_packs() => Scheduler::Packing,
        _ => Scheduler::Spreading,
    };
    let interval = args
        .interval
        .or(policy.resource.as_ref().map(|resource| resource.interval()))
        .unwrap_or(Duration::from_secs(300));
    let settings = simulate::SimulationSettings {
        cycles: args.cycles,
        interval,
        scheduler,
    };
    let context = cluster.context(&policy, args.plan.now);
    let simulation = {
        let _bar = progress("simulating: {elapsed}");
        simulate::simulate(
            cluster.store,
            &cluster.snapshot,
            &policy,
            context,
            settings,
            &sandbox,
        )
    };
    for failure in &simulation.failures {
        tracing::error!("{}", printable(failure));
    }
    output::print(|out| match args.plan.output {
        Format::Table => table::simulation(out, &simulation),
        Format::Json => output::json(out, &simulation),
        Format::Html => out.write_all(html::simulation(&simulation).as_bytes()),
    })?;
    Ok(Exit::failed_if(
        !simulation.failures.is_empty()
            || (args.fail_on_loop && matches!(simulation.verdict, Conclusion::Loops { .. })),
    ))
}

/// Reads a cluster only if one is named, so that it works in CI.
pub async fn validate(ValidateArgs { inputs }: ValidateArgs) -> Result<Exit> {
    let names_cluster = inputs.snapshot.is_some()
        || inputs.cluster.kubeconfig.is_some()
        || inputs.cluster.context.is_some();
    let policy = if names_cluster {
        load_with_cluster(&inputs).await?.0.policy
    } else {
        load(&inputs).await?.policy
    };
    let profiles = count(policy.profiles.len(), "profile");
    let plugins = count(policy.slots.len(), "plugin");
    output::print(|out| {
        writeln!(out, "valid: {profiles}, {plugins} enabled")?;
        let mut observed = policy
            .slots
            .iter()
            .filter_map(|slot| Some((&slot.plugin, slot.observed?)));
        observed.try_for_each(|(plugin, observed)| {
            writeln!(
                out,
                "{plugin} is only observed; {}",
                observed.how_to_lift(plugin)
            )
        })
    })?;
    Ok(Exit::Done)
}

pub async fn render(
    RenderArgs {
        inputs,
        output: syntax,
    }: RenderArgs,
) -> Result<Exit> {
    let policy = load(&inputs).await?.policy;
    let cluster = cluster_for_render(&inputs, &policy).await?;
    if let Some(cluster) = &cluster {
        policy.check(&cluster.snapshot)?.log_warnings();
    }
    let expanded = policy
        .resource
        .as_ref()
        .zip(cluster)
        .map(|(resource, cluster)| resource.expand(&Facts::of(&cluster.snapshot)));
    output::print(|out| {
        output::document(out, expanded.as_ref().unwrap_or(&policy.document), syntax)
    })?;
    Ok(Exit::Done)
}

/// Only a KubeDescheduler's expansion depends on the cluster.
async fn cluster_for_render(inputs: &Inputs, policy: &Policy) -> Result<Option<Cluster>> {
    if inputs.snapshot.is_some() {
        return Cluster::read(inputs, policy).await.map(Some);
    }
    if policy.resource.is_none() {
        return Ok(None);
    }
    match Api::connect(&inputs.cluster.connection()).await {
        Ok(api) => Cluster::from_api(&api, policy, &inputs.cluster)
            .await
            .map(Some),
        Err(error) if inputs.cluster.kubeconfig.is_some() || inputs.cluster.context.is_some() => {
            Err(error)
        }
        Err(_) => {
            tracing::warn!(
                "found no cluster, so the openshift- namespaces and the Route's URL are not filled in"
            );
            Ok(None)
        }
    }
}

pub async fn schema(flags: PluginFlags) -> Result<Exit> {
    let sandbox = flags.loader(None)?.without_policy().await?;
    output::print(|out| output::json(out, &policy::editor_schema(&sandbox)))?;
    Ok(Exit::Done)
}

pub fn completions(shell: clap_complete::Shell) -> Result<Exit> {
    // The generator panics on a closed pipe, so it writes to memory.
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), "reseat", &mut script);
    output::print(|out| out.write_all(&script))?;
    Ok(Exit::Done)
}
