//! Plays a plan out many times, to find replacements that some order of arrival leaves Pending.
//!
//! The gate places one replacement after another on a node of its choice. The scheduler does
//! neither: replacements come in any order, and each takes whichever node scores best.

use fastrand::Rng;
use foldhash::HashSet;

use super::Placement;
use crate::snapshot::{NodeId, PodId};

/// About how many arrivals are played in all, which bounds the time for a large plan.
const ARRIVALS: usize = 20_000;
const FEWEST_TRIALS: usize = 6;
const MOST_TRIALS: usize = 600;
/// How many fitting nodes one arrival chooses from, and how many are tried to find more than one.
const CHOICES: usize = 8;
const NODES_TRIED: usize = 64;

/// One eviction of the plan.
#[derive(Clone, Copy, Debug)]
pub struct Leaver {
    /// The pod that goes.
    pub pod: PodId,
    /// Whether a new pod comes for it.
    pub is_replaced: bool,
    /// Whether the plan promises that one a node.
    pub is_promised: bool,
}

/// When replacements come.
#[derive(Clone, Copy, PartialEq)]
enum Timing {
    /// Once every evicted pod has gone.
    Late,
    /// After the last eviction, while every evicted pod still terminates.
    Early,
    /// Each before the next eviction, while every evicted pod still terminates.
    Prompt,
}

/// Which fitting node a replacement takes.
#[derive(Clone, Copy)]
enum Choice {
    Emptiest,
    Any,
    Fullest,
}

struct Trial<'a> {
    placement: &'a mut Placement,
    dice: &'a mut Rng,
    choice: Choice,
    pending: Vec<PodId>,
    /// Whether any arrival of any trial has had only a few nodes to choose from.
    is_tight: &'a mut bool,
}

impl Placement {
    /// The promised pods whose replacements stay Pending, in the first trial that has any. The leavers
    /// must be where the snapshot has them, and are there again afterwards. The trials are seeded.
    pub fn rehearse(&mut self, leavers: &[Leaver]) -> Vec<PodId> {
        let promised: HashSet<_> = leavers
            .iter()
            .filter(|leaver| leaver.is_promised)
            .map(|leaver| leaver.pod)
            .collect();
        // A rule between pods can be met anew on a node that nothing has left.
        let is_rival = |pod: &PodId| {
            let rules = &self.snapshot.template(*pod).pod_rules;
            self.snapshot.pod(*pod).is_unschedulable()
                && !(rules.terms.is_empty() && rules.spread.is_empty())
        };
        let rivals: HashSet<_> = self.queue.waiting().filter(is_rival).collect();
        let arrivals = leavers.len() + rivals.len();
        if promised.is_empty() || arrivals == 1 {
            return Vec::new();
        }
        let mut dice = Rng::with_seed(0);
        let choices = [Choice::Emptiest, Choice::Any, Choice::Any, Choice::Fullest];
        let timings = [Timing::Late, Timing::Early, Timing::Prompt];
        let trials = (ARRIVALS / arrivals).clamp(FEWEST_TRIALS, MOST_TRIALS);
        let mut is_tight = false;
        let kinds = choices.into_iter().cycle().zip(timings.into_iter().cycle());
        for (played, (choice, timing)) in kinds.take(trials).enumerate() {
            if played == FEWEST_TRIALS && !is_tight {
                break;
            }
            let trial = Trial {
                placement: self,
                dice: &mut dice,
                choice,
                pending: Vec::new(),
                is_tight: &mut is_tight,
            };
            let mut stranded = trial.play(leavers, &rivals, timing);
            stranded.retain(|pod| promised.contains(pod));
            if !stranded.is_empty() {
                return stranded;
            }
        }
        Vec::new()
    }
}

impl Trial<'_> {
    fn play(mut self, leavers: &[Leaver], rivals: &HashSet<PodId>, timing: Timing) -> Vec<PodId> {
        let mut after_their_pods = Vec::new();
        for Leaver {
            pod, is_replaced, ..
        } in leavers
        {
            self.placement.relocate(*pod, None);
            self.placement.keep_room_of(*pod, 1);
            if !is_replaced {
                continue;
            }
            if timing == Timing::Late || !self.placement.snapshot.group(*pod).is_replaced_at_once()
            {
                after_their_pods.push(*pod);
            } else if timing == Timing::Early || !self.arrive(*pod) {
                self.pending.push(*pod);
            }
        }
        self.schedule_pending();
        let mut gone: Vec<_> = leavers.iter().map(|leaver| leaver.pod).collect();
        self.dice.shuffle(&mut gone);
        for pod in &gone {
            self.placement.keep_room_of(*pod, -1);
            self.placement.offer_room_of(*pod);
        }
        let rivals: Vec<_> = self
            .placement
            .queue
            .waiting()
            .filter(|pod| rivals.contains(pod))
            .collect();
        self.pending.extend(after_their_pods.iter().chain(&rivals));
        self.schedule_pending();
        for pod in gone.into_iter().chain(rivals) {
            self.placement.restore(pod);
        }
        self.pending
    }

    /// Tries the pending pods in a random order, and again for as long as one more finds a node.
    fn schedule_pending(&mut self) {
        loop {
            let mut queue = std::mem::take(&mut self.pending);
            self.dice.shuffle(&mut queue);
            let mut stuck = HashSet::default();
            for pod in &queue {
                let group = self.placement.snapshot.row(*pod).group;
                if stuck.contains(&group) || !self.arrive(*pod) {
                    stuck.insert(group);
                    self.pending.push(*pod);
                }
            }
            if self.pending.len() == queue.len() {
                return;
            }
        }
    }

    /// Puts the pod's replacement on a node, if any takes it.
    fn arrive(&mut self, pod: PodId) -> bool {
        let nodes = self.placement.snapshot.nodes.len();
        let first = self.dice.u32(..nodes.max(1) as u32) as usize;
        let probe = self.placement.probe(pod);
        let mut fitting = Vec::new();
        let mut untried = (first..nodes)
            .chain(0..first)
            .map(NodeId::from)
            .enumerate()
            .peekable();
        while let Some((_, node)) = untried.next_if(|(tried, _)| {
            fitting.len() < CHOICES && (*tried <= NODES_TRIED || fitting.is_empty())
        }) {
            if probe.misfit(node).is_none() {
                fitting.push(node);
            }
        }
        if !*self.is_tight {
            let more = untried.filter(|(_, node)| probe.misfit(*node).is_none());
            *self.is_tight = fitting.len() + more.take(CHOICES - fitting.len()).count() < CHOICES;
        }
        let node = match self.choice {
            Choice::Emptiest => fitting.into_iter().min_by_key(|node| probe.load(*node)),
            Choice::Fullest => fitting.into_iter().max_by_key(|node| probe.load(*node)),
            Choice::Any => fitting
                .get(self.dice.u32(..fitting.len().max(1) as u32) as usize)
                .copied(),
        };
        self.placement.relocate(pod, node);
        node.is_some()
    }
}
