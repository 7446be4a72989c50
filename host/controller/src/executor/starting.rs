//! Begins one move: prove that it can be carried through, store the intent, check again, and send.

use std::time::Duration;

use reseat_cluster::{
    WriteError,
    evict::{self, Reply},
    move_journal::JournalError,
    moving,
};
use reseat_engine::{
    decision::{Fate, Sent},
    moves,
    plan::Outdated,
    record::{Ending, OpenMove},
};

use super::round::{Assignment, Round, Sending};
use crate::interruption::Interruption;

/// For a Service to have endpoints, and the API server to load a webhook's configuration.
const WEBHOOK_PATIENCE: u64 = 30;

impl Round<'_> {
    pub(super) async fn take_over_moves(&mut self) -> Result<(), Interruption> {
        let taken = self.mover.take_over(&self.assignment.writer).await;
        taken.map_err(|error| self.unjournaled(error))
    }

    fn unjournaled(&self, error: JournalError) -> Interruption {
        match error {
            JournalError::Request(WriteError::Halted(halt)) => halt.into(),
            error => Interruption::CannotMove(format!(
                "the journal, ConfigMap {}: {error}",
                self.mover.journal_key()
            )),
        }
    }

    pub(super) async fn confirm_steering(&self) -> Result<(), Interruption> {
        let Assignment {
            plan,
            steering,
            writer,
            ..
        } = &self.assignment;
        let patience =
            Duration::from_secs(WEBHOOK_PATIENCE.min(plan.policy.moves.timeout.unsigned_abs()));
        Ok(steering.confirm(writer, patience).await?)
    }

    pub(super) async fn start(&mut self, position: usize) -> Result<Sending, Interruption> {
        let plan = self.assignment.plan.clone();
        let eviction = &plan.evictions[position];
        if !eviction.is_move() {
            return self.evict(position).await;
        }
        self.beat();
        if let Some(reply) = self.try_out(position).await? {
            self.conclude(
                position,
                Sent::new(&plan.snapshot, eviction, Fate::InDoubt),
                reply,
            )
            .await?;
            return Ok(Sending::Answered);
        }
        let now = self.desk.now();
        let open = self
            .assignment
            .planner
            .peek(|store| moves::open(&plan, eviction, store, now));
        let Some(open) = open else {
            return Ok(Sending::Outdated(Outdated::Changed));
        };
        let begun = self
            .mover
            .begin(&self.assignment.writer, open.clone())
            .await;
        begun.map_err(|error| self.unjournaled(error))?;
        let sending = if eviction.is_surged() {
            self.detach(position, &open).await
        } else {
            self.evict(position).await
        };
        let is_under_way = |sent: &Sent| sent.pod.uid == open.uid && sent.fate != Fate::AlreadyGone;
        if !self.progress().sent.last().is_some_and(is_under_way) {
            self.mover.cancel(&open.uid);
        }
        sending
    }

    /// The refusal that the move would meet later, if it would meet one. Nothing is changed.
    async fn try_out(&mut self, position: usize) -> Result<Option<Reply>, Interruption> {
        let plan = self.assignment.plan.clone();
        let writer = self.assignment.writer.clone();
        let eviction = &plan.evictions[position];
        let pod = plan.snapshot.pod(eviction.pod);
        if eviction.is_steered {
            self.confirm_steering().await?;
        }
        if !self.may_move_in.contains(&pod.template.namespace) {
            match moving::check_rights(&writer, pod, plan.policy.moves.steer).await {
                Ok(()) => self.may_move_in.push(pod.template.namespace.clone()),
                Err(WriteError::Halted(halt)) => return Err(halt.into()),
                Err(WriteError::Failed(failure)) if failure.code() == Some(403) => {
                    return Err(Interruption::CannotMove(format!(
                        "{failure}; {}",
                        moving::rights_needed()
                    )));
                }
                Err(WriteError::Failed(failure)) if failure.code() == Some(404) => {
                    return Ok(Some(Reply::Gone(failure)));
                }
                Err(WriteError::Failed(failure)) => return Ok(Some(Reply::Rejected(failure))),
            }
        }
        if !eviction.is_surged() {
            return Ok(None);
        }
        Ok(evict::try_out(&writer, pod, &plan.eviction(eviction)).await?)
    }

    async fn detach(&mut self, position: usize, open: &OpenMove) -> Result<Sending, Interruption> {
        let writer = self.assignment.writer.clone();
        let permit = writer.permit().await?;
        let (sent, surge) = match (self.check_again(position).await?, &open.surge) {
            (Ok(sent), Some(surge)) => (sent, surge),
            (checked, _) => {
                return Ok(Sending::Outdated(
                    checked.err().unwrap_or(Outdated::Changed),
                ));
            }
        };
        match moving::detach(permit, &sent.pod, open, surge, self.mover.journal_key()).await? {
            // If it is in doubt, the cache will tell.
            None | Some(Reply::Unconfirmed(_)) => {
                self.desk.reporter.move_begun(open);
                self.progress().sent.push(Sent {
                    fate: Fate::Surging,
                    ..sent
                });
            }
            Some(reply) => self.conclude(position, sent, reply).await?,
        }
        Ok(Sending::Answered)
    }

    /// Brings what this cycle has sent up to date with its moves, and with the pods that still terminate.
    pub(super) fn update_fates(&mut self) {
        let Some(progress) = &mut self.assignment.context.progress else {
            return;
        };
        if !self.assignment.plan.policy.moves.are_on() {
            return;
        }
        self.assignment.planner.peek(|store| {
            progress.sent.retain_mut(|sent| {
                match (sent.fate, self.mover.endings.get(&sent.pod.uid)) {
                    (Fate::Surging, Some(Ending::Moved | Ending::Overtaken))
                    | (Fate::Evicted | Fate::Terminating, _) => {
                        let is_there = store.pod(&sent.pod.key(), &sent.pod.uid).is_some();
                        sent.fate = if is_there {
                            Fate::Terminating
                        } else {
                            Fate::Evicted
                        };
                    }
                    (Fate::Surging, Some(_)) => return false,
                    _ => {}
                }
                true
            });
        });
    }
}
