//! Carries out what a step has asked for, if the cache still asks for it just before the request.

use std::{pin::pin, sync::Arc, time::Duration};

use anyhow::{Result, bail};
use reseat_cluster::evict::{self, Reply};
use reseat_engine::{
    eviction::{self, Action},
    object::Pod,
    plan::{Entry, Outdated},
    record::{EndReason, Record},
};
use tokio::time::{Instant, timeout};

use super::{Term, stepping::REPEAT_AFTER};
use crate::{interruption::Interruption, undo};

/// An undo waits this long for the journal to say so, and then goes on without.
const JOURNAL_PATIENCE: Duration = Duration::from_secs(2);
/// Old pods go one after another, so that each is judged on what the last has left, and no two
/// contend for a budget. A slow one holds the next up only this long.
const LONGEST_TURN: Duration = Duration::from_millis(250);

impl Term {
    pub async fn act(self, record: Record, action: Action) -> Duration {
        let done = match &action {
            Action::Finish { pod, witness } => self.finish(&record, &action, pod, witness).await,
            _ => self.free(&record, &action).await,
        };
        if let Err(error) = done
            && error.downcast_ref().is_none_or(Interruption::is_fault)
        {
            self.warnings.lock().warn_once(format!("{error:#}"));
        }
        REPEAT_AFTER
    }

    /// Whether a step on the cache as it is now still asks for the action, and the process has not been frozen meanwhile.
    fn is_due(&self, record: &Record, action: &Action, since: Instant) -> bool {
        let is_it = |other: &Record| other.id() == record.id();
        let step =
            |store: &_, _| eviction::advance(&self.records(), is_it, self.step_context(store));
        let steps = self.cache.read(step).unwrap_or_default();
        steps.iter().any(|step| step.actions.contains(action))
            && !self.health.pulse.has_stalled_since(since)
    }

    async fn free(&self, record: &Record, action: &Action) -> Result<()> {
        if !matches!(action, Action::Release { .. }) {
            // So that a second process does not take the undo for a stranger's.
            let _ = timeout(JOURNAL_PATIENCE, self.save_moves(&self.writer)).await;
        }
        let began = Instant::now();
        let is_due = || self.is_due(record, action, began);
        let is_done = undo::perform(&self.api, &self.writer, &self.cache, action, is_due).await?;
        match action {
            Action::Discard { pod, .. } if is_done => {
                self.report(record, pod, &Reply::Evicted);
                self.update(record, |done| done.finish(EndReason::Rollout, self.now()));
            }
            Action::Decline { pod, request } if is_done => {
                self.reporter.declined(&self.writer, pod, request);
            }
            _ => {}
        }
        Ok(())
    }

    /// The last step of a surge.
    async fn finish(
        &self,
        record: &Record,
        action: &Action,
        pod: &Arc<Pod>,
        witness: &Pod,
    ) -> Result<()> {
        let (now, policy) = (self.now(), self.policy()?);
        // Somebody else has decided that the pod goes, so no limit or protection of the policy's applies.
        let is_planned = record.request.is_none();
        if is_planned && !self.history().take_turn(now, policy.per_minute) {
            return Ok(());
        }
        let sending = async {
            if is_planned && policy.per_minute.is_some() {
                self.save_history(&self.writer).await?;
            }
            let permit = self.writer.permit().await.map_err(Interruption::from)?;
            if is_planned && !self.may_finish(record, pod).await? {
                return Ok(None);
            }
            let mut evicting = pin!(async {
                let began = Instant::now();
                let is_proven = undo::is_witnessed(&self.api, &self.cache, witness).await?;
                self.check()?;
                if !is_proven || !self.is_due(record, action, began) {
                    return Ok(None);
                }
                let options = self.config.evict_options(policy, record);
                let sent = evict::send(permit, pod, &Entry::of(record), options).await;
                anyhow::Ok(Some(sent.map_err(Interruption::from)?))
            });
            let turn = self.finishing.lock().await;
            if let Ok(answered) = timeout(LONGEST_TURN, &mut evicting).await {
                return answered;
            }
            drop(turn);
            evicting.await
        };
        let reply = sending.await;
        if is_planned && !reply.iter().flatten().any(Reply::may_go) {
            self.history().count_evictions(now, -1);
        }
        let Some(reply) = reply? else { return Ok(()) };
        if let Reply::Declined(why) | Reply::Gone(why) | Reply::Unconfirmed(why) = &reply {
            // A budget needs a moment to count the replacement. The deadline bounds the attempts.
            tracing::debug!(pod = %record.key(), "the old pod stays for now: {why}");
            return Ok(());
        }
        if let (Reply::Rejected(why), Some(_)) = (&reply, record.held()) {
            // The webhook lets the drainer's own eviction through. An undo would race with that.
            bail!("pod {} is left to its drainer: {why}", record.key());
        }
        self.report(record, pod, &reply);
        self.update(record, |record| match reply {
            Reply::Rejected(_) => record.undo(EndReason::Refused),
            _ => record.finish(EndReason::Moved, self.now()),
        });
        Ok(())
    }

    /// Checks the old pod's protections and filters again, and turns the move back if one keeps it.
    async fn may_finish(&self, record: &Record, pod: &Pod) -> Result<bool> {
        let check = || self.ask(|recheck| recheck.may_finish(record, pod));
        let mut checked = check().await?;
        if checked == Err(Outdated::Changed) {
            // The recheck may be older than the pod's last change.
            self.drop_recheck().await;
            checked = check().await?;
        }
        let (reason, why) = match &checked {
            Err(why @ Outdated::Refused(..)) => (EndReason::Refused, why),
            Err(why @ Outdated::Stopped(_)) => (EndReason::Stopped, why),
            _ => return Ok(checked.is_ok()),
        };
        self.reporter.outdated(record, why);
        self.update(record, |record| record.undo(reason));
        Ok(false)
    }
}
