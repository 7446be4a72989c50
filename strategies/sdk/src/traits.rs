//! What a plugin tells the host of its ways.

use crate::{Setup, host};

/// One thing that the host may assume of a plugin.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Trait {
    /// It empties nodes. Steering then fills nodes, within `maxUsage`.
    Packs,
    /// It evens pods out. A policy that also packs gets a warning.
    Spreads,
    /// It works in [groups](crate::MoveGroup). The host reads all that fit needs.
    ProposesGroups,
    /// It moves pods to the nodes that it reports as [`Load::Under`](crate::Load::Under).
    FillsIdleNodes,
    /// It moves pods off hot nodes, so packing may fill nodes further.
    RelievesHotNodes,
    /// It serves Pending pods. The host reads other schedulers' PodGroups.
    MakesRoom,
    /// It says the same of a workload if no other is in its scope, which speeds up the look ahead.
    JudgesEachWorkloadAlone,
    /// Fit is checked for each proposal, whatever `nodeFit` says.
    NeedsFit,
    /// It never asks where a pod fits, so the host need not read volumes. Asking fails the run.
    IgnoresFit,
    /// A filter whose objections count in the metrics of KubeVirt's migrations.
    HoldsMigrations,
}

/// What `reseat simulate` counts as one violation.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Unit {
    /// Each pod that is proposed.
    Pod,
    /// Each workload with such a pod.
    Workload,
    /// Each node that is past a mark, or has such a pod.
    Node,
    /// Each group that is committed.
    Group,
}

impl Setup {
    /// For a trait that depends on the arguments. The others go in `TRAITS`.
    pub fn declare(&mut self, declared: Trait) {
        host::traits::declare(match declared {
            Trait::Packs => "packs",
            Trait::Spreads => "spreads",
            Trait::ProposesGroups => "proposes-groups",
            Trait::FillsIdleNodes => "fills-idle-nodes",
            Trait::RelievesHotNodes => "relieves-hot-nodes",
            Trait::MakesRoom => "makes-room",
            Trait::JudgesEachWorkloadAlone => "judges-each-workload-alone",
            Trait::NeedsFit => "needs-fit",
            Trait::IgnoresFit => "ignores-fit",
            Trait::HoldsMigrations => "holds-migrations",
        });
    }

    /// Without it, the host goes by what the strategy does.
    pub fn count_violations_by(&mut self, unit: Unit) {
        host::traits::violation_unit(match unit {
            Unit::Pod => "pod",
            Unit::Workload => "workload",
            Unit::Node => "node",
            Unit::Group => "group",
        });
    }
}
