//! `reseat snapshot`: writes the cluster as it is listed, one object on each line.

use std::{
    io::{self, Write},
    sync::Arc,
};

use anyhow::Result;
use indicatif::ProgressBar;
use parking_lot::Mutex;
use reseat_cluster::{
    collections::{self, Collection},
    list, measure,
    usage_log::note_series,
};
use reseat_engine::{
    base::pointer::Projection,
    object::{Encoded, Kind, Native, Reducer, needs::Needs, redact},
    policy::Policy,
    snapshot::{Header, Snapshot, Store},
};
use serde_json::Value;

use super::usage_series;
use crate::{
    args::SnapshotArgs, attachment::Attachment, exit::Exit, files, input, output::EscapedJson,
};

/// The `items` of the List on stdout.
struct Items {
    out: EscapedJson<io::BufWriter<io::Stdout>>,
    separator: &'static str,
    failure: Option<io::Error>,
    /// The kinds that a query's URL can depend on, and the pods if their series are wanted.
    others: Store,
}

impl Items {
    fn add(&mut self, kind: &Kind, projection: &Projection, whole: Encoded<'_>) -> io::Result<()> {
        let mut object = projection.apply(&whole.parse::<Value>().map_err(io::Error::other)?);
        object["apiVersion"] = kind.api_version.as_str().into();
        object["kind"] = kind.kind.as_str().into();
        self.write(&object)
    }

    fn write(&mut self, object: &Value) -> io::Result<()> {
        write!(
            self.out,
            "{}{object}",
            std::mem::replace(&mut self.separator, ",\n")
        )
    }
}

fn sink(
    items: &Arc<Mutex<Items>>,
    collection: &Collection,
    needs: &Needs,
    bar: &ProgressBar,
    keeps_pods: bool,
) -> list::Sink {
    let kind = collection.kind.clone();
    let projection = redact::projection(&kind, needs);
    let reducer = if Native::of(&kind).is_none_or(|native| native == Native::Pod && keeps_pods) {
        Reducer::new(&kind, needs)
    } else {
        None
    };
    let items = items.clone();
    let bar = bar.clone();
    list::Sink::copying(move |object| {
        let mut items = items.lock();
        if let Some(reducer) = &reducer {
            list::upsert(&mut items.others, &kind, reducer, object);
        }
        if items.failure.is_none() {
            items.failure = items.add(&kind, &projection, object).err();
        }
        bar.inc(1);
    })
}

pub async fn snapshot(args: SnapshotArgs) -> Result<Exit> {
    let policy = match &args.policy {
        Some(path) => Some(
            files::load_policy(&args.plugins.loader(Some(args.cluster.connection()))?, path)
                .await?
                .policy,
        ),
        None => None,
    };
    match write(&args, policy.as_deref()).await {
        // The reader has seen enough.
        Err(error)
            if error
                .downcast_ref::<io::Error>()
                .is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe) =>
        {
            Ok(Exit::Done)
        }
        result => result.map(|()| Exit::Done),
    }
}

async fn write(args: &SnapshotArgs, policy: Option<&Policy>) -> Result<()> {
    // Without a policy, it may well be for advice.
    let of_the_moment = Needs {
        expected_usage: true,
        ..Needs::default()
    };
    let needs = policy.map_or(of_the_moment, |policy| policy.needs.clone());
    let with_series = policy.filter(|policy| policy.source_of_series().is_some());
    let attachment = Attachment::find(&args.cluster, None).await?;
    let api = attachment.api.clone();
    let mut header = input::header(&attachment, &needs);
    let mut out = EscapedJson(io::BufWriter::new(io::stdout()));
    out.write_all(br#"{"apiVersion":"v1","kind":"List","items":["#)?;
    let items = Arc::new(Mutex::new(Items {
        out,
        separator: "\n",
        failure: None,
        others: Store::default(),
    }));
    let bar = input::progress("reading the cluster: {human_pos} objects");
    // The basics are the same whatever the policy, so that other policies can be tried on the file.
    let watched = collections::union([collections::watched(None), collections::watched(policy)]);
    let polled = collections::polled(&needs);
    for collection in watched.iter().chain(&polled) {
        let sink = sink(&items, collection, &needs, &bar, with_series.is_some());
        let listed = match list::once(&api, collection, &sink).await {
            Err(error) if polled.contains(collection) => {
                list::Listed::Unreadable(error.to_string())
            }
            listed => listed?,
        };
        if let list::Listed::Unreadable(why) = &listed {
            tracing::warn!("{why}");
        }
        listed.note(collection, &mut header);
        if let Some(failure) = items.lock().failure.take() {
            return Err(failure.into());
        }
    }
    if let Some(policy) = policy {
        let others = Snapshot::new(&items.lock().others, Header::default());
        header.queries = measure::queries(&api, policy, &others).await;
        if with_series.is_some() {
            let now = header.taken_at.unwrap_or_default().as_second();
            let read = match usage_series::read(&api, policy, &others, now).await {
                Ok(mut all) => Ok(all.try_for_each(|series| items.lock().write(&series))?),
                Err(error) => Err(error),
            };
            note_series(
                read.inspect_err(|error| tracing::warn!("{error:#}")),
                &mut header,
            );
        }
    }
    let out = &mut items.lock().out;
    writeln!(out, "\n],\"reseat\":{}}}", serde_json::to_string(&header)?)?;
    Ok(out.flush()?)
}
