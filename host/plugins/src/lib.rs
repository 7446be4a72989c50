//! Gets the components that a policy names, and loads the policy with them.
//!
//! A component is [`Fetched`] from a file, a registry or the cache, then [`Verified`], and only
//! then compiled. The types allow no other order.

mod component;
mod loader;
mod logins;
pub mod oci;
mod pull;
mod signature;

pub use component::{Fetched, Verified};
pub use loader::{LoadedPolicy, Loader};
pub use reseat_sandbox::memory_limit;
pub use signature::Keys;
