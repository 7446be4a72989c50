//! Everything that talks to a cluster: watches, evictions, the lease, status and metrics sources.

mod api;
pub mod cache;
mod credentials;
pub mod events;
pub mod evict;
pub mod history;
pub mod lease;
pub mod list;
pub mod measure;
pub mod resource;
pub mod smoothing;
pub mod sources;
pub mod taints;

pub use api::{Api, Connection, Failure};
pub use credentials::local_identity;
