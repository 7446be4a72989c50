//! Keeps the records in two ConfigMaps, so that they outlive a kill, a leader and a CronJob's pod.
//!
//! Open moves have one of their own, the journal, which must be writable for a move to begin. The
//! history has all else, and lives in memory if it cannot be stored. In memory they are one list.

mod contents;
mod history_store;
mod move_store;

use std::sync::Arc;

pub(crate) use contents::MANAGED_BY;
pub use contents::State;
pub(crate) use history_store::HISTORY_KEY;
use history_store::HistoryStore;
pub use move_store::{JournalError, MoveStore};
use parking_lot::Mutex;
use reseat_engine::{
    record::{self, Record},
    snapshot::Header,
};

use crate::{Api, Failure, WriteError, Writer};

/// Of the history's ConfigMap.
pub const DEFAULT_NAME: &str = "reseat-history";
/// Each one merges what another writer has stored meanwhile.
const MAX_CONFLICTS: usize = 5;

/// The state, and where it is stored. No write goes over another process's entries.
pub struct StateStore {
    /// All that this process knows. Anyone may change it, also while it is being written.
    pub state: Arc<Mutex<State>>,
    /// The journal of moves.
    pub moves: MoveStore,
    history: HistoryStore,
}

fn is_conflict(error: &WriteError, exists: bool) -> bool {
    error.code() == Some(409) || (exists && error.code() == Some(404))
}

impl StateStore {
    /// Empty until it is loaded.
    pub fn new(api: &Api, namespace: &str, name: &str) -> Self {
        Self {
            state: Arc::default(),
            moves: MoveStore::new(api, MoveStore::key_beside(namespace, name)),
            history: HistoryStore::new(api, namespace, name),
        }
    }

    /// Why the history lives in memory only, if it does.
    pub fn unusable(&self) -> Option<&str> {
        self.history.unusable.as_deref()
    }

    /// Says so if plugins cannot rely on their stores or the past evictions. An empty past could make one evict again.
    pub fn note_doubt(&self, header: &mut Header) {
        let why = self.unusable().or(self.history.unreadable_part());
        let why = why.map(|why| format!("what reseat has stored cannot be used: {why}"));
        header
            .stale
            .extend(why.map(|why| (Header::PAST.into(), why)));
    }

    /// Whether the history's ConfigMap was there, and could be used, when last read or written.
    pub fn exists(&self) -> bool {
        self.history.exists()
    }

    /// What both ConfigMaps held when last read or written. A move that has ended may still be in the journal.
    fn stored(&self) -> State {
        let mut stored = self.history.stored.clone();
        for open in &self.moves.stored {
            let mut known = stored.history.evictions.iter().chain(&stored.log.evictions);
            if !known.any(|record| record.attempt() == open.attempt()) {
                stored
                    .history
                    .evictions
                    .retain(|record| record.id() != open.id());
                stored.history.evictions.push(open.clone());
            }
        }
        stored
    }

    /// Takes in what others have stored. An error means that the server could not say just now, and
    /// nothing should be evicted without knowing.
    pub async fn load(&mut self) -> Result<(), Failure> {
        // A move is in the history before it leaves the journal, so in this order none is missed.
        let moves = self.moves.fetch().await?;
        let history = self.history.fetch().await?;
        let base = self.stored();
        self.moves.accept(moves);
        self.history.accept(history);
        let theirs = self.stored();
        let mut ours = self.state.lock();
        ours.history = record::merge(&base.history, &ours.history, &theirs.history);
        ours.log = record::merge_logs(&base.log, &ours.log, &theirs.log);
        if ours.savings == base.savings {
            ours.savings = theirs.savings;
        }
        if ours.plugin_stores == base.plugin_stores {
            ours.plugin_stores = theirs.plugin_stores;
        }
        if ours.last_cycle == base.last_cycle {
            ours.last_cycle = theirs.last_cycle;
        }
        Ok(())
    }

    /// Drops the moves, as when another process has taken them over. The next load has them as they are then.
    pub fn forget_moves(&mut self) {
        self.state
            .lock()
            .history
            .evictions
            .retain(|record| !record.is_move());
        self.moves.accept(Ok(Default::default()));
    }

    /// Writes all but the open moves. If the ConfigMap is unusable it warns and succeeds; an error may pass.
    pub async fn store_history(&mut self, writer: &Writer, now: i64) -> Result<(), WriteError> {
        let mut conflicts = 0..MAX_CONFLICTS;
        loop {
            let mut wanted = {
                let state = &mut *self.state.lock();
                state.history.retire(&mut state.log, now);
                state.clone()
            };
            wanted.history = wanted.history.as_stored(&mut wanted.log);
            let exists = self.history.exists();
            match self.history.write(writer, wanted).await {
                Err(error) if is_conflict(&error, exists) && conflicts.next().is_some() => {
                    self.load().await?
                }
                Ok(Some(oldest)) => {
                    let log = &mut self.state.lock().log;
                    log.drop_oldest(log.evictions.partition_point(|record| record.at < oldest));
                    return Ok(());
                }
                result => return result.map(drop),
            }
        }
    }

    /// Writes the journal. A move that has ended stays there until the history has it, if that can be stored.
    pub async fn store_moves(&mut self, writer: &Writer) -> Result<(), JournalError> {
        let mut conflicts = 0..MAX_CONFLICTS;
        loop {
            let wanted = self.journal();
            let exists = !self.moves.stored.is_empty();
            match self.moves.write(writer, wanted).await {
                Err(JournalError::Request(error))
                    if is_conflict(&error, exists) && conflicts.next().is_some() =>
                {
                    self.load().await?;
                }
                result => return result,
            }
        }
    }

    fn journal(&self) -> Vec<Record> {
        let has = |state: &State, open: &Record| {
            let mut known = state.history.evictions.iter().chain(&state.log.evictions);
            known.any(|record| !record.is_move() && record.attempt() == open.attempt())
        };
        let state = self.state.lock();
        let moves = state
            .history
            .evictions
            .iter()
            .filter(|record| record.is_move());
        let mut wanted = Vec::from_iter(moves.filter_map(Record::as_stored));
        let ended = self.moves.stored.iter().filter(|open| {
            self.unusable().is_none()
                && !wanted.iter().any(|record| record.id() == open.id())
                && has(&state, open)
                && !has(&self.history.stored, open)
        });
        wanted.extend(Vec::from_iter(ended.cloned()));
        wanted
    }
}
