//! The rules for volumes: where each can be reached, who else holds it, and how many a node takes.

use std::sync::OnceLock;

use foldhash::{HashMap, HashSet};

use super::{Misfit, Occupancy, Presence, provisioning};
use crate::{
    base::text::Text,
    object::{Access, Attachment, Ephemeral, Key, Native, Node, StorageClass, Volume},
    snapshot::{GroupId, NodeId, PodId, Snapshot},
};

/// What one pod of a group adds to a node's attached volumes.
#[derive(Debug, Default)]
struct Attached {
    /// Volumes that exist, which pods on one node may share.
    existing: Vec<Attachment>,
    /// The driver of each volume that is made for the pod.
    fresh: Vec<Text>,
}

impl Attached {
    fn new(snapshot: &Snapshot, group: GroupId) -> Self {
        let inventory = &snapshot.inventory;
        let template = &snapshot.groups[group].template;
        let mut attached = Self {
            existing: template.mounts.inline.clone(),
            fresh: Vec::new(),
        };
        for claim in template
            .mounts
            .claims
            .iter()
            .filter_map(|name| inventory.claim(template, name))
        {
            match inventory.volume(claim) {
                Some(volume) => attached.existing.extend(volume.attachment.clone()),
                None => {
                    let class = inventory.storage_class(Some(&claim.storage_class));
                    attached
                        .fresh
                        .extend(class.and_then(|class| class.driver.clone()));
                }
            }
        }
        for volume in &template.mounts.ephemeral {
            attached
                .fresh
                .extend(ephemeral_driver(snapshot, group, volume));
        }
        attached
    }

    fn drivers(&self) -> impl Iterator<Item = &Text> {
        self.existing
            .iter()
            .map(|volume| &volume.driver)
            .chain(&self.fresh)
    }
}

/// That of the volume's class, or else that of the volume which one of the pods has now.
fn ephemeral_driver(snapshot: &Snapshot, group: GroupId, volume: &Ephemeral) -> Option<Text> {
    let inventory = &snapshot.inventory;
    if let Some(class) = inventory.storage_class(volume.storage_class.as_ref()) {
        return class.driver.clone();
    }
    snapshot.pods_of(group).iter().find_map(|pod| {
        let pod = snapshot.pod(*pod);
        let claim = inventory.claim(&pod.template, &format!("{}-{}", pod.name, volume.name))?;
        Some(inventory.volume(claim)?.attachment.as_ref()?.driver.clone())
    })
}

/// Indexes over all pods' volumes, each made when first asked for.
#[derive(Debug, Default)]
pub struct Volumes {
    users: OnceLock<HashMap<Key, Vec<GroupId>>>,
    attached: OnceLock<HashMap<GroupId, OnceLock<Attached>>>,
    /// Those that some node has. Others, such as a provisioner of NFS shares, need nothing on a node.
    drivers: OnceLock<HashSet<Text>>,
}

impl Volumes {
    fn users(&self, snapshot: &Snapshot, claim: &Key) -> &[GroupId] {
        let users = self.users.get_or_init(|| {
            let mut users = HashMap::<_, Vec<_>>::default();
            let groups = snapshot.groups.iter_enumerated();
            for (id, group) in groups.filter(|(_, group)| group.is_equipped) {
                for claim in &group.template.mounts.claims {
                    users
                        .entry(group.template.key_of(claim))
                        .or_default()
                        .push(id);
                }
            }
            users
        });
        users.get(claim).map_or(&[], Vec::as_slice)
    }

    fn attached(&self, snapshot: &Snapshot, group: GroupId) -> Option<&Attached> {
        let attached = self.attached.get_or_init(|| {
            let groups = snapshot.groups.iter_enumerated();
            groups
                .filter(|(_, group)| group.is_equipped)
                .map(|(id, _)| (id, OnceLock::new()))
                .collect()
        });
        Some((attached.get(&group)?).get_or_init(|| Attached::new(snapshot, group)))
    }

    /// The CSI drivers that a node must have to mount the pod's volumes.
    fn drivers<'a>(&'a self, snapshot: &'a Snapshot, pod: PodId) -> Vec<&'a Text> {
        let installed = self.drivers.get_or_init(|| {
            let nodes = snapshot.inventory.csi_nodes.values();
            nodes
                .flat_map(|node| &node.0)
                .map(|(driver, _)| driver.clone())
                .collect()
        });
        let attached = self.attached(snapshot, snapshot.row(pod).group);
        let used = attached.into_iter().flat_map(Attached::drivers);
        (used.chain(&snapshot.template(pod).mounts.drivers))
            .filter(|driver| installed.contains(driver))
            .collect()
    }

    /// Ready to judge nodes for the pod's replacement. `None` if it has no such volumes.
    pub fn view<'a>(
        &'a self,
        snapshot: &'a Snapshot,
        occupancy: &'a Occupancy,
        pod: PodId,
    ) -> Option<View<'a>> {
        let inventory = &snapshot.inventory;
        let template = snapshot.template(pod);
        if !snapshot.group(pod).is_equipped || template.mounts.is_empty() {
            return None;
        }
        let mut view = View {
            snapshot,
            occupancy,
            indexes: self,
            pod,
            is_unusable: false,
            held_on: Vec::new(),
            volumes: Vec::new(),
            classes: Vec::new(),
            drivers: self.drivers(snapshot, pod),
            to_provision: match snapshot.knows(Native::StorageCapacity) {
                true => provisioning::tracked(inventory, template).collect(),
                false => Vec::new(),
            },
        };
        for name in &template.mounts.claims {
            view.add_claim(name);
        }
        for volume in &template.mounts.ephemeral {
            match inventory.storage_class(volume.storage_class.as_ref()) {
                Some(class) => view.classes.push(class),
                None => {
                    let is_named = volume
                        .storage_class
                        .as_ref()
                        .is_some_and(|name| !name.is_empty());
                    view.is_unusable |= is_named && snapshot.knows(Native::StorageClass);
                }
            }
        }
        Some(view)
    }

    /// What the scheduler will weigh of the pod's volumes, and the snapshot does not show.
    pub fn unmodelled(&self, snapshot: &Snapshot, pod: PodId) -> Vec<String> {
        let inventory = &snapshot.inventory;
        let template = snapshot.template(pod);
        let mut unknown = Vec::new();
        if template.mounts.is_empty() {
            return unknown;
        }
        for name in &template.mounts.claims {
            if inventory
                .claim(template, name)
                .and_then(|claim| inventory.volume(claim))
                .is_none()
            {
                unknown.push(format!("the volume of claim {name}"));
            }
        }
        for volume in &template.mounts.ephemeral {
            let class = inventory.storage_class(volume.storage_class.as_ref());
            if class.is_none_or(|class| class.driver.is_none()) {
                unknown.push(format!("the ephemeral volume {}", volume.name));
            }
        }
        let attached = self.attached(snapshot, snapshot.row(pod).group);
        if attached.is_some_and(|attached| attached.drivers().next().is_some())
            && !snapshot.knows(Native::CsiNode)
        {
            unknown.push("limits on attached volumes".into());
        }
        if provisioning::tracked(inventory, template).next().is_some()
            && !snapshot.knows(Native::StorageCapacity)
        {
            unknown.push("the capacity for its new volumes".into());
        }
        unknown
    }
}

pub struct View<'a> {
    snapshot: &'a Snapshot,
    occupancy: &'a Occupancy,
    indexes: &'a Volumes,
    pod: PodId,
    is_unusable: bool,
    /// The nodes on which other pods keep a volume that attaches to one node.
    held_on: Vec<NodeId>,
    volumes: Vec<&'a Volume>,
    /// Of the volumes that are yet to be made.
    classes: Vec<&'a StorageClass>,
    drivers: Vec<&'a Text>,
    /// By class and size.
    to_provision: Vec<(&'a str, i64)>,
}

impl View<'_> {
    fn add_claim(&mut self, name: &str) {
        let Self {
            snapshot,
            occupancy,
            indexes,
            pod,
            ..
        } = *self;
        let template = snapshot.template(pod);
        // A pod that has a node has shown that its claims can be used.
        let is_waiting = snapshot.pod(pod).node.is_empty();
        let Some(claim) = snapshot.inventory.claim(template, name) else {
            self.is_unusable |= is_waiting && snapshot.knows(Native::Claim);
            return;
        };
        let volume = snapshot.inventory.volume(claim);
        self.volumes.extend(volume);
        if claim.volume.is_empty() {
            let class = snapshot.inventory.storage_class(Some(&claim.storage_class));
            self.classes.extend(class);
            self.is_unusable |= is_waiting && !class.is_some_and(|class| class.waits_for_consumer);
        }
        self.is_unusable |= claim.is_being_deleted || claim.is_lost;
        let users = indexes.users(snapshot, &template.key_of(name)).iter();
        let mut others = users
            .flat_map(|group| occupancy.occupants(snapshot, *group, Some(pod)))
            .filter(|(_, presence)| *presence != Presence::Terminating)
            .map(|(node, _)| node);
        // The scheduler reads the claim's modes, and the attacher the volume's.
        let access = volume.and_then(|volume| volume.access).or(claim.access);
        if claim.access == Some(Access::OnePod) {
            self.is_unusable |= others.next().is_some();
        } else if access.is_some_and(|access| access != Access::ManyNodes)
            && volume.is_none_or(|volume| volume.is_attached)
        {
            self.held_on.extend(others);
        }
    }

    pub fn misfit(&self, id: NodeId) -> Option<Misfit> {
        let node = self.snapshot.node(id);
        if self.has_disk_in_use(id) {
            Some(Misfit::DiskInUse)
        } else if self.is_unusable {
            Some(Misfit::ClaimUnusable)
        } else if self.held_on.iter().any(|holder| *holder != id) {
            Some(Misfit::VolumeHeld)
        } else if self.lacks_driver(node) {
            Some(Misfit::VolumeDriver)
        } else if self.passes_limit(id) {
            Some(Misfit::AttachLimit)
        } else if !provisioning::has_room(
            self.snapshot,
            self.occupancy,
            self.pod,
            id,
            &self.to_provision,
        ) {
            Some(Misfit::StorageCapacity)
        } else {
            let is_reached = self.volumes.iter().all(|volume| volume.reaches(node))
                && self.classes.iter().all(|class| class.reaches(node));
            (!is_reached).then_some(Misfit::Volume)
        }
    }

    fn lacks_driver(&self, node: &Node) -> bool {
        let installed = || self.snapshot.inventory.csi_nodes.get(&node.name);
        (self.drivers.iter()).any(|driver| installed().and_then(|all| all.get(driver)).is_none())
    }

    fn has_disk_in_use(&self, node: NodeId) -> bool {
        let Self {
            snapshot,
            occupancy,
            pod,
            ..
        } = *self;
        snapshot.template(pod).mounts.disks.iter().any(|disk| {
            let others = occupancy.equipped_beside(snapshot, node, pod);
            others
                .flat_map(|group| &snapshot.groups[group].template.mounts.disks)
                .any(|other| disk.clashes(other))
        })
    }

    fn passes_limit(&self, node: NodeId) -> bool {
        let Self {
            snapshot,
            occupancy,
            indexes,
            pod,
            ..
        } = *self;
        let Some(limits) = snapshot.inventory.csi_nodes.get(&snapshot.node(node).name) else {
            return false;
        };
        let Some(own) = indexes.attached(snapshot, snapshot.row(pod).group) else {
            return false;
        };
        let others = || {
            occupancy
                .equipped_beside(snapshot, node, pod)
                .filter_map(|group| indexes.attached(snapshot, group))
        };
        limits.0.iter().any(|(driver, limit)| {
            let mut handles = HashSet::default();
            let mut fresh = 0;
            let mut count_with = |attached: &Attached| {
                let existing = attached
                    .existing
                    .iter()
                    .filter(|volume| volume.driver == *driver);
                handles.extend(existing.map(|volume| volume.handle.clone()));
                fresh += attached
                    .fresh
                    .iter()
                    .filter(|made_by| *made_by == driver)
                    .count();
                (handles.len() + fresh) as i64
            };
            *limit < i64::MAX && own.drivers().any(|used| used == driver) && {
                let before = others().map(&mut count_with).last().unwrap_or(0);
                let after = count_with(own);
                // A pod that attaches nothing new fits a node that is over its limit.
                after > before && after > *limit
            }
        })
    }
}
