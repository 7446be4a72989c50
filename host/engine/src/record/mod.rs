//! What reseat stores between cycles. This is data only; the layer `eviction` judges it.
//!
//! Times are seconds since the epoch.

mod backoff;
mod eviction;
mod history;
mod last_cycle;
mod log;
mod mark;
mod merge;
mod plugin_stores;
mod request;
mod savings;
mod status;
#[cfg(test)]
mod tests;
mod v1;
mod versioned;

pub use backoff::Backoff;
pub use eviction::{Basis, Membership, Method, Record};
pub use history::{History, OpenMoves};
pub use last_cycle::LastCycle;
pub use log::EvictionLog;
pub use mark::Mark;
pub use merge::{merge, merge_logs};
pub use plugin_stores::{Entries, PluginStores};
pub use request::{Request, Trigger};
pub use savings::{Emptying, NodeState, Saved, SavingsLog};
pub use status::{EndReason, Outcome, Phase};
pub use versioned::UnreadableHistory;
