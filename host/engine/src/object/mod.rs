//! Kubernetes objects, each reduced on arrival to what planning reads.
//!
//! A kind's file has its form on the wire, its reduction, and the fields that a snapshot keeps.

mod budget;
mod claim;
mod conditions;
mod csi_node;
mod deployment;
mod device_class;
mod encoded;
mod kind;
mod meta;
mod mounts;
mod namespace;
pub mod needs;
mod node;
mod pod;
mod pod_wire;
mod priority_class;
mod quota;
pub mod redact;
mod reduce;
mod resource_claim;
mod resource_slice;
mod resources;
mod rules;
mod sizing;
mod storage_class;
mod template;
mod usage;
mod volume;
mod workload;

pub use budget::Budget;
pub use claim::Claim;
pub use conditions::{Condition, Conditions};
pub use device_class::DeviceSelectors;
pub use encoded::{Encoded, FieldFault};
pub use kind::{Key, Kind, Native, NativeNames, is_kind};
pub use meta::Owner;
pub use mounts::{Attachment, Disk, Ephemeral, Mounts};
pub use namespace::Namespace;
pub use node::{Handover, Node, Taint};
pub use pod::{ContainerStatus, Pod, STEERING_GATE, annotation};
pub use quota::Quota;
pub use reduce::{Object, Reduced, Reducer};
pub use resource_claim::{DeviceClaim, DeviceRequest, DeviceRequests, ResourceClaim};
pub use resource_slice::{Attribute, Device, DeviceTraits, ResourceSlice};
pub use resources::Resources;
pub use rules::{AffinityTerm, NodeRules, NodeTerm, PodRules, Spread, Toleration, tolerates};
pub use sizing::Sizing;
pub use storage_class::StorageClass;
pub use template::{Container, HostPort, Limits, Qos, Role, Template, Traits};
pub use volume::{Access, Volume};
pub use workload::{Desired, Rollout, Workload};
