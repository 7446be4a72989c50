//! `reseat history`.

use std::{collections::BTreeSet, sync::Arc};

use anyhow::Result;
use reseat_cluster::{Api, Clock, collections::Collection, measure, state::State};
use reseat_engine::{
    base::problem::Problems,
    eviction::{self, Question},
    object::{Native, is_kind, needs::Needs},
    policy::BreakerTimes,
    record::{Backoff, EvictionLog, History, SavingsLog},
    snapshot::Snapshot,
};
use serde_json::json;

use super::{presenting::print, target};
use crate::{args::HistoryArgs, exit::Exit, input::Source, report};

/// What an instance remembers.
pub(super) struct Past {
    /// With the landings that the cluster shows now.
    pub log: EvictionLog,
    backoffs: Vec<Backoff>,
    savings: SavingsLog,
    now: jiff::Timestamp,
}

/// Every eviction on record. With `pods`, the open ones are brought up to date.
pub(super) fn all_evictions(
    (mut history, mut log): (History, EvictionLog),
    pods: Option<&Snapshot>,
    pending_after: i64,
    now: jiff::Timestamp,
) -> Past {
    if let Some(pods) = pods {
        eviction::follow_all(&mut history.evictions, pods, pending_after, now.as_second());
    }
    log.extend(history.evictions);
    Past {
        log,
        backoffs: history.backoffs,
        savings: SavingsLog::default(),
        now,
    }
}

/// The pods among which the open records have their replacements.
async fn pods_for(api: &Api, history: &History) -> Result<Snapshot> {
    let namespaces = BTreeSet::from_iter(
        history
            .evictions
            .iter()
            .map(|record| record.workload.namespace.as_str()),
    );
    let in_each = namespaces.into_iter().map(|namespace| Collection {
        namespace: Some(namespace.into()),
        ..Collection::native(Native::Pod, None)
    });
    let (store, header) = measure::load(
        api,
        &Vec::from_iter(in_each),
        &Needs::default(),
        false,
        Arc::new(drop),
    )
    .await?;
    Ok(Snapshot::new(&store, header))
}

pub(super) async fn recall(source: &mut Source<'_>) -> Result<Past> {
    let pending_after = BreakerTimes::USUAL_PENDING_AFTER;
    if source.flags.snapshot.is_some() {
        let cluster = source.cluster(&[]).await?;
        let records = cluster.snapshot.header.records();
        return Ok(Past {
            savings: cluster.snapshot.header.savings.clone().unwrap_or_default(),
            ..all_evictions(
                records,
                Some(&cluster.snapshot),
                pending_after,
                cluster.time(None),
            )
        });
    }
    let attachment = source.attachment().await?;
    attachment.check_is_the_only_one()?;
    if let Some(why) = attachment.store.unusable() {
        anyhow::bail!(
            "cannot read the history {}: {why}",
            attachment.instance.history
        );
    }
    let State {
        history,
        log,
        savings,
        ..
    } = attachment.store.state.lock().clone();
    let pods = pods_for(&attachment.api, &history).await;
    let pods = pods
        .inspect_err(|error| tracing::warn!("the outcomes are as of the last cycle: {error:#}"));
    let now = Clock::System.whole_second();
    Ok(Past {
        savings,
        ..all_evictions((history, log), pods.as_ref().ok(), pending_after, now)
    })
}

fn is_about(question: Question<'_>, backoff: &Backoff) -> bool {
    let workload = &backoff.workload;
    (question.namespace.is_empty() || workload.namespace == question.namespace)
        && (question.name.is_empty()
            || (workload.name == question.name && is_kind(question.kind, &workload.kind)))
}

pub async fn history(args: HistoryArgs) -> Result<Exit> {
    let mut source = Source::new(&args.whereabouts);
    let Past {
        log,
        mut backoffs,
        savings,
        now,
    } = recall(&mut source).await?;
    let namespace = args.whereabouts.namespace.as_deref();
    let spellings = args
        .target
        .as_deref()
        .map(|target| target::spellings(target, source.default_namespace(), namespace.is_some()));
    // A single word is first of all a namespace.
    let whole_namespace = match args.target.as_deref() {
        None => Some(namespace.unwrap_or_default()),
        Some(word) if namespace.is_none() && !word.contains('/') => Some(word),
        Some(_) => None,
    };
    let of_namespace = whole_namespace.map(|namespace| Question {
        namespace,
        ..Question::default()
    });
    let questions = Vec::from_iter(
        of_namespace.into_iter().chain(
            spellings
                .iter()
                .flatten()
                .filter_map(|spelling| target::question(spelling)),
        ),
    );
    let answered = questions
        .iter()
        .find(|question| !question.stories(&log).is_empty());
    let Some(question) = answered.or(questions.first()) else {
        return Err(Problems::one(
            "",
            "",
            "that names no namespace, pod, workload or node",
            "write NAMESPACE/KIND/NAME",
        )
        .into());
    };
    let since = args
        .since
        .and_then(|since| now.checked_sub(since).ok())
        .map(|time| time.as_second());
    let stories = Question { since, ..*question }.stories(&log);
    backoffs.retain(|backoff| backoff.until > now.as_second() && is_about(*question, backoff));
    let reaches_back_to = log
        .evictions
        .first()
        .and_then(|first| jiff::Timestamp::from_second(first.at).ok());
    // Nodes belong to no namespace or workload.
    let saved = (whole_namespace == Some("")).then(|| savings.saved(since));
    let json = json!({"version": 1, "reachesBackTo": reaches_back_to, "complete": !log.is_cut, "moves": stories, "holds": backoffs, "savings": saved});
    let mut facts = source.facts();
    facts.extend(args.target.clone().map(|target| ("About", target)));
    let start = since.and_then(|second| jiff::Timestamp::from_second(second).ok());
    facts.extend(start.map(|time| ("Since", time.to_string())));
    print(&args.display, facts, &json, || {
        report::history(&log, &stories, &backoffs, saved.as_ref(), now)
    })?;
    Ok(Exit::Done)
}
