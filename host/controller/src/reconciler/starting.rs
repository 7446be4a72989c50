//! Begins one record: prove that it can be carried through, store the intent, wait for the rate limit,
//! check again, and send. The order matters: nothing slow comes between check and send.

use std::time::Duration;

use reseat_cluster::{
    Failure, MAX_RETRIES, WriteError,
    evict::{self, Reply},
    moving,
};
use reseat_engine::{
    eviction,
    plan::{Entry, Outdated},
    policy::Policy,
    record::{EndReason, Mark, Method, Phase, Record},
};
use tracing::Instrument;

use super::{Shared, Term};
use crate::interruption::Interruption;

/// One write of the history announces this many evictions...
const INTENT_SIZE: usize = 25;
/// ...for this many seconds. They are dated at the end of that, so that after a kill none drops out of the rate early.
const INTENT_SECONDS: i64 = 5;
/// For a Service to have endpoints, and the API server to load a webhook's configuration.
const WEBHOOK_PATIENCE: u64 = 30;

/// A record as it was sent, and the answer. `None` for a pod that has been detached.
type Answered = (Record, Option<Reply>);

impl Shared {
    pub(super) fn evict_options(&self, policy: &Policy) -> evict::Options {
        evict::Options {
            grace_period_seconds: policy.grace_period_seconds,
            in_background: self.config.evicts_in_background(policy),
            timeout: self.config.eviction_timeout,
        }
    }

    /// Says whether a move is open now. A request is sent again only if the server asks for that,
    /// and then with every check again.
    pub(super) async fn start(
        &self,
        term: &Term,
        planned: &Record,
    ) -> Result<Result<bool, Outdated>, Interruption> {
        let policy = term.policy().ok_or(Interruption::PolicyChanged)?;
        if self.edit_planned(planned, |_| ()).is_none() {
            return Ok(Ok(false));
        }
        if planned.is_move() {
            if let Err(outdated) = self
                .recheck(term, |recheck| recheck.try_out(planned))
                .await?
            {
                return Ok(Err(outdated));
            }
            if let Some(refusal) = self.try_out(term, policy, planned).await? {
                return self
                    .conclude(term, policy, (planned.clone(), Some(refusal)))
                    .await
                    .map(Ok);
            }
        }
        let mut retries = 0..MAX_RETRIES;
        // An attempt that was answered with a 5xx, and so may have taken effect.
        let mut doubtful = None;
        let unanswered = loop {
            let (sent, reply) = match self.attempt(term, policy, planned).await {
                Ok(Ok(answered)) => answered,
                Ok(Err(outdated)) => break Ok(Err(outdated)),
                Err(interruption) => break Err(interruption),
            };
            let failure = reply.as_ref().and_then(Reply::failure).cloned();
            let Some((failure, wait)) =
                failure.and_then(|failure| Some((failure.clone(), failure.retry_after()?)))
            else {
                let is_refusal = matches!(
                    reply,
                    Some(Reply::Gone(_) | Reply::Declined(_) | Reply::Rejected(_))
                );
                let reply = doubtful
                    .filter(|_| is_refusal)
                    .map_or(reply, |(_, reply)| reply);
                return self.conclude(term, policy, (sent, reply)).await.map(Ok);
            };
            self.put(planned);
            self.count(&sent, -1);
            if matches!(reply, Some(Reply::Unconfirmed(_))) {
                doubtful = Some((sent, reply));
            }
            self.drop_recheck().await;
            if retries.next().is_none() {
                break Err(Interruption::Throttled(failure));
            }
            tracing::info!("waiting {wait:?}, as the API server asks: {failure}");
            if let Err(halt) = term.writer.wait(wait).await {
                break Err(halt.into());
            }
        };
        let Some((sent, reply)) = doubtful else {
            // It may wait long for another turn, and must not stand in the journal meanwhile.
            self.edit_planned(planned, |record| record.basis.clone_from(&planned.basis));
            self.progress.lock().is_unsaved = true;
            return unanswered;
        };
        self.put(&sent);
        self.count(&sent, 1);
        let is_open = self.conclude(term, policy, (sent, reply)).await?;
        unanswered.map(|_| Ok(is_open))
    }

    fn put(&self, record: &Record) {
        let history = &mut self.state.lock().history;
        match history.find(record) {
            Some(known) => *known = record.clone(),
            None => history
                .evictions
                .extend((record.phase != Phase::Planned).then(|| record.clone())),
        }
    }

    /// A surge counts against the rate when its pod is evicted.
    fn count(&self, sent: &Record, by: i32) {
        if sent.phase == Phase::Intended && !sent.is_surge() {
            self.state.lock().history.count_evictions(sent.at, by);
        }
    }

    pub(super) async fn confirm_steering(
        &self,
        term: &Term,
        policy: &Policy,
        record: &Record,
    ) -> Result<(), Interruption> {
        let patience =
            Duration::from_secs(WEBHOOK_PATIENCE.min(policy.moves.timeout.unsigned_abs()));
        Ok(self
            .steering
            .confirm(&term.writer, &record.controller_uid, patience)
            .await?)
    }

    /// The refusal that the move would meet later, if it would meet one. Nothing is changed.
    async fn try_out(
        &self,
        term: &Term,
        policy: &Policy,
        record: &Record,
    ) -> Result<Option<Reply>, Interruption> {
        let pod = &record
            .basis
            .as_ref()
            .ok_or(Interruption::PolicyChanged)?
            .pod;
        if record.is_steered {
            self.confirm_steering(term, policy, record).await?;
            let tried = async {
                moving::try_patches(&term.writer, pod).await?;
                // A surge loses nothing by a replacement that is refused.
                if !record.is_surge() {
                    moving::try_gate(&term.writer, pod).await?;
                }
                Ok(())
            };
            if let Some(reply) = refusal(tried.await)? {
                return Ok(Some(reply.of_dry_run()));
            }
        }
        if !record.is_surge() {
            return Ok(None);
        }
        Ok(evict::try_out(&term.writer, pod, &Entry::of(record)).await?)
    }

    /// Stores the intent. Plain evictions share a write, since each sends the whole history.
    async fn announce(
        &self,
        term: &Term,
        policy: &Policy,
        planned: &Record,
    ) -> Result<(), Interruption> {
        let now = self.now();
        let announce = |record: &mut Record| {
            if let Some(basis) = &mut record.basis {
                basis.announced_until = Some(now + INTENT_SECONDS);
            }
        };
        if planned.is_move() {
            term.cache.peek(|store| {
                self.edit_planned(planned, |record| {
                    eviction::begin(record, store, policy.moves.timeout, now);
                    announce(record);
                })
            });
            return self.save_moves(&term.writer).await;
        }
        let until = self.edit_planned(planned, |record| record.basis.as_ref()?.announced_until);
        if until.flatten().is_some_and(|until| now < until) {
            return Ok(());
        }
        {
            let records = &mut self.state.lock().history.evictions;
            let from_here = records
                .iter_mut()
                .skip_while(|record| record.id() != planned.id());
            // Beside moves, evictions do not keep the plan's order.
            let size = if policy.moves.are_on() {
                1
            } else {
                INTENT_SIZE
            };
            from_here.take(size).for_each(announce);
        }
        self.save_history(&term.writer).await?;
        // The write may have taken in another writer's evictions.
        self.drop_recheck().await;
        Ok(())
    }

    async fn attempt(
        &self,
        term: &Term,
        policy: &Policy,
        planned: &Record,
    ) -> Result<Result<Answered, Outdated>, Interruption> {
        self.announce(term, policy, planned).await?;
        let permit = term.writer.permit().await?;
        let admitted = self.recheck(term, |recheck| {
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
        let pod = &planned
            .basis
            .as_ref()
            .ok_or(Interruption::PolicyChanged)?
            .pod;
        if sent.is_move() {
            self.progress.lock().own_moves.insert(sent.uid.clone());
        }
        let entry = Entry::of(&sent);
        let reply = match &sent.method {
            Method::Surge { uid, .. } => {
                let mark = Mark::new(&sent, self.pending.journal());
                refusal(moving::detach(permit, pod, (&sent.workload.name, uid), &mark).await)
            }
            _ => {
                let span =
                    tracing::info_span!("EvictPod", pod = %sent.key(), reason = entry.reason);
                let sending = evict::send(permit, pod, &entry, self.evict_options(policy));
                sending.instrument(span).await.map(Some).map_err(Into::into)
            }
        };
        if reply.is_err() {
            self.count(&sent, -1);
            self.withdraw(&sent, true);
        }
        Ok(Ok((sent, reply?)))
    }

    /// Puts the answer on record, and says whether a move is open now.
    async fn conclude(
        &self,
        term: &Term,
        policy: &Policy,
        (sent, reply): Answered,
    ) -> Result<bool, Interruption> {
        let reply = match reply {
            // If a detachment is in doubt, the cache will tell.
            Some(reply) if !(sent.is_surge() && matches!(reply, Reply::Unconfirmed(_))) => reply,
            _ => {
                self.reporter.move_begun(&sent);
                return Ok(true);
            }
        };
        let may_go = matches!(
            reply,
            Reply::Evicted | Reply::Migrating | Reply::Unconfirmed(_)
        );
        if let Some(record) = self.state.lock().history.find(&sent) {
            match reply {
                Reply::Evicted if record.phase == Phase::Intended => record.confirm(),
                Reply::Migrating => record.method = Method::Migrate { has_begun: false },
                Reply::Gone(_) => {
                    record.finish(EndReason::AlreadyGone, self.now());
                    record.is_renewal = true;
                }
                _ => {}
            }
        }
        if !may_go {
            self.count(&sent, -1);
            let mut progress = self.progress.lock();
            progress.own_moves.remove(&sent.uid);
            progress.fell_short = true;
        }
        if let Reply::Declined(failure) | Reply::Rejected(failure) = &reply {
            self.withdraw(&sent, true);
            self.progress
                .lock()
                .api_refusals
                .insert(sent.key(), failure.to_string().into());
        }
        if reply != Reply::Evicted {
            self.drop_recheck().await;
        }
        if let Some(basis) = &sent.basis {
            self.report(term, policy, &sent, &basis.pod, &reply);
        }
        match reply {
            Reply::Unconfirmed(failure @ Failure::Unanswered(_)) => {
                Err(Interruption::ServerAway(failure))
            }
            _ => Ok(may_go && sent.is_move()),
        }
    }
}

/// What the refusal of a patch would mean for an eviction.
fn refusal(patched: Result<(), WriteError>) -> Result<Option<Reply>, Interruption> {
    match patched {
        Ok(()) => Ok(None),
        Err(WriteError::Halted(halt)) => Err(halt.into()),
        Err(WriteError::Failed(failure)) => match moving::missing_right(&failure) {
            Some(why) => Err(Interruption::CannotMove(why)),
            None => Ok(Some(Reply::of(failure, false))),
        },
    }
}
