//! What the watches share: the objects, and how current each kind is.

use std::time::Duration;

use parking_lot::{RwLock, RwLockReadGuard};
use reseat_engine::snapshot::Store;
use tokio::{sync::watch, time::Instant};

/// The server ends each watch after this long, which proves that the connection was alive.
pub(super) const WATCH_SECONDS: u32 = 30;
/// A watch that has been silent for longer is stale, and is started again.
pub(super) const MAX_SILENCE: Duration = Duration::from_secs(WATCH_SECONDS as u64 + 10);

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
    /// When it was last known to be current.
    pub heard: Instant,
    /// Once plans have relied on a kind, its absence would silently lift their guards.
    pub was_ever_current: bool,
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
