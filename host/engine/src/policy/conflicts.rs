//! Warns of strategies that undo each other's work, or that need steering to do all of theirs.

use super::{GROUP, Moves, PACK, Slot};
use crate::base::problem::Problems;

const SPREAD: [&str; 3] = [
    "LowNodeUtilization",
    "RemoveDuplicates",
    "RemovePodsViolatingTopologySpreadConstraint",
];

/// All profiles work on the same nodes, so the pairs conflict across profiles too.
pub(super) fn warn(slots: &[Slot], moves: Moves, problems: &mut Problems) {
    let evicting = |name: &str| {
        slots
            .iter()
            .find(|slot| slot.is_one_of(&[name]) && slot.observed.is_none())
    };
    let path = |slot: &Slot| format!("profiles[{}].plugins.balance", slot.profile);
    for packer in PACK.into_iter().filter_map(evicting) {
        for spreader in SPREAD.into_iter().filter(|name| evicting(name).is_some()) {
            problems.warn(
                &path(packer),
                format!("{} packs the nodes that {spreader} spreads over, so pods can move back and forth", packer.plugin),
                "keep one of them, or check with `reseat simulate`",
            );
        }
    }
    if moves.steer {
        return;
    }
    if let Some(slot) = slots
        .iter()
        .find(|slot| slot.relieves() && slot.observed.is_none())
    {
        problems.warn(
            &path(slot),
            format!("{}: without steering the scheduler places a replacement by its requests, perhaps on a hot node", slot.plugin),
            "set reseat.moves.steer",
        );
    }
    for slot in GROUP.into_iter().filter_map(evicting) {
        problems.warn(
            &path(slot),
            format!("{}: {}", slot.plugin, Moves::LOST_UNSTEERED),
            "set reseat.moves.steer",
        );
    }
}
