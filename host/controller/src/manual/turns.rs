//! Takes a drain through its turns.

use std::sync::Arc;

use anyhow::{Context as _, Result, bail};
use reseat_cluster::nodes;
use reseat_engine::{
    decision::Cause,
    eviction,
    gate::Context,
    object::Pod,
    plan::{self, Blocker, Evacuation, Plan},
    policy::Policy,
    snapshot::{Snapshot, Store},
};
use reseat_plugins::LoadedPolicy;
use tokio::time::{Instant, sleep};

use super::{
    Errand, Progress,
    mover::Mover,
    requests::{Requests, SETTLES_WITHIN, TICK},
};

struct Turns<'a> {
    errand: &'a Errand,
    requests: Requests<'a>,
    policy: Arc<Policy>,
    mover: Option<Mover>,
    last_plan: Option<Plan>,
}

/// Moves what can be moved. It fails if the nodes cannot be cordoned, or nothing can be asked for.
pub async fn carry_out(errand: &Errand, tell: &mut dyn FnMut(Progress<'_>)) -> Result<Evacuation> {
    let mut turns = Turns {
        errand,
        requests: Requests::new(errand, tell),
        policy: errand.loaded.policy.clone(),
        mover: None,
        last_plan: None,
    };
    let working = tokio::time::timeout(errand.timeout, turns.work());
    let ended = errand.stop.run_until_cancelled(working).await;
    turns.requests.follow();
    let evacuation = turns.result(match ended {
        None => "the command was interrupted",
        Some(_) => "--timeout has passed",
    });
    // So that nothing goes on behind the caller's back.
    let withdrawn = turns.requests.withdraw(|_| true).await;
    if let Some(mover) = turns.mover.take() {
        mover.stop().await;
    }
    ended
        .and_then(Result::ok)
        .unwrap_or(Ok(()))
        .and(withdrawn)?;
    Ok(evacuation)
}

impl Turns<'_> {
    async fn work(&mut self) -> Result<()> {
        if self.errand.only_pod().is_none() {
            self.cordon().await?;
        }
        // An earlier command's failure is no reason not to try.
        self.requests
            .withdraw(|request| !request.declined.is_empty())
            .await?;
        if !self.errand.has_instance {
            self.take_over()?;
        }
        let mut next_plan = Instant::now();
        loop {
            sleep(TICK).await;
            if self.errand.cache.check().is_err() {
                continue;
            }
            self.requests.follow();
            if self.errand.remaining().is_empty() {
                return Ok(());
            }
            if self.requests.go_unanswered() {
                (self.requests.tell)(Progress::TakingOver);
                self.requests.withdraw(|_| true).await?;
                self.take_over()?;
            }
            // A plan cannot count on a pod that is about to be evicted.
            if Instant::now() >= next_plan
                && self.requests.open.iter().all(|one| one.record.is_surge())
            {
                let began = Instant::now();
                if !self.take_turn().await? {
                    return Ok(());
                }
                next_plan = Instant::now() + 2 * began.elapsed();
            }
        }
    }

    async fn cordon(&mut self) -> Result<()> {
        let Errand { nodes, cache, .. } = self.errand;
        for node in nodes {
            let cordoned = nodes::cordon(&self.requests.writer, node).await;
            cordoned.with_context(|| format!("cannot cordon node {node}"))?;
            (self.requests.tell)(Progress::Cordoned(node));
        }
        let is_shown = |store: &Store| {
            (nodes.iter()).all(|node| store.node(node).is_none_or(|node| node.unschedulable))
        };
        while !cache.peek(is_shown) {
            sleep(TICK / 10).await;
        }
        Ok(())
    }

    fn take_over(&mut self) -> Result<()> {
        let mut policy = Policy::clone(&self.policy);
        if (policy.manual.as_ref()).is_some_and(|manual| manual.destination.is_some()) {
            bail!("--to needs an instance that steers, and none has answered");
        }
        policy.moves.steer = false;
        self.policy = Arc::new(policy);
        let loaded = LoadedPolicy {
            policy: self.policy.clone(),
            sandbox: self.errand.loaded.sandbox.clone(),
        };
        let mover = self.mover.insert(Mover::start(self.errand, loaded));
        self.requests.redirect(mover.journal.clone());
        Ok(())
    }

    fn plan(&self, policy: &Arc<Policy>) -> Result<Option<Plan>> {
        let Errand { cache, clock, .. } = self.errand;
        let Ok(snapshot) = cache.read(Snapshot::new) else {
            return Ok(None);
        };
        let context = Context {
            now: clock.whole_second(),
            in_background: true,
            ..Context::default()
        };
        let plan = plan::plan(
            &Arc::new(snapshot),
            policy,
            &context,
            &self.errand.loaded.sandbox,
        );
        if let Some(failure) = plan.failures().first() {
            bail!("{failure}");
        }
        Ok(Some(plan))
    }

    /// Asks for all that can go now. False once nothing more will.
    async fn take_turn(&mut self) -> Result<bool> {
        self.last_plan = None;
        let Some(mut plan) = self.plan(&self.policy)? else {
            return Ok(true);
        };
        let is_over = plan.evictions.is_empty() && !self.may_change(&plan);
        if is_over && self.errand.may_force {
            let Some(forced) = self.plan(&Arc::new(self.policy.forced()))? else {
                return Ok(true);
            };
            plan = forced;
        }
        let goes_on = !is_over || !plan.evictions.is_empty();
        self.requests.ask_for(&plan).await?;
        self.last_plan = Some(plan);
        Ok(goes_on)
    }

    /// Whether a pod is on its way out, or a replacement on its way in that a refused pod may wait for.
    fn may_change(&mut self, plan: &Plan) -> bool {
        let is_leaving = |pod: &Arc<Pod>| pod.terminating || pod.is_detached();
        let is_coming = |store: &Store| {
            let mut evicted = self
                .requests
                .left
                .iter()
                .filter(|one| !one.record.is_surge());
            evicted.any(|one| eviction::is_replacement_coming(&one.record, store))
        };
        let may_pass = |cause: Cause| cause.may_pass() || cause.awaits_a_sibling();
        let may_wait = plan.refused.iter().any(|refusal| may_pass(refusal.cause));
        if may_wait && self.errand.cache.peek(is_coming) {
            self.requests.last_change = Instant::now();
        }
        let is_settling =
            !self.requests.left.is_empty() && self.requests.last_change.elapsed() < SETTLES_WITHIN;
        !self.requests.open.is_empty()
            || self.errand.remaining().iter().any(is_leaving)
            || (may_wait && is_settling)
    }

    /// `unfinished` says why a pod that no check has refused is still there.
    fn result(&mut self, unfinished: &str) -> Evacuation {
        let refused = self.last_plan.iter().flat_map(Plan::blockers);
        let refused = Vec::from_iter(refused);
        let blocker = |pod: &Arc<Pod>| {
            let known = refused
                .iter()
                .find(|known| known.subject.key() == pod.key());
            match known {
                _ if pod.terminating => {
                    let detail = format!("it is still terminating, and {unfinished}");
                    Blocker::new(pod, Cause::Terminating, &detail, "wait until it has gone")
                }
                Some(known) => known.clone(),
                None => {
                    let detail = format!("its move has not finished, and {unfinished}");
                    Blocker::new(
                        pod,
                        Cause::Unsettled,
                        &detail,
                        "try again, with a longer --timeout",
                    )
                }
            }
        };
        Evacuation {
            blockers: self.errand.remaining().iter().map(blocker).collect(),
            evictions: self
                .requests
                .left
                .iter()
                .map(|one| one.departure.clone())
                .collect(),
        }
    }
}
