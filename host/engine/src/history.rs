//! What reseat remembers between cycles, and the loop breaker that learns from it.

use std::{collections::BTreeMap, fmt};

use foldhash::{HashMap, HashSet};
use serde::{Deserialize, Serialize};

use crate::{
    object::{Pod, Workload},
    plan::Eviction,
    policy::{self, Policy},
    snapshot::{GroupId, Snapshot},
    text::Text,
};

/// Under the 1 MiB of a ConfigMap. Past it the oldest moves go first, then the oldest holds.
const MAX_BYTES: usize = 900 << 10;
/// Of one move; a replacement that returns to a further node is not noticed.
const MAX_ORIGINS: usize = 50;
/// A move whose replacement has not shown up by then is forgotten.
const MOVE_LIFETIME: i64 = 3600;

/// Times are seconds since the epoch.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct History {
    pub version: u32,
    pub moves: Vec<Move>,
    pub holds: Vec<Hold>,
    /// When the last minute's evictions happened, and how many each time.
    pub recent: Vec<(i64, u32)>,
}

impl Default for History {
    fn default() -> Self {
        Self { version: Self::VERSION, moves: Vec::new(), holds: Vec::new(), recent: Vec::new() }
    }
}

/// One strategy's evictions from one controller in one cycle, until their replacements are judged.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Move {
    pub workload: Workload,
    pub controller: Text,
    pub strategy: Text,
    pub at: i64,
    pub pods: u32,
    /// Empty for a renewal, which may land anywhere.
    pub origins: Vec<Text>,
    /// When the controller's newest pod was created. Later ones are replacements, so no two clocks are compared.
    pub newest: i64,
    /// The workload's live pods before the move.
    pub replicas: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Outcome {
    CameBack,
    NoBetter,
    Pending,
}

/// A workload that one strategy must leave alone for a while.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Hold {
    pub workload: Workload,
    pub strategy: Text,
    pub outcome: Outcome,
    /// Moves in a row that did not help.
    pub strikes: u32,
    pub until: i64,
}

impl fmt::Display for Hold {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let outcome = match self.outcome {
            Outcome::CameBack => "came back to the same node",
            Outcome::NoBetter => "landed on a node that is no better",
            Outcome::Pending => "stayed Pending",
        };
        let until = jiff::Timestamp::from_second(self.until).unwrap_or(jiff::Timestamp::MAX);
        write!(f, "a replacement {outcome}, so {} leaves {} alone until {until}", self.strategy, self.workload)
    }
}

impl History {
    pub const VERSION: u32 = 1;

    /// Refuses a damaged or newer history, which must then be left as it is.
    pub fn parse(json: &str) -> Result<Self, String> {
        #[derive(Deserialize)]
        struct Versioned {
            version: u64,
        }
        let damaged = |error| format!("it is damaged ({error})");
        let Versioned { version } = serde_json::from_str(json).map_err(damaged)?;
        if version > Self::VERSION.into() {
            return Err(format!("its format version {version} is newer than {}", Self::VERSION));
        }
        serde_json::from_str(json).map_err(damaged)
    }

    pub fn evictions_in_last_minute(&self, now: i64) -> u32 {
        self.recent
            .iter()
            .filter(|(at, _)| now.saturating_sub(*at) <= 60)
            .fold(0, |sum, (_, pods)| sum.saturating_add(*pods))
    }

    /// Remembers evictions that happened, or may have.
    pub fn record(&mut self, snapshot: &Snapshot, policy: &Policy, evictions: &[Eviction], now: i64) {
        self.recent.retain(|(at, _)| now.saturating_sub(*at) <= 60);
        if evictions.is_empty() {
            return;
        }
        self.recent.push((now, evictions.len() as u32));
        let (mut newest, mut live) = (HashMap::<_, i64>::default(), HashMap::<_, u32>::default());
        for (group, entry) in (0..).zip(&snapshot.groups) {
            let Some((controller, workload)) = entry.template.controller().zip(entry.template.workload()) else {
                continue;
            };
            let pods = || snapshot.pods_of(group).iter().map(|pod| snapshot.pod(*pod));
            let known = newest.entry((&entry.template.namespace, &controller.name)).or_insert(i64::MIN);
            *known = pods().map(|pod| pod.created).fold(*known, i64::max);
            *live.entry(workload).or_default() += pods().filter(|pod| pod.is_live()).count() as u32;
        }
        let mut moves = BTreeMap::new();
        for eviction in evictions.iter().filter(|eviction| !snapshot.row(eviction.pod).finished) {
            let (pod, strategy) = (snapshot.pod(eviction.pod), &policy.slots[eviction.slot].plugin);
            let Some((controller, workload)) = pod.template.controller().zip(pod.template.workload()) else { continue };
            let entry = moves.entry((&pod.template.namespace, &controller.name, strategy)).or_insert_with(|| Move {
                controller: controller.name.clone(),
                strategy: strategy.clone(),
                at: now,
                pods: 0,
                origins: Vec::new(),
                newest: newest[&(&pod.template.namespace, &controller.name)],
                replicas: live[&workload],
                workload,
            });
            entry.pods += 1;
            if !eviction.renews && entry.origins.len() < MAX_ORIGINS && !entry.origins.contains(&pod.node) {
                entry.origins.push(pod.node.clone());
            }
        }
        self.moves.extend(moves.into_values());
        self.bound();
    }

    fn bound(&mut self) {
        self.holds.sort_by_key(|hold| hold.until);
        while serde_json::to_vec(self).is_ok_and(|json| json.len() > MAX_BYTES) {
            if self.moves.is_empty() {
                self.holds.drain(..self.holds.len().div_ceil(4));
            }
            self.moves.drain(..self.moves.len().div_ceil(4));
        }
    }
}

type Subject = (Workload, Text);

/// The history during one plan.
#[derive(Debug)]
pub struct Breaker {
    settings: policy::Breaker,
    now: i64,
    open: Vec<Move>,
    recent: Vec<(i64, u32)>,
    replicas_before: HashMap<Workload, u32>,
    holds: BTreeMap<Subject, Hold>,
    /// Where replacements have just landed. They helped, unless the strategy now wants them gone from there.
    landed: HashMap<Subject, HashSet<Text>>,
    new_holds: Vec<Hold>,
}

impl Breaker {
    /// Judges the moves whose replacements can be seen.
    pub(crate) fn settle(history: &History, snapshot: &Snapshot, settings: policy::Breaker, now: i64) -> Self {
        let remembered = history
            .holds
            .iter()
            .filter(|hold| settings.enabled && now.saturating_sub(hold.until) < settings.max_backoff);
        let mut this = Self {
            settings,
            now,
            open: Vec::new(),
            recent: history.recent.clone(),
            replicas_before: HashMap::default(),
            holds: remembered.map(|hold| ((hold.workload.clone(), hold.strategy.clone()), hold.clone())).collect(),
            landed: HashMap::default(),
            new_holds: Vec::new(),
        };
        let (mut groups, mut expected) = (HashMap::<_, Vec<GroupId>>::default(), HashMap::<_, usize>::default());
        for step in &history.moves {
            groups.entry((&step.workload.namespace, &step.controller)).or_default();
            *expected.entry((&step.workload.namespace, &step.controller, step.newest)).or_default() +=
                step.pods as usize;
        }
        for (group, entry) in (0..).zip(&snapshot.groups).filter(|_| !history.moves.is_empty()) {
            let wanted = entry
                .template
                .controller()
                .and_then(|controller| groups.get_mut(&(&entry.template.namespace, &controller.name)));
            wanted.into_iter().for_each(|groups| groups.push(group));
        }
        for step in &history.moves {
            let siblings =
                groups[&(&step.workload.namespace, &step.controller)].iter().flat_map(|group| snapshot.pods_of(*group));
            let mut replacements: Vec<_> = siblings
                .map(|pod| snapshot.pod(*pod))
                .filter(|pod| pod.created > step.newest && pod.is_live())
                .collect();
            replacements.sort_by_key(|pod| (pod.created, &pod.name));
            // Any beyond these come from scaling up.
            let expected = expected[&(&step.workload.namespace, &step.controller, step.newest)];
            replacements.truncate(expected);
            this.judge(step, &replacements, expected);
        }
        this
    }

    fn judge(&mut self, step: &Move, replacements: &[&Pod], expected: usize) {
        let subject = (step.workload.clone(), step.strategy.clone());
        let mut waiting = replacements.iter().filter(|pod| pod.node.is_empty());
        if replacements.iter().any(|pod| step.origins.contains(&pod.node)) {
            self.strike(subject, Outcome::CameBack);
        } else if waiting.clone().any(|pod| self.now.saturating_sub(pod.created) >= self.settings.pending_after) {
            self.strike(subject, Outcome::Pending);
        } else if replacements.len() == expected && waiting.next().is_none() {
            let nodes = replacements.iter().filter(|_| !step.origins.is_empty()).map(|pod| pod.node.clone());
            self.landed.entry(subject).or_default().extend(nodes);
        } else if self.now.saturating_sub(step.at) < MOVE_LIFETIME + self.settings.pending_after {
            let before = self.replicas_before.entry(step.workload.clone()).or_default();
            *before = step.replicas.max(*before);
            self.open.push(step.clone());
        }
    }

    fn strike(&mut self, subject: Subject, outcome: Outcome) {
        let earlier = self.holds.get(&subject);
        if !self.settings.enabled || earlier.is_some_and(|hold| hold.until > self.now) {
            return;
        }
        let strikes = earlier.map_or(0, |hold| hold.strikes);
        let length = self.settings.backoff.saturating_mul(1 << strikes.min(40)).min(self.settings.max_backoff);
        let hold = Hold {
            workload: subject.0.clone(),
            strategy: subject.1.clone(),
            outcome,
            strikes: strikes.saturating_add(1),
            until: self.now + length,
        };
        self.new_holds.push(hold.clone());
        self.holds.insert(subject, hold);
    }

    /// Whether there is nothing to look up, which is nearly always.
    pub(crate) fn is_idle(&self) -> bool {
        self.holds.is_empty() && self.landed.is_empty()
    }

    /// Notes that `strategy` wants a pod of the workload off `node`.
    pub(crate) fn moving_again(&mut self, workload: &Workload, strategy: &Text, node: &Text) {
        let subject = (workload.clone(), strategy.clone());
        if self.landed.get(&subject).is_some_and(|nodes| nodes.contains(node)) {
            self.strike(subject, Outcome::NoBetter);
        }
    }

    pub(crate) fn hold(&self, workload: &Workload, strategy: &Text) -> Option<&Hold> {
        self.holds.get(&(workload.clone(), strategy.clone())).filter(|hold| hold.until > self.now)
    }

    pub(crate) fn replicas_before(&self, workload: &Workload) -> u32 {
        self.replicas_before.get(workload).copied().unwrap_or(0)
    }

    /// The history to keep, and the holds that began in this plan. A move that helped clears the strikes.
    pub(crate) fn finish(mut self) -> (History, Vec<Hold>) {
        self.holds.retain(|subject, hold| hold.until > self.now || !self.landed.contains_key(subject));
        let mut history = History {
            moves: self.open,
            holds: self.holds.into_values().collect(),
            recent: self.recent,
            ..History::default()
        };
        history.bound();
        (history, self.new_holds)
    }
}
