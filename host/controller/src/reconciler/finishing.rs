//! Carries out what a step has asked for, if the cache still asks for it just before the request.

use std::{pin::pin, sync::Arc, time::Duration};

use reseat_cluster::{
    Permit,
    evict::{self, Reply},
};
use reseat_engine::{
    base::text::printable,
    eviction::Action,
    object::Pod,
    plan::{Entry, Outdated},
    policy::Policy,
    record::{EndReason, Record},
};
use tokio::time::{Instant, timeout};

use super::{Shared, Term, stepping::REPEAT_AFTER};
use crate::{interruption::Interruption, undo};

/// An undo waits this long for the journal to say so, and then goes on without.
const JOURNAL_PATIENCE: Duration = Duration::from_secs(2);
/// Old pods go one after another, so that each is judged on what the last has left, and no two
/// contend for a budget. A slow one holds the next up only this long.
const LONGEST_TURN: Duration = Duration::from_millis(250);

impl Shared {
    pub(super) async fn act(
        self: Arc<Self>,
        term: Term,
        record: Record,
        action: Action,
    ) -> Duration {
        let done = match (&action, term.policy()) {
            (Action::Finish { pod, witness }, Some(policy)) => {
                self.finish(&term, policy, &record, (pod, witness)).await
            }
            _ => self.free(&term, &record, &action).await,
        };
        if let Err(error) = done
            && !matches!(
                error.downcast_ref(),
                Some(Interruption::PolicyChanged | Interruption::Halted(_))
            )
        {
            self.warnings.lock().warn_once(format!("{error:#}"));
        }
        REPEAT_AFTER
    }

    /// Whether a step on the cache as it is now still asks for the action, and the process has not been frozen meanwhile.
    fn is_due(&self, term: &Term, record: &Record, action: &Action, since: Instant) -> bool {
        let steps = term.cache.read(|store, _| {
            let records = &self.state.lock().history.evictions;
            self.advance(term, store, records, |other| other.id() == record.id())
        });
        steps.is_ok_and(|steps| steps.iter().any(|step| step.actions.contains(action)))
            && !self.health.pulse.has_stalled_since(since)
    }

    async fn free(&self, term: &Term, record: &Record, action: &Action) -> anyhow::Result<()> {
        if !matches!(action, Action::Release { .. }) {
            // So that a second process does not take the undo for a stranger's.
            let _ = timeout(JOURNAL_PATIENCE, self.save_moves(&term.writer)).await;
        }
        let began = Instant::now();
        let is_due = || self.is_due(term, record, action, began);
        if undo::perform(&self.api, &term.writer, &term.cache, action, is_due).await?
            && matches!(action, Action::Discard { .. })
        {
            self.progress.lock().summary.count(&Reply::Evicted);
            self.reporter.discarded(record);
            self.update(term, record, |record| {
                record.finish(EndReason::Rollout, self.now())
            });
        }
        Ok(())
    }

    /// The last step of a surge.
    async fn finish(
        &self,
        term: &Term,
        policy: &Policy,
        record: &Record,
        (pod, witness): (&Arc<Pod>, &Arc<Pod>),
    ) -> anyhow::Result<()> {
        let now = self.now();
        {
            let history = &mut self.state.lock().history;
            if policy
                .per_minute
                .is_some_and(|limit| history.evictions_in_last_minute(now) >= limit)
            {
                return Ok(());
            }
            history.count_evictions(now, 1);
        }
        let reply = self
            .check_and_evict(term, policy, record, (pod, witness))
            .await;
        if !matches!(
            reply,
            Ok(Some(
                Reply::Evicted | Reply::Migrating | Reply::Unconfirmed(_)
            ))
        ) {
            self.state.lock().history.count_evictions(now, -1);
        }
        match reply? {
            Some(reply @ (Reply::Evicted | Reply::Migrating)) => {
                self.report(term, policy, record, pod, &reply);
                self.update(term, record, |record| {
                    record.finish(EndReason::Moved, self.now())
                });
            }
            Some(reply @ Reply::Rejected(_)) => {
                self.report(term, policy, record, pod, &reply);
                self.update(term, record, |record| record.undo(EndReason::Refused));
            }
            // A budget needs a moment to count the replacement. The deadline bounds the attempts.
            Some(Reply::Declined(failure) | Reply::Gone(failure) | Reply::Unconfirmed(failure)) => {
                tracing::debug!(pod = %record.key(), "the old pod stays for now: {failure}");
            }
            None => {}
        }
        Ok(())
    }

    async fn check_and_evict(
        &self,
        term: &Term,
        policy: &Policy,
        record: &Record,
        (pod, witness): (&Arc<Pod>, &Arc<Pod>),
    ) -> anyhow::Result<Option<Reply>> {
        if policy.per_minute.is_some() {
            self.save_history(&term.writer).await?;
        }
        let permit = term.writer.permit().await.map_err(Interruption::from)?;
        let may_finish = || self.recheck(term, |recheck| recheck.may_finish(record, pod));
        let mut checked = may_finish().await?;
        if checked == Err(Outdated::Changed) {
            // The recheck may be older than the pod's last change.
            self.drop_recheck().await;
            checked = may_finish().await?;
        }
        let reason = match &checked {
            Ok(()) => None,
            Err(Outdated::Gone | Outdated::Changed) => return Ok(None),
            Err(Outdated::Refused(..)) => Some(EndReason::Refused),
            Err(Outdated::Stopped(_)) => Some(EndReason::Stopped),
        };
        if let Some((reason, why)) = reason.zip(checked.err()) {
            tracing::info!(pod = %record.key(), "not evicting after all: {}", printable(&why.to_string()));
            self.update(term, record, |record| record.undo(reason));
            return Ok(None);
        }
        let mut evicting = pin!(self.prove_and_evict(term, policy, record, (pod, witness), permit));
        let turn = self.finishing.lock().await;
        if let Ok(answered) = timeout(LONGEST_TURN, &mut evicting).await {
            return answered;
        }
        drop(turn);
        evicting.await
    }

    async fn prove_and_evict(
        &self,
        term: &Term,
        policy: &Policy,
        record: &Record,
        (pod, witness): (&Arc<Pod>, &Arc<Pod>),
        permit: Permit<'_>,
    ) -> anyhow::Result<Option<Reply>> {
        let began = Instant::now();
        let action = Action::Finish {
            pod: pod.clone(),
            witness: witness.clone(),
        };
        let is_proven = undo::is_witnessed(&self.api, &term.cache, witness).await?;
        if let Some((_, version)) = &term.policy {
            version.check()?;
        }
        if !is_proven || !self.is_due(term, record, &action, began) {
            return Ok(None);
        }
        let sent = evict::send(permit, pod, &Entry::of(record), self.evict_options(policy)).await;
        Ok(Some(sent.map_err(Interruption::from)?))
    }
}
