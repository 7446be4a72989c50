//! What the watches share: the objects, and how current each kind is.

use std::time::Duration;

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
    /// When it was last known to be current.
    pub heard: Instant,
    /// Whether its first list has ended, well or not.
    pub has_listed: bool,
    /// Once plans have relied on a kind, its absence would silently lift their guards.
    pub was_ever_current: bool,
}

impl KindState {
    /// Whether it is known to be current, or known to be absent.
    pub fn check(&self, kind: &Kind) -> Result<(), Staleness> {
        let kind = || kind.kind.clone();
        match &self.sync_state {
            SyncState::Broken(cause) => Err(Staleness::Broken(kind(), cause.clone())),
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
}

impl Shared {
    /// For a read of microseconds. It passes the watches that wait for a long read to end.
    pub fn glance(&self) -> RwLockReadGuard<'_, Contents> {
        self.contents.read_recursive()
    }
}
