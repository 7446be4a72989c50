//! Warns of strategies that undo each other's work.

use super::Slot;
use crate::base::problem::Problems;

const PACKS: &str = "HighNodeUtilization";
const SPREAD: [&str; 3] = [
    "LowNodeUtilization",
    "RemoveDuplicates",
    "RemovePodsViolatingTopologySpreadConstraint",
];

/// All profiles work on the same nodes, so the pairs conflict across profiles too.
pub(super) fn warn(slots: &[Slot], problems: &mut Problems) {
    let evicting = |name: &str| {
        slots
            .iter()
            .find(|slot| slot.plugin == name && slot.observed.is_none())
    };
    let Some(packer) = evicting(PACKS) else {
        return;
    };
    for spreader in SPREAD.into_iter().filter(|name| evicting(name).is_some()) {
        problems.warn(
            &format!("profiles[{}].plugins.balance", packer.profile),
            format!("{PACKS} packs the nodes that {spreader} spreads over, so pods can move back and forth"),
            "keep one of them, or check with `reseat simulate`",
        );
    }
}
