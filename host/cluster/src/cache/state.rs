//! What the watches share: the objects, and how current each kind is.

use std::{cmp::Ordering, time::Duration};

use parking_lot::{RwLock, RwLockReadGuard};
use reseat_engine::{object::Kind, snapshot::Store};
use tokio::{sync::watch, time::Instant};

/// The server ends each watch after this long, which proves that the connection was alive.
pub(super) const WATCH_SECONDS: u32 = 30;
/// A watch that has been silent for longer is stale, and is started again.
pub(super) const MAX_SILENCE: Duration = Duration::from_secs(WATCH_SECONDS as u64 + 10);

/// Why the cache must not be planned on. Each names a kind.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Staleness {
    /// All is well so far.
    #[error("the cache of {0} objects is not current: not listed yet")]
    Listing(String),
    /// It is whole, and may be older than the moment of asking. See [`super::Cache::prove`].
    #[error("the cache of {0} objects is not proven current")]
    Unproven(String),
    /// A request has failed, for this cause.
    #[error("the cache of {0} objects is not current: {1}")]
    Broken(String, String),
    /// The connection may be dead.
    #[error("the watch of {0} objects has been silent")]
    Silent(String),
}

#[derive(Clone, Debug, PartialEq)]
pub(super) enum SyncState {
    /// Its first list is under way.
    Listing,
    Current,
    /// Its watch has failed, for this cause.
    Broken(String),
    /// The cluster does not serve it, and reseat goes on without it.
    NotServed,
    /// reseat may not read it, and goes on without it after this warning.
    Forbidden(String),
}

#[derive(Clone, Debug)]
pub(super) struct KindState {
    pub sync_state: SyncState,
    /// The resource version that its objects are of.
    pub version: String,
    /// The version that it must reach to be proven current, if its list may have lagged.
    pub awaited: Option<String>,
    /// How many objects the server had beyond the first page of its last list.
    pub expected: usize,
    /// When it was last known to be current.
    pub heard: Instant,
    /// Whether its first list has ended, well or not.
    pub has_listed: bool,
    /// Once plans have relied on a kind, its absence would silently lift their guards.
    pub was_ever_current: bool,
}

/// Versions that are not numbers, as an aggregated server may give, are in no order.
pub(super) fn order(version: &str, other: &str) -> Option<Ordering> {
    Some(version.parse::<u128>().ok()?.cmp(&other.parse().ok()?))
}

impl KindState {
    /// Notes that its objects are now of this version.
    pub fn reach(&mut self, version: &str) {
        version.clone_into(&mut self.version);
        (self.awaited).take_if(|awaited| order(version, awaited).is_some_and(Ordering::is_ge));
    }

    /// Whether it is known to be current, or known to be absent.
    pub fn check(&self, kind: &Kind) -> Result<(), Staleness> {
        let kind = || kind.kind.clone();
        match &self.sync_state {
            SyncState::Broken(cause) => Err(Staleness::Broken(kind(), cause.clone())),
            SyncState::Current if self.awaited.is_some() => Err(Staleness::Unproven(kind())),
            SyncState::Current if self.heard.elapsed() > MAX_SILENCE => {
                Err(Staleness::Silent(kind()))
            }
            SyncState::Listing => Err(Staleness::Listing(kind())),
            SyncState::Current | SyncState::NotServed | SyncState::Forbidden(_) => Ok(()),
        }
    }
}

pub(super) struct Contents {
    pub store: Store,
    /// One for each collection.
    pub kinds: Vec<KindState>,
}

pub(super) struct Shared {
    pub contents: RwLock<Contents>,
    /// Signalled after an object or a kind's state has changed.
    pub changes: watch::Sender<()>,
    /// Whether every kind is to be proven current. It never goes back.
    pub wants_proof: watch::Sender<bool>,
}

impl Shared {
    /// For a read of microseconds. It passes the watches that wait for a long read to end.
    pub fn glance(&self) -> RwLockReadGuard<'_, Contents> {
        self.contents.read_recursive()
    }
}
