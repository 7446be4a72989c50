//! The reduced objects of a cluster, kept current by one watch for each kind.
//!
//! Each watch is the only writer of its kind. A kind is listed at the start and after a 410, and
//! otherwise resumed from its last version. Whenever a watch is not known to be current, the whole
//! cache counts as stale.

use std::{
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::{Duration, Instant},
};

use foldhash::HashSet;
use futures::{StreamExt, TryStreamExt};
use http::Method;
use http_body_util::BodyExt;
use reseat_engine::{
    needs::Needs,
    object::{Key, Kind, Reducer},
    snapshot::{Header, Store},
};
use serde::Deserialize;
use serde_json::value::RawValue;
use tokio::{task::JoinSet, time::timeout};
use tokio_util::{
    codec::{FramedRead, LinesCodec},
    io::StreamReader,
};

use crate::{
    Api, Failure,
    api::{REQUEST_TIMEOUT, segment},
    list,
    sources::{Located, Source},
};

/// The server ends each watch after this long, which proves that the connection was alive.
const WATCH_SECONDS: u64 = 30;
/// A watch that has been silent for longer is stale, and is started again.
const MAX_SILENCE: Duration = Duration::from_secs(WATCH_SECONDS + 10);
/// After a break, a watch is current once it has been quiet for this long...
const CAUGHT_UP: Duration = Duration::from_millis(200);
/// ...or, in a cluster that is never quiet, once it has run for this long.
const CATCH_UP_LIMIT: Duration = Duration::from_secs(5);
/// How often to look again for a kind that is not served or may not be read.
const RECHECK: Duration = Duration::from_secs(30);
const MAX_EVENT_BYTES: usize = 16 << 20;
const LISTING: &str = "not listed yet";

#[derive(Clone, Debug)]
enum Sync {
    Behind(String),
    Current,
    /// Not served, or with a warning, not permitted. reseat goes on without it.
    Off(Option<String>),
}

struct Shared {
    store: Store,
    /// For each source, with when it was last known to be current.
    states: Vec<(Sync, Instant)>,
}

/// Dropping it ends the watches.
pub struct Cache {
    pub sources: Vec<Source>,
    pub needs: Needs,
    shared: Arc<Mutex<Shared>>,
    _watches: JoinSet<()>,
}

fn lock(shared: &Mutex<Shared>) -> MutexGuard<'_, Shared> {
    shared.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Cache {
    pub fn start(api: &Api, sources: Vec<Source>, needs: Needs) -> Self {
        let states = vec![(Sync::Behind(LISTING.into()), Instant::now()); sources.len()];
        let shared = Arc::new(Mutex::new(Shared { store: Store::default(), states }));
        let mut watches = JoinSet::new();
        for (index, source) in sources.iter().enumerate() {
            let Some(reducer) = Reducer::new(&source.kind, &needs) else { continue };
            let watcher = Watcher { api: api.clone(), source: source.clone(), reducer, index, shared: shared.clone() };
            watches.spawn(Arc::new(watcher).run());
        }
        Self { sources, needs, shared, _watches: watches }
    }

    /// How long ago every kind was known to be current, and why the cache is stale if it is.
    pub fn health(&self) -> (Duration, Option<String>) {
        let shared = lock(&self.shared);
        let watched = || self.sources.iter().zip(&shared.states).filter(|(_, (sync, _))| !matches!(sync, Sync::Off(_)));
        let stale = watched().find_map(|(source, (sync, heard))| match sync {
            Sync::Behind(why) => Some(format!("the cache of {} objects is not current: {why}", source.kind.kind)),
            _ => (heard.elapsed() > MAX_SILENCE)
                .then(|| format!("the watch of {} objects has been silent", source.kind.kind)),
        });
        (watched().map(|(_, (_, heard))| heard.elapsed()).max().unwrap_or_default(), stale)
    }

    /// Whether a watch has failed, as opposed to still making its first list.
    pub fn is_broken(&self) -> bool {
        lock(&self.shared).states.iter().any(|(sync, _)| matches!(sync, Sync::Behind(why) if why != LISTING))
    }

    /// Runs `work` while the watches wait.
    pub fn with_store<T>(&self, work: impl FnOnce(&mut Store) -> T) -> T {
        work(&mut lock(&self.shared).store)
    }

    /// Says what the cache may not read.
    pub fn header(&self) -> Header {
        let shared = lock(&self.shared);
        let unreadable = self.sources.iter().zip(&shared.states).filter_map(|(source, (sync, _))| match sync {
            Sync::Off(Some(why)) => Some((source.kind.to_string(), why.clone())),
            _ => None,
        });
        Header { version: Header::VERSION, unreadable: unreadable.collect(), ..Header::default() }
    }
}

/// Reduces one object and stores it. One that cannot be read is logged and left out.
pub fn upsert(store: &mut Store, kind: &Kind, reducer: &Reducer, json: &str) -> Option<Key> {
    match reducer.reduce(json) {
        Ok((key, reduced)) => {
            let objects = store.kind_mut(kind);
            // Keeping what is equal keeps its memory shared with any snapshot in use.
            if let Some((known, _)) = objects.get_key_value(&key).filter(|(_, known)| **known == reduced) {
                return Some(known.clone());
            }
            objects.remove(&key);
            objects.insert(key.clone(), reduced);
            Some(key)
        }
        Err((path, cause)) => {
            let key = serde_json::from_str::<Envelope>(json).unwrap_or_default().metadata.key();
            tracing::warn!("leaving out {} {key}: {path}: {cause}", kind.kind);
            store.kind_mut(kind).remove(&key);
            None
        }
    }
}

#[derive(Deserialize)]
struct Event<'a> {
    r#type: String,
    #[serde(borrow)]
    object: &'a RawValue,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Envelope {
    metadata: Metadata,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Metadata {
    namespace: String,
    name: String,
    resource_version: String,
}

impl Metadata {
    fn key(&self) -> Key {
        Key::new(&self.namespace, &self.name)
    }
}

struct Watcher {
    api: Api,
    source: Source,
    reducer: Reducer,
    index: usize,
    shared: Arc<Mutex<Shared>>,
}

impl Watcher {
    /// Returns the state before.
    fn set(&self, sync: Sync) -> Sync {
        let mut shared = lock(&self.shared);
        if matches!(sync, Sync::Off(_)) {
            shared.store.kind_mut(&self.source.kind).clear();
        }
        let state = &mut shared.states[self.index];
        if matches!(sync, Sync::Current) {
            state.1 = Instant::now();
        }
        std::mem::replace(&mut state.0, sync)
    }

    async fn run(self: Arc<Self>) {
        let (mut located, mut version, mut failures) = (None, None, 0u32);
        loop {
            let started = Instant::now();
            let failure = match self.step(&mut located, &mut version).await {
                Ok(true) => {
                    failures = 0;
                    // A server or proxy that ends watches at once must not be asked in a tight loop.
                    tokio::time::sleep(Duration::from_millis(500).saturating_sub(started.elapsed())).await;
                    continue;
                }
                Ok(false) => None,
                Err(failure) => Some(failure),
            };
            let warning = failure
                .as_ref()
                .zip(located.as_ref())
                .and_then(|(failure, located)| self.source.forbidden(located, failure));
            let is_absent =
                self.source.loss.is_some() && failure.as_ref().is_none_or(|failure| failure.code() == Some(404));
            if is_absent || warning.is_some() {
                let before = self.set(Sync::Off(warning.clone()));
                warning
                    .filter(|_| !matches!(before, Sync::Off(Some(_))))
                    .inspect(|warning| tracing::warn!("{warning}"));
                (located, version) = (None, None);
                tokio::time::sleep(RECHECK).await;
                continue;
            }
            let mut why = failure.as_ref().map_or("the kind is not served".into(), Failure::to_string);
            match failure.and_then(|failure| failure.code()) {
                // 504 says that the server is behind the version asked for, as after a restore.
                Some(410 | 504) => version = None,
                Some(403) => why.extend(located.as_ref().map(|located| format!("; {}", located.rule))),
                _ => {}
            }
            failures = if started.elapsed() > CATCH_UP_LIMIT { 0 } else { failures + 1 };
            if !matches!(self.set(Sync::Behind(why.clone())), Sync::Behind(known) if known == why) {
                tracing::warn!("the watch of {} objects broke: {why}", self.source.kind.kind);
            }
            tokio::time::sleep(Duration::from_millis(100 << failures.min(6))).await;
        }
    }

    /// Lists if need be, then watches until the server ends it. `false` if the kind is not served.
    async fn step(
        self: &Arc<Self>,
        located: &mut Option<Located>,
        version: &mut Option<String>,
    ) -> Result<bool, Failure> {
        if located.is_none() {
            *located = self.source.locate(&self.api).await?;
        }
        let Some(Located { path, .. }) = located else { return Ok(false) };
        let just_listed = version.is_none();
        let version = match version {
            Some(version) => version,
            None => version.insert(self.list(path).await?),
        };
        self.watch(path, version, just_listed).await.map(|()| true)
    }

    /// Updates in place, so that listing again takes no second copy of the cluster.
    async fn list(self: &Arc<Self>, path: &str) -> Result<String, Failure> {
        let was_empty = lock(&self.shared).store.kind_mut(&self.source.kind).is_empty();
        let seen = Arc::new(Mutex::new(HashSet::default()));
        let (watcher, listed) = (self.clone(), seen.clone());
        let sink: list::Sink = Arc::new(move |objects| {
            let mut listed = listed.lock().unwrap_or_else(PoisonError::into_inner);
            for json in objects {
                let key = upsert(&mut lock(&watcher.shared).store, &watcher.source.kind, &watcher.reducer, json);
                listed.extend(key.filter(|_| !was_empty));
            }
        });
        let version = list::pages(&self.api, path, &sink).await?;
        let seen = seen.lock().unwrap_or_else(PoisonError::into_inner);
        lock(&self.shared).store.kind_mut(&self.source.kind).retain(|key, _| was_empty || seen.contains(key));
        Ok(version)
    }

    async fn watch(&self, path: &str, version: &mut String, just_listed: bool) -> Result<(), Failure> {
        let path = format!(
            "{path}watch=true&allowWatchBookmarks=true&timeoutSeconds={WATCH_SECONDS}&resourceVersion={}",
            segment(version)
        );
        let silent = |_| Failure::Unanswered("it fell silent".into());
        self.api.turn().await;
        let body = timeout(REQUEST_TIMEOUT, self.api.open(Method::GET, &path, Vec::new())).await.map_err(silent)??;
        let mut lines = FramedRead::new(
            StreamReader::new(body.into_data_stream().map_err(std::io::Error::other)),
            LinesCodec::new_with_max_length(MAX_EVENT_BYTES),
        );
        let opened = Instant::now();
        let mut caught_up = just_listed || matches!(lock(&self.shared).states[self.index].0, Sync::Current);
        loop {
            caught_up |= opened.elapsed() > CATCH_UP_LIMIT;
            if caught_up {
                self.set(Sync::Current);
            }
            match timeout(if caught_up { MAX_SILENCE } else { CAUGHT_UP }, lines.next()).await {
                Ok(Some(line)) => self.apply(&line.map_err(Failure::unanswered)?, version)?,
                Ok(None) => return Ok(()),
                Err(elapsed) if caught_up => return Err(silent(elapsed)),
                Err(_) => caught_up = true,
            }
        }
    }

    fn apply(&self, line: &str, version: &mut String) -> Result<(), Failure> {
        let event: Event<'_> = serde_json::from_str(line).map_err(Failure::unanswered)?;
        let json = event.object.get();
        if event.r#type == "ERROR" {
            return Err(Failure::from_status(500, json.as_bytes()));
        }
        let Envelope { metadata } = serde_json::from_str(json).map_err(Failure::unanswered)?;
        let store = &mut lock(&self.shared).store;
        match event.r#type.as_str() {
            "ADDED" | "MODIFIED" => drop(upsert(store, &self.source.kind, &self.reducer, json)),
            "DELETED" => drop(store.kind_mut(&self.source.kind).remove(&metadata.key())),
            _ => {}
        }
        *version = metadata.resource_version;
        Ok(())
    }
}
