//! The only way to an eviction. The gate answers each proposal at once, and keeps the plan so far.

mod census;
mod checks;
mod conditions;
mod context;
mod lasting;
mod ledger;
mod own;
mod proposals;
mod revision;
#[cfg(test)]
mod tests;
mod vetoes;
mod view;

pub use context::{Context, Progress};
pub use own::Identity;
pub(crate) use proposals::Gate;
pub(crate) use vetoes::Vetoes;
pub use view::GateView;
