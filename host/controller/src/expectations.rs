//! Which new pods the webhook gates. The leader knows; any other replica asks the journal.

use std::time::Duration;

use parking_lot::Mutex;
use reseat_cluster::{Api, move_journal::MoveJournal};
use reseat_engine::{
    object::Key,
    record::{Mark, OpenMove},
};
use tokio::time::{Instant, timeout};

/// Well within the time that the API server waits for the webhook.
const READ_LIMIT: Duration = Duration::from_secs(1);

/// Shared by the executor, which tells it the open moves, and the HTTPS server.
pub struct Expectations {
    journal: Key,
    /// `None` unless this process drives the moves.
    own: Mutex<Option<Vec<OpenMove>>>,
    /// With when its last read began.
    stored: tokio::sync::Mutex<(MoveJournal, Option<Instant>)>,
    last_gated: Mutex<Option<Instant>>,
}

impl Expectations {
    /// For the journal of this namespace and name.
    pub fn new(api: &Api, journal: Key) -> Self {
        Self {
            own: Mutex::default(),
            stored: tokio::sync::Mutex::new((MoveJournal::new(api, journal.clone()), None)),
            last_gated: Mutex::default(),
            journal,
        }
    }

    pub(crate) fn journal(&self) -> &Key {
        &self.journal
    }

    pub(crate) fn set(&self, open: Option<&[OpenMove]>) {
        *self.own.lock() = open.map(<[_]>::to_vec);
    }

    /// When this process last gated a pod.
    pub(crate) fn last_gated(&self) -> Option<Instant> {
        *self.last_gated.lock()
    }

    /// The mark for a new pod of this controller, if a move expects it. In doubt none does.
    pub(crate) async fn mark_for(&self, controller_uid: &str, name: &str) -> Option<Mark> {
        let find = |moves: &[OpenMove]| {
            moves
                .iter()
                .find(|open| open.expects(controller_uid, name))
                .map(|open| open.mark(&self.journal))
        };
        let own = self.own.lock().as_deref().map(find);
        let mark = match own {
            Some(mark) => mark,
            None => timeout(READ_LIMIT, self.ask_journal(find)).await.ok()?,
        }?;
        *self.last_gated.lock() = Some(Instant::now());
        Some(mark)
    }

    /// A move is stored before its replacement is created, so a read that begins after the request
    /// came cannot miss it, as a watch could. Requests that wait together share one read.
    async fn ask_journal(&self, find: impl Fn(&[OpenMove]) -> Option<Mark>) -> Option<Mark> {
        let asked = Instant::now();
        let (journal, read_at) = &mut *self.stored.lock().await;
        if read_at.is_none_or(|read_at| read_at < asked) {
            let began = Instant::now();
            journal.load_within(READ_LIMIT).await.ok()?;
            *read_at = Some(began);
        }
        find(&journal.moves)
    }
}
