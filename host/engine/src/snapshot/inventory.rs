//! What pods refer to by name: owners, storage and devices.

use std::sync::Arc;

use foldhash::HashMap;

use crate::{
    base::text::{Shared, Text},
    object::{
        Claim, DeviceClass, DeviceRequests, DeviceTaintRule, Key, Native, Object, ResourceClaim,
        ResourceSlice, Resources, StorageCapacity, StorageClass, Template, Volume,
    },
    workload::{self, Admission, Owners, Workload},
};

/// Each is empty if its kind was not read.
#[derive(Debug, Default)]
pub struct Inventory {
    /// The Deployments, StatefulSets, ReplicaSets and PodGroups.
    pub owners: Owners,
    /// By namespace, if that has a ResourceQuota or a LimitRange.
    pub admission: HashMap<Text, Admission>,
    /// The value of each PriorityClass.
    pub priority_classes: HashMap<Arc<str>, i32>,
    /// The PersistentVolumeClaims.
    pub claims: HashMap<Key, Arc<Claim>>,
    /// The PersistentVolumes.
    pub volumes: HashMap<Arc<str>, Arc<Volume>>,
    /// By node, its CSI drivers and how many volumes each can attach.
    pub csi_nodes: HashMap<Text, Arc<Resources>>,
    /// By CSI driver, whether the scheduler checks its capacity.
    pub tracks_capacity: HashMap<Arc<str>, bool>,
    /// The CSIStorageCapacities.
    pub capacities: Vec<Arc<StorageCapacity>>,
    /// The DeviceTaintRules.
    pub device_taint_rules: Vec<Arc<DeviceTaintRule>>,
    /// The StorageClasses.
    pub storage_classes: HashMap<Arc<str>, Arc<StorageClass>>,
    /// The DeviceClasses.
    pub device_classes: HashMap<Arc<str>, Arc<DeviceClass>>,
    /// In name order.
    pub slices: Vec<Arc<ResourceSlice>>,
    /// The ResourceClaims.
    pub resource_claims: HashMap<Key, Arc<ResourceClaim>>,
    /// The ResourceClaimTemplates.
    pub claim_templates: HashMap<Key, Arc<DeviceRequests>>,
}

impl Inventory {
    /// Whether objects of this kind belong here.
    pub(super) fn holds(native: Native) -> bool {
        let others = [Native::Pod, Native::Node, Native::Namespace, Native::Budget];
        !native.is_measured() && !others.contains(&native)
    }

    /// The template of the pod that would be created in place of one with `own`.
    pub(super) fn successor(&self, own: &Shared<Template>) -> Shared<Template> {
        workload::successor(own, &self.owners, self.admission.get(&own.namespace))
    }

    /// Takes in an object of one of those kinds.
    pub(super) fn insert(&mut self, native: Native, key: &Key, object: Object) {
        let (namespace, name) = (key.namespace.clone(), key.name.clone());
        match object {
            Object::Desired(desired) => {
                let (kind, name) = (native.names().kind.into(), (*name).into());
                self.owners.insert(
                    Workload {
                        namespace,
                        kind,
                        name,
                    },
                    desired,
                );
            }
            Object::PodGroup(group) => self
                .owners
                .pod_groups
                .extend([((native, key.clone()), group)]),
            Object::Quota(quota) => self
                .admission
                .entry(namespace)
                .or_default()
                .quotas
                .push(quota),
            Object::LimitRange(range) => {
                (self.admission.entry(namespace).or_default().limit_ranges).push(range);
            }
            Object::PriorityClass(value) => self.priority_classes.extend([(name, value)]),
            Object::Claim(claim) => self.claims.extend([(key.clone(), claim)]),
            Object::Volume(volume) => self.volumes.extend([(name, volume)]),
            Object::CsiNode(drivers) => self.csi_nodes.extend([((*name).into(), drivers)]),
            Object::CsiDriver(is_tracked) => self.tracks_capacity.extend([(name, is_tracked)]),
            Object::StorageCapacity(capacity) => self.capacities.push(capacity),
            Object::StorageClass(class) => self.storage_classes.extend([(name, class)]),
            Object::DeviceClass(class) => self.device_classes.extend([(name, class)]),
            Object::DeviceTaintRule(rule) => self.device_taint_rules.push(rule),
            Object::ResourceSlice(slice) => self.slices.push(slice),
            Object::ResourceClaim(claim) => self.resource_claims.extend([(key.clone(), claim)]),
            Object::ClaimTemplate(requests) => {
                self.claim_templates.extend([(key.clone(), requests)])
            }
            Object::Pod(_)
            | Object::Node(_)
            | Object::Namespace(_)
            | Object::Budget(_)
            | Object::Usage(_)
            | Object::UsageSeries(_) => {}
        }
    }

    /// A PersistentVolumeClaim in the namespace of these pods.
    pub fn claim(&self, template: &Template, name: &str) -> Option<&Claim> {
        self.claims.get(&template.key_of(name)).map(Arc::as_ref)
    }

    /// The volume that the claim is bound to.
    pub fn volume(&self, claim: &Claim) -> Option<&Volume> {
        self.volumes.get(claim.volume.as_str()).map(Arc::as_ref)
    }

    /// The class of this name, or without one the default.
    pub fn storage_class(&self, name: Option<&Text>) -> Option<&StorageClass> {
        self.named_storage_class(name).map(|(_, class)| class)
    }

    /// The same, with its name.
    pub fn named_storage_class(&self, name: Option<&Text>) -> Option<(&str, &StorageClass)> {
        let found = match name {
            Some(name) => self.storage_classes.get_key_value(name.as_str()),
            None => (self.storage_classes.iter())
                .filter(|(_, class)| class.default_since.is_some())
                .max_by_key(|(name, class)| (class.default_since, std::cmp::Reverse(*name))),
        };
        found.map(|(name, class)| (&**name, &**class))
    }
}
