//! Takes a drain through its turns.

use std::{sync::Arc, time::Duration};

use anyhow::{Context as _, Result, bail};
use futures::future::join_all;
use reseat_cluster::{Writer, moving, nodes, state::MoveStore};
use reseat_engine::{
    decision::Cause,
    eviction::{self, Siblings},
    gate::Context,
    object::{Key, Pod},
    plan::{self, Blocker, Departure, Evacuation, Plan},
    policy::Policy,
    record::{Phase, Record, Request, Trigger},
    snapshot::{Snapshot, Store},
};
use reseat_plugins::LoadedPolicy;
use tokio::time::{Instant, sleep};

use super::{Errand, Progress, mover::Mover};

const TICK: Duration = Duration::from_millis(200);
/// For a watch to show a write, a controller to make a pod, and a budget to count one.
const SETTLES_WITHIN: Duration = Duration::from_secs(3);
/// An instance that has acted on no request by then is taken not to run.
const ANSWERS_WITHIN: Duration = Duration::from_secs(10);

/// A pod whose move has been asked for.
struct Asked {
    departure: Departure,
    record: Record,
    at: Instant,
}

struct Turns<'a> {
    errand: &'a Errand,
    tell: &'a mut dyn FnMut(Progress<'_>),
    writer: Writer,
    policy: Arc<Policy>,
    /// Of whoever is to make the moves.
    journal: Key,
    mover: Option<Mover>,
    /// Since when the instance has had requests, until it acts on one.
    unanswered_since: Option<Instant>,
    has_answered: bool,
    open: Vec<Asked>,
    left: Vec<Asked>,
    /// When something last went, or was seen to be coming.
    last_change: Instant,
    last_plan: Option<Plan>,
    turn: u32,
}

/// Moves what can be moved. It fails if the nodes cannot be cordoned, or nothing can be asked for.
pub async fn carry_out(errand: &Errand, tell: &mut dyn FnMut(Progress<'_>)) -> Result<Evacuation> {
    let mut turns = Turns {
        errand,
        tell,
        writer: Writer::without_lease(&errand.api),
        policy: errand.loaded.policy.clone(),
        journal: MoveStore::key_beside(&errand.history.namespace, &errand.history.name),
        mover: None,
        unanswered_since: None,
        has_answered: false,
        open: Vec::new(),
        left: Vec::new(),
        last_change: Instant::now(),
        last_plan: None,
        turn: 0,
    };
    let working = tokio::time::timeout(errand.timeout, turns.work());
    let ended = errand.stop.run_until_cancelled(working).await;
    turns.follow();
    let evacuation = turns.result(match ended {
        None => "the command was interrupted",
        Some(_) => "--timeout has passed",
    });
    // So that nothing goes on behind the caller's back.
    let withdrawn = turns.withdraw(|_| true).await;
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
    fn only_pod(&self) -> Option<&(Key, Box<str>)> {
        self.policy.manual.as_ref()?.pod.as_ref()
    }

    /// The pods that are to go, terminating ones too.
    fn remaining(&self) -> Vec<Arc<Pod>> {
        self.errand.cache.peek(|store| match self.only_pod() {
            Some((key, uid)) => Vec::from_iter(store.pod(key, uid).cloned()),
            None => {
                let on_nodes = store
                    .pods()
                    .filter(|pod| self.errand.nodes.contains(&pod.node));
                let holding = on_nodes.filter(|pod| !pod.finished && !pod.goes_with_its_node());
                holding.cloned().collect()
            }
        })
    }

    async fn work(&mut self) -> Result<()> {
        if self.only_pod().is_none() {
            self.cordon().await?;
        }
        // An earlier command's failure is no reason not to try.
        self.withdraw(|request| !request.declined.is_empty())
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
            self.follow();
            if self.remaining().is_empty() {
                return Ok(());
            }
            if (self.unanswered_since).is_some_and(|since| since.elapsed() > ANSWERS_WITHIN) {
                (self.tell)(Progress::TakingOver);
                self.withdraw(|_| true).await?;
                self.take_over()?;
            }
            // A plan cannot count on a pod that is about to be evicted.
            if Instant::now() >= next_plan && self.open.iter().all(|one| one.record.is_surge()) {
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
            let cordoned = nodes::cordon(&self.writer, node).await;
            cordoned.with_context(|| format!("cannot cordon node {node}"))?;
            (self.tell)(Progress::Cordoned(node));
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
        self.journal = mover.journal.clone();
        (self.unanswered_since, self.has_answered) = (None, true);
        self.open.clear();
        Ok(())
    }

    /// Notes what has become of the pods that were asked for.
    fn follow(&mut self) {
        for mut asked in std::mem::take(&mut self.open) {
            let Record { uid, .. } = &asked.record;
            let pod =
                (self.errand.cache).peek(|store| store.pod(&asked.record.key(), uid).cloned());
            let pod = pod.filter(|pod| pod.is_live());
            let request = pod.as_deref().and_then(Request::of);
            let declined = request.as_ref().map(|request| &request.declined);
            let declined = declined.filter(|why| !why.is_empty());
            if declined.is_some() || pod.as_ref().is_none_or(|pod| pod.is_detached()) {
                (self.unanswered_since, self.has_answered) = (None, true);
            }
            match (pod, declined) {
                (None, _) => {
                    self.find_replacement(&mut asked);
                    (self.tell)(Progress::Left(&asked.departure));
                    self.left.push(asked);
                }
                (_, Some(why)) => (self.tell)(Progress::Failed(&asked.departure, why)),
                // The leader has taken the request off, and the next plan decides again.
                _ if request.is_none() && asked.at.elapsed() > SETTLES_WITHIN => {}
                _ => {
                    self.open.push(asked);
                    continue;
                }
            }
            self.last_change = Instant::now();
        }
    }

    /// The leader chooses the node again, and the scheduler has the last word.
    fn find_replacement(&self, asked: &mut Asked) {
        let landed = self.errand.cache.peek(|store| {
            let earlier = self.left.iter().map(|earlier| &earlier.record);
            let records = Vec::from_iter(earlier.chain([&asked.record]).cloned());
            let siblings = Siblings::new([&asked.record], |namespace| store.pods_in(namespace));
            siblings.replacements(&records).pop().flatten().cloned()
        });
        if let Some(pod) = landed.filter(|pod| !pod.node.is_empty()) {
            asked.record.landed_on = pod.node.clone();
            asked.departure.destination = Some(pod.node.clone());
        }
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
        self.ask_for(&plan).await?;
        self.last_plan = Some(plan);
        Ok(goes_on)
    }

    /// Whether a pod is on its way out, or a replacement on its way in that a refused pod may wait for.
    fn may_change(&mut self, plan: &Plan) -> bool {
        let is_leaving = |pod: &Arc<Pod>| pod.terminating || pod.is_detached();
        let is_coming = |store: &Store| {
            let mut evicted = self.left.iter().filter(|one| !one.record.is_surge());
            evicted.any(|one| eviction::is_replacement_coming(&one.record, store))
        };
        let may_pass = |cause: Cause| cause.may_pass() || cause.awaits_a_sibling();
        let may_wait = plan.refused.iter().any(|refusal| may_pass(refusal.cause));
        if may_wait && self.errand.cache.peek(is_coming) {
            self.last_change = Instant::now();
        }
        let is_settling = !self.left.is_empty() && self.last_change.elapsed() < SETTLES_WITHIN;
        !self.open.is_empty()
            || self.remaining().iter().any(is_leaving)
            || (may_wait && is_settling)
    }

    async fn ask_for(&mut self, plan: &Plan) -> Result<()> {
        let now = self.errand.clock.now().as_second();
        let manual = plan.policy.manual.clone().unwrap_or_default();
        let trigger = match manual.pod {
            Some(_) => Trigger::MoveCommand,
            None => Trigger::DrainCommand,
        };
        let timeout = self.errand.timeout.as_secs().try_into().unwrap_or(i64::MAX);
        let mut is_a_new_turn = true;
        for (eviction, record) in plan.evictions.iter().zip(plan.records()) {
            let pod = plan.snapshot.pod(eviction.pod);
            if self.open.iter().any(|open| open.record.id() == record.id()) {
                continue;
            }
            let request = Request {
                destination: manual.destination.clone().unwrap_or_default(),
                evicts_first: !eviction.is_surged(),
                is_forced: manual.is_forced,
                ..Request::new(pod, &self.journal, trigger, &self.errand.user, now, timeout)
            };
            // One for an eviction that is being held does the same, and has a deadline to keep.
            let is_held = Request::standing(pod).is_some_and(|other| {
                other.trigger.holds_an_eviction() && now < other.until.as_second()
            });
            if !is_held {
                self.set_request(pod, Some(&request)).await?;
            }
            self.turn += u32::from(std::mem::take(&mut is_a_new_turn));
            let departure = plan.departure(eviction, self.turn);
            (self.tell)(Progress::Asked(&departure));
            self.open.push(Asked {
                departure,
                record: Record {
                    phase: Phase::Expecting,
                    ..record
                },
                at: Instant::now(),
            });
            if !self.has_answered {
                self.unanswered_since.get_or_insert_with(Instant::now);
            }
        }
        Ok(())
    }

    async fn set_request(&self, pod: &Pod, request: Option<&Request>) -> Result<()> {
        match moving::set_request(self.writer.permit().await?, pod, request).await {
            // It has gone, or another has its name.
            Err(error) if matches!(error.code(), Some(404 | 409 | 422)) => Ok(()),
            written => written.with_context(|| format!("cannot annotate pod {}", pod.key())),
        }
    }

    /// Takes those of a command's requests off the pods that are to go, and waits until the cache shows that.
    async fn withdraw(&self, is_meant: impl Fn(&Request) -> bool) -> Result<()> {
        let marked = || {
            let mut pods = self.remaining();
            pods.retain(|pod| {
                let request =
                    Request::of(pod).filter(|request| !request.trigger.holds_an_eviction());
                pod.is_live() && request.is_some_and(|request| is_meant(&request))
            });
            pods
        };
        let began = Instant::now();
        // The cache may have yet to show one that has just been written.
        let is_unseen = || self.open.iter().any(|one| one.at.elapsed() < 2 * TICK);
        while (!marked().is_empty() || is_unseen()) && began.elapsed() < SETTLES_WITHIN {
            let pods = marked();
            let withdrawn = join_all(pods.iter().map(|pod| self.set_request(pod, None))).await;
            withdrawn.into_iter().collect::<Result<()>>()?;
            sleep(TICK).await;
        }
        Ok(())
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
            blockers: self.remaining().iter().map(blocker).collect(),
            evictions: self.left.iter().map(|one| one.departure.clone()).collect(),
        }
    }
}
