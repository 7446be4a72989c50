//! `reseat run`: the only part that changes a cluster.
//!
//! The control loop follows the policy and starts a cycle when one is due, the caches are current
//! and this process leads. A cycle plans, and leaves a record for each eviction. The reconciler, a
//! task of its own, takes each record through its steps, between cycles too.

mod active_policy;
mod config;
mod control;
mod cycle;
mod failed_cycles;
mod feeds;
mod follower;
mod health;
mod interruption;
pub mod manual;
mod memory;
mod metrics;
mod node_events;
mod planner;
mod pulse;
mod reconciler;
mod registrar;
mod reporter;
pub mod server;
mod status;
mod summary;
mod timetable;
#[cfg(test)]
mod traits_tests;
mod undo;
mod warnings;
mod webhooks;

pub use config::{Config, Dependencies};
pub use control::{RunError, run};
pub use follower::PolicyFollower;
pub use health::Health;
pub use memory::watch_memory;
pub use undo::undo_moves;
use webhooks::{HeldEvictions, PendingReplacements};
