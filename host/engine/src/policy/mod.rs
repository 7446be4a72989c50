//! Policies: read in any form ([`Draft`]), then checked against their plugins ([`Policy`]).

mod compile;
mod conflicts;
mod editor;
pub mod evictor;
pub mod operator;
mod profile;
pub mod settings;
mod source;
mod strays;
mod v1alpha1;
pub mod v1alpha2;
pub mod window;

use std::time::Duration;

pub use editor::editor_schema;
use serde_json::Value;
pub use source::Draft;

use self::{
    evictor::{Evictor, SYSTEM_CRITICAL_PRIORITY},
    settings::{GateNamespaces, Limits, Share},
    v1alpha2::SecretReference,
    window::Schedule,
};
use crate::{
    needs::Needs,
    problem::{Problem, Problems},
    selector::Selector,
    snapshot::Snapshot,
    text::Text,
};

/// Where a plugin runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Point {
    Deschedule,
    Balance,
    Filter,
    PreEvictionFilter,
}

impl Point {
    pub const ALL: [Self; 4] = [Self::Deschedule, Self::Balance, Self::Filter, Self::PreEvictionFilter];

    pub fn name(self) -> &'static str {
        match self {
            Self::Deschedule => "deschedule",
            Self::Balance => "balance",
            Self::Filter => "filter",
            Self::PreEvictionFilter => "preEvictionFilter",
        }
    }

    pub fn is_filter(self) -> bool {
        matches!(self, Self::Filter | Self::PreEvictionFilter)
    }
}

/// What a plugin says of itself.
#[derive(Clone, Debug)]
pub struct Description {
    pub name: String,
    pub version: String,
    pub summary: String,
    pub points: Vec<Point>,
    pub args_schema: Value,
    pub built_in: bool,
}

/// A plugin's answer to its arguments.
#[derive(Debug, Default)]
pub struct Configured {
    pub needs: Needs,
    /// With paths that lead from `args`.
    pub problems: Vec<Problem>,
}

/// The plugins that a policy can name.
pub trait Catalog {
    fn descriptions(&self) -> Vec<&Description>;
    /// An error means that the plugin itself failed.
    fn configure(&self, name: &str, args: &str, limits: Limits) -> Result<Configured, String>;
}

/// One plugin, enabled at one point of one profile.
#[derive(Clone, Debug)]
pub struct Slot {
    pub profile: usize,
    pub plugin: Text,
    pub point: Point,
    /// As JSON.
    pub args: String,
    pub scope: Scope,
    pub needs: Needs,
    pub limits: Limits,
    /// Shared by all slots of the plugin.
    pub cap: Option<u64>,
    /// Set if its proposals evict nothing.
    pub observed: Option<Observed>,
}

/// Why a strategy is only observed.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Observed {
    ByChoice,
    /// The sandbox cannot tell a wrong proposal from a right one, so an external strategy needs a cap.
    Uncapped,
}

impl Observed {
    pub fn how_to_lift(self, plugin: &str) -> String {
        match self {
            Self::ByChoice => format!("to let it evict, remove `observe` from {plugin} under reseat.plugins"),
            Self::Uncapped => format!(
                "to let it evict, set maxEvictions for {plugin} under reseat.plugins, or maxNoOfPodsToEvictTotal"
            ),
        }
    }
}

/// A plugin's `namespaces` and `labelSelector` arguments.
#[derive(Clone, Debug, Default)]
pub struct Scope {
    pub include: Vec<String>,
    pub exclude: Vec<String>,
    pub selector: Selector,
}

impl Scope {
    pub fn admits_namespace(&self, name: &str) -> bool {
        (self.include.is_empty() || self.include.iter().any(|listed| listed == name))
            && !self.exclude.iter().any(|listed| listed == name)
    }
}

#[derive(Clone, Debug)]
pub struct Profile {
    pub name: Text,
    pub evictor: Evictor,
    pub schedule: Option<Schedule>,
    /// Where the evictor's arguments stand in the file.
    evictor_path: String,
}

/// The loop breaker's times, in seconds.
#[derive(Clone, Copy, Debug)]
pub struct Breaker {
    pub enabled: bool,
    pub backoff: i64,
    pub max_backoff: i64,
    pub pending_after: i64,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Prometheus {
    /// `None` for OpenShift's Route.
    pub url: Option<url::Url>,
    pub token: Option<SecretReference>,
    pub ca_file: Option<String>,
    pub timeout: Duration,
    pub max_reply_bytes: usize,
}

/// A policy that has passed every check that needs no cluster.
#[derive(Clone, Debug)]
pub struct Policy {
    /// In v1alpha2 form.
    pub document: Value,
    pub resource: Option<operator::Resource>,
    pub profiles: Vec<Profile>,
    /// Filters, then every profile's deschedule plugins, then every profile's balance plugins.
    pub slots: Vec<Slot>,
    pub node_selector: Selector,
    pub total_limit: Option<u64>,
    pub node_limit: Option<u64>,
    pub namespace_limit: Option<u64>,
    pub grace_period_seconds: Option<i64>,
    pub failure_events: bool,
    pub prometheus: Option<Prometheus>,
    pub namespaces: GateNamespaces,
    pub max_unavailable: Option<Share>,
    pub per_minute: Option<u32>,
    pub paused: bool,
    pub schedule: Schedule,
    pub breaker: Breaker,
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

    pub fn profile(&self, slot: &Slot) -> &Profile {
        &self.profiles[slot.profile]
    }
}

impl Evictor {
    /// The priority from which pods are protected.
    pub fn threshold(&self, snapshot: &Snapshot) -> Result<i32, String> {
        let name = self.priority.name.as_str();
        match (self.priority.value, snapshot.priority_classes.get(name)) {
            (Some(value), _) => Ok(value),
            _ if name.is_empty() => Ok(SYSTEM_CRITICAL_PRIORITY),
            (_, Some(value)) if *value <= SYSTEM_CRITICAL_PRIORITY => Ok(*value),
            (_, Some(value)) => Err(format!(
                "PriorityClass {name} has the value {value}; name one of at most {SYSTEM_CRITICAL_PRIORITY}"
            )),
            (_, None) => Err(format!("the cluster has no PriorityClass {name:?}; create it, or give a value")),
        }
    }
}
