//! For any pod: its top owner, what that wants, and whether and as what the pod comes back.
//!
//! Nothing else in the engine knows one kind of owner from another.

mod admission;
mod controller;
mod gang;
mod name;
mod ordinals;
mod owners;
mod successor;
mod surge;

pub use admission::Admission;
pub use controller::Controller;
pub use gang::Gang;
pub use name::{PLACEHOLDER, Workload};
pub use ordinals::ReadyOrdinals;
pub use owners::Owners;
pub use successor::successor;
pub use surge::Revisions;
