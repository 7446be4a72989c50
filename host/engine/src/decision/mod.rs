//! What the gate is asked, and what it answers.

mod cause;
mod eviction;
mod refusal;

pub(crate) use cause::Stage;
pub use cause::{Cause, Verdict};
pub use eviction::{Eviction, Fate, Intent, Purpose, Sent, Surge};
pub use refusal::{Objection, Refusal};
