//! Answers the requests of drains and of people. They wait for no plan and for no other record.

use std::{sync::Arc, time::Duration};

use foldhash::HashSet;
use futures::future::join_all;
use reseat_cluster::moving;
use reseat_engine::{
    base::text::Text,
    eviction::{self, Asked, Triage},
    plan,
    record::{Record, Request},
    snapshot::Snapshot,
};
use tokio::time::{Instant, timeout};

use super::Term;
use crate::interruption::Interruption;

/// Between two looks at requests that wait for their turn.
const SHORTEST_PAUSE: Duration = Duration::from_millis(50);
/// So many begin together, so that the first of a large drain do not wait for the last one's dry run.
const BATCH: usize = 50;
/// For the watch to show a request that has been declined or taken off.
const SHOWN_WITHIN: Duration = Duration::from_millis(250);
/// After a failure, and the most time between two looks.
const LONGEST_PAUSE: Duration = Duration::from_secs(1);

impl Term {
    /// Those that are addressed to this installation.
    pub fn requests(&self) -> Vec<Asked> {
        (self.cache).glance(|store| eviction::requests(store, self.pending.journal()))
    }

    pub async fn serve_requests(self) -> Duration {
        let began = Instant::now();
        let served = self.serve().await;
        self.progress().is_admitting = false;
        match served {
            Ok(true) => SHORTEST_PAUSE,
            // A request that has to wait for room takes a pass over the cluster each time.
            Ok(false) => SHOWN_WITHIN.max(2 * began.elapsed()).min(LONGEST_PAUSE),
            Err(why) => {
                if why.is_fault() {
                    self.warnings
                        .lock()
                        .warn_once(format!("no requested move begins: {why}"));
                }
                LONGEST_PAUSE
            }
        }
    }

    /// Returns whether the next look may come soon.
    async fn serve(&self) -> Result<bool, Interruption> {
        self.health.pulse.until_steady().await;
        self.check()?;
        let Triage {
            lapsed,
            declined,
            due,
        } = self.triage().await?;
        let has_changes = !(lapsed.is_empty() && declined.is_empty());
        let is_idle = due.is_empty();
        (self.progress().failing_requests)
            .retain(|uid, _| due.iter().any(|asked| asked.pod.uid == *uid));
        let (planned, refused) = self.plan_requests(due).await?;
        let has_begun = !planned.is_empty() && refused.is_empty();
        let declined = declined.iter().chain(&refused);
        let (all_began, ..) = futures::join!(
            self.begin_all(planned),
            join_all(declined.map(|(asked, why)| self.decline(asked, why))),
            join_all(lapsed.iter().map(|asked| self.set_request(asked, None))),
        );
        Ok(all_began? && !has_changes && (is_idle || has_begun))
    }

    /// Stores the records for the last time. Without a successor, nobody would answer the requests.
    pub async fn leave(&self, has_successor: bool) {
        self.save(&self.writer).await;
        self.pending.answer_from(None);
        if !has_successor {
            let mut held = self.requests();
            held.retain(|asked| asked.request.trigger.holds_an_eviction());
            let withdrawing = join_all(held.iter().map(|asked| self.set_request(asked, None)));
            // One that is left lapses by itself.
            let _ = timeout(LONGEST_PAUSE, withdrawing).await;
        }
    }

    async fn triage(&self) -> Result<Triage, Interruption> {
        let (policy, all) = (self.policy()?, self.requests());
        let of_drains = all
            .iter()
            .filter(|asked| asked.request.trigger.is_of_a_drain());
        let mut open = HashSet::from_iter(of_drains.map(|asked| asked.pod.node.clone()));
        self.cache.glance(|store| {
            open.retain(|node| !store.node(node).is_some_and(|node| node.is_being_drained()));
        });
        // The cache may have yet to see the cordon.
        let confirm = async |node: Text| {
            let is_open = self.held.nodes.is_being_drained(&node).await == Ok(false);
            is_open.then_some(node)
        };
        let open = join_all(open.into_iter().map(confirm)).await;
        let is_drained = |node: &Text| !open.iter().flatten().any(|open| open == node);
        Ok(self.cache.peek(|store| {
            eviction::triage(all, store, &self.history(), policy, is_drained, self.now())
        }))
    }

    /// The first batch of records, and the requests that the gate declines.
    async fn plan_requests(
        &self,
        due: Vec<Asked>,
    ) -> Result<(Vec<(Asked, Record)>, Vec<(Asked, String)>), Interruption> {
        let (mut planned, mut refused) = (Vec::new(), Vec::new());
        if due.is_empty() {
            return Ok((planned, refused));
        }
        let (policy, cache) = (self.policy()?.clone(), self.cache.clone());
        let context = self.context(&policy);
        let planning = tokio::task::spawn_blocking(move || {
            let snapshot = Arc::new(cache.read(Snapshot::new)?);
            Ok::<_, Interruption>(plan::plan_requests(&snapshot, &policy, &context, due))
        });
        let answers =
            (planning.await).unwrap_or_else(|error| std::panic::resume_unwind(Box::new(error)))?;
        for (asked, answer) in answers {
            match answer {
                Ok(record) => planned.push((asked, record)),
                Err(why) => refused.push((asked, why)),
            }
        }
        // Only now, since those that wait for room must not keep the others out of each batch.
        planned.truncate(BATCH);
        Ok((planned, refused))
    }

    pub async fn decline(&self, asked: &Asked, why: &str) {
        let request = asked.request.clone().declined(why);
        if self.set_request(asked, Some(&request)).await {
            self.reporter.declined(&self.writer, &asked.pod, &request);
        }
    }

    /// Returns whether it was written.
    pub async fn set_request(&self, asked: &Asked, request: Option<&Request>) -> bool {
        let sending =
            async { moving::set_request(self.writer.permit().await?, &asked.pod, request).await };
        let sent = sending.await;
        if let Err(error) = &sent
            && error.code().is_some_and(|code| code != 404)
        {
            let pod = asked.pod.key();
            (self.warnings.lock()).warn_once(format!("cannot annotate pod {pod}: {error}"));
        }
        sent.is_ok()
    }
}
