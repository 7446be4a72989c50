//! Kubernetes objects, each reduced on arrival to what planning reads.
//!
//! A kind's file has its form on the wire, its reduction, and the fields that a snapshot keeps.

mod budget;
mod claim;
mod kind;
mod meta;
mod namespace;
pub mod needs;
mod node;
mod pod;
mod pod_wire;
mod priority_class;
pub mod redact;
mod reduce;
mod resources;
mod rules;
mod usage;
mod volume;
mod workload;

pub use budget::Budget;
pub use claim::Claim;
pub use kind::{Key, Kind, Native, NativeNames};
pub use meta::{Condition, Owner};
pub use namespace::Namespace;
pub use node::{Node, Taint};
pub use pod::{Container, ContainerStatus, HostPort, Pod, Qos, Role, Template, annotation};
pub use reduce::{FieldFault, Object, Reduced, Reducer};
pub use resources::Resources;
pub use rules::{AffinityTerm, NodeRules, NodeTerm, PodRules, Spread, Toleration, tolerates};
pub use workload::Workload;
