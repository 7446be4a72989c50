//! Tells a policy that has come to rest from one that is only held back, and moves the clock past the hold.

use foldhash::HashSet;
use jiff::{SignedDuration, Timestamp};

use crate::{
    base::{duration, text::Text},
    decision::{Cause, Purpose},
    plan::Plan,
    policy::window::Schedule,
};

/// Why a profile's moving nothing proves nothing.
#[derive(Clone, Debug, thiserror::Error)]
enum Obstacle {
    #[error("{0}")]
    Skipped(&'static str),
    #[error("{0} failed")]
    Failed(Text),
    #[error("evictions are paused")]
    Paused,
    #[error("{0} is only observed; --armed simulates it as if it could evict")]
    Observed(Text),
    #[error("a limit keeps {0} from acting")]
    Limit(Text),
    #[error("its windows never open")]
    NeverOpen,
    #[error("its window is closed; simulate more cycles")]
    Closed,
    /// With the seconds until that ends.
    #[error("minPodAge or a filter holds pods back for {}; simulate more cycles", duration::short(*.0))]
    Delayed(i64),
}

/// Follows each profile since the last plan that moved a pod.
pub(super) struct Patience {
    /// `None` once the profile has had its chance, and has not taken it.
    obstacles: Vec<Option<Obstacle>>,
    has_just_moved: bool,
    /// reseat's own namespace.
    home: String,
}

/// When the profile may next evict: at all, or in one of the namespaces whose own windows have kept a pod.
fn next_opening(plan: &Plan, profile: usize, from: Timestamp) -> Option<Timestamp> {
    let Plan {
        snapshot, policy, ..
    } = plan;
    let schedules = policy.schedules(&policy.profiles[profile]);
    let kept = plan.refused.iter().filter(|refusal| {
        refusal.cause == Cause::Window && policy.slots[refusal.slot].profile == profile
    });
    let namespaces: HashSet<_> = kept
        .map(|refusal| snapshot.group(refusal.pod).namespace)
        .collect();
    if namespaces.is_empty() {
        return Schedule::next_opening(&schedules, from);
    }
    let openings = namespaces.into_iter().filter_map(|namespace| {
        let own = policy
            .schedule
            .of_namespace(&snapshot.namespaces[namespace].1)
            .ok()?;
        Schedule::next_opening(&Vec::from_iter(schedules.iter().copied().chain(&own)), from)
    });
    openings.min()
}

impl Patience {
    pub fn new(home: &str) -> Self {
        Self {
            obstacles: Vec::new(),
            has_just_moved: true,
            home: home.into(),
        }
    }

    pub fn observe(&mut self, plan: &Plan) {
        let is_a_new_rest = self.has_just_moved;
        self.has_just_moved = plan
            .evictions
            .iter()
            .any(|eviction| eviction.purpose != Purpose::Renew);
        let profiles = 0..plan.policy.profiles.len();
        self.obstacles = Vec::from_iter(profiles.map(|profile| {
            let has_had_its_chance = !is_a_new_rest && self.obstacles[profile].is_none();
            if self.has_just_moved || has_had_its_chance {
                None
            } else {
                self.obstacle(plan, profile)
            }
        }));
    }

    fn obstacle(&self, plan: &Plan, profile: usize) -> Option<Obstacle> {
        let Plan {
            snapshot, policy, ..
        } = plan;
        let is_own = |slot: usize| policy.slots[slot].profile == profile;
        let plugin = |slot: usize| policy.slots[slot].plugin.clone();
        let refusals = || plan.refused.iter().filter(|refusal| is_own(refusal.slot));
        if let Some(why) = plan.skipped {
            return Some(Obstacle::Skipped(why));
        }
        if let Some(run) = plan
            .runs
            .iter()
            .find(|run| is_own(run.slot) && run.failure.is_some())
        {
            return Some(Obstacle::Failed(plugin(run.slot)));
        }
        if policy.is_paused(snapshot, &self.home)
            || refusals().any(|refusal| refusal.cause == Cause::Paused)
        {
            return Some(Obstacle::Paused);
        }
        match next_opening(plan, profile, plan.now) {
            None => return Some(Obstacle::NeverOpen),
            Some(opening) if opening > plan.now => return Some(Obstacle::Closed),
            Some(_) => {}
        }
        if let Some(eviction) = plan
            .observed
            .iter()
            .find(|eviction| is_own(eviction.slot) && eviction.purpose != Purpose::Renew)
        {
            return Some(Obstacle::Observed(plugin(eviction.slot)));
        }
        let youngest = snapshot
            .pods
            .iter()
            .filter(|pod| pod.is_live())
            .filter_map(|pod| pod.started)
            .max();
        let min_age = policy.profiles[profile].evictor.min_age_seconds;
        let until_old = youngest.zip(min_age).map(|(started, age)| {
            started
                .saturating_add(age)
                .saturating_sub(plan.now.as_second())
        });
        let holds = refusals()
            .filter_map(|refusal| Some(i64::from(refusal.objection.as_ref()?.hold_seconds?)));
        if let Some(seconds) = holds.chain(until_old).max().filter(|seconds| *seconds > 0) {
            return Some(Obstacle::Delayed(seconds));
        }
        let acting: HashSet<_> = plan
            .evictions
            .iter()
            .chain(&plan.observed)
            .map(|eviction| eviction.slot)
            .collect();
        let starved =
            refusals().find(|refusal| refusal.cause.is_limit() && !acting.contains(&refusal.slot));
        starved.map(|refusal| Obstacle::Limit(plugin(refusal.slot)))
    }

    /// The time of the cycle after `plan`: `usual`, or later if a profile waits for that.
    pub fn next_time(&self, plan: &Plan, usual: Timestamp) -> Timestamp {
        let waits = self
            .obstacles
            .iter()
            .enumerate()
            .filter_map(|(profile, obstacle)| {
                let earliest = match obstacle {
                    Some(Obstacle::Closed) => usual,
                    Some(Obstacle::Delayed(seconds)) => usual.max(
                        plan.now
                            .checked_add(SignedDuration::from_secs(*seconds))
                            .ok()?,
                    ),
                    _ => return None,
                };
                next_opening(plan, profile, earliest)
            });
        waits.min().unwrap_or(usual)
    }

    /// Whether pods are moving, or only time may be keeping them from it.
    pub fn may_go_on(&self) -> bool {
        self.has_just_moved
            || self
                .obstacles
                .iter()
                .any(|obstacle| matches!(obstacle, Some(Obstacle::Closed | Obstacle::Delayed(_))))
    }

    /// Why the rest since the last move may not be the policy's own.
    pub fn doubts(&self) -> Vec<String> {
        let mut doubts = Vec::from_iter(self.obstacles.iter().flatten().map(ToString::to_string));
        doubts.sort();
        doubts.dedup();
        doubts
    }
}
