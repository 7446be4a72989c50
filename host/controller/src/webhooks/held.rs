//! Which evictions the webhook holds. Any replica answers from its cache, and then asks the leader for the move.

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use backon::{ConstantBuilder, Retryable};
use foldhash::HashMap;
use parking_lot::Mutex;
use reseat_cluster::{Api, Clock, Failure, WriteError, Writer, cache::Cache, moving};
use reseat_engine::{
    base::text::printable,
    eviction::{self, Pass},
    object::{Key, Pod},
    policy::{Drains, Moves},
    record::{Backoff, Request, Trigger},
};
use tokio::{sync::Semaphore, time::Instant};

use super::drained::DrainedNodes;
use crate::Health;

/// How many requests are put on pods at once.
const WRITES_AT_ONCE: usize = 8;
/// For the watch to show a request that has been written.
const SHOWN_WITHIN: Duration = Duration::from_secs(5);
/// Longer than any known drainer waits between two tries.
const FAILURE_STANDS_FOR: Duration = Duration::from_secs(120);

/// What the webhook reads of somebody's eviction.
pub struct Eviction<'a> {
    pub pod: Key,
    /// Set if only the pod with this UID is meant.
    pub uid: Option<&'a str>,
    pub user: &'a str,
    pub grace_period_seconds: Option<i64>,
}

/// A request that the cache may not show.
struct Written {
    /// Or why it is not on the pod.
    request: Result<Request, String>,
    /// `None` while it is being written.
    expires: Option<Instant>,
}

/// Shared by the control loop and the HTTPS server.
pub struct HeldEvictions {
    pub(crate) nodes: DrainedNodes,
    writer: Writer,
    journal: Key,
    clock: Clock,
    health: Arc<Health>,
    /// `None` while the policy holds nothing.
    armed: Mutex<Option<(Arc<Cache>, Drains, Moves)>>,
    /// Those of drains, as far as this process has led.
    backoffs: Mutex<Vec<Backoff>>,
    path: Mutex<Option<String>>,
    /// By the pod's UID.
    written: Mutex<HashMap<Box<str>, Written>>,
    writes: Semaphore,
    was_called_in_vain: AtomicBool,
}

impl HeldEvictions {
    /// For the journal of this namespace and name.
    pub fn new(api: &Api, journal: Key, clock: Clock, health: Arc<Health>) -> Self {
        Self {
            nodes: DrainedNodes::new(api),
            writer: Writer::without_lease(api),
            journal,
            clock,
            health,
            armed: Mutex::default(),
            backoffs: Mutex::default(),
            path: Mutex::default(),
            written: Mutex::default(),
            writes: Semaphore::new(WRITES_AT_ONCE),
            was_called_in_vain: AtomicBool::new(false),
        }
    }

    pub(crate) fn arm(&self, armed: Option<(Arc<Cache>, Drains, Moves)>) {
        *self.armed.lock() = armed;
    }

    /// Saves the callers of these workloads the try that the leader would need to decline.
    pub(crate) fn spare(&self, backoffs: &[Backoff]) {
        let of_drains = backoffs.iter().filter(|backoff| backoff.ends_holds());
        *self.backoffs.lock() = of_drains.cloned().collect();
    }

    pub(crate) fn expect_calls_at(&self, path: String) {
        *self.path.lock() = Some(path);
    }

    /// Whether the caller knows the configuration. The port is open to every pod, and a call can move one.
    pub(crate) fn is_called_by_the_api_server(&self, path: &str) -> bool {
        let is_armed = self.armed.lock().is_some();
        self.was_called_in_vain.store(!is_armed, Ordering::Relaxed);
        (self.path.lock().as_ref()).is_some_and(|secret| path.ends_with(secret))
    }

    /// Whether a call has come since the last question, although the policy holds nothing.
    pub(crate) fn was_called_in_vain(&self) -> bool {
        self.was_called_in_vain.swap(false, Ordering::Relaxed)
    }

    /// What to tell the caller of an eviction that is held.
    pub(crate) async fn answer(self: &Arc<Self>, eviction: Eviction<'_>) -> Result<String, Pass> {
        let (cache, drains, moves) = self.armed.lock().clone().ok_or(Pass::Unknown)?;
        let now = self.clock.now().as_second();
        let found = cache.glance(|store| {
            let pod = (store.pod_named(&eviction.pod))
                .filter(|pod| eviction.uid.is_none_or(|uid| *uid == *pod.uid))?;
            let is_drained = (store.node(&pod.node)).is_some_and(|node| node.is_being_drained());
            let request = self.request_of(pod, now);
            let held = request.clone().and_then(|request| {
                eviction::hold(store, pod, request.as_ref(), (drains, moves), now).map(|()| request)
            });
            Some((pod.clone(), is_drained, held))
        });
        let (pod, is_drained, held) = found.ok_or(Pass::Unknown)?;
        let trigger = match (is_drained, &held) {
            (true, _) => Trigger::Drain,
            _ if drains.holds_all => Trigger::Eviction,
            (_, Err(_)) => return Err(Pass::NotDrained),
            (_, Ok(_)) => match self.nodes.is_being_drained(&pod.node).await {
                Ok(true) => Trigger::Drain,
                Ok(false) => return Err(Pass::NotDrained),
                // The caller can try again. A pod that has gone cannot come back.
                Err(Failure::TimedOut(_)) if self.is_in_order(&cache) => {
                    return Ok("reseat cannot tell yet whether the node is being drained".into());
                }
                Err(_) => return Err(Pass::Unknown),
            },
        };
        let until = match held? {
            Some(request) => request.until,
            None if let Some(backoff) = self.backoff_of(&pod, now) => {
                return Err(Pass::Declined(backoff.to_string().into()));
            }
            // Nobody may be able to begin the move.
            None if !self.is_in_order(&cache) => return Err(Pass::Unknown),
            None => {
                let request = Request {
                    grace_period_seconds: eviction.grace_period_seconds,
                    ..Request::new(
                        &pod,
                        &self.journal,
                        trigger,
                        eviction.user,
                        now,
                        drains.timeout,
                    )
                };
                let until = request.until;
                self.write(pod, request);
                until
            }
        };
        Ok(format!(
            "reseat is starting its replacement first. The pod goes once that is Ready, or after {until} at the latest"
        ))
    }

    fn backoff_of(&self, pod: &Pod, now: i64) -> Option<Backoff> {
        eviction::drains_backoff(&self.backoffs.lock(), &pod.workload_or_self(), now).cloned()
    }

    fn is_in_order(&self, cache: &Cache) -> bool {
        cache.check().is_ok() && !self.health.is_stuck()
    }

    /// The one that an earlier try has made, here or at another replica.
    fn request_of(&self, pod: &Pod, now: i64) -> Result<Option<Request>, Pass> {
        let stored = Request::of(pod)
            .filter(|request| request.trigger.holds_an_eviction() && !request.has_lapsed(now));
        let written = self.written.lock();
        match written.get(&pod.uid).filter(|written| written.stands()) {
            Some(Written { request, .. }) if stored.is_none() => {
                request.clone().map(Some).map_err(Pass::NotRecorded)
            }
            _ => Ok(stored),
        }
    }

    /// In the background: a webhook that waits for the API server fails open under a burst.
    fn write(self: &Arc<Self>, pod: Arc<Pod>, request: Request) {
        let mut written = self.written.lock();
        written.retain(|_, written| written.stands());
        let entry = Written {
            request: Ok(request.clone()),
            expires: None,
        };
        written.insert(pod.uid.clone(), entry);
        let this = self.clone();
        tokio::spawn(async move {
            let _turn = this.writes.acquire().await;
            let send = || async {
                moving::set_request(this.writer.permit_at_once()?, &pod, Some(&request)).await
            };
            let may_pass = |error: &WriteError| matches!(error, WriteError::Failed(failure) if failure.is_passing());
            let sent = send.retry(ConstantBuilder::new()).when(may_pass).await;
            let (request, lasts) = match sent {
                Ok(()) => (Ok(request), SHOWN_WITHIN),
                Err(error) => {
                    let why = match &error {
                        WriteError::Failed(failure) => moving::missing_right(failure),
                        WriteError::Halted(_) => None,
                    };
                    let why = format!(
                        "reseat cannot annotate the pod: {}",
                        why.unwrap_or(error.to_string())
                    );
                    tracing::warn!(pod = %pod.key(), "its eviction is let through: {}", printable(&why));
                    (Err(why), FAILURE_STANDS_FOR)
                }
            };
            let expires = Some(Instant::now() + lasts);
            (this.written.lock()).insert(pod.uid.clone(), Written { request, expires });
        });
    }
}

impl Written {
    fn stands(&self) -> bool {
        self.expires.is_none_or(|expires| Instant::now() < expires)
    }
}
