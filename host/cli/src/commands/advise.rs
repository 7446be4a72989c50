//! `reseat advise`.

use std::sync::Arc;

use anyhow::Result;
use reseat_engine::policy::{Manual, Moves};
use reseat_plugins::LoadedPolicy;
use serde_json::json;

use super::{
    drain,
    presenting::{check_namespace, print},
};
use crate::{
    advice::{Adviser, Sources, StartingPoint},
    advise_flags::{AdviceFormat, AdviseArgs},
    exit::Exit,
    input::{Source, progress},
    output, report,
    shared_flags::{Display, Format},
};

/// Those of `--policy`, with the flags over them.
async fn sources(args: &AdviseArgs, source: &Source<'_>) -> Result<Sources> {
    let mut sources = match &args.inputs.policy {
        Some(path) => Sources::of(&source.policy_in(path, &args.inputs).await?.policy),
        None => Sources::default(),
    };
    if let Some(url) = &args.prometheus {
        sources.providers = Some(json!([{"source": "Prometheus", "prometheus": {"url": url}}]));
    }
    let given = [
        ("label", &args.price_label),
        ("annotation", &args.price_annotation),
        ("query", &args.price_query),
    ];
    for (key, value) in given.into_iter().filter(|(_, value)| value.is_some()) {
        sources
            .settings
            .insert("prices".into(), json!({key: value}));
    }
    if let Some(currency) = &args.currency {
        sources.settings.entry("prices").or_insert(json!({}))["currency"] = json!(currency);
    }
    Ok(sources)
}

pub async fn advise(args: AdviseArgs) -> Result<Exit> {
    let namespace = args.inputs.whereabouts.namespace.as_deref();
    let mut source = Source::new(&args.inputs.whereabouts);
    let sources = sources(&args, &source).await?;
    let moves = Moves {
        surge: true,
        ..Moves::default()
    };
    // What stops a drain does not depend on the nodes that its policy names.
    let LoadedPolicy { policy, sandbox } =
        drain::load(&(vec!["any".into()], Manual::default()), moves).await?;
    let widest = Arc::new(StartingPoint::widest(sources.clone()).compile(&sandbox)?);
    let cluster = source.cluster(&[&widest, &policy]).await?;
    check_namespace(namespace, &cluster.snapshot)?;
    let context = cluster.context(&widest, args.now);
    let adviser = Adviser {
        store: &cluster.store,
        snapshot: &cluster.snapshot,
        context: &context,
        plugins: &sandbox,
        sources,
    };
    let bar = progress("looking the cluster over: {elapsed}");
    let advice = adviser.advise(&policy, namespace)?;
    drop(bar);
    let show = |output| {
        let display = Display {
            output,
            all_rows: args.all_rows,
        };
        print(
            &display,
            source.facts_with_policy(&args.inputs),
            &advice,
            || {
                report::advice(
                    &advice,
                    &cluster.snapshot,
                    namespace,
                    context.now,
                    args.all_rows,
                )
            },
        )
    };
    let lines = |text: String| {
        output::print(|out| text.lines().try_for_each(|line| output::line(out, line)))
    };
    match args.output {
        AdviceFormat::Table => show(Format::Table),
        AdviceFormat::Json => show(Format::Json),
        AdviceFormat::Markdown => show(Format::Markdown),
        AdviceFormat::Html => show(Format::Html),
        AdviceFormat::Policy => lines(advice.starting_point.policy()),
        AdviceFormat::Values => lines(advice.starting_point.values()),
    }?;
    Ok(Exit::Done)
}
