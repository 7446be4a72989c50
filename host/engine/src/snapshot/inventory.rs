//! What pods refer to by name: owners, storage and devices.

use std::sync::Arc;

use foldhash::HashMap;

use crate::{
    base::text::{Shared, Text},
    object::{
        Claim, Desired, DeviceRequests, DeviceSelectors, Key, Quota, ResourceClaim, ResourceSlice,
        Resources, StorageClass, Template, Traits, Volume, Workload,
    },
};

/// Each is empty if its kind was not read.
#[derive(Debug, Default)]
pub struct Inventory {
    /// The Deployments, StatefulSets and ReplicaSets.
    pub owners: HashMap<Workload, Desired>,
    /// The ResourceQuotas, by namespace.
    pub quotas: HashMap<Text, Vec<Arc<Quota>>>,
    /// The PersistentVolumeClaims.
    pub claims: HashMap<Key, Arc<Claim>>,
    /// The PersistentVolumes.
    pub volumes: HashMap<Arc<str>, Arc<Volume>>,
    /// By node, how many volumes each driver can attach.
    pub attach_limits: HashMap<Text, Arc<Resources>>,
    /// The StorageClasses.
    pub storage_classes: HashMap<Arc<str>, Arc<StorageClass>>,
    /// The DeviceClasses.
    pub device_classes: HashMap<Arc<str>, Arc<DeviceSelectors>>,
    /// In name order.
    pub slices: Vec<Arc<ResourceSlice>>,
    /// The ResourceClaims.
    pub resource_claims: HashMap<Key, Arc<ResourceClaim>>,
    /// The ResourceClaimTemplates.
    pub claim_templates: HashMap<Key, Arc<DeviceRequests>>,
}

impl Inventory {
    /// What the controller of these pods asks for.
    pub fn desired(&self, template: &Template) -> Option<&Desired> {
        let owner = template.controller()?;
        self.owners.get(&Workload {
            namespace: template.namespace.clone(),
            kind: owner.kind.clone(),
            name: owner.name.clone(),
        })
    }

    /// The template of the pod that would be created in place of one of these.
    pub(super) fn successor(&self, template: &Shared<Template>) -> Shared<Template> {
        let sizing = match self.desired(template) {
            Some(desired) if desired.sizing != template.traits.sizing => Shared::new(
                template
                    .traits
                    .sizing
                    .renewed(&desired.sizing, template.traits.is_resized),
            ),
            _ => template.traits.sizing.clone(),
        };
        if sizing == template.traits.sizing && !template.traits.is_resized {
            return template.clone();
        }
        let requests = Shared::new(sizing.total());
        template.with_traits(Traits {
            held: requests.clone(),
            requests,
            sizing,
            is_resized: false,
            ..Traits::clone(&template.traits)
        })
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
        let class = match name {
            Some(name) => self.storage_classes.get(name.as_str()),
            None => {
                let defaults = self
                    .storage_classes
                    .iter()
                    .filter(|(_, class)| class.default_since.is_some());
                let newest = defaults
                    .max_by_key(|(name, class)| (class.default_since, std::cmp::Reverse(*name)));
                newest.map(|(_, class)| class)
            }
        };
        class.map(Arc::as_ref)
    }
}
