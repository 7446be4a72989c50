//! The reduced objects of a cluster, kept current by one watch for each kind.
//!
//! Each watch is the only writer of its kind. Whenever one is not known to be current, the whole
//! cache counts as stale. Only a kind that nothing but plugins read goes stale by itself.

mod state;
mod watcher;

use std::{sync::Arc, time::Duration};

use parking_lot::RwLock;
use reseat_engine::{
    object::{Key, Native, Reducer, needs::Needs},
    snapshot::{Header, Store},
};
pub use state::Staleness;
use state::{Contents, KindState, Shared, SyncState};
use tokio::{sync::watch, task::JoinSet, time::Instant};
use watcher::Watcher;

use crate::{Api, collections::Collection, measure};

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
        Self::new(api, collections, needs, replaces, true)
    }

    /// As [`Self::start`], for a run that may have nothing to do. Where the server's own cache cannot show
    /// that it is current, this takes its list all the same, and is [`Staleness::Unproven`].
    pub fn start_unproven(api: &Api, collections: Vec<Collection>, needs: Needs) -> Self {
        Self::new(api, collections, needs, None, false)
    }

    fn new(
        api: &Api,
        collections: Vec<Collection>,
        needs: Needs,
        replaces: Option<&Self>,
        wants_proof: bool,
    ) -> Self {
        let kinds = collections.iter().map(|collection| KindState {
            sync_state: SyncState::Listing,
            version: String::new(),
            awaited: None,
            expected: 0,
            has_listed: false,
            heard: Instant::now(),
            was_ever_current: replaces.is_some_and(|earlier| earlier.has_had(collection)),
        });
        let contents = RwLock::new(Contents {
            store: Store::default(),
            kinds: kinds.collect(),
        });
        let shared = Arc::new(Shared {
            contents,
            changes: watch::Sender::new(()),
            wants_proof: watch::Sender::new(wants_proof),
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
        let contents = self.shared.glance();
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

    /// Lists from etcd each kind whose watch has not proven it current by now.
    pub fn prove(&self) {
        self.shared.wants_proof.send_replace(true);
    }

    /// About how many pods the cluster has, even while they are being listed. Zero for a small one.
    pub fn expected_pods(&self) -> usize {
        let (contents, pod) = (self.shared.glance(), Native::Pod.kind());
        let mut kinds = self.collections.iter().zip(&contents.kinds);
        let found = kinds.find(|(collection, _)| collection.kind == pod);
        found.map_or(0, |(_, state)| state.expected)
    }

    /// Fails while any kind is not known to be current.
    pub fn check(&self) -> Result<(), Staleness> {
        self.check_contents(&self.shared.glance())
    }

    fn check_contents(&self, contents: &Contents) -> Result<(), Staleness> {
        let (mut listing, mut unproven) = (None, None);
        for (collection, state) in self.collections.iter().zip(&contents.kinds) {
            match state.check(&collection.kind) {
                // Only the first list is waited for, so that a start does not fail the plugin.
                Err(Staleness::Listing(_)) if collection.is_for_plugins && state.has_listed => {}
                Err(first @ Staleness::Listing(_)) => listing = listing.or(Some(first)),
                Err(Staleness::Unproven(kind)) if *self.shared.wants_proof.borrow() => {
                    listing = listing.or(Some(Staleness::Listing(kind)));
                }
                Err(first @ Staleness::Unproven(_)) => unproven = unproven.or(Some(first)),
                Err(staleness) if !collection.is_for_plugins => return Err(staleness),
                Err(_) | Ok(()) => {}
            }
        }
        listing.or(unproven).map_or(Ok(()), Err)
    }

    /// How long ago every watched kind was known to be current.
    pub fn age(&self) -> Duration {
        let contents = self.shared.glance();
        let all = self.collections.iter().zip(&contents.kinds);
        let watched = all.filter(|(collection, state)| {
            !collection.is_for_plugins
                && !matches!(
                    state.sync_state,
                    SyncState::NotServed | SyncState::Forbidden(_)
                )
        });
        watched
            .map(|(_, state)| state.heard.elapsed())
            .max()
            .unwrap_or_default()
    }

    /// Reads the objects, current or not, while the watches wait.
    pub fn peek<T>(&self, read: impl FnOnce(&Store) -> T) -> T {
        read(&self.shared.contents.read().store)
    }

    /// As [`Self::peek`], for a look at a few objects that must not wait while a snapshot is taken.
    pub fn glance<T>(&self, read: impl FnOnce(&Store) -> T) -> T {
        read(&self.shared.glance().store)
    }

    /// Whether the API server has this object just as the cache does. A watch can lag, and not know it.
    pub async fn agrees_on(&self, api: &Api, native: Native, key: &Key) -> anyhow::Result<bool> {
        let one = Collection {
            namespace: Some(key.namespace.to_string()).filter(|namespace| !namespace.is_empty()),
            name: Some(key.name.to_string()),
            ..Collection::native(native, None)
        };
        let (live, _) = measure::load(api, &[one], &self.needs, false, Arc::new(drop)).await?;
        Ok(self.peek(|store| store.object(native, key) == live.object(native, key)))
    }

    /// Adds kinds that cannot be watched, in place of what it had of them.
    pub fn absorb(&self, polled: Store) {
        self.shared.contents.write().store.absorb(polled);
    }

    /// Reads the objects if they are current, with a header that says what may not be read.
    pub fn read<T>(&self, read: impl FnOnce(&Store, Header) -> T) -> Result<T, Staleness> {
        self.read_unproven(|store, header| match header.is_unproven {
            true => Err(Staleness::Unproven("some".into())),
            false => Ok(read(store, header)),
        })?
    }

    /// The same, even if they are not proven current. The header then says so.
    pub fn read_unproven<T>(&self, read: impl FnOnce(&Store, Header) -> T) -> Result<T, Staleness> {
        let contents = self.shared.contents.read();
        let mut header = Header {
            version: Header::VERSION,
            ..Header::default()
        };
        match self.check_contents(&contents) {
            Err(Staleness::Unproven(_)) => header.is_unproven = true,
            checked => checked?,
        }
        for (collection, state) in self.collections.iter().zip(&contents.kinds) {
            let kind = collection.kind.to_string();
            if let Err(staleness) = state.check(&collection.kind)
                && !matches!(staleness, Staleness::Unproven(_))
            {
                header.stale.insert(kind, staleness.to_string());
            } else if let SyncState::Forbidden(why) = &state.sync_state {
                header.unreadable.insert(kind, why.clone());
            } else if state.sync_state == SyncState::Current {
                (header.resource_versions).insert(kind.clone(), state.version.clone());
                header.kinds.insert(kind);
            }
        }
        Ok(read(&contents.store, header))
    }
}
