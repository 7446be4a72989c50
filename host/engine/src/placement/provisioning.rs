//! The rule for volumes that are yet to be made: whether a node's storage has room for them.

use super::Occupancy;
use crate::{
    base::text::Text,
    object::{StorageClass, Template},
    snapshot::{Inventory, NodeId, PodId, Snapshot},
};

/// The class and the bytes of each volume that a new pod needs made, if its driver reports capacity.
pub fn tracked<'a>(
    inventory: &'a Inventory,
    template: &'a Template,
) -> impl Iterator<Item = (&'a str, i64)> {
    let claims = template.mounts.claims.iter();
    let unbound = claims
        .filter_map(|name| inventory.claim(template, name))
        .filter(|claim| claim.volume.is_empty())
        .map(|claim| (Some(&claim.storage_class), claim.bytes));
    let ephemeral = (template.mounts.ephemeral.iter())
        .map(|volume| (volume.storage_class.as_ref(), volume.bytes));
    unbound.chain(ephemeral).filter_map(|(name, bytes)| {
        let (name, class) = inventory.named_storage_class(name)?;
        is_tracked(inventory, name, class).then_some((name, bytes))
    })
}

/// Without the CSIDriver, the capacities themselves show it.
fn is_tracked(inventory: &Inventory, name: &str, class: &StorageClass) -> bool {
    let stated = |driver: &Text| inventory.tracks_capacity.get(driver.as_str()).copied();
    let is_reported = || {
        inventory
            .capacities
            .iter()
            .any(|capacity| capacity.class == name)
    };
    class.waits_for_consumer && (class.driver.as_ref().and_then(stated)).unwrap_or_else(is_reported)
}

/// Whether the node can be given these volumes, beside those of the replacements that it expects.
pub fn has_room(
    snapshot: &Snapshot,
    occupancy: &Occupancy,
    pod: PodId,
    node: NodeId,
    volumes: &[(&str, i64)],
) -> bool {
    let inventory = &*snapshot.inventory;
    volumes.iter().all(|(class, bytes)| {
        let of_class = |template| {
            let all = tracked(inventory, template).filter(|(own, _)| own == class);
            all.map(|(_, bytes)| i128::from(bytes)).sum::<i128>()
        };
        let occupants = occupancy.equipped_beside(snapshot, node, pod);
        let all: i128 = occupants
            .map(|group| of_class(&snapshot.groups[group].template))
            .sum();
        let residents = snapshot.pods_on(node).iter();
        let made: i128 = residents
            .filter(|other| **other != pod && occupancy.is_at_home(**other))
            .map(|other| of_class(snapshot.template(*other)))
            .sum();
        let needed = all - made + of_class(snapshot.template(pod));
        inventory.capacities.iter().any(|storage| {
            storage.class == *class
                && storage.largest_volume >= *bytes
                && storage
                    .capacity
                    .is_none_or(|left| i128::from(left) >= needed)
                && storage.reaches(snapshot.node(node))
        })
    })
}
