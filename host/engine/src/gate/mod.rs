//! The only way to an eviction. The gate answers each proposal at once, and keeps the plan so far.

mod availability;
mod census;
mod checks;
mod conditions;
mod context;
mod destination;
mod emptying;
mod gangs;
mod gathering;
mod groups;
mod handover;
mod inquiry;
mod lasting;
mod ledger;
mod own;
mod past;
mod proposals;
mod requested;
mod revision;
mod state;
mod surge;
#[cfg(test)]
mod surge_tests;
#[cfg(test)]
mod tests;
mod under_way;
mod verdicts;
mod vetoes;
mod view;

pub use context::{Context, Spent};
pub(crate) use emptying::why_kept;
pub use gangs::Shortage;
pub use own::Identity;
pub use past::Past;
pub(crate) use proposals::Proposal;
pub(crate) use requested::Room;
pub(crate) use state::{Checkpoint, Gate};
pub(crate) use vetoes::{Earmarks, Vetoes};
pub use view::GateView;
