//! Begins one record: prove that it can be carried through, store the intent, wait for the rate limit,
//! check again, and send. The order matters: nothing slow comes between check and send.

use std::time::Duration;

use reseat_cluster::{
    Failure, MAX_RETRIES, Permit, WriteError,
    evict::{self, Reply},
    moving,
};
use reseat_engine::{
    base::text::Text,
    eviction,
    object::Pod,
    plan::{Entry, Outdated},
    record::{Basis, EndReason, Mark, Method, Phase, Record},
};

use super::Term;
use crate::interruption::Interruption;

/// One write of the history announces this many evictions...
const INTENT_SIZE: usize = 25;
/// ...for this many seconds. They are dated at the end of that, so that after a kill none drops out of the rate early.
const INTENT_SECONDS: i64 = 5;
/// For a Service to have endpoints, and the API server to load a webhook's configuration.
const WEBHOOK_PATIENCE: u64 = 30;

/// A record as it was sent, and the answer. `None` for a pod that has been detached.
type Answered = (Record, Option<Reply>);
type Checked<T> = Result<Result<T, Outdated>, Interruption>;

fn basis(record: &Record) -> Result<&Basis, Interruption> {
    record.basis.as_deref().ok_or(Interruption::PolicyChanged)
}

/// What the refusal of a patch would mean for an eviction.
pub(super) fn refusal(patched: Result<(), WriteError>) -> Result<Option<Reply>, Interruption> {
    match patched {
        Ok(()) => Ok(None),
        Err(WriteError::Halted(halt)) => Err(halt.into()),
        Err(WriteError::Failed(failure)) => match moving::missing_right(&failure) {
            Some(why) => Err(Interruption::CannotMove(why)),
            None => Ok(Some(Reply::of(failure, false))),
        },
    }
}

/// Puts the answer to an eviction on its record.
pub(super) fn note_reply(record: &mut Record, reply: &Reply, now: i64) {
    match reply {
        Reply::Evicted if record.phase == Phase::Intended => record.confirm(),
        Reply::Migrating => record.method = Method::Migrate { has_begun: false },
        Reply::Gone(_) => record.finish(EndReason::AlreadyGone, now),
        _ => {}
    }
}

impl Term {
    /// Says whether a move is open now. A request is sent again only if the server asks for that,
    /// and then with every check again.
    pub async fn start(&self, planned: &Record) -> Checked<bool> {
        if self.edit_planned(planned, |_| ()).is_none() {
            return Ok(Ok(false));
        }
        if planned.is_move() {
            if let Err(outdated) = self.ask(|recheck| recheck.try_out(planned)).await? {
                return Ok(Err(outdated));
            }
            if let Some(refusal) = self.try_out(planned).await? {
                return self.conclude((planned.clone(), Some(refusal))).await;
            }
        }
        let mut retries = 0..MAX_RETRIES;
        // An attempt that was answered with a 5xx, and so may have taken effect.
        let mut doubtful: Option<Answered> = None;
        let unanswered = loop {
            let (sent, reply) = match self.attempt(planned).await {
                Ok(Ok(answered)) => answered,
                unanswered => break unanswered.map(|checked| checked.map(|_| false)),
            };
            let failure = reply.as_ref().and_then(Reply::failure).cloned();
            let Some((wait, failure)) =
                failure.as_ref().and_then(Failure::retry_after).zip(failure)
            else {
                let doubt =
                    doubtful.filter(|_| reply.as_ref().is_some_and(|reply| !reply.may_go()));
                return self
                    .conclude((sent, doubt.map_or(reply, |doubt| doubt.1)))
                    .await;
            };
            self.replace(&sent, planned);
            if matches!(reply, Some(Reply::Unconfirmed(_))) {
                doubtful = Some((sent, reply));
            }
            self.drop_recheck().await;
            if retries.next().is_none() {
                break Err(Interruption::Throttled(failure));
            }
            tracing::info!("waiting {wait:?}, as the API server asks: {failure}");
            if let Err(halt) = self.writer.wait(wait).await {
                break Err(halt.into());
            }
        };
        if let Some(answered) = doubtful {
            self.replace(planned, &answered.0);
            return unanswered.and(self.conclude(answered).await);
        }
        // It may wait long for another turn, and must not stand in the journal meanwhile.
        self.edit_planned(planned, |record| record.basis.clone_from(&planned.basis));
        self.progress().is_unsaved = true;
        unanswered
    }

    /// Takes a record back to before its request, or forward again.
    fn replace(&self, from: &Record, to: &Record) {
        self.count(from, -1);
        self.count(to, 1);
        let mut history = self.history();
        match history.find(to) {
            Some(known) => *known = to.clone(),
            None if to.phase == Phase::Planned => {}
            None => history.evictions.push(to.clone()),
        }
    }

    /// A surge counts against the rate when its pod is evicted.
    fn count(&self, sent: &Record, by: i32) {
        if sent.phase == Phase::Intended && !sent.is_surge() {
            self.history().count_evictions(sent.at, by);
        }
    }

    pub async fn confirm_steering(&self, record: &Record) -> Result<(), Interruption> {
        let seconds = WEBHOOK_PATIENCE.min(self.policy()?.moves.timeout.unsigned_abs());
        let (owner, patience) = (&record.controller_uid, Duration::from_secs(seconds));
        Ok(self.steering.confirm(&self.writer, owner, patience).await?)
    }

    /// The refusal that the move would meet later, if it would meet one. Nothing is changed.
    async fn try_out(&self, record: &Record) -> Result<Option<Reply>, Interruption> {
        let pod = &basis(record)?.pod;
        if record.is_steered {
            self.confirm_steering(record).await?;
            let mut tried = moving::try_patches(&self.writer, pod).await;
            // A surge loses nothing by a replacement that is refused.
            if tried.is_ok() && !record.is_surge() {
                tried = moving::try_gate(&self.writer, pod).await;
            }
            if tried.is_err() || !record.is_surge() {
                return Ok(refusal(tried)?.map(Reply::of_dry_run));
            }
        }
        Ok(evict::try_out(&self.writer, pod, &Entry::of(record)).await?)
    }

    /// Stores the intent. Plain evictions share a write, since each sends the whole history.
    async fn announce(&self, planned: &Record) -> Result<(), Interruption> {
        let (now, moves) = (self.now(), self.policy()?.moves);
        let until = self.edit_planned(planned, |record| record.basis.as_ref()?.announced_until);
        if until.flatten().is_some_and(|until| now < until) {
            return Ok(());
        }
        // Beside moves, evictions do not keep the plan's order.
        let size = if moves.are_on() { 1 } else { INTENT_SIZE };
        self.cache.peek(|store| {
            let mut records = self.records();
            let rest = records
                .iter_mut()
                .skip_while(|record| record.id() != planned.id());
            for record in rest.take(size) {
                if record.is_move() {
                    eviction::begin(record, &[], store, moves.timeout, now);
                }
                if let Some(basis) = &mut record.basis {
                    basis.announced_until = Some(now + INTENT_SECONDS);
                }
            }
        });
        if planned.is_move() {
            return self.save_moves(&self.writer).await;
        }
        self.save_history(&self.writer).await?;
        // The write may have taken in another writer's evictions.
        self.drop_recheck().await;
        Ok(())
    }

    async fn attempt(&self, planned: &Record) -> Checked<Answered> {
        let pod = &basis(planned)?.pod;
        self.announce(planned).await?;
        let placeholder = match self.make_placeholder(planned).await {
            Ok(uid) => uid,
            Err(error) => {
                return Ok(Ok((
                    planned.clone(),
                    refusal(Err(error))?.map(Reply::of_dry_run),
                )));
            }
        };
        let permit = self.writer.permit().await?;
        let admitted = self.ask(|recheck| {
            let destination = recheck.admit(planned)?;
            let sent = self.edit_planned(planned, |record| {
                (record.phase, record.at) = (Phase::Intended, self.now());
                record.destination = destination;
                record.clone()
            });
            sent.inspect(|sent| self.count(sent, 1))
                .ok_or(Outdated::Changed)
        });
        let sent = match admitted.await? {
            Ok(sent) => sent,
            Err(outdated) => return Ok(Err(outdated)),
        };
        let own = sent.is_move().then(|| sent.uid.clone());
        self.progress().own_moves.extend(own);
        let reply = self.send_first(permit, pod, &sent, placeholder).await;
        let reply = reply.inspect_err(|_| self.replace(&sent, planned))?;
        Ok(Ok((sent, reply)))
    }

    /// Detaches the pod or evicts it, as its record says. `None` for one that has been detached.
    pub async fn send_first(
        &self,
        permit: Permit<'_>,
        pod: &Pod,
        sent: &Record,
        placeholder: Option<Text>,
    ) -> Result<Option<Reply>, Interruption> {
        if let Method::Surge { uid, .. } = &sent.method {
            let mark = Mark::new(sent, self.pending.journal());
            let holder = (&*sent.holder().name, placeholder.as_deref().unwrap_or(uid));
            return refusal(moving::detach(permit, pod, holder, &mark).await);
        }
        let options = self.config.evict_options(self.policy()?, sent);
        Ok(Some(
            evict::send(permit, pod, &Entry::of(sent), options).await?,
        ))
    }

    /// Puts the answer on record, and says whether a move is open now.
    async fn conclude(&self, (sent, reply): Answered) -> Checked<bool> {
        // If a detachment is in doubt, the cache will tell.
        let Some(reply) = reply.filter(|reply| !(sent.is_surge() && reply.may_go())) else {
            self.reporter.move_begun(&sent);
            return Ok(Ok(true));
        };
        if let Some(record) = self
            .history()
            .find(&sent)
            .filter(|own| own.request.is_none())
        {
            note_reply(record, &reply, self.now());
        }
        if !reply.may_go() {
            self.count(&sent, -1);
            self.progress().own_moves.remove(&sent.uid);
            self.progress().fell_short = true;
        }
        if let Reply::Declined(failure) | Reply::Rejected(failure) = &reply {
            self.withdraw(&sent, true);
            let said = failure.to_string().into();
            self.progress().api_refusals.insert(sent.key(), said);
        }
        if reply != Reply::Evicted {
            self.drop_recheck().await;
        }
        self.report(&sent, &basis(&sent)?.pod, &reply);
        match reply {
            Reply::Unconfirmed(why @ Failure::Unanswered(_)) => Err(Interruption::ServerAway(why)),
            _ => Ok(Ok(reply.may_go() && sent.is_move())),
        }
    }
}
