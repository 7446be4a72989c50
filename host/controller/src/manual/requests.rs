//! A command's requests: puts them on the pods, follows them, and takes them back.

use std::time::Duration;

use anyhow::{Context, Result};
use futures::future::join_all;
use reseat_cluster::{Writer, moving, state::MoveStore};
use reseat_engine::{
    eviction::Siblings,
    object::{Key, Pod},
    plan::{Departure, Plan},
    record::{Phase, Record, Request, Trigger},
};
use tokio::time::{Instant, sleep};

use super::{Errand, Progress};

pub const TICK: Duration = Duration::from_millis(200);
/// For a watch to show a write, a controller to make a pod, and a budget to count one.
pub const SETTLES_WITHIN: Duration = Duration::from_secs(3);
/// An instance that has acted on no request by then is taken not to run.
const ANSWERS_WITHIN: Duration = Duration::from_secs(10);

/// A pod whose move has been asked for.
pub struct Asked {
    pub departure: Departure,
    pub record: Record,
    at: Instant,
}

pub struct Requests<'a> {
    pub tell: &'a mut dyn FnMut(Progress<'_>),
    pub writer: Writer,
    pub open: Vec<Asked>,
    pub left: Vec<Asked>,
    /// When something last went, or was seen to be coming.
    pub last_change: Instant,
    errand: &'a Errand,
    /// Of whoever is to make the moves.
    journal: Key,
    /// Since when the instance has had requests, until it acts on one.
    unanswered_since: Option<Instant>,
    has_answered: bool,
    turn: u32,
}

impl<'a> Requests<'a> {
    /// To the instance.
    pub fn new(errand: &'a Errand, tell: &'a mut dyn FnMut(Progress<'_>)) -> Self {
        Self {
            tell,
            writer: Writer::without_lease(&errand.api),
            open: Vec::new(),
            left: Vec::new(),
            last_change: Instant::now(),
            errand,
            journal: MoveStore::key_beside(&errand.history.namespace, &errand.history.name),
            unanswered_since: None,
            has_answered: false,
            turn: 0,
        }
    }

    pub fn go_unanswered(&self) -> bool {
        (self.unanswered_since).is_some_and(|since| since.elapsed() > ANSWERS_WITHIN)
    }

    /// From now on they are for the command's own reconciler, which has this journal.
    pub fn redirect(&mut self, journal: Key) {
        self.journal = journal;
        (self.unanswered_since, self.has_answered) = (None, true);
        self.open.clear();
    }

    /// Notes what has become of the pods that were asked for.
    pub fn follow(&mut self) {
        for mut asked in std::mem::take(&mut self.open) {
            let Record { uid, .. } = &asked.record;
            let pod =
                (self.errand.cache).peek(|store| store.pod(&asked.record.key(), uid).cloned());
            let pod = pod.filter(|pod| pod.is_live());
            let request = pod.as_deref().and_then(Request::of);
            let declined = request.as_ref().map(|request| &request.declined);
            let declined = declined.filter(|why| !why.is_empty());
            if declined.is_some() || pod.as_ref().is_none_or(|pod| pod.is_detached()) {
                (self.unanswered_since, self.has_answered) = (None, true);
            }
            match (pod, declined) {
                (None, _) => {
                    self.find_replacement(&mut asked);
                    (self.tell)(Progress::Left(&asked.departure));
                    self.left.push(asked);
                }
                (_, Some(why)) => (self.tell)(Progress::Failed(&asked.departure, why)),
                // The leader has taken the request off, and the next plan decides again.
                _ if request.is_none() && asked.at.elapsed() > SETTLES_WITHIN => {}
                _ => {
                    self.open.push(asked);
                    continue;
                }
            }
            self.last_change = Instant::now();
        }
    }

    /// The leader chooses the node again, and the scheduler has the last word.
    fn find_replacement(&self, asked: &mut Asked) {
        let landed = self.errand.cache.peek(|store| {
            let earlier = self.left.iter().map(|earlier| &earlier.record);
            let records = Vec::from_iter(earlier.chain([&asked.record]).cloned());
            let siblings = Siblings::new([&asked.record], |namespace| store.pods_in(namespace));
            siblings.replacements(&records).pop().flatten().cloned()
        });
        if let Some(pod) = landed.filter(|pod| !pod.node.is_empty()) {
            asked.record.landed_on = pod.node.clone();
            asked.departure.destination = Some(pod.node.clone());
        }
    }

    pub async fn ask_for(&mut self, plan: &Plan) -> Result<()> {
        let now = self.errand.clock.now().as_second();
        let manual = plan.policy.manual.clone().unwrap_or_default();
        let trigger = match manual.pod {
            Some(_) => Trigger::MoveCommand,
            None => Trigger::DrainCommand,
        };
        let timeout = self.errand.timeout.as_secs().try_into().unwrap_or(i64::MAX);
        let mut is_a_new_turn = true;
        for (eviction, record) in plan.evictions.iter().zip(plan.records()) {
            let pod = plan.snapshot.pod(eviction.pod);
            if self.open.iter().any(|open| open.record.id() == record.id()) {
                continue;
            }
            let request = Request {
                destination: manual.destination.clone().unwrap_or_default(),
                evicts_first: !eviction.is_surged(),
                is_forced: manual.is_forced,
                ..Request::new(pod, &self.journal, trigger, &self.errand.user, now, timeout)
            };
            // One for an eviction that is being held does the same, and has a deadline to keep.
            let is_held = Request::standing(pod).is_some_and(|other| {
                other.trigger.holds_an_eviction() && now < other.until.as_second()
            });
            if !is_held {
                self.set_request(pod, Some(&request)).await?;
            }
            self.turn += u32::from(std::mem::take(&mut is_a_new_turn));
            let departure = plan.departure(eviction, self.turn);
            (self.tell)(Progress::Asked(&departure));
            self.open.push(Asked {
                departure,
                record: Record {
                    phase: Phase::Expecting,
                    ..record
                },
                at: Instant::now(),
            });
            if !self.has_answered {
                self.unanswered_since.get_or_insert_with(Instant::now);
            }
        }
        Ok(())
    }

    async fn set_request(&self, pod: &Pod, request: Option<&Request>) -> Result<()> {
        match moving::set_request(self.writer.permit().await?, pod, request).await {
            // It has gone, or another has its name.
            Err(error) if matches!(error.code(), Some(404 | 409 | 422)) => Ok(()),
            written => written.with_context(|| format!("cannot annotate pod {}", pod.key())),
        }
    }

    /// Takes those of a command's requests off the pods that are to go, and waits until the cache shows that.
    pub async fn withdraw(&self, is_meant: impl Fn(&Request) -> bool) -> Result<()> {
        let marked = || {
            let mut pods = self.errand.remaining();
            pods.retain(|pod| {
                let request =
                    Request::of(pod).filter(|request| !request.trigger.holds_an_eviction());
                pod.is_live() && request.is_some_and(|request| is_meant(&request))
            });
            pods
        };
        let began = Instant::now();
        // The cache may have yet to show one that has just been written.
        let is_unseen = || self.open.iter().any(|one| one.at.elapsed() < 2 * TICK);
        while (!marked().is_empty() || is_unseen()) && began.elapsed() < SETTLES_WITHIN {
            let pods = marked();
            let withdrawn = join_all(pods.iter().map(|pod| self.set_request(pod, None))).await;
            withdrawn.into_iter().collect::<Result<()>>()?;
            sleep(TICK).await;
        }
        Ok(())
    }
}
