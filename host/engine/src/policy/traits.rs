//! What a plugin says of its ways. The host reads these, and knows no plugin by name.

use std::collections::BTreeSet;

use serde::Serialize;

/// One thing that the host may assume of a plugin. `wit/plugin.wit` says what follows from each.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, strum::EnumString, strum::VariantNames,
)]
#[strum(serialize_all = "kebab-case")]
pub enum Trait {
    /// It empties nodes.
    Packs,
    /// It evens pods out over nodes.
    Spreads,
    /// It works in groups of moves.
    ProposesGroups,
    /// It moves pods to the nodes that it reports as under its marks.
    FillsIdleNodes,
    /// It moves pods off nodes whose usage is too high.
    RelievesHotNodes,
    /// It moves pods for the sake of Pending ones.
    MakesRoom,
    /// It says the same of a workload if no other is in its scope.
    JudgesEachWorkloadAlone,
    /// Fit is checked for each of its proposals.
    NeedsFit,
    /// It never asks where a pod fits.
    IgnoresFit,
    /// A filter whose objections hold back the migrations of virtual machines.
    HoldsMigrations,
}

/// What one violation is.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Serialize,
    strum::IntoStaticStr,
    strum::EnumString,
    strum::VariantNames,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Unit {
    /// One that should not be where it is, or should be renewed.
    Pod,
    /// One whose pods are badly spread.
    Workload,
    /// One that is past a threshold.
    Node,
    /// A node that could be emptied, or a Pending pod that could be placed.
    Group,
}

/// All that a plugin has declared for one set of arguments.
#[derive(Clone, Debug, Default)]
pub struct Traits {
    /// Empty for a component that knows of no traits.
    pub declared: BTreeSet<Trait>,
    /// `None` leaves it to the host.
    pub violation_unit: Option<Unit>,
}
