//! Everything that talks to a cluster: watches, the lease, the stored state, metrics sources, and the
//! one [`Writer`] through which anything is changed.

mod api;
pub mod cache;
pub mod capture;
mod clock;
pub mod collections;
mod credentials;
pub mod events;
pub mod evict;
mod failure;
mod format;
pub mod installation;
pub mod instances;
mod kubeconfig;
pub mod lease;
pub mod list;
pub mod measure;
pub mod moving;
pub mod nodes;
pub mod placeholder;
mod prometheus;
mod request;
pub mod resource;
pub mod sampler;
pub mod series;
pub mod smoothing;
pub mod state;
pub mod taints;
pub mod usage_log;
mod watch;
pub mod webhook;
mod writer;

pub use api::{Api, Connection};
pub use clock::Clock;
pub use credentials::local_identity;
pub use failure::{Failure, MAX_RETRIES};
pub use writer::{Halt, Permit, WriteError, Writer};
