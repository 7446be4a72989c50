//! Whether a pod fits a node, as kube-scheduler's filters judge it, in a cluster that changes as
//! the plan grows. Every strategy, the gate and the simulation ask here.

mod device_counts;
mod device_selectors;
mod device_stock;
mod devices;
mod domains;
mod misfit;
mod neighbours;
mod node_sets;
mod occupancy;
mod platform;
mod preference;
mod probe;
mod provisioning;
mod queue;
mod rehearsal;
mod repellers;
mod residents;
mod rivals;
mod scheduler;
mod search;
mod skew;
mod state;
mod tally;
#[cfg(test)]
mod tests;
mod usage;
mod volumes;

pub use device_counts::Count;
pub use misfit::Misfit;
pub use node_sets::NodeClass;
pub use occupancy::{Occupancy, Occupant, Presence};
pub use probe::Probe;
pub use rehearsal::Leaver;
pub use rivals::Rival;
pub use scheduler::Scheduler;
pub use search::Search;
pub use state::Placement;
pub use usage::{NodeUsage, UsageRule};
