//! The only way to an eviction. The gate answers each proposal at once, and keeps the plan so far.

mod census;
mod checks;
mod conditions;
mod context;
mod ledger;
mod own;
mod proposals;
#[cfg(test)]
mod tests;
mod view;

pub use context::{Context, Progress};
pub use own::Identity;
pub(crate) use proposals::Gate;
pub use view::GateView;
