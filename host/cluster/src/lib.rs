//! Everything that talks to a cluster: watches, the lease, the journal, metrics sources, and the
//! one [`Writer`] through which anything is changed.

mod api;
pub mod cache;
mod clock;
pub mod collections;
mod credentials;
pub mod events;
pub mod evict;
mod failure;
pub mod journal;
pub mod lease;
pub mod list;
pub mod measure;
pub mod move_journal;
pub mod moving;
mod request;
pub mod resource;
pub mod smoothing;
pub mod taints;
pub mod webhook;
mod writer;

pub use api::{Api, Connection};
pub use clock::Clock;
pub use credentials::local_identity;
pub use failure::{Failure, MAX_RETRIES};
pub use writer::{Halt, Permit, WriteError, Writer};
