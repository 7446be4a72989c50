//! What the controller is told, and what it is given to work with.

use std::{path::PathBuf, sync::Arc, time::Duration};

use reseat_cluster::{Api, Clock, evict, lease, webhook};
use reseat_engine::{
    gate::Identity,
    policy::{Policy, operator::Resource},
    record::Record,
};
use tokio_util::sync::CancellationToken;

use crate::{
    Health,
    server::{Tls, Webhooks},
};

/// The settings that no policy changes.
#[derive(Clone, Debug)]
pub struct Config {
    /// False for a single cycle, whose result is the run's.
    pub repeats: bool,
    /// Between cycles. `None` leaves it to a KubeDescheduler.
    pub interval: Option<Duration>,
    /// Write nothing at all.
    pub dry_run: bool,
    /// For the answer to one eviction.
    pub eviction_timeout: Duration,
    /// Whether the EvictionsInBackground feature is on for every policy.
    pub in_background: bool,
    /// Of the ConfigMap, in reseat's own namespace.
    pub history_name: String,
    /// Where the API server reaches this process, for steering and drains.
    pub webhook: Option<webhook::Address>,
    /// Whether it only serves the requests of `reseat drain` or `reseat move`, and runs no cycle.
    pub is_a_command: bool,
    /// Where the snapshot of a cycle is kept in which a plugin failed.
    pub failed_cycle_file: Option<PathBuf>,
    /// `None` if this process always leads.
    pub election: Option<lease::Settings>,
}

impl Config {
    /// Whether the EvictionsInBackground feature is on under this policy.
    pub(crate) fn evicts_in_background(&self, policy: &Policy) -> bool {
        self.in_background
            || policy
                .resource
                .as_ref()
                .is_some_and(Resource::evicts_in_background)
    }

    pub(crate) fn evict_options(&self, policy: &Policy, record: &Record) -> evict::Options {
        evict::Options {
            grace_period_seconds: match &record.request {
                Some(request) => request.grace_period_seconds,
                None => policy.grace_period_seconds,
            },
            in_background: self.evicts_in_background(policy) || record.request.is_some(),
            timeout: self.eviction_timeout,
        }
    }
}

/// The controller's links to the outside, each of which a test can replace.
#[derive(Clone)]
pub struct Dependencies {
    /// The cluster.
    pub api: Api,
    /// Who is running.
    pub own: Identity,
    /// The time of day.
    pub clock: Clock,
    /// Ends the run.
    pub stop: CancellationToken,
    /// What the probes and the metrics are served from.
    pub health: Arc<Health>,
    /// The server's, which a KubeDescheduler can tighten.
    pub tls: Option<Arc<Tls>>,
    /// What the webhooks answer from. It also names the journal of moves.
    pub webhooks: Webhooks,
    /// Is told the log level that each loaded policy asks for.
    pub set_verbosity: fn(u8),
}
