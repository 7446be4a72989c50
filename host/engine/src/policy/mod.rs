//! Policies: read in any form ([`Draft`]), then checked against their plugins ([`Policy`]).

mod compile;
mod conflicts;
mod coverage;
mod drains;
mod editor;
mod evacuating;
pub mod evictor;
mod guards;
mod manual;
mod moves;
mod named_queries;
pub mod operator;
mod prices;
mod profile;
pub mod settings;
mod source;
mod strays;
mod usage;
mod v1alpha1;
mod v1alpha1_params;
mod v1alpha2;
mod values;
pub mod window;

use std::time::Duration;

pub use drains::Drains;
pub use editor::editor_schema;
pub use manual::Manual;
pub use moves::Moves;
pub use named_queries::expand_query;
pub use prices::{NodePrices, Prices};
use serde_json::Value;
pub use source::Draft;
pub use usage::{MaxUsage, UsagePolicy, UsageSource};
pub use v1alpha2::API_VERSION;

use self::{
    evictor::Evictor,
    settings::{GateNamespaces, Limits, SecretReference, Share},
    window::Schedule,
};
use crate::{
    base::{
        problem::{Problem, Problems},
        selector::Selector,
        text::Text,
    },
    object::needs::Needs,
    snapshot::Snapshot,
};

/// The built-ins that empty nodes, and those that propose groups.
const PACK: [&str; 2] = ["ConsolidateNodes", "HighNodeUtilization"];
const GROUP: [&str; 2] = ["ConsolidateNodes", "MakeRoomForPendingPods"];

/// Where a plugin runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, strum::VariantArray)]
pub enum Point {
    /// A strategy that judges pods one by one.
    Deschedule,
    /// A strategy that judges how pods are spread. These run after all of the former.
    Balance,
    /// A filter whose objections strategies can see.
    Filter,
    /// A filter that is asked when a pod is proposed.
    PreEvictionFilter,
}

impl Point {
    /// As a policy spells it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Deschedule => "deschedule",
            Self::Balance => "balance",
            Self::Filter => "filter",
            Self::PreEvictionFilter => "preEvictionFilter",
        }
    }

    /// Whether plugins here protect pods rather than propose them.
    pub fn is_filter(self) -> bool {
        matches!(self, Self::Filter | Self::PreEvictionFilter)
    }
}

/// What a plugin says of itself.
#[derive(Clone, Debug)]
pub struct Description {
    /// As a policy spells it.
    pub name: String,
    /// Free text.
    pub version: String,
    /// One line.
    pub summary: String,
    /// Where it may be enabled. Never empty.
    pub points: Vec<Point>,
    /// JSON Schema of its arguments.
    pub args_schema: Value,
    /// Whether it is part of the binary, and so needs no grant or cap.
    pub built_in: bool,
}

/// A plugin's answer to its arguments.
#[derive(Debug, Default)]
pub struct Configured {
    /// What the snapshot must hold for these arguments.
    pub needs: Needs,
    /// With paths that lead from `args`.
    pub problems: Vec<Problem>,
}

/// The plugins that a policy can name.
pub trait Catalog {
    /// One for each plugin.
    fn descriptions(&self) -> Vec<&Description>;
    /// An error means that the plugin itself failed.
    fn configure(&self, name: &str, args: &str, limits: Limits) -> Result<Configured, String>;
}

/// One plugin, enabled at one point of one profile.
#[derive(Clone, Debug)]
pub struct Slot {
    /// Its position in the policy's profiles.
    pub profile: usize,
    /// The plugin's name.
    pub plugin: Text,
    /// False for a plugin with a source, whatever its name.
    pub is_built_in: bool,
    /// Where it is enabled.
    pub point: Point,
    /// As JSON.
    pub args: String,
    /// Which pods it looks at.
    pub scope: Scope,
    /// What the snapshot must hold for it.
    pub needs: Needs,
    /// For each call.
    pub limits: Limits,
    /// Shared by all slots of the plugin.
    pub cap: Option<u64>,
    /// Set if its proposals evict nothing.
    pub observed: Option<Observed>,
}

impl Slot {
    /// Whether it is one of these built-ins. What the host knows of them says nothing of a namesake.
    pub fn is_one_of(&self, built_ins: &[&str]) -> bool {
        self.is_built_in && built_ins.contains(&&*self.plugin)
    }

    /// Whether its plugin is a built-in that proposes groups.
    pub(crate) fn is_known_for_groups(&self) -> bool {
        self.is_one_of(&GROUP)
    }

    /// Whether it empties nodes.
    pub(crate) fn packs(&self) -> bool {
        self.is_one_of(&PACK)
    }

    /// Whether it moves pods off nodes whose usage is too high.
    pub(crate) fn relieves(&self) -> bool {
        self.is_one_of(&["RelieveHotNodes"])
    }

    /// Whether it moves pods for the sake of Pending ones.
    pub fn makes_room(&self) -> bool {
        self.is_one_of(&["MakeRoomForPendingPods"])
    }

    /// Whether its plugin is a built-in that says the same of a workload if no other is in its scope.
    pub(crate) fn judges_each_workload_alone(&self) -> bool {
        const SUCH: [&str; 8] = [
            "PodLifeTime",
            "RemoveDuplicates",
            "RemoveFailedPods",
            "RemovePodsHavingTooManyRestarts",
            "RemovePodsViolatingInterPodAntiAffinity",
            "RemovePodsViolatingNodeAffinity",
            "RemovePodsViolatingNodeTaints",
            "RemovePodsViolatingTopologySpreadConstraint",
        ];
        self.is_one_of(&SUCH)
    }
}

/// Why a strategy is only observed.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Observed {
    /// The policy says `observe`.
    ByChoice,
    /// The sandbox cannot tell a wrong proposal from a right one, so an external strategy needs a cap.
    Uncapped,
}

impl Observed {
    /// The setting that would let it evict, as a sentence.
    pub fn how_to_lift(self, plugin: &str) -> String {
        match self {
            Self::ByChoice => {
                format!("to let it evict, remove `observe` from {plugin} under reseat.plugins")
            }
            Self::Uncapped => {
                format!("to let it evict, set maxEvictions for {plugin} under reseat.plugins")
            }
        }
    }
}

/// A plugin's `namespaces` and `labelSelector` arguments.
#[derive(Clone, Debug, Default)]
pub struct Scope {
    /// If not empty, only these namespaces.
    pub include: Vec<String>,
    /// Never these namespaces.
    pub exclude: Vec<String>,
    /// Only pods that match.
    pub selector: Selector,
}

impl Scope {
    /// Whether the namespace is within `include` and `exclude`.
    pub fn admits_namespace(&self, name: &str) -> bool {
        (self.include.is_empty() || self.include.iter().any(|listed| listed == name))
            && !self.exclude.iter().any(|listed| listed == name)
    }
}

/// A set of plugins with protections of its own.
#[derive(Clone, Debug)]
pub struct Profile {
    /// May be empty, and need not be unique.
    pub name: Text,
    /// What it protects.
    pub evictor: Evictor,
    /// Its own windows, which apply as well as the policy's.
    pub schedule: Option<Schedule>,
    /// Where the evictor's arguments stand in the file.
    evictor_path: String,
}

/// The loop breaker's times, in seconds.
#[derive(Clone, Copy, Debug)]
pub struct BreakerTimes {
    /// False leaves every workload free to move.
    pub enabled: bool,
    /// The first hold. Each further one is twice as long.
    pub backoff: i64,
    /// The longest hold.
    pub max_backoff: i64,
    /// How long a replacement may take to get a node and become Ready.
    pub pending_after: i64,
}

impl BreakerTimes {
    /// The default of `pending_after`.
    pub const USUAL_PENDING_AFTER: i64 = 120;
}

/// The server that queries go to.
#[derive(Clone, Debug, PartialEq)]
pub struct Prometheus {
    /// `None` for OpenShift's Route.
    pub url: Option<url::Url>,
    /// The Secret with its bearer token.
    pub token: Option<SecretReference>,
    /// Further certificates to trust.
    pub ca_file: Option<String>,
    /// For one query.
    pub timeout: Duration,
    /// For one reply.
    pub max_reply_bytes: usize,
}

/// A policy that has passed every check that needs no cluster.
#[derive(Clone, Debug)]
pub struct Policy {
    /// In v1alpha2 form.
    pub document: Value,
    /// In the form that it was found in.
    pub as_written: Value,
    /// The KubeDescheduler that it was expanded from, if any.
    pub resource: Option<operator::Resource>,
    /// In the order written.
    pub profiles: Vec<Profile>,
    /// Filters, then every profile's deschedule plugins, then every profile's balance plugins.
    pub slots: Vec<Slot>,
    /// Only pods on matching nodes are evicted.
    pub node_selector: Selector,
    /// For one cycle.
    pub total_limit: Option<u64>,
    /// For one node in one cycle.
    pub node_limit: Option<u64>,
    /// For one namespace in one cycle.
    pub namespace_limit: Option<u64>,
    /// `None` for each pod's own. Never negative.
    pub grace_period_seconds: Option<i64>,
    /// Whether a failed eviction gets an event.
    pub failure_events: bool,
    /// `None` without such a metrics provider.
    pub prometheus: Option<Prometheus>,
    /// Where any strategy may evict.
    pub namespaces: GateNamespaces,
    /// How many replicas of a workload may be down.
    pub max_unavailable: Option<Share>,
    /// How many replicas of a workload must stay Ready.
    pub min_available: Option<Share>,
    /// Whether pods that run to completion may be moved.
    pub evicts_running_jobs: bool,
    /// Whether and how pods are moved.
    pub moves: Moves,
    /// `None` unless other people's evictions are held.
    pub drains: Option<Drains>,
    /// How usage is read, and how far it may go.
    pub usage: UsagePolicy,
    /// `None` if it names none.
    pub prices: Option<Prices>,
    /// Set for `reseat drain` and `reseat move`.
    pub manual: Option<Manual>,
    /// The most evictions in any 60 seconds.
    pub per_minute: Option<u32>,
    /// Whether nothing may be evicted.
    pub paused: bool,
    /// When evictions may happen.
    pub schedule: Schedule,
    /// How the loop breaker judges and holds.
    pub breaker: BreakerTimes,
    /// Of all plugins together.
    pub needs: Needs,
    /// Holds the file's name and the warnings.
    pub problems: Problems,
}

impl Policy {
    /// The checks that need a cluster. The result holds only their warnings.
    pub fn check(&self, snapshot: &Snapshot) -> Result<Problems, Problems> {
        let mut problems = self.problems.clone();
        problems.warnings.clear();
        for profile in &self.profiles {
            let path = if self.resource.is_some() {
                operator::PRIORITY_CLASS_PATH.into()
            } else {
                format!("{}.priorityThreshold.name", profile.evictor_path)
            };
            if !problems.errors.iter().any(|known| known.path == path) {
                problems.take(&path, profile.evictor.threshold(snapshot));
            }
        }
        if let Some(resource) = &self.resource {
            resource.check(&operator::Facts::of(snapshot), &mut problems);
        }
        problems.check().map(|()| problems)
    }

    /// Whether all evictions are paused, here or on `home`, which is reseat's own namespace.
    pub fn is_paused(&self, snapshot: &Snapshot, home: &str) -> bool {
        self.paused || snapshot.paused_namespaces().any(|name| *name == home)
    }

    /// The windows that bind one profile.
    pub fn schedules<'a>(&'a self, profile: &'a Profile) -> Vec<&'a Schedule> {
        [&self.schedule]
            .into_iter()
            .chain(&profile.schedule)
            .collect()
    }

    /// Whether it depends on how many replicas a workload wants and has.
    pub fn counts_replicas(&self) -> bool {
        self.max_unavailable.is_some() || self.min_available.is_some()
    }

    /// The same policy without its limits on how many pods go in a cycle or a minute.
    pub(crate) fn without_limits(&self) -> Self {
        let mut policy = Self {
            total_limit: None,
            node_limit: None,
            namespace_limit: None,
            per_minute: None,
            ..self.clone()
        };
        for slot in &mut policy.slots {
            slot.cap = None;
        }
        policy
    }

    /// Whether a strategy empties nodes, and so wants pods packed. An observed one empties none.
    pub fn packs(&self) -> bool {
        (self.slots.iter()).any(|slot| slot.packs() && slot.observed.is_none())
    }

    /// Whether a person has said that nothing but a budget keeps a pod.
    pub fn is_forced(&self) -> bool {
        self.manual.as_ref().is_some_and(|manual| manual.is_forced)
    }

    /// The same policy with that said.
    pub fn forced(&self) -> Self {
        let manual = Manual {
            is_forced: true,
            ..self.manual.clone().unwrap_or_default()
        };
        Self {
            manual: Some(manual),
            ..self.clone()
        }
    }

    /// Whether it moves a pod that somebody asks it to.
    pub fn takes_requests(&self) -> bool {
        self.moves.surge || self.drains.is_some()
    }

    /// Whether the host checks fit for any pod: for `nodeFit`, or for moves, drains, groups or usage.
    pub fn checks_fit(&self) -> bool {
        self.moves.are_on()
            || self.usage.is_limited
            || self.slots.iter().any(Slot::relieves)
            || self.drains.is_some()
            || self.slots.iter().any(Slot::is_known_for_groups)
            || self.profiles.iter().any(|profile| profile.evictor.node_fit)
    }

    /// Whether anything may ask where a pod fits: the host, or any plugin but those known not to.
    pub fn may_ask_about_fit(&self) -> bool {
        const NEVER_ASK: [&str; 5] = [
            "PodLifeTime",
            "RemoveFailedPods",
            "RemovePodsHavingTooManyRestarts",
            "RemovePodsViolatingInterPodAntiAffinity",
            "RemovePodsViolatingNodeTaints",
        ];
        self.checks_fit() || self.slots.iter().any(|slot| !slot.is_one_of(&NEVER_ASK))
    }

    /// The Prometheus to read usage over time from, if that is wanted.
    pub fn source_of_series(&self) -> Option<&Prometheus> {
        let is_wanted = self.needs.expected_usage && self.usage.source == UsageSource::Prometheus;
        self.prometheus.as_ref().filter(|_| is_wanted)
    }

    /// The profile that the slot belongs to.
    pub fn profile(&self, slot: &Slot) -> &Profile {
        &self.profiles[slot.profile]
    }
}
