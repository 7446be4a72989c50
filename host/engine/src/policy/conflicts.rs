//! Warns of strategies that undo each other's work, or that need steering to do all of theirs.

use super::{Moves, Slot, Trait};
use crate::base::problem::Problems;

/// All profiles work on the same nodes, so the pairs conflict across profiles too.
pub(super) fn warn(slots: &[Slot], moves: Moves, problems: &mut Problems) {
    let each_with = |declared: Trait| {
        let mut found = Vec::<&Slot>::new();
        for slot in slots.iter().filter(|slot| slot.acts_with(declared)) {
            if found.iter().all(|known| known.plugin != slot.plugin) {
                found.push(slot);
            }
        }
        found
    };
    let path = |slot: &Slot| format!("profiles[{}].plugins.{}", slot.profile, slot.point.name());
    for packer in each_with(Trait::Packs) {
        for spreader in each_with(Trait::Spreads) {
            problems.warn(
                &path(packer),
                format!(
                    "{} packs the nodes that {} spreads over, so pods can move back and forth",
                    packer.plugin, spreader.plugin
                ),
                "keep one of them, or check with `reseat simulate`",
            );
        }
    }
    if moves.steer {
        return;
    }
    for slot in each_with(Trait::RelievesHotNodes) {
        problems.warn(
            &path(slot),
            format!("{}: without steering the scheduler places a replacement by its requests, perhaps on a hot node", slot.plugin),
            "set reseat.moves.steer",
        );
    }
    for slot in each_with(Trait::ProposesGroups) {
        problems.warn(
            &path(slot),
            format!("{}: {}", slot.plugin, Moves::LOST_UNSTEERED),
            "set reseat.moves.steer",
        );
    }
}
