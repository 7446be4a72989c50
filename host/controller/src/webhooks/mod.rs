//! What the two webhooks answer from, and what keeps the API server calling them.

mod certificate;
mod drained;
mod drains;
mod error;
mod held;
mod pending;
mod steering;

pub(crate) use certificate::Served;
pub(crate) use drains::DrainRegistration;
pub(crate) use error::Unregistered;
pub(crate) use held::Eviction;
pub use held::HeldEvictions;
pub use pending::PendingReplacements;
pub(crate) use steering::Steering;
