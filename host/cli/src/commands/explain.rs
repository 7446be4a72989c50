//! `reseat explain`.

use anyhow::Result;
use reseat_engine::{
    aftermath,
    base::problem::Problems,
    explain::{Explanation, Subject},
    gate::Context,
    plan,
};
use reseat_plugins::LoadedPolicy;

use super::{history, presenting::exit_for, target};
use crate::{
    args::{ExplainArgs, Format, PlanArgs},
    exit::Exit,
    input::Source,
    output,
};

fn print(explanation: &Explanation<'_>, args: &PlanArgs, is_of_node: bool) -> Result<()> {
    output::print(|out| match args.display.output {
        Format::Json => output::json(out, explanation),
        _ => output::explanation::write(out, explanation, is_of_node),
    })
}

pub async fn explain(ExplainArgs { target, plan: args }: ExplainArgs) -> Result<Exit> {
    if matches!(args.display.output, Format::Html | Format::Markdown) {
        return Err(Problems::one(
            "",
            "--output",
            "explain has no HTML or Markdown form",
            "use table or json",
        )
        .into());
    }
    let mut source = Source::new(&args.inputs.whereabouts);
    let read = source.policy_and_cluster(&args.inputs).await;
    let spellings = target::spellings(
        &target,
        source.default_namespace(),
        args.namespace().is_some(),
    );
    let (LoadedPolicy { policy, sandbox }, cluster) = match read {
        // What has happened can be told without a policy.
        Err(error) if args.inputs.policy.is_none() && source.is_attached() => {
            let past = history::recall(&mut source).await?;
            let stories = target::stories(&spellings, &past.chronicle);
            if stories.is_empty() {
                return Err(error);
            }
            output::note(format!("telling only the past: {error:#}"));
            let explanation = Explanation::of_history(stories);
            output::print(|out| match args.display.output {
                Format::Json => output::json(out, &explanation),
                _ => output::explanation::write_history(out, &explanation.history),
            })?;
            return Ok(Exit::Done);
        }
        read => read?,
    };
    let snapshot = &cluster.snapshot;
    let context = cluster.context(&policy, args.now);
    let mut chronicle = snapshot.header.chronicle_or_history();
    aftermath::follow(
        &mut chronicle,
        snapshot,
        policy.breaker.pending_after,
        context.now.as_second(),
    );
    let found = spellings
        .iter()
        .find_map(|spelling| Some((spelling, Subject::lookup(snapshot, spelling)?)));
    let Some((spelling, subject)) = found else {
        let stories = target::stories(&spellings, &chronicle);
        if stories.is_empty() {
            return Err(
                Problems::one("", "", Subject::absence(snapshot, &spellings[0]), "").into(),
            );
        }
        print(&Explanation::of_history(stories), &args, false)?;
        return Ok(Exit::Done);
    };
    let context = Context {
        focus: subject.pods.iter().copied().collect(),
        ..context
    };
    let plan = plan::plan(snapshot, &policy, &context, &sandbox);
    let stories = target::stories(std::slice::from_ref(spelling), &chronicle);
    print(
        &plan.explain(&subject, stories),
        &args,
        subject.node.is_some(),
    )?;
    Ok(exit_for(plan.failures()))
}
