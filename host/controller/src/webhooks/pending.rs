//! Which new pods the webhook gates. The leader knows; any other replica asks the journal.

use std::{sync::Arc, time::Duration};

use foldhash::HashMap;
use parking_lot::Mutex;
use reseat_cluster::{
    Api, Clock,
    state::{MoveStore, State},
};
use reseat_engine::{
    object::Key,
    record::{Mark, Record},
};
use tokio::time::{Instant, timeout};

use crate::Health;

/// Well within the time that the API server waits for the webhook.
const READ_LIMIT: Duration = Duration::from_secs(1);

/// Shared by the reconciler and the HTTPS server.
pub struct PendingReplacements {
    journal: MoveStore,
    clock: Clock,
    health: Arc<Health>,
    /// `None` unless this process drives the moves.
    own: Mutex<Option<Arc<Mutex<State>>>>,
    /// The journal's moves, and when the read began.
    stored: tokio::sync::Mutex<Option<(Vec<Record>, Instant)>>,
    /// The deadline of each move that has had a pod gated, by its old pod's UID.
    gated: Mutex<HashMap<Box<str>, i64>>,
    last_gated: Mutex<Option<Instant>>,
}

impl PendingReplacements {
    /// For the journal of this namespace and name.
    pub fn new(api: &Api, journal: Key, clock: Clock, health: Arc<Health>) -> Self {
        Self {
            journal: MoveStore::new(api, journal),
            clock,
            health,
            own: Mutex::default(),
            stored: Default::default(),
            gated: Mutex::default(),
            last_gated: Mutex::default(),
        }
    }

    pub(crate) fn journal(&self) -> &Key {
        &self.journal.key
    }

    pub(crate) fn answer_from(&self, state: Option<Arc<Mutex<State>>>) {
        *self.own.lock() = state;
    }

    pub(crate) fn has_gated_within(&self, time: Duration) -> bool {
        self.last_gated.lock().is_some_and(|at| at.elapsed() < time)
    }

    /// The mark for a new pod of this controller, if a move expects it. In doubt none does.
    ///
    /// A move has one pod gated. If its controller comes again, admission may have refused the gate.
    pub(crate) async fn mark_for(&self, controller_uid: &str, name: &str) -> Option<Mark> {
        // A pod that this process cannot see, it cannot release.
        if self.health.is_stuck() || self.health.check_caches().is_err() {
            return None;
        }
        let now = self.clock.now().as_second();
        let claim = |records: &[Record]| {
            let mut gated = self.gated.lock();
            gated.retain(|_, deadline| *deadline > now);
            let record = records.iter().find(|record| {
                record.expects(controller_uid, name, now)
                    && gated.get(&record.uid) != Some(&record.deadline)
            })?;
            gated.insert(record.uid.clone(), record.deadline);
            *self.last_gated.lock() = Some(Instant::now());
            Some(Mark::new(record, self.journal()))
        };
        let own = self.own.lock().clone();
        match own {
            Some(state) => claim(&state.lock().history.evictions),
            None => timeout(READ_LIMIT, self.ask_journal(claim)).await.ok()?,
        }
    }

    /// A move is stored before its replacement is created, so a read that begins after the request
    /// came cannot miss it, as a watch could. Requests that wait together share one read.
    async fn ask_journal(&self, claim: impl Fn(&[Record]) -> Option<Mark>) -> Option<Mark> {
        let asked = Instant::now();
        let mut stored = self.stored.lock().await;
        if stored.as_ref().is_none_or(|(_, read_at)| *read_at <= asked) {
            let began = Instant::now();
            *stored = Some((self.journal.peek(READ_LIMIT).await.ok()?, began));
        }
        claim(&stored.as_ref()?.0)
    }
}
