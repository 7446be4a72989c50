//! `reseat explain`.

use anyhow::Result;
use reseat_engine::{
    base::problem::Problems,
    explain::{Explanation, Subject},
    gate::Context,
    plan,
};
use reseat_plugins::LoadedPolicy;

use super::{history, presenting::exit_for, target};
use crate::{args::ExplainArgs, exit::Exit, input::Source, output, shared_flags::TextFormat};

fn print(explanation: &Explanation<'_>, format: TextFormat, is_of_node: bool) -> Result<()> {
    output::print(|out| match format {
        TextFormat::Json => output::json(out, explanation),
        TextFormat::Table => output::explanation::write(out, explanation, is_of_node),
    })
}

pub async fn explain(args: ExplainArgs) -> Result<Exit> {
    let mut source = Source::new(&args.inputs.whereabouts);
    let read = source.policy_and_cluster(&args.inputs).await;
    let spellings = target::spellings(
        &args.target,
        source.default_namespace(),
        args.inputs.whereabouts.namespace.is_some(),
    );
    let (LoadedPolicy { policy, sandbox }, cluster) = match read {
        // What has happened can be told without a policy.
        Err(error) if args.inputs.policy.is_none() && source.is_attached() => {
            let past = history::recall(&mut source).await?;
            let stories = target::stories(&spellings, &past.log);
            if stories.is_empty() {
                return Err(error);
            }
            output::note(format!("telling only the past: {error:#}"));
            let explanation = Explanation::of_history(stories);
            output::print(|out| match args.output {
                TextFormat::Json => output::json(out, &explanation),
                TextFormat::Table => output::explanation::write_history(out, &explanation.history),
            })?;
            return Ok(Exit::Done);
        }
        read => read?,
    };
    let snapshot = &cluster.snapshot;
    let context = cluster.context(&policy, args.now);
    let records = snapshot.header.records();
    let log = history::all_evictions(
        records,
        Some(snapshot),
        policy.breaker.pending_after,
        context.now,
    )
    .log;
    let found = spellings
        .iter()
        .find_map(|spelling| Some((spelling, Subject::lookup(snapshot, spelling)?)));
    let Some((spelling, subject)) = found else {
        let stories = target::stories(&spellings, &log);
        if stories.is_empty() {
            return Err(
                Problems::one("", "", Subject::absence(snapshot, &spellings[0]), "").into(),
            );
        }
        print(&Explanation::of_history(stories), args.output, false)?;
        return Ok(Exit::Done);
    };
    let context = Context {
        focus: subject.pods.iter().copied().collect(),
        ..context
    };
    let plan = plan::plan(snapshot, &policy, &context, &sandbox);
    let stories = target::stories(std::slice::from_ref(spelling), &log);
    print(
        &plan.explain(&subject, stories),
        args.output,
        subject.node.is_some(),
    )?;
    Ok(exit_for(plan.failures()))
}
