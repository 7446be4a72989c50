//! One pass over one plan. For each eviction: store the intent, wait for the rate limit, check
//! again, send, and record the answer. The order matters: nothing slow comes between check and send.

use std::{sync::Arc, time::Duration};

use reseat_cluster::{
    Clock, Failure, MAX_RETRIES, Writer,
    evict::{self, Reply},
    journal::Journal,
};
use reseat_engine::{
    base::text::printable,
    breaker::Baseline,
    decision::{Fate, Sent},
    gate::{Context, Progress},
    plan::{Outdated, Plan, Recheck},
    record::History,
};
use tokio::time::Instant;
use tracing::Instrument;

use crate::{
    Health, follower::PolicyVersion, interruption::Interruption, planner::Planner,
    reporter::Reporter,
};

/// One write of the journal announces this many evictions...
const INTENT_SIZE: usize = 25;
/// ...for this many seconds. They are dated at the end of that, so that after a kill none drops out of the rate early.
const INTENT_SECONDS: i64 = 5;
/// A recheck takes a pass over the cluster. It is used for twice as long as it took, up to this.
const LONGEST_REUSE: Duration = Duration::from_secs(1);
/// For the journal, the rate limit and the event around one eviction, with the server throttling.
const STEP_ALLOWANCE: Duration = Duration::from_secs(5 * 60);

/// A plan, and all that carrying it out needs.
#[derive(Clone)]
pub struct Assignment {
    pub plan: Arc<Plan>,
    /// What the plan was made with.
    pub context: Context,
    pub planner: Arc<Planner>,
    pub policy_version: PolicyVersion,
    pub writer: Writer,
    pub eviction_timeout: Duration,
}

pub struct RoundReport {
    /// With all that this round has sent and learnt, to plan again with.
    pub context: Context,
    /// Each request's position in the plan, and its answer.
    pub replies: Vec<(usize, Reply)>,
    /// Whether an eviction has given its slot and its room back.
    pub fell_short: bool,
    pub interruption: Option<Interruption>,
}

/// The evictions that the stored history announces.
struct Intent {
    /// The position in the plan of the first that it does not.
    end: usize,
    until: i64,
}

pub(super) struct Round<'a> {
    assignment: Assignment,
    journal: &'a mut Journal,
    reporter: &'a Reporter,
    health: &'a Health,
    clock: Clock,
    intent: Option<Intent>,
    /// With the instant up to which it may be used.
    recheck: Option<(Recheck, Instant)>,
    replies: Vec<(usize, Reply)>,
    fell_short: bool,
}

impl<'a> Round<'a> {
    pub fn new(
        assignment: Assignment,
        journal: &'a mut Journal,
        reporter: &'a Reporter,
        health: &'a Health,
        clock: Clock,
    ) -> Self {
        Self {
            assignment,
            journal,
            reporter,
            health,
            clock,
            intent: None,
            recheck: None,
            replies: Vec::new(),
            fell_short: false,
        }
    }

    pub async fn run(mut self) -> RoundReport {
        // Only a cycle's first plan judges earlier moves.
        if self.assignment.context.progress.is_none() {
            self.journal.history = self.assignment.plan.history.clone();
        }
        let evicted = self.evict_all().await;
        self.health.beat(STEP_ALLOWANCE);
        // This takes back the intents that came to nothing, so it is done after a stop signal too.
        let stored = self
            .journal
            .store(&self.assignment.writer.winding_up(), self.now(), |_| {})
            .await;
        self.health
            .metrics
            .history_stored
            .set((stored.is_ok() && self.journal.is_stored()).into());
        RoundReport {
            context: Context {
                history: self.journal.history.clone(),
                ..self.assignment.context
            },
            replies: self.replies,
            fell_short: self.fell_short,
            interruption: evicted.and(stored.map_err(Interruption::of_journal)).err(),
        }
    }

    fn now(&self) -> i64 {
        self.clock.now().as_second()
    }

    fn progress(&mut self) -> &mut Progress {
        let Assignment { context, plan, .. } = &mut self.assignment;
        context.progress.get_or_insert_with(|| Progress {
            baseline: Arc::new(Baseline::new(plan.snapshot.clone())),
            sent: Vec::new(),
        })
    }

    async fn evict_all(&mut self) -> Result<(), Interruption> {
        for position in 0..self.assignment.plan.evictions.len() {
            self.evict(position).await?;
        }
        Ok(())
    }

    /// Sends it again only if the server asks for that, and then with every check again.
    async fn evict(&mut self, position: usize) -> Result<(), Interruption> {
        let mut retries = 0..MAX_RETRIES;
        // An attempt that was answered with a 5xx, and so may have taken effect.
        let mut doubtful = None;
        let result = loop {
            let (sent, reply) = match self.attempt(position).await {
                Ok(Some(answered)) => answered,
                not_sent => break not_sent.map(drop),
            };
            let Some((failure, wait)) = reply
                .failure()
                .and_then(|failure| Some((failure.clone(), failure.retry_after()?)))
            else {
                if doubtful.is_some()
                    && matches!(
                        reply,
                        Reply::Gone(_) | Reply::Declined(_) | Reply::Rejected(_)
                    )
                {
                    break Ok(());
                }
                return self.conclude(position, sent, reply).await;
            };
            if matches!(reply, Reply::Unconfirmed(_)) {
                doubtful = Some((sent, reply));
            }
            self.recheck = None;
            if retries.next().is_none() {
                break Err(Interruption::Throttled(failure));
            }
            tracing::info!("waiting {wait:?}, as the API server asks: {failure}");
            if let Err(halt) = self.assignment.writer.wait(wait).await {
                break Err(halt.into());
            }
        };
        if let Some((sent, reply)) = doubtful {
            self.conclude(position, sent, reply).await?;
        }
        result
    }

    /// `None` if the eviction no longer stands.
    async fn attempt(&mut self, position: usize) -> Result<Option<(Sent, Reply)>, Interruption> {
        let Assignment {
            plan,
            planner,
            writer,
            eviction_timeout,
            ..
        } = &self.assignment;
        let plan = plan.clone();
        let writer = writer.clone();
        let options = evict::Options {
            grace_period_seconds: plan.policy.grace_period_seconds,
            in_background: self.assignment.context.in_background,
            timeout: *eviction_timeout,
        };
        self.health.beat(
            STEP_ALLOWANCE
                .saturating_add(*eviction_timeout)
                .saturating_add(planner.time_limit()),
        );
        self.store_intent(position).await?;
        let permit = writer.permit().await?;
        let admitted = self.recheck(position).await?;
        self.assignment.policy_version.check()?;
        self.assignment.planner.check_cache()?;
        let eviction = &plan.evictions[position];
        let pod = plan.snapshot.pod(eviction.pod);
        let sent = match admitted {
            Ok(sent) => sent,
            Err(outdated) => {
                tracing::info!(pod = %pod.key(), "not evicting after all: {}", printable(&outdated.to_string()));
                self.fell_short = true;
                return Ok(None);
            }
        };
        let entry = plan.eviction(eviction);
        let span = tracing::info_span!("EvictPod", pod = %pod.key(), reason = entry.reason);
        Ok(Some((
            sent,
            evict::send(permit, pod, &entry, options)
                .instrument(span)
                .await?,
        )))
    }

    async fn store_intent(&mut self, position: usize) -> Result<(), Interruption> {
        let now = self.now();
        if self
            .intent
            .as_ref()
            .is_some_and(|intent| position < intent.end && now < intent.until)
        {
            return Ok(());
        }
        let baseline = self.progress().baseline.clone();
        let Assignment { plan, writer, .. } = &self.assignment;
        let intent = Intent {
            end: (position + INTENT_SIZE).min(plan.evictions.len()),
            until: now + INTENT_SECONDS,
        };
        let announce = |history: &mut History| {
            for eviction in &plan.evictions[position..intent.end] {
                let sent = Sent::new(&plan.snapshot, eviction, Fate::InDoubt);
                baseline.record(history, &plan.policy, &sent, intent.until);
            }
        };
        self.journal
            .store(writer, now, announce)
            .await
            .map_err(Interruption::of_journal)?;
        self.intent = Some(intent);
        // The write may have taken in another writer's evictions.
        self.recheck = None;
        Ok(())
    }

    async fn recheck(&mut self, position: usize) -> Result<Result<Sent, Outdated>, Interruption> {
        let (mut recheck, usable_until) = match self.recheck.take() {
            Some((recheck, usable_until)) if Instant::now() < usable_until => {
                (recheck, usable_until)
            }
            _ => {
                let began = Instant::now();
                let Assignment {
                    plan,
                    planner,
                    context,
                    ..
                } = &self.assignment;
                let context = Context {
                    now: self.clock.whole_second(),
                    history: self.journal.history.clone(),
                    ..context.clone()
                };
                let planned_on = plan.snapshot.clone();
                let planner = planner.clone();
                let built =
                    tokio::task::spawn_blocking(move || planner.recheck(&planned_on, &context))
                        .await;
                let recheck = built.map_err(|_| Interruption::ExecutorFailed)??;
                (
                    recheck,
                    Instant::now() + (2 * began.elapsed()).min(LONGEST_REUSE),
                )
            }
        };
        let admitted = recheck.admit(&self.assignment.plan.evictions[position]);
        self.recheck = Some((recheck, usable_until));
        Ok(admitted)
    }

    async fn conclude(
        &mut self,
        position: usize,
        sent: Sent,
        reply: Reply,
    ) -> Result<(), Interruption> {
        let plan = self.assignment.plan.clone();
        let fate = match &reply {
            Reply::Evicted => Some(Fate::Evicted),
            Reply::Migrating | Reply::Unconfirmed(_) => Some(Fate::InDoubt),
            Reply::Gone(_) => Some(Fate::AlreadyGone),
            Reply::Declined(failure) | Reply::Rejected(failure) => {
                self.assignment
                    .context
                    .api_refusals
                    .insert(sent.pod.key(), failure.to_string().into());
                None
            }
        };
        if let Some(fate) = fate {
            let sent = Sent { fate, ..sent };
            let now = self.now();
            self.progress().baseline.clone().record(
                &mut self.journal.history,
                &plan.policy,
                &sent,
                now,
            );
            self.progress().sent.push(sent);
        }
        self.fell_short |= matches!(fate, None | Some(Fate::AlreadyGone));
        if fate != Some(Fate::Evicted) {
            self.recheck = None;
        }
        self.reporter
            .reply(
                &self.assignment.writer,
                &plan,
                &plan.evictions[position],
                &reply,
            )
            .await;
        self.replies.push((position, reply.clone()));
        match reply {
            Reply::Unconfirmed(failure @ Failure::Unanswered(_)) => {
                Err(Interruption::ServerAway(failure))
            }
            _ => Ok(()),
        }
    }
}
