//! What the gate is asked, and what it answers.

mod cause;
mod eviction;
mod group;
mod refusal;

pub(crate) use cause::Stage;
pub use cause::{Cause, Verdict};
pub use eviction::{Eviction, Intent, Purpose, Surge};
pub use group::{Aim, MoveGroup};
pub use refusal::{Objection, Refusal};
