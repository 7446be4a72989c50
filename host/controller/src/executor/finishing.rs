//! The last step of a surged move: check it again, and evict the old pod.

use std::sync::Arc;

use reseat_cluster::{
    Writer,
    evict::{self, Reply},
    journal::Records,
};
use reseat_engine::{
    base::text::printable,
    gate::Context,
    moves::Next,
    object::Pod,
    plan::{Entry, Outdated, Recheck},
    record::{Ending, OpenMove, Phase},
};

use super::Desk;
use crate::{follower::PolicyVersion, interruption::Interruption, planner::Planner};

/// What a cycle leaves behind for the moves that outlast it.
pub(super) struct Finisher {
    pub planner: Arc<Planner>,
    pub policy_version: PolicyVersion,
    pub context: Context,
    pub options: evict::Options,
}

/// The evictions of one look at the moves, which share one recheck.
#[derive(Default)]
pub(super) struct Finishing {
    recheck: Option<Recheck>,
}

impl Finishing {
    /// Where the move stands then, if that has changed, and the API server's final answer.
    pub async fn evict(
        &mut self,
        finisher: &Finisher,
        writer: &Writer,
        open: &OpenMove,
        pod: &Pod,
        desk: &mut Desk,
    ) -> (Option<Next>, Option<Reply>) {
        let entry = Entry::of_open(open);
        let undo = Some(Next::Open(Phase::Undoing(Ending::Refused)));
        let reply = match self.check_and_send(finisher, writer, open, pod, desk).await {
            Ok(Ok(Some(reply))) => reply,
            Ok(Ok(None) | Err(Outdated::Gone)) | Err(_) => return (None, None),
            Ok(Err(outdated)) => {
                tracing::info!(pod = %pod.key(), "not evicting after all: {}", printable(&outdated.to_string()));
                return (undo, None);
            }
        };
        if matches!(reply, Reply::Evicted | Reply::Unconfirmed(_)) {
            let now = desk.now();
            desk.journal.records.history.count_eviction(now);
        }
        let next = match &reply {
            Reply::Evicted | Reply::Migrating => Next::Ended(Ending::Moved),
            Reply::Rejected(_) => Next::Open(Phase::Undoing(Ending::Refused)),
            // A budget needs a moment to count the replacement. The deadline bounds the attempts.
            Reply::Declined(failure) | Reply::Gone(failure) | Reply::Unconfirmed(failure) => {
                tracing::debug!(pod = %pod.key(), "the old pod stays for now: {failure}");
                return (None, None);
            }
        };
        desk.reporter
            .reply(writer, finisher.planner.policy(), pod, &entry, &reply)
            .await;
        (Some(next), Some(reply))
    }

    /// `None` if the rate allows no eviction just now.
    async fn check_and_send(
        &mut self,
        finisher: &Finisher,
        writer: &Writer,
        open: &OpenMove,
        pod: &Pod,
        desk: &mut Desk,
    ) -> Result<Result<Option<Reply>, Outdated>, Interruption> {
        let now = desk.now();
        if let Some(limit) = finisher.planner.policy().per_minute {
            if desk.journal.records.history.evictions_in_last_minute(now) >= limit {
                return Ok(Ok(None));
            }
            let announce = |records: &mut Records| records.history.count_eviction(now);
            desk.journal
                .store(writer, now, announce)
                .await
                .map_err(Interruption::of_journal)?;
        }
        let permit = writer.permit().await?;
        let recheck = match self.recheck.take() {
            Some(recheck) => recheck,
            None => {
                let context = Context {
                    now: desk.clock.whole_second(),
                    judges_detached: true,
                    ..finisher.context.clone()
                };
                finisher.planner.recheck(None, context).await?
            }
        };
        if let Err(outdated) = self.recheck.insert(recheck).may_finish(open) {
            return Ok(Err(outdated));
        }
        finisher.policy_version.check()?;
        Ok(Ok(Some(
            evict::send(permit, pod, &Entry::of_open(open), finisher.options).await?,
        )))
    }
}
