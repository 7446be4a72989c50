//! `reseat history`.

use std::{collections::BTreeSet, sync::Arc};

use anyhow::Result;
use reseat_cluster::{Api, Clock, collections::Collection, measure};
use reseat_engine::{
    aftermath::{self, Question},
    base::problem::Problems,
    object::{Native, is_kind, needs::Needs},
    policy::BreakerTimes,
    record::{Chronicle, Hold},
    snapshot::Snapshot,
};
use serde_json::json;

use super::{presenting::print, target};
use crate::{args::HistoryArgs, exit::Exit, input::Source, report};

/// What an instance remembers.
pub(super) struct Past {
    /// With the landings that the cluster shows now.
    pub chronicle: Chronicle,
    holds: Vec<Hold>,
    now: jiff::Timestamp,
}

/// The pods among which the open episodes have their replacements.
async fn pods_for(api: &Api, chronicle: &Chronicle) -> Result<Snapshot> {
    let open = chronicle
        .episodes
        .iter()
        .filter(|episode| episode.outcome.is_open());
    let namespaces = BTreeSet::from_iter(open.map(|episode| episode.workload.namespace.as_str()));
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
    let (mut chronicle, holds, pods, now) = if source.flags.snapshot.is_some() {
        let cluster = source.cluster(&[]).await?;
        let header = &cluster.snapshot.header;
        let holds = header.history.clone().unwrap_or_default().holds;
        (
            header.chronicle_or_history(),
            holds,
            Ok(cluster.snapshot.clone()),
            cluster.time(None),
        )
    } else {
        let attachment = source.attachment().await?;
        attachment.check_is_the_only_one()?;
        if let Some(why) = attachment.journal.unusable() {
            anyhow::bail!(
                "cannot read the history {}: {why}",
                attachment.instance.history
            );
        }
        let records = attachment.journal.records.clone();
        let pods = pods_for(&attachment.api, &records.chronicle)
            .await
            .map(Arc::new);
        (
            records.chronicle,
            records.history.holds,
            pods,
            Clock::System.whole_second(),
        )
    };
    match pods {
        Ok(pods) => aftermath::follow(
            &mut chronicle,
            &pods,
            BreakerTimes::USUAL_PENDING_AFTER,
            now.as_second(),
        ),
        Err(error) => tracing::warn!("the outcomes are as of the last cycle: {error:#}"),
    }
    Ok(Past {
        chronicle,
        holds,
        now,
    })
}

fn is_about(question: Question<'_>, hold: &Hold) -> bool {
    let workload = &hold.workload;
    (question.namespace.is_empty() || workload.namespace == question.namespace)
        && (question.name.is_empty()
            || (workload.name == question.name && is_kind(question.kind, &workload.kind)))
}

pub async fn history(args: HistoryArgs) -> Result<Exit> {
    let mut source = Source::new(&args.whereabouts);
    let Past {
        chronicle,
        mut holds,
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
        .find(|question| !question.stories(&chronicle).is_empty());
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
    let stories = Question { since, ..*question }.stories(&chronicle);
    holds.retain(|hold| hold.until > now.as_second() && is_about(*question, hold));
    let reaches_back_to = chronicle
        .episodes
        .first()
        .and_then(|first| jiff::Timestamp::from_second(first.at).ok());
    let json = json!({"version": 1, "reachesBackTo": reaches_back_to, "complete": !chronicle.is_cut, "moves": stories, "holds": holds});
    print(&args.display, None, &json, || {
        report::history(&chronicle, &stories, &holds, now)
    })?;
    Ok(Exit::Done)
}
