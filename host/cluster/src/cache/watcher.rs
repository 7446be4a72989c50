//! Keeps one kind current: locate, list, watch, and watch again.

use std::{
    cmp::Ordering,
    sync::{Arc, Once},
    time::Duration,
};

use backon::{BackoffBuilder, ExponentialBuilder};
use foldhash::HashSet;
use futures::StreamExt;
use parking_lot::Mutex;
use reseat_engine::object::Reducer;
use tokio::time::{Instant, sleep, timeout};

use super::state::{Contents, MAX_SILENCE, Shared, SyncState, WATCH_SECONDS, order};
use crate::{
    Api, Failure,
    collections::{Collection, Located},
    format::Format,
    list::{self, Sink, Version},
    watch::{self, Change, Frame, Metadata},
};

/// After a break, a watch is current once it has been quiet for this long...
const CAUGHT_UP: Duration = Duration::from_millis(200);
/// ...or, in a cluster that is never quiet, once it has run for this long.
const CATCH_UP_LIMIT: Duration = Duration::from_secs(5);
/// A server or proxy that ends watches at once must not be asked in a tight loop.
const SHORTEST_WATCH: Duration = Duration::from_millis(500);
/// How often to look again for a kind that is not served or may not be read.
const LOOK_AGAIN: Duration = Duration::from_secs(30);
const BACKOFF: ExponentialBuilder = ExponentialBuilder::new()
    .with_min_delay(Duration::from_millis(100))
    .with_max_delay(Duration::from_secs(3))
    .without_max_times()
    .with_jitter();

/// What a watcher does next.
enum Phase {
    /// Find where the kind is served.
    Locate,
    /// Read every object.
    List(Located),
    /// Follow the changes since a version that the server has just given or confirmed.
    Watch {
        located: Located,
        version: String,
        is_caught_up: bool,
    },
    /// Ask whether the server's history still reaches the version.
    Resume { located: Located, version: String },
}

#[derive(Debug, thiserror::Error)]
enum Break {
    #[error("the kind is not served")]
    NotServed,
    /// With the rule that would allow it.
    #[error("{0}; {1}")]
    Forbidden(Failure, String),
    #[error("the server is behind the cache, as after a restore of etcd")]
    Rewound,
    #[error(transparent)]
    Failed(#[from] Failure),
}

pub(super) struct Watcher {
    pub api: Api,
    pub collection: Collection,
    pub reducer: Reducer,
    /// Of its state among the kinds.
    pub index: usize,
    pub shared: Arc<Shared>,
}

impl Watcher {
    pub async fn run(self: Arc<Self>) {
        let mut phase = Phase::Locate;
        let mut delays = BACKOFF.build();
        let mut was_refused = false;
        loop {
            let started = Instant::now();
            let result;
            (phase, result) = self.step(phase).await;
            if started.elapsed() > CATCH_UP_LIMIT {
                delays = BACKOFF.build();
            }
            let Err(cause) = result else { continue };
            let mut delay = delays.next().unwrap_or_default();
            match self.absence(&cause) {
                // One refusal may be a server that is starting.
                Some(absence) if was_refused => {
                    self.set(absence);
                    phase = Phase::Locate;
                    delay = LOOK_AGAIN;
                }
                Some(_) => was_refused = true,
                None => {
                    self.set(SyncState::Broken(self.explain(&cause)));
                    if let Break::Failed(failure) = &cause {
                        delay = delay.max(failure.retry_after().unwrap_or_default());
                    }
                }
            }
            sleep(delay).await;
        }
    }

    /// Does what the phase says. Gives the next one, whether or not that went well.
    async fn step(self: &Arc<Self>, phase: Phase) -> (Phase, Result<(), Break>) {
        match phase {
            Phase::Locate => match self.collection.locate(&self.api).await {
                Ok(Some(located)) => (Phase::List(located), Ok(())),
                Ok(None) => (Phase::Locate, Err(Break::NotServed)),
                Err(failure) => (Phase::Locate, Err(failure.into())),
            },
            Phase::List(located) => match self.list(&located).await {
                Ok(version) => (
                    Phase::Watch {
                        located,
                        version,
                        is_caught_up: true,
                    },
                    Ok(()),
                ),
                Err(failure) => after_failure(located, None, failure),
            },
            Phase::Watch {
                located,
                mut version,
                is_caught_up,
            } => tokio::select! {
                biased;
                () = self.lacks_proof() => (Phase::List(located), Ok(())),
                watched = self.watch(&located, &mut version, is_caught_up) => match watched {
                    Ok(()) => (Phase::Resume { located, version }, Ok(())),
                    Err(failure) => after_failure(located, Some(version), failure),
                },
            },
            // A watch from a version that the server has yet to reach gets a 200, and then silence.
            Phase::Resume { located, version } => {
                match list::current_version(&self.api, &located).await {
                    Ok(current) if order(&current, &version).is_some_and(Ordering::is_lt) => {
                        (Phase::List(located), Err(Break::Rewound))
                    }
                    Ok(_) => (
                        Phase::Watch {
                            located,
                            version,
                            is_caught_up: self.sync_state() == SyncState::Current,
                        },
                        Ok(()),
                    ),
                    Err(failure) => after_failure(located, Some(version), failure),
                }
            }
        }
    }

    /// Returns once proof is wanted that the watch has not given, and otherwise never.
    async fn lacks_proof(&self) {
        let mut wanted = self.shared.wants_proof.subscribe();
        let _ = wanted.wait_for(|wanted| *wanted).await;
        if !self.is_unproven() {
            std::future::pending().await
        }
    }

    fn is_unproven(&self) -> bool {
        self.shared.glance().kinds[self.index].awaited.is_some()
    }

    /// How to go on without the kind, if reseat may.
    fn absence(&self, cause: &Break) -> Option<SyncState> {
        if self.shared.glance().kinds[self.index].was_ever_current {
            return None;
        }
        match cause {
            Break::NotServed if self.collection.may_be_missing() => Some(SyncState::NotServed),
            Break::Forbidden(_, rule) => self
                .collection
                .warning_without(rule)
                .map(SyncState::Forbidden),
            Break::NotServed | Break::Rewound | Break::Failed(_) => None,
        }
    }

    fn explain(&self, cause: &Break) -> String {
        let is_absent = matches!(cause, Break::NotServed | Break::Forbidden(..));
        if is_absent && self.collection.without_it.is_some() {
            format!("{cause}; if that is meant, restart reseat to go on without it")
        } else {
            cause.to_string()
        }
    }

    fn sync_state(&self) -> SyncState {
        self.shared.glance().kinds[self.index].sync_state.clone()
    }

    fn set(&self, sync_state: SyncState) {
        let mut contents = self.shared.contents.write();
        if matches!(sync_state, SyncState::NotServed | SyncState::Forbidden(_)) {
            contents.store.retain(&self.collection.kind, |_| false);
        }
        let state = &mut contents.kinds[self.index];
        state.has_listed |= sync_state != SyncState::Listing;
        if sync_state == SyncState::Current {
            state.heard = Instant::now();
            state.was_ever_current = true;
        }
        if std::mem::replace(&mut state.sync_state, sync_state.clone()) == sync_state {
            return;
        }
        drop(contents);
        match sync_state {
            SyncState::Broken(cause) => {
                tracing::warn!(
                    "the watch of {} objects broke: {cause}",
                    self.collection.kind.kind
                )
            }
            SyncState::Forbidden(warning) => tracing::warn!("{warning}"),
            SyncState::Listing | SyncState::Current | SyncState::NotServed => {}
        }
        self.shared.changes.send_replace(());
    }

    /// Updates in place, so that listing again takes no second copy of the cluster.
    async fn list(self: &Arc<Self>, located: &Located) -> Result<String, Failure> {
        let kind = &self.collection.kind;
        let was_empty = self.shared.contents.read().store.all(kind).next().is_none();
        let seen = Arc::new(Mutex::new(HashSet::default()));
        let watcher = self.clone();
        let listed = seen.clone();
        let begun = Once::new();
        let mut sink = Sink::storing(&self.reducer, move |object| {
            // A kind that has been absent must not count as whole while it fills.
            begun.call_once(|| {
                if !matches!(watcher.sync_state(), SyncState::Broken(_)) && !watcher.is_unproven() {
                    watcher.set(SyncState::Listing);
                }
            });
            let store = &mut watcher.shared.contents.write().store;
            let key = list::upsert(store, &watcher.collection.kind, &watcher.reducer, object);
            if !was_empty {
                listed.lock().extend(key);
            }
        });
        let (shared, index) = (self.shared.clone(), self.index);
        sink.expect = Arc::new(move |count| shared.contents.write().kinds[index].expected = count);
        // After a failure, nothing but etcd is trusted.
        let is_first = self.sync_state() == SyncState::Listing && was_empty;
        let may_lag = is_first && !*self.shared.wants_proof.borrow();
        let Version { reached, awaited } = list::all(&self.api, located, &sink, may_lag).await?;
        let seen = seen.lock();
        let contents = &mut *self.shared.contents.write();
        (contents.store).retain(kind, |key| was_empty || seen.contains(key));
        let state = &mut contents.kinds[self.index];
        state.awaited = awaited;
        state.reach(&reached);
        Ok(reached)
    }

    /// Until the server ends it.
    async fn watch(
        &self,
        located: &Located,
        version: &mut String,
        mut is_caught_up: bool,
    ) -> Result<(), Failure> {
        let format = Format {
            message: self.reducer.message(),
            only_metadata: located.only_metadata,
        };
        let mut frames =
            watch::open(&self.api, located.watch(version, WATCH_SECONDS)?, format).await?;
        let opened = Instant::now();
        loop {
            is_caught_up |= opened.elapsed() > CATCH_UP_LIMIT;
            if is_caught_up {
                self.set(SyncState::Current);
            }
            match timeout(
                if is_caught_up { MAX_SILENCE } else { CAUGHT_UP },
                frames.next(),
            )
            .await
            {
                Ok(Some(frame)) => self.apply(&frame?, version)?,
                Ok(None) if opened.elapsed() < SHORTEST_WATCH => {
                    return Err(Failure::Unanswered("it ended the watch at once".into()));
                }
                Ok(None) => return Ok(()),
                Err(_) if is_caught_up => return Err(Failure::TimedOut(MAX_SILENCE)),
                Err(_) => is_caught_up = true,
            }
        }
    }

    fn apply(&self, frame: &Frame, version: &mut String) -> Result<(), Failure> {
        let (change, object) = frame.event()?;
        let metadata = Metadata::of(object)?;
        let Contents { store, kinds } = &mut *self.shared.contents.write();
        kinds[self.index].reach(&metadata.resource_version);
        if change != Change::Bookmark {
            if change == Change::Deleted {
                store.remove(&self.collection.kind, &metadata.key());
            } else {
                list::upsert(store, &self.collection.kind, &self.reducer, object);
            }
            self.shared.changes.send_replace(());
        }
        *version = metadata.resource_version;
        Ok(())
    }
}

fn after_failure(
    located: Located,
    version: Option<String>,
    failure: Failure,
) -> (Phase, Result<(), Break>) {
    match (failure.code(), version) {
        (Some(404), _) => (Phase::Locate, Err(Break::NotServed)),
        (Some(403), _) => (Phase::Locate, Err(Break::Forbidden(failure, located.rule))),
        // 410 says that the version is too old, and 504 that the server is behind it.
        (Some(410 | 504), _) | (_, None) => (Phase::List(located), Err(failure.into())),
        (_, Some(version)) => (Phase::Resume { located, version }, Err(failure.into())),
    }
}
