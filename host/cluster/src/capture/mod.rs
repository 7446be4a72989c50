//! Writes a snapshot file as the cluster is listed, one object on each line.

mod usage_series;

use std::{
    io::{self, Write},
    sync::Arc,
};

use anyhow::Result;
use parking_lot::Mutex;
use reseat_engine::{
    base::pointer::Projection,
    object::{Encoded, Kind, Native, Reducer, needs::Needs, redact},
    policy::Policy,
    snapshot::{Header, Snapshot, Store},
};
use serde_json::Value;

use crate::{
    Api,
    collections::{self, Collection},
    list::{self, Listed},
    measure,
    usage_log::note_series,
};

/// Is called for each object.
pub type Progress = Arc<dyn Fn() + Send + Sync>;

/// What to write.
pub struct Capture<'a> {
    /// Where to list.
    pub api: &'a Api,
    /// Its plugins' needs are captured too.
    pub policy: Option<&'a Policy>,
    /// With the time, the needs and the records.
    pub header: Header,
    /// A cycle's snapshot. Its kinds are then listed at its resource versions, and its queries' answers stand.
    pub planned_on: Option<&'a Snapshot>,
}

/// The `items` of the List.
struct Items {
    out: Box<dyn Write + Send>,
    separator: &'static str,
    written: usize,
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
        self.written += 1;
        let separator = std::mem::replace(&mut self.separator, ",\n");
        write!(self.out, "{separator}{object}")
    }
}

fn sink(
    items: &Arc<Mutex<Items>>,
    kind: &Kind,
    needs: &Needs,
    progress: &Progress,
    keeps_pods: bool,
) -> list::Sink {
    let (items, kind, progress) = (items.clone(), kind.clone(), progress.clone());
    let projection = redact::projection(&kind, needs);
    let is_kept = Native::of(&kind).is_none_or(|native| native == Native::Pod && keeps_pods);
    let reducer = Reducer::new(&kind, needs).filter(|_| is_kept);
    list::Sink::copying(move |object| {
        let mut items = items.lock();
        if let Some(reducer) = &reducer {
            list::upsert(&mut items.others, &kind, reducer, object);
        }
        if items.failure.is_none() {
            items.failure = items.add(&kind, &projection, object).err();
        }
        progress();
    })
}

impl Capture<'_> {
    fn collections(&self) -> Vec<Collection> {
        match (self.policy, self.planned_on) {
            (Some(policy), Some(_)) => collections::watched_to_act(policy),
            // The basics are the same whatever the policy, so that other policies can be tried on the file.
            _ => collections::union([None, self.policy].map(collections::watched)),
        }
    }

    async fn list(
        &self,
        collection: &Collection,
        items: &Mutex<Items>,
        sink: &list::Sink,
    ) -> Result<Listed> {
        let versions = self.planned_on.map(|known| &known.header.resource_versions);
        if let Some(version) = versions.and_then(|all| all.get(&collection.kind.to_string())) {
            let exact = Collection {
                at_version: Some(version.clone()),
                ..collection.clone()
            };
            let written = items.lock().written;
            match list::once(self.api, &exact, sink).await {
                // etcd compacts the version of a kind in which nothing has changed for minutes.
                Err(_) | Ok(Listed::Failed(_)) if items.lock().written == written => {}
                listed => return listed,
            }
        }
        list::once(self.api, collection, sink).await
    }

    /// Lists all that the policy reads, and writes of it what planning needs.
    pub async fn write(
        mut self,
        mut out: impl Write + Send + 'static,
        progress: Progress,
    ) -> Result<()> {
        let needs = self.header.captured.clone().unwrap_or_default();
        self.header.is_usage_for_observing =
            self.policy.is_some_and(Policy::reads_usage_only_to_observe);
        let with_series = (self.policy).filter(|policy| policy.source_of_series().is_some());
        let keeps_pods = with_series.is_some() && self.planned_on.is_none();
        out.write_all(br#"{"apiVersion":"v1","kind":"List","items":["#)?;
        let items = Arc::new(Mutex::new(Items {
            out: Box::new(out),
            separator: "\n",
            written: 0,
            failure: None,
            others: Store::default(),
        }));
        let polled = collections::polled(&needs);
        for collection in self.collections().iter().chain(&polled) {
            let sink = sink(&items, &collection.kind, &needs, &progress, keeps_pods);
            let listed = match self.list(collection, &items, &sink).await {
                Err(error) if polled.contains(collection) => Listed::Unreadable(error.to_string()),
                listed => listed?,
            };
            if let Listed::Unreadable(why) | Listed::Failed(why) = &listed {
                tracing::warn!("{why}");
            }
            listed.note(collection, &mut self.header);
            if let Some(failure) = items.lock().failure.take() {
                return Err(failure.into());
            }
        }
        let others = Snapshot::new(&items.lock().others, Header::default());
        if let (Some(policy), None) = (self.policy, self.planned_on) {
            self.header.queries = measure::queries(self.api, policy, &others).await;
        }
        if let Some(policy) = with_series {
            let now = self.header.taken_at.unwrap_or_default().as_second();
            let pods = self.planned_on.unwrap_or(&others);
            let read = match usage_series::read(self.api, policy, pods, now).await {
                Ok(mut all) => Ok(all.try_for_each(|series| items.lock().write(&series))?),
                Err(error) => Err(error),
            };
            let read = read.inspect_err(|error| tracing::warn!("{error:#}"));
            note_series(read, &mut self.header);
        }
        let out = &mut items.lock().out;
        writeln!(
            out,
            "\n],\"reseat\":{}}}",
            serde_json::to_string(&self.header)?
        )?;
        Ok(out.flush()?)
    }
}
