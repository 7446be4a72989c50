//! `reseat snapshot`: writes the cluster as it is listed, one object on each line.

use std::{
    io::{self, Write},
    sync::{Arc, Mutex, PoisonError},
};

use anyhow::Result;
use reseat_cluster::{Api, cache::upsert, list, measure, sources};
use reseat_engine::{
    needs::Needs,
    object::{Native, Reducer},
    snapshot::{Header, Snapshot, Store, redact},
};
use serde_json::Value;

use crate::{Outcome, args::SnapshotArgs, input, load::Loader};

struct Writer {
    out: io::BufWriter<io::Stdout>,
    separator: &'static str,
    result: io::Result<()>,
    /// The kinds that a query's URL can depend on.
    others: Store,
}

pub async fn snapshot(args: SnapshotArgs) -> Result<Outcome> {
    let policy = match &args.policy {
        Some(path) => Some(Loader::new(&args.plugins, Some(args.cluster.connection()))?.file(path).await?.policy),
        None => None,
    };
    let needs = policy.as_ref().map_or_else(Needs::default, |policy| policy.needs.clone());
    let api = Api::connect(&args.cluster.connection()).await?;
    let mut header = input::header(&api, &input::identity(&api, &args.cluster), &needs, &args.cluster).await?;
    let mut out = io::BufWriter::new(io::stdout());
    out.write_all(br#"{"apiVersion":"v1","kind":"List","items":["#)?;
    let writer = Arc::new(Mutex::new(Writer { out, separator: "\n", result: Ok(()), others: Store::default() }));
    let bar = input::progress("reading the cluster: {human_pos} objects");
    // The basics are the same whatever the policy, so that other policies can be tried on the file.
    let mut watched = sources::watched(None);
    let extra = Vec::from_iter(
        sources::watched(policy.as_deref())
            .into_iter()
            .filter(|source| !watched.iter().any(|known| known.kind == source.kind)),
    );
    watched.extend(extra);
    for (source, is_usage) in
        watched.iter().map(|source| (source, false)).chain(sources::polled(&needs).iter().map(|source| (source, true)))
    {
        let (kind, projection, shared, bar) =
            (source.kind.clone(), redact::projection(&source.kind, &needs), writer.clone(), bar.clone());
        let reducer = Reducer::new(&kind, &needs).filter(|_| Native::of(&kind).is_none());
        let sink: list::Sink = Arc::new(move |objects| {
            let Writer { out, separator, result, others } = &mut *shared.lock().unwrap_or_else(PoisonError::into_inner);
            let written = objects.iter().try_for_each(|json| {
                reducer.iter().for_each(|reducer| drop(upsert(others, &kind, reducer, json)));
                let mut object = projection.apply(&serde_json::from_str::<Value>(json)?);
                (object["apiVersion"], object["kind"]) = (kind.api_version.as_str().into(), kind.kind.as_str().into());
                write!(out, "{}{object}", std::mem::replace(separator, ",\n"))
            });
            if result.is_ok() {
                *result = written;
            }
            bar.inc(objects.len() as u64);
        });
        let unreadable = list::once(&api, source, &sink)
            .await
            .or_else(|error| if is_usage { Ok(Some(error.to_string())) } else { Err(error) })?;
        header
            .unreadable
            .extend(unreadable.inspect(|why| tracing::warn!("{why}")).map(|why| (source.kind.to_string(), why)));
        std::mem::replace(&mut writer.lock().unwrap_or_else(PoisonError::into_inner).result, Ok(()))?;
    }
    if let Some(policy) = &policy {
        let others = Snapshot::new(&writer.lock().unwrap_or_else(PoisonError::into_inner).others, Header::default());
        header.queries = measure::queries(&api, policy, &others).await;
    }
    let out = &mut writer.lock().unwrap_or_else(PoisonError::into_inner).out;
    writeln!(out, "\n],\"reseat\":{}}}", serde_json::to_string(&header)?)?;
    out.flush()?;
    Ok(Outcome::Done)
}
