//! `reseat plan`, and `reseat diff` for two plans.

use anyhow::Result;
use reseat_engine::{
    consequences::{Consequences, PlanJson},
    plan::{self, Plan},
};
use reseat_plugins::LoadedPolicy;

use super::presenting::exit_for;
use crate::{
    args::{DiffArgs, PlanArgs},
    exit::Exit,
    files,
    input::{Cluster, Source, progress},
    report::{self, Difference},
};

/// The plan is for the whole cluster. Its workloads are those of the namespace that was asked for.
fn make(loaded: &LoadedPolicy, cluster: &Cluster, args: &PlanArgs) -> (Plan, Consequences) {
    let _bar = progress("planning");
    let context = cluster.context(&loaded.policy, args.now);
    let plan = plan::plan(&cluster.snapshot, &loaded.policy, &context, &loaded.sandbox);
    let mut consequences = Consequences::of(&plan, args.group_by.as_deref());
    if let Some(namespace) = args.namespace() {
        consequences.keep_namespace(namespace);
    }
    (plan, consequences)
}

fn failures(plan: &Plan) -> Vec<String> {
    plan.failures().iter().map(ToString::to_string).collect()
}

pub async fn plan(args: PlanArgs) -> Result<Exit> {
    let mut source = Source::new(&args.inputs.whereabouts);
    let (loaded, mut cluster) = source.policy_and_cluster(&args.inputs).await?;
    args.check_names(&cluster.snapshot)?;
    // Its index takes memory that planning can use.
    cluster.store = Default::default();
    let (plan, consequences) = make(&loaded, &cluster, &args);
    let excerpt = plan.excerpt(args.namespace());
    let facts = source.facts_with_policy(&args.inputs);
    args.print(&plan, facts, &PlanJson(excerpt, &consequences), || {
        report::plan(excerpt, &consequences, args.reach_of_refusals())
    })?;
    Ok(exit_for(
        [
            failures(&plan),
            args.objections(excerpt.evictions().count(), &consequences),
        ]
        .concat(),
    ))
}

pub async fn diff(
    DiffArgs {
        old_policy,
        new_policy,
        plan: mut args,
    }: DiffArgs,
) -> Result<Exit> {
    let mut source = Source::new(&args.inputs.whereabouts);
    let old = source.policy_in(&old_policy, &args.inputs).await?;
    let new = source.policy_in(&new_policy, &args.inputs).await?;
    let cluster = source.cluster(&[&old.policy, &new.policy]).await?;
    for loaded in [&old, &new] {
        loaded.policy.check(&cluster.snapshot)?.log_warnings();
    }
    args.check_names(&cluster.snapshot)?;
    let mut facts = vec![
        ("Old policy", files::name(&old_policy)),
        ("New policy", files::name(&new_policy)),
    ];
    facts.extend(source.facts_with_policy(&args.inputs));
    args.now = Some(cluster.time(args.now));
    let [(old, before), (new, after)] = [&old, &new].map(|loaded| make(loaded, &cluster, &args));
    let excerpts = [&old, &new].map(|plan| plan.excerpt(args.namespace()));
    args.print(&new, facts, &Difference::new(excerpts), || {
        report::diff(excerpts, [&before, &after])
    })?;
    Ok(exit_for(
        [
            failures(&old),
            failures(&new),
            args.objections(excerpts[1].evictions().count(), &after),
        ]
        .concat(),
    ))
}
