//! Policies: read in any form ([`Draft`]), then checked against their plugins ([`Policy`]).

mod compile;
mod conflicts;
mod coverage;
mod drains;
mod editor;
pub mod evictor;
mod guards;
mod manual;
mod moves;
mod named_queries;
pub mod operator;
mod point;
mod prices;
mod profile;
pub mod settings;
mod slot;
mod source;
mod strays;
mod traits;
mod usage;
mod v1alpha1;
mod v1alpha1_params;
mod v1alpha2;
mod values;
pub mod window;

use std::{collections::BTreeSet, time::Duration};

pub use drains::Drains;
pub use editor::editor_schema;
pub use manual::Manual;
pub use moves::Moves;
pub use named_queries::expand_query;
pub use point::Point;
pub use prices::{NodePrices, Prices};
use serde_json::Value;
pub use slot::{Observed, Scope, Slot};
pub use source::Draft;
pub use traits::{Trait, Traits, Unit};
pub use usage::{MaxUsage, Reliance, UsagePolicy, UsageSource};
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
    record::PluginStores,
    snapshot::Snapshot,
};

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
    /// What it says of its ways with them.
    pub traits: Traits,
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
    pub fn without_limits(&self) -> Self {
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
        self.slots.iter().any(|slot| slot.acts_with(Trait::Packs))
    }

    /// Lets the strategies evict that are only observed for such a cause.
    pub fn arm(&mut self, is_such: impl Fn(Observed) -> bool) {
        for slot in &mut self.slots {
            slot.observed.take_if(|observed| is_such(*observed));
        }
        slot::suit_usage(&mut self.usage, &self.slots, self.moves.steer);
    }

    /// What the slot's store is kept under.
    pub fn store_name(&self, slot: &Slot) -> String {
        PluginStores::name(&self.profile(slot).name, &slot.plugin)
    }

    /// Those of all slots that have a store, each once.
    pub fn store_names(&self) -> Vec<String> {
        let storing = self.slots.iter().filter(|slot| slot.needs.store);
        Vec::from_iter(BTreeSet::from_iter(
            storing.map(|slot| self.store_name(slot)),
        ))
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

    /// Whether the host checks fit for each of the slot's proposals, in a group or not.
    pub(crate) fn checks_fit_for(&self, slot: &Slot) -> bool {
        self.moves.are_on()
            || self.usage.is_limited
            || slot.has(Trait::NeedsFit)
            || self.profile(slot).evictor.node_fit
    }

    /// Whether the host checks fit for any pod: for a strategy, a group or a drain.
    pub fn checks_fit(&self) -> bool {
        let is_checked = |slot| self.checks_fit_for(slot) || slot.has(Trait::ProposesGroups);
        self.moves.are_on() || self.drains.is_some() || self.slots.iter().any(is_checked)
    }

    /// Whether anything may ask where a pod fits: the host, or any plugin that has not said otherwise.
    pub fn may_ask_about_fit(&self) -> bool {
        self.checks_fit() || !self.slots.iter().all(|slot| slot.has(Trait::IgnoresFit))
    }

    /// Whether usage bears on the slot's moves, and whether it must then be known.
    pub(crate) fn reliance_on_usage(&self, slot: &Slot) -> Reliance {
        match self.usage.source {
            UsageSource::None => Reliance::None,
            _ => slot.reliance(self.moves.steer).max(self.usage.reliance),
        }
    }

    /// Whether it would read no usage but for an observed strategy.
    pub fn reads_usage_only_to_observe(&self) -> bool {
        let mut reliances = self.slots.iter().map(|slot| self.reliance_on_usage(slot));
        self.usage.reliance == Reliance::None && reliances.any(|own| own != Reliance::None)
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
