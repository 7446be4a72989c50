//! `reseat run`: the only part that changes a cluster.
//!
//! The control loop follows the policy and starts a cycle when one is due, the caches are current
//! and this process leads. The planner decides. The executor, a task of its own, owns the journal
//! and checks each eviction against the cache again before it sends it. It also drives the open
//! moves, between cycles too.

mod config;
mod control;
mod cycle;
mod executor;
mod expectations;
mod feeds;
mod follower;
mod health;
mod interruption;
mod metrics;
mod migrations;
mod planner;
mod reporter;
pub mod server;
mod status;
mod steering;
mod summary;
mod timetable;
mod undo;
mod warnings;

pub use config::{Config, Surroundings};
pub use control::{RunError, run};
pub use expectations::Expectations;
pub use follower::PolicyFollower;
pub use health::Health;
pub use undo::undo_moves;
