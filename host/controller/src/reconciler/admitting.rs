//! Begins a batch of requested moves: prove that they can be carried through, store them, and only then detach.

use std::{sync::Arc, time::Duration};

use futures::future::join_all;
use reseat_cluster::evict::{self, Reply};
use reseat_engine::{
    eviction::{self, Asked},
    object::Pod,
    plan::Entry,
    record::{Phase, Record, Request},
};
use tokio::time::{Instant, timeout};

use super::{
    Term,
    starting::{note_reply, refusal},
};
use crate::interruption::Interruption;

/// After this the replacements go where the scheduler puts them.
const STEERING_PATIENCE: Duration = Duration::from_secs(2);
/// A move that has failed to begin for this long is declined, so that its drain goes on.
const TRIED_FOR: Duration = Duration::from_secs(5);

impl Term {
    /// Returns whether all have begun.
    pub async fn begin_all(&self, planned: Vec<(Asked, Record)>) -> Result<bool, Interruption> {
        let count = planned.len();
        let mut proven = Vec::new();
        let dry_runs = (planned.iter()).map(async |(asked, record)| match record.is_surge() {
            true => evict::try_out(&self.writer, &asked.pod, &Entry::of(record)).await,
            false => Ok(None),
        });
        for (refusal, (asked, record)) in join_all(dry_runs).await.into_iter().zip(planned) {
            match refusal? {
                Some(reply) => self.note_refusal(&asked, &reply).await,
                None => proven.push((asked, record)),
            }
        }
        self.intend(&mut proven)?;
        if proven.is_empty() {
            return Ok(count == 0);
        }
        self.steer_if_possible(&mut proven).await;
        let mut saved = self.save_moves(&self.writer).await;
        if saved.is_ok() && proven.iter().any(|(_, record)| !record.is_move()) {
            saved = self.save_history(&self.writer).await;
        }
        if let Err(why) = saved {
            for (asked, record) in &proven {
                self.forget(record);
                self.note_failure(asked, &why.to_string()).await;
            }
            return Err(why);
        }
        let begun = join_all(
            proven
                .iter()
                .map(|(asked, record)| self.begin(asked, record)),
        )
        .await;
        Ok(begun.into_iter().filter(|has_begun| *has_begun).count() == count)
    }

    /// Puts the records among the others, in the place of any that a plan has for the same pod.
    fn intend(&self, proven: &mut Vec<(Asked, Record)>) -> Result<(), Interruption> {
        let (now, timeout) = (self.now(), self.policy()?.moves.timeout);
        self.cache.peek(|store| {
            let (mut progress, state) = (self.progress(), &mut *self.state.lock());
            progress.is_admitting = true;
            state.history.retire(&mut state.log, now);
            let records = &mut state.history.evictions;
            proven.retain_mut(|(_, record)| {
                let is_void = |known: &Record| {
                    known.phase == Phase::Planned || eviction::has_had_no_effect(known, now)
                };
                records.retain(|known| known.id() != record.id() || !is_void(known));
                if records.iter().any(|known| known.id() == record.id()) {
                    return false;
                }
                eviction::begin(record, records, store, timeout, now);
                (record.phase, record.at) = (Phase::Intended, now);
                records.push(record.clone());
                progress
                    .own_moves
                    .extend(record.is_move().then(|| record.uid.clone()));
                true
            });
        });
        Ok(())
    }

    /// The pod goes in any case, so its replacement does not wait for a webhook that is not called.
    async fn steer_if_possible(&self, proven: &mut [(Asked, Record)]) {
        let confirming = async {
            for (_, record) in proven.iter().filter(|(_, record)| record.is_steered) {
                let owner = &record.controller_uid;
                self.steering
                    .confirm(&self.writer, owner, STEERING_PATIENCE)
                    .await?;
            }
            Ok::<_, Interruption>(())
        };
        let why = match timeout(2 * STEERING_PATIENCE, confirming).await {
            Ok(Ok(())) => return,
            Ok(Err(why)) => why.to_string(),
            Err(_) => "the webhook does not answer".into(),
        };
        (self.warnings.lock()).warn_once(format!("requested moves are not steered: {why}"));
        for (_, record) in proven {
            record.is_steered = false;
            if let Some(known) = self.history().find(record) {
                known.is_steered = false;
            }
        }
    }

    /// Detaches or evicts the pod, if that is still asked for. Returns whether it may have been.
    async fn begin(&self, asked: &Asked, record: &Record) -> bool {
        let sending = async {
            let placeholder = match self.make_placeholder(record).await {
                Ok(uid) => uid,
                Err(error) => return Ok(Some(refusal(Err(error))?.map(Reply::of_dry_run))),
            };
            let permit = self.writer.permit().await?;
            self.check()?;
            let pod = self
                .cache
                .glance(|store| store.pod(&record.key(), &record.uid).cloned());
            match pod.filter(|pod| {
                pod.is_live() && !pod.is_detached() && Request::standing(pod).is_some()
            }) {
                Some(pod) => self
                    .send_first(permit, &pod, record, placeholder)
                    .await
                    .map(Some),
                None => Ok(None),
            }
        };
        match sending.await {
            // If it is in doubt, the cache will tell.
            Ok(Some(reply)) if reply.as_ref().is_none_or(Reply::may_go) => {
                match reply.filter(|_| !record.is_surge()) {
                    Some(reply) => self.note_eviction(&asked.pod, record, &reply),
                    None => self.reporter.move_begun(record),
                }
                return true;
            }
            // The command's cache was behind the budget, and it will ask again.
            Ok(Some(Some(Reply::Declined(why)))) if why.has_cause("DisruptionBudget") => {
                self.set_request(asked, None).await;
            }
            Ok(Some(Some(reply))) => self.note_refusal(asked, &reply).await,
            Err(why @ Interruption::CannotMove(_)) => self.decline(asked, &why.to_string()).await,
            _ => {}
        }
        self.forget(record);
        false
    }

    fn note_eviction(&self, pod: &Arc<Pod>, sent: &Record, reply: &Reply) {
        if let Some(record) = self.history().find(sent) {
            note_reply(record, reply, self.now());
        }
        self.progress().is_unsaved = true;
        self.report(sent, pod, reply);
    }

    /// Drops a record that has changed nothing.
    fn forget(&self, record: &Record) {
        let mut progress = self.progress();
        progress.own_moves.remove(&record.uid);
        progress.is_unsaved = true;
        self.records()
            .retain(|known| known.attempt() != record.attempt());
    }

    async fn note_refusal(&self, asked: &Asked, reply: &Reply) {
        let Some(failure) = reply.failure().filter(|_| !matches!(reply, Reply::Gone(_))) else {
            return;
        };
        let why = format!("the API server refuses its move: {failure}");
        if failure.is_passing() {
            self.note_failure(asked, &why).await;
        } else {
            self.decline(asked, &why).await;
        }
    }

    async fn note_failure(&self, asked: &Asked, why: &str) {
        let since = *(self.progress().failing_requests)
            .entry(asked.pod.uid.clone())
            .or_insert_with(Instant::now);
        if since.elapsed() >= TRIED_FOR {
            self.decline(asked, why).await;
        }
    }
}
