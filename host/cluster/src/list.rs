//! Lists a kind in pages, decoding each page while the next is on its way.

use std::{sync::Arc, time::Duration};

use backon::{BackoffBuilder, ExponentialBuilder};
use reseat_engine::{
    object::{FieldFault, Key, Kind, Reducer},
    snapshot::{Header, Store},
};
use serde::Deserialize;
use serde_json::value::RawValue;
use tokio::sync::oneshot;

use crate::{
    Api, Failure, MAX_RETRIES,
    api::REQUEST_TIMEOUT,
    collections::{Collection, Located},
    request::Request,
};

/// About 7 MB of pods. Two pages are in memory at a time.
const PAGE_SIZE: u32 = 1000;
/// Above glibc's highest mmap threshold, so that the buffers go back to the system after a list and
/// do not stay in some thread's heap. The part that is never written costs nothing.
const PAGE_ROOM: usize = 33 << 20;
const PAGE_TIMEOUT: Duration = Duration::from_secs(120);
/// For a page that failed without saying how long to wait.
const BACKOFF: ExponentialBuilder = ExponentialBuilder::new()
    .with_min_delay(Duration::from_millis(100))
    .with_max_times(5)
    .with_jitter();

/// Takes the JSON of one page's objects.
pub type Sink = Arc<dyn Fn(&[&str]) + Send + Sync>;

#[derive(Deserialize)]
struct Page<'a> {
    #[serde(default)]
    metadata: Position,
    #[serde(borrow)]
    items: Option<Vec<&'a RawValue>>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Position {
    resource_version: String,
    r#continue: String,
}

/// Hands every object to `sink`, in order, and returns the resource version to watch from.
pub(crate) async fn pages(api: &Api, located: &Located, sink: &Sink) -> Result<String, Failure> {
    let mut position = Position::default();
    let mut decoding = None;
    let mut spare = None;
    loop {
        let buffer = spare
            .take()
            .unwrap_or_else(|| Vec::with_capacity(PAGE_ROOM));
        let fetched = fetch(api, &located.page(PAGE_SIZE, &position.r#continue)?, buffer).await;
        if let Some(earlier) = decoding.take() {
            spare = Some(finish(earlier).await?);
        }
        let bytes = fetched?;
        let sink = sink.clone();
        let (send, receive) = oneshot::channel();
        let task = tokio::task::spawn_blocking(move || {
            let page: Page<'_> = serde_json::from_slice(&bytes).map_err(Failure::unanswered)?;
            // The receiver is gone only if the whole list has been dropped.
            let _ = send.send(page.metadata);
            sink(&Vec::from_iter(
                page.items.iter().flatten().map(|item| item.get()),
            ));
            Ok(bytes)
        });
        position = receive.await.unwrap_or_default();
        if position.r#continue.is_empty() {
            return finish(task).await.map(|_| position.resource_version);
        }
        decoding = Some(task);
    }
}

/// Returns the page's buffer, to be used again.
async fn finish(
    task: tokio::task::JoinHandle<Result<Vec<u8>, Failure>>,
) -> Result<Vec<u8>, Failure> {
    task.await.map_err(Failure::unanswered)?
}

/// Retries one page, so that a busy moment does not cost the pages before it.
async fn fetch(api: &Api, request: &Request, mut page: Vec<u8>) -> Result<Vec<u8>, Failure> {
    let mut delays = BACKOFF.build();
    let mut retries = 0..MAX_RETRIES;
    loop {
        api.wait_for_rate_limit().await;
        let Err(failure) = api
            .exchange_into(&mut page, request.clone(), PAGE_TIMEOUT)
            .await
        else {
            return Ok(page);
        };
        let delay = match failure.retry_after() {
            Some(wait) => retries.next().and(Some(wait)),
            None if failure.code().is_some() && failure.is_passing() => delays.next(),
            None => None,
        };
        tokio::time::sleep(delay.ok_or(failure)?).await;
    }
}

/// The version that the server's store has reached. Asked once, as the cache must go stale on a failure.
pub(crate) async fn current_version(api: &Api, located: &Located) -> Result<String, Failure> {
    api.wait_for_rate_limit().await;
    let reply = api.exchange(located.least_list()?, REQUEST_TIMEOUT).await?;
    let page: Page<'_> = serde_json::from_slice(&reply).map_err(Failure::unanswered)?;
    Ok(page.metadata.resource_version)
}

/// How listing a collection ended.
#[derive(Debug)]
pub enum Listed {
    /// The sink has had every object.
    Whole,
    /// The cluster has no such kind.
    NotServed,
    /// reseat goes on without it, for this reason.
    Unreadable(String),
}

impl Listed {
    /// Says so in the header of a snapshot.
    pub fn note(self, collection: &Collection, header: &mut Header) {
        let kind = collection.kind.to_string();
        match self {
            Self::Whole => {
                header.kinds.insert(kind);
            }
            Self::NotServed => {}
            Self::Unreadable(why) => {
                header.unreadable.insert(kind, why);
            }
        }
    }
}

/// Lists a collection once. A refusal is an error only if reseat cannot do without the kind.
pub async fn once(api: &Api, collection: &Collection, sink: &Sink) -> anyhow::Result<Listed> {
    let unlisted = |failure: Failure| {
        anyhow::anyhow!("cannot list {} objects: {failure}", collection.kind.kind)
    };
    let Some(located) = collection.locate(api).await.map_err(unlisted)? else {
        return Ok(Listed::NotServed);
    };
    let Err(failure) = pages(api, &located, sink).await else {
        return Ok(Listed::Whole);
    };
    match (failure.code(), collection.warning_without(&located.rule)) {
        (Some(404), _) if collection.may_be_missing() => Ok(Listed::NotServed),
        (Some(403), Some(warning)) => Ok(Listed::Unreadable(warning)),
        _ => Err(unlisted(failure)),
    }
}

/// What every object says of itself.
#[derive(Default, Deserialize)]
#[serde(default)]
pub(crate) struct Envelope {
    pub metadata: Metadata,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Metadata {
    namespace: String,
    name: String,
    pub resource_version: String,
}

impl Metadata {
    pub fn key(&self) -> Key {
        Key::new(&self.namespace, &self.name)
    }
}

/// Reduces one object and stores it. One that cannot be read is logged and left out.
pub fn upsert(store: &mut Store, kind: &Kind, reducer: &Reducer, json: &str) -> Option<Key> {
    match reducer.reduce(json) {
        Ok((key, reduced)) => {
            let objects = store.kind_mut(kind);
            // Keeping what is equal keeps its memory shared with any snapshot in use.
            if let Some((known, _)) = objects
                .get_key_value(&key)
                .filter(|(_, known)| **known == reduced)
            {
                return Some(known.clone());
            }
            objects.remove(&key);
            objects.insert(key.clone(), reduced);
            Some(key)
        }
        Err(FieldFault { path, cause }) => {
            let key = serde_json::from_str::<Envelope>(json)
                .unwrap_or_default()
                .metadata
                .key();
            tracing::warn!("leaving out {} {key}: {path}: {cause}", kind.kind);
            store.kind_mut(kind).remove(&key);
            None
        }
    }
}
