//! The reduced objects of a cluster, kept current by one watch for each kind.
//!
//! Each watch is the only writer of its kind. Whenever one is not known to be current, the whole
//! cache counts as stale.

mod state;
mod watcher;

use std::{sync::Arc, time::Duration};

use parking_lot::Mutex;
use reseat_engine::{
    object::{Reducer, needs::Needs},
    snapshot::{Header, Store},
};
use state::{Contents, Currency, KindState, MAX_SILENCE, Shared};
use tokio::{sync::watch, task::JoinSet, time::Instant};
use watcher::Watcher;

use crate::{Api, collections::Collection};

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

/// Dropping it ends the watches.
pub struct Cache {
    collections: Vec<Collection>,
    needs: Needs,
    shared: Arc<Shared>,
    _watches: JoinSet<()>,
}

impl Cache {
    /// Begins to list. A kind that was current in the cache that this one `replaces` cannot be done without.
    pub fn start(
        api: &Api,
        collections: Vec<Collection>,
        needs: Needs,
        replaces: Option<&Self>,
    ) -> Self {
        let kinds = collections.iter().map(|collection| KindState {
            currency: Currency::Listing,
            heard: Instant::now(),
            was_ever_current: replaces.is_some_and(|earlier| earlier.has_had(collection)),
        });
        let contents = Mutex::new(Contents {
            store: Store::default(),
            kinds: kinds.collect(),
        });
        let shared = Arc::new(Shared {
            contents,
            changes: watch::Sender::new(()),
        });
        let mut watches = JoinSet::new();
        for (index, collection) in collections.iter().cloned().enumerate() {
            if let Some(reducer) = Reducer::new(&collection.kind, &needs) {
                watches.spawn(
                    Arc::new(Watcher {
                        api: api.clone(),
                        collection,
                        reducer,
                        index,
                        shared: shared.clone(),
                    })
                    .run(),
                );
            }
        }
        Self {
            collections,
            needs,
            shared,
            _watches: watches,
        }
    }

    fn has_had(&self, collection: &Collection) -> bool {
        let contents = self.shared.contents.lock();
        self.collections
            .iter()
            .zip(&contents.kinds)
            .any(|(known, state)| known == collection && state.was_ever_current)
    }

    /// Whether it holds just what a cache started with these would.
    pub fn serves(&self, collections: &[Collection], needs: &Needs) -> bool {
        self.collections == collections && self.needs.can_share_a_cache_with(needs)
    }

    /// Is told whenever an object changes, or the cache becomes current or stale through a request.
    pub fn subscribe(&self) -> watch::Receiver<()> {
        self.shared.changes.subscribe()
    }

    /// Fails while any kind is not known to be current.
    pub fn check(&self) -> Result<(), Staleness> {
        self.check_contents(&self.shared.contents.lock())
    }

    fn check_contents(&self, contents: &Contents) -> Result<(), Staleness> {
        let mut listing = None;
        for (collection, state) in self.collections.iter().zip(&contents.kinds) {
            let kind = || collection.kind.kind.clone();
            match &state.currency {
                Currency::Broken(cause) => return Err(Staleness::Broken(kind(), cause.clone())),
                Currency::Current if state.heard.elapsed() > MAX_SILENCE => {
                    return Err(Staleness::Silent(kind()));
                }
                Currency::Listing => listing = listing.or(Some(Staleness::Listing(kind()))),
                Currency::Current | Currency::NotServed | Currency::Forbidden(_) => {}
            }
        }
        listing.map_or(Ok(()), Err)
    }

    /// How long ago every watched kind was known to be current.
    pub fn age(&self) -> Duration {
        let contents = self.shared.contents.lock();
        let watched = contents.kinds.iter().filter(|state| {
            !matches!(state.currency, Currency::NotServed | Currency::Forbidden(_))
        });
        watched
            .map(|state| state.heard.elapsed())
            .max()
            .unwrap_or_default()
    }

    /// Reads the objects, current or not, while the watches wait.
    pub fn peek<T>(&self, read: impl FnOnce(&Store) -> T) -> T {
        read(&self.shared.contents.lock().store)
    }

    /// Adds kinds that cannot be watched, in place of what it had of them.
    pub fn absorb(&self, polled: Store) {
        self.shared.contents.lock().store.absorb(polled);
    }

    /// Reads the objects if they are current, with a header that says what may not be read.
    pub fn read<T>(&self, read: impl FnOnce(&Store, Header) -> T) -> Result<T, Staleness> {
        let contents = self.shared.contents.lock();
        self.check_contents(&contents)?;
        let mut header = Header {
            version: Header::VERSION,
            ..Header::default()
        };
        for (collection, state) in self.collections.iter().zip(&contents.kinds) {
            if let Currency::Forbidden(why) = &state.currency {
                header
                    .unreadable
                    .insert(collection.kind.to_string(), why.clone());
            } else if state.currency == Currency::Current {
                header.kinds.insert(collection.kind.to_string());
            }
        }
        Ok(read(&contents.store, header))
    }
}
