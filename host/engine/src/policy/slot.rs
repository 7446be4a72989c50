//! One plugin as a policy enables it.

use super::{Point, Reliance, Trait, Traits, UsagePolicy, settings::Limits};
use crate::{
    base::{selector::Selector, text::Text},
    object::needs::Needs,
};

/// One plugin, enabled at one point of one profile.
#[derive(Clone, Debug)]
pub struct Slot {
    /// Its position in the policy's profiles.
    pub profile: usize,
    /// The plugin's name.
    pub plugin: Text,
    /// Where it is enabled.
    pub point: Point,
    /// As JSON.
    pub args: String,
    /// Which pods it looks at.
    pub scope: Scope,
    /// What the snapshot must hold for it.
    pub needs: Needs,
    /// What it says of its ways.
    pub traits: Traits,
    /// For each call.
    pub limits: Limits,
    /// Shared by all slots of the plugin.
    pub cap: Option<u64>,
    /// Set if its proposals evict nothing.
    pub observed: Option<Observed>,
}

impl Slot {
    /// Whether its plugin has declared this.
    pub fn has(&self, declared: Trait) -> bool {
        self.traits.declared.contains(&declared)
    }

    /// The same, unless it is only observed: then no other strategy may notice.
    pub fn acts_with(&self, declared: Trait) -> bool {
        self.observed.is_none() && self.has(declared)
    }

    /// How far its moves depend on usage. Steering packs nodes tightly enough to overload them.
    pub(super) fn reliance(&self, is_steered: bool) -> Reliance {
        if self.needs.expected_usage || (is_steered && self.has(Trait::Packs)) {
            Reliance::Required
        } else if self.needs.measured_usage {
            Reliance::WhereKnown
        } else {
            Reliance::None
        }
    }
}

/// Fits the policy's usage to those of `slots` that may evict.
pub(super) fn suit_usage(usage: &mut UsagePolicy, slots: &[Slot], is_steered: bool) {
    let any = |declared| slots.iter().any(|slot| slot.acts_with(declared));
    let armed = slots.iter().filter(|slot| slot.observed.is_none());
    let reliance = armed.map(|slot| slot.reliance(is_steered)).max();
    let pack_unrelieved = any(Trait::Packs) && !any(Trait::RelievesHotNodes);
    usage.suit(pack_unrelieved, reliance.unwrap_or(Reliance::None));
}

/// Why a strategy is only observed.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Observed {
    /// The policy says `observe`.
    ByChoice,
    /// The sandbox cannot tell a wrong proposal from a right one, so an external strategy needs a cap.
    Uncapped,
}

impl Observed {
    /// The setting that would let it evict, as a sentence.
    pub fn how_to_lift(self, plugin: &str) -> String {
        match self {
            Self::ByChoice => {
                format!("to let it evict, remove `observe` from {plugin} under reseat.plugins")
            }
            Self::Uncapped => {
                format!("to let it evict, set maxEvictions for {plugin} under reseat.plugins")
            }
        }
    }
}

/// A plugin's `namespaces` and `labelSelector` arguments.
#[derive(Clone, Debug, Default)]
pub struct Scope {
    /// If not empty, only these namespaces.
    pub include: Vec<String>,
    /// Never these namespaces.
    pub exclude: Vec<String>,
    /// Only pods that match.
    pub selector: Selector,
}

impl Scope {
    /// Whether the namespace is within `include` and `exclude`.
    pub fn admits_namespace(&self, name: &str) -> bool {
        (self.include.is_empty() || self.include.iter().any(|listed| listed == name))
            && !self.exclude.iter().any(|listed| listed == name)
    }
}
