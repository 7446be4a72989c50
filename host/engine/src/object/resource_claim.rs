//! What is kept of a ResourceClaim, and of the template that a pod's own claims are made from.

use serde::{Deserialize, de::IgnoredAny};

use super::{
    DeviceSelectors, NodeRules,
    meta::{Meta, Wire, below},
    rules::NodeSelector,
};
use crate::base::text::Text;

/// One of a pod's `resourceClaims`. One of the two names is set.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Deserialize)]
#[serde(default)]
pub struct DeviceClaim {
    /// A claim that outlives the pod.
    #[serde(rename = "resourceClaimName")]
    pub claim: Text,
    /// What each new pod gets a claim of its own from.
    #[serde(rename = "resourceClaimTemplateName")]
    pub template: Text,
}

/// What a claim asks for. `None` if it has alternatives, constraints or other terms that fit cannot judge.
#[derive(Clone, Debug, PartialEq)]
pub struct DeviceRequests(pub Option<Box<[DeviceRequest]>>);

/// A request for devices of one class.
#[derive(Clone, Debug, PartialEq)]
pub struct DeviceRequest {
    /// The DeviceClass.
    pub class: Text,
    /// Besides those of the class.
    pub selectors: DeviceSelectors,
    /// `None` for every device of the node that matches.
    pub count: Option<u32>,
}

/// A ResourceClaim.
#[derive(Clone, Debug, PartialEq)]
pub struct ResourceClaim {
    /// What it asks for.
    pub requests: DeviceRequests,
    /// What it has been given.
    pub allocation: Option<Allocation>,
    /// The names of the pods that it is reserved for.
    pub users: Box<[Text]>,
    /// Whether no new pod may use it.
    pub is_being_deleted: bool,
}

/// The devices of a claim.
#[derive(Clone, Debug, PartialEq)]
pub struct Allocation {
    /// Those that no other claim can have.
    pub devices: Box<[AllocatedDevice]>,
    /// The nodes that can use them.
    pub reach: NodeRules,
}

/// Names one device.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct AllocatedDevice {
    /// As its slice has it.
    pub driver: Text,
    /// As its slice has it.
    pub pool: Text,
    /// Its name.
    pub device: Text,
    admin_access: bool,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct WireResourceClaim<'a> {
    #[serde(borrow)]
    metadata: Meta<'a>,
    spec: Spec,
    status: Status,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct WireClaimTemplate<'a> {
    #[serde(borrow)]
    metadata: Meta<'a>,
    spec: TemplateSpec,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct TemplateSpec {
    spec: Spec,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Spec {
    devices: Wanted,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Wanted {
    requests: Vec<Request>,
    constraints: Vec<IgnoredAny>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Request {
    exactly: Option<Exactly>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Exactly {
    device_class_name: Text,
    selectors: DeviceSelectors,
    allocation_mode: Text,
    count: Option<u32>,
    admin_access: bool,
    tolerations: Vec<IgnoredAny>,
    capacity: Option<IgnoredAny>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Status {
    allocation: Option<WireAllocation>,
    reserved_for: Vec<User>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct WireAllocation {
    devices: Results,
    node_selector: Option<NodeSelector>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Results {
    results: Vec<AllocatedDevice>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct User {
    name: Text,
}

impl Wanted {
    fn reduce(self) -> DeviceRequests {
        if self.constraints.is_empty() {
            DeviceRequests(
                self.requests
                    .into_iter()
                    .map(|request| request.exactly?.reduce())
                    .collect(),
            )
        } else {
            DeviceRequests(None)
        }
    }
}

impl Exactly {
    fn reduce(self) -> Option<DeviceRequest> {
        let count = match self.allocation_mode.as_str() {
            "" | "ExactCount" => Some(self.count.unwrap_or(1)),
            "All" => None,
            _ => return None,
        };
        let is_plain = !self.admin_access && self.tolerations.is_empty() && self.capacity.is_none();
        is_plain.then_some(DeviceRequest {
            class: self.device_class_name,
            selectors: self.selectors,
            count,
        })
    }
}

/// A claim's `config` is left out, since a driver's settings may be secret.
pub(super) fn kept() -> Vec<String> {
    [
        below(
            &["/spec/devices", "/spec/spec/devices"],
            "requests constraints",
        ),
        below(&["/status"], "reservedFor/*/name allocation/nodeSelector"),
        below(
            &["/status/allocation/devices/results/*"],
            "driver pool device adminAccess",
        ),
        below(&["/metadata"], "deletionTimestamp"),
    ]
    .concat()
}

impl Wire for WireResourceClaim<'_> {
    type Reduced = ResourceClaim;

    fn metadata(&self) -> &Meta<'_> {
        &self.metadata
    }

    fn reduce(self) -> ResourceClaim {
        let allocation = self.status.allocation.map(|allocation| Allocation {
            devices: allocation
                .devices
                .results
                .into_iter()
                .filter(|device| !device.admin_access)
                .collect(),
            reach: NodeRules {
                required: allocation
                    .node_selector
                    .map(|selector| selector.node_selector_terms),
                ..NodeRules::default()
            },
        });
        ResourceClaim {
            requests: self.spec.devices.reduce(),
            allocation,
            users: self
                .status
                .reserved_for
                .into_iter()
                .map(|user| user.name)
                .collect(),
            is_being_deleted: self.metadata.deletion_timestamp.is_some(),
        }
    }
}

impl Wire for WireClaimTemplate<'_> {
    type Reduced = DeviceRequests;

    fn metadata(&self) -> &Meta<'_> {
        &self.metadata
    }

    fn reduce(self) -> DeviceRequests {
        self.spec.spec.devices.reduce()
    }
}
