//! One pass over one plan. For each eviction: store the intent, wait for the rate limit, check
//! again, send, and record the answer. The order matters: nothing slow comes between check and send.

use std::{ops::Range, sync::Arc, time::Duration};

use reseat_cluster::{
    Failure, MAX_RETRIES, Writer,
    evict::{self, Reply},
    journal::Records,
};
use reseat_engine::{
    aftermath,
    base::text::{Text, printable},
    breaker::Baseline,
    decision::{Fate, Sent},
    gate::{Context, Progress},
    plan::{Outdated, Plan, Recheck},
    record::{self, History, Outcome},
};
use tokio::time::Instant;
use tracing::Instrument;

use super::{Desk, finishing::Finisher, mover::Mover};
use crate::{
    follower::PolicyVersion, interruption::Interruption, planner::Planner, steering::Steering,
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
    pub steering: Arc<Steering>,
    /// When the next cycle is due. Open moves go on without this one, and those not begun are planned again.
    pub until: Option<Instant>,
}

pub struct RoundReport {
    /// With all that this round has sent and learnt, to plan again with.
    pub context: Context,
    /// Each request's position in the plan, and its answer.
    pub replies: Vec<(usize, Reply)>,
    /// The answers to the evictions that have ended surged moves.
    pub finished: Vec<Reply>,
    /// Whether an eviction has given its slot and its room back.
    pub fell_short: bool,
    pub interruption: Option<Interruption>,
}

/// The evictions that the stored history announces.
struct Intent {
    /// In the plan.
    positions: Range<usize>,
    until: i64,
}

/// What became of one entry of the plan.
pub(super) enum Sending {
    /// Its first request has had an answer, whichever.
    Answered,
    /// Nothing was sent.
    Outdated(Outdated),
}

pub(super) struct Round<'a> {
    pub assignment: Assignment,
    pub desk: &'a mut Desk,
    pub mover: &'a mut Mover,
    /// The namespaces in which the rights for a move have been checked.
    pub may_move_in: Vec<Text>,
    intent: Option<Intent>,
    /// With the instant up to which it may be used.
    recheck: Option<(Recheck, Instant)>,
    replies: Vec<(usize, Reply)>,
    /// Whether the rest of the cycle is to be planned again.
    pub fell_short: bool,
}

impl Assignment {
    fn options(&self) -> evict::Options {
        evict::Options {
            grace_period_seconds: self.plan.policy.grace_period_seconds,
            in_background: self.context.in_background,
            timeout: self.eviction_timeout,
        }
    }
}

impl<'a> Round<'a> {
    pub fn new(assignment: Assignment, desk: &'a mut Desk, mover: &'a mut Mover) -> Self {
        let Assignment { plan, context, .. } = &assignment;
        // Only a cycle's first plan judges earlier moves. Others may have ended while it was made.
        if context.progress.is_none() {
            desk.journal.records.history = record::merge(
                &context.history,
                &plan.history,
                &desk.journal.records.history,
            );
            let chronicle = &mut desk.journal.records.chronicle;
            aftermath::follow(
                chronicle,
                &plan.snapshot,
                plan.policy.breaker.pending_after,
                plan.now.as_second(),
            );
            aftermath::judge(chronicle, plan);
            mover.finisher = plan.policy.moves.surge.then(|| Finisher {
                planner: assignment.planner.clone(),
                policy_version: assignment.policy_version.clone(),
                context: Context {
                    history: History::default(),
                    ..context.clone()
                },
                options: assignment.options(),
            });
        }
        Self {
            assignment,
            desk,
            mover,
            may_move_in: Vec::new(),
            intent: None,
            recheck: None,
            replies: Vec::new(),
            fell_short: false,
        }
    }

    pub async fn report(mut self, carried_out: Result<(), Interruption>) -> RoundReport {
        self.desk.health.beat(STEP_ALLOWANCE);
        self.update_fates();
        // This takes back the intents that came to nothing, so it is done after a stop signal too.
        let now = self.desk.now();
        let journal = &mut self.desk.journal;
        let stored = journal
            .store(&self.assignment.writer.winding_up(), now, |_| {})
            .await;
        self.desk
            .health
            .metrics
            .history_stored
            .set((stored.is_ok() && journal.is_stored()).into());
        RoundReport {
            context: Context {
                history: journal.records.history.clone(),
                ..self.assignment.context
            },
            replies: self.replies,
            finished: std::mem::take(&mut self.mover.replies),
            fell_short: self.fell_short,
            interruption: carried_out
                .and(stored.map_err(Interruption::of_journal))
                .err(),
        }
    }

    pub fn progress(&mut self) -> &mut Progress {
        let Assignment { context, plan, .. } = &mut self.assignment;
        context.progress.get_or_insert_with(|| Progress {
            baseline: Arc::new(Baseline::new(plan.snapshot.clone())),
            sent: Vec::new(),
        })
    }

    pub fn beat(&self) {
        let Assignment {
            planner,
            eviction_timeout,
            ..
        } = &self.assignment;
        self.desk.health.beat(
            STEP_ALLOWANCE
                .saturating_add(*eviction_timeout)
                .saturating_add(planner.time_limit()),
        );
    }

    /// Leaves an entry to the next plan.
    pub fn give_up(&mut self, position: usize, why: &Outdated) {
        let plan = &self.assignment.plan;
        let pod = plan.snapshot.pod(plan.evictions[position].pod);
        tracing::info!(pod = %pod.key(), "not evicting after all: {}", printable(&why.to_string()));
        self.fell_short = true;
    }

    /// Sends it again only if the server asks for that, and then with every check again.
    pub async fn evict(&mut self, position: usize) -> Result<Sending, Interruption> {
        let mut retries = 0..MAX_RETRIES;
        // An attempt that was answered with a 5xx, and so may have taken effect.
        let mut doubtful = None;
        let result = loop {
            let (sent, reply) = match self.attempt(position).await {
                Ok(Ok(answered)) => answered,
                Ok(Err(outdated)) => break Ok(Sending::Outdated(outdated)),
                Err(interruption) => break Err(interruption),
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
                    break Ok(Sending::Answered);
                }
                return self
                    .conclude(position, sent, reply)
                    .await
                    .map(|()| Sending::Answered);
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

    async fn attempt(
        &mut self,
        position: usize,
    ) -> Result<Result<(Sent, Reply), Outdated>, Interruption> {
        let plan = self.assignment.plan.clone();
        let writer = self.assignment.writer.clone();
        self.beat();
        self.store_intent(position).await?;
        let permit = writer.permit().await?;
        let sent = match self.check_again(position).await? {
            Ok(sent) => sent,
            Err(outdated) => return Ok(Err(outdated)),
        };
        let eviction = &plan.evictions[position];
        let pod = plan.snapshot.pod(eviction.pod);
        let entry = plan.eviction(eviction);
        let span = tracing::info_span!("EvictPod", pod = %pod.key(), reason = entry.reason);
        let reply = evict::send(permit, pod, &entry, self.assignment.options())
            .instrument(span)
            .await?;
        Ok(Ok((sent, reply)))
    }

    async fn store_intent(&mut self, position: usize) -> Result<(), Interruption> {
        let now = self.desk.now();
        if self
            .intent
            .as_ref()
            .is_some_and(|intent| intent.positions.contains(&position) && now < intent.until)
        {
            return Ok(());
        }
        let baseline = self.progress().baseline.clone();
        let Assignment { plan, writer, .. } = &self.assignment;
        // Moves do not keep the plan's order, and their own writes of the history drop any intent.
        let is_kept = !plan.policy.moves.are_on();
        let size = if is_kept { INTENT_SIZE } else { 1 };
        let intent = Intent {
            positions: position..(position + size).min(plan.evictions.len()),
            until: now + INTENT_SECONDS,
        };
        let announce = |Records {
                            history, chronicle, ..
                        }: &mut Records| {
            for eviction in &plan.evictions[intent.positions.clone()] {
                let sent = Sent::new(&plan.snapshot, eviction, Fate::InDoubt);
                baseline.record(history, &plan.policy, &sent, intent.until);
                chronicle.add(aftermath::of_eviction(
                    plan,
                    eviction,
                    &baseline,
                    Outcome::Unconfirmed,
                    now,
                ));
            }
        };
        self.desk
            .journal
            .store(writer, now, announce)
            .await
            .map_err(Interruption::of_journal)?;
        self.intent = is_kept.then_some(intent);
        // The write may have taken in another writer's evictions.
        self.recheck = None;
        Ok(())
    }

    /// A gate on the cache as it is now, with all that this cycle has sent.
    pub async fn fresh_recheck(&mut self) -> Result<Recheck, Interruption> {
        self.recheck = None;
        self.update_fates();
        let Assignment {
            plan,
            planner,
            context,
            ..
        } = &self.assignment;
        let context = Context {
            now: self.desk.clock.whole_second(),
            history: self.desk.journal.records.history.clone(),
            ..context.clone()
        };
        planner.recheck(Some(plan.snapshot.clone()), context).await
    }

    /// The last thing before a request.
    pub async fn check_again(
        &mut self,
        position: usize,
    ) -> Result<Result<Sent, Outdated>, Interruption> {
        let (mut recheck, usable_until) = match self.recheck.take() {
            Some((recheck, usable_until)) if Instant::now() < usable_until => {
                (recheck, usable_until)
            }
            _ => {
                let began = Instant::now();
                let recheck = self.fresh_recheck().await?;
                (
                    recheck,
                    Instant::now() + (2 * began.elapsed()).min(LONGEST_REUSE),
                )
            }
        };
        let admitted = recheck.admit(&self.assignment.plan.evictions[position]);
        self.recheck = Some((recheck, usable_until));
        self.assignment.policy_version.check()?;
        self.assignment.planner.check_cache()?;
        Ok(admitted)
    }

    pub async fn conclude(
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
        let eviction = &plan.evictions[position];
        if let Some(fate) = fate {
            let sent = Sent { fate, ..sent };
            let now = self.desk.now();
            let baseline = self.progress().baseline.clone();
            let Records {
                history, chronicle, ..
            } = &mut self.desk.journal.records;
            baseline.record(history, &plan.policy, &sent, now);
            if fate != Fate::AlreadyGone {
                let outcome = if fate == Fate::Evicted {
                    Outcome::Evicted
                } else {
                    Outcome::Unconfirmed
                };
                chronicle.add(aftermath::of_eviction(
                    &plan, eviction, &baseline, outcome, now,
                ));
            }
            self.progress().sent.push(sent);
        }
        self.fell_short |= matches!(fate, None | Some(Fate::AlreadyGone));
        if fate != Some(Fate::Evicted) {
            self.recheck = None;
        }
        let pod = plan.snapshot.pod(eviction.pod);
        self.desk
            .reporter
            .reply(
                &self.assignment.writer,
                &plan.policy,
                pod,
                &plan.eviction(eviction),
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
