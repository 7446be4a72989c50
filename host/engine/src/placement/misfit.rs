//! Why a node cannot take a pod, and the scheduler-like summary over many nodes.

use super::{Occupancy, occupancy::PODS};

/// In the order that the scheduler's filters run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Misfit {
    /// The node is not Ready.
    NotReady,
    /// It is cordoned.
    Cordoned,
    /// It is being emptied, or its room is held for a Pending pod.
    Closed,
    /// It is new, and its DaemonSets' pods are not Ready yet.
    Starting,
    /// It has a taint that the pod does not tolerate.
    Taint,
    /// It fails the pod's node selector or required affinity.
    NodeRules,
    /// It has a NoExecute taint that the pod tolerates only for a time.
    BriefToleration,
    /// Its kubelet would refuse the pod, or could not run its images.
    OperatingSystem,
    /// It does not declare a feature that the pod needs.
    NodeFeature,
    /// A pod on it has one of the host ports.
    HostPort,
    /// A column of the occupancy.
    Lacks(usize),
    /// A pod on it has one of the inline disks.
    DiskInUse,
    /// No new pod may use one of the claims.
    ClaimUnusable,
    /// Another pod keeps one of the volumes attached elsewhere.
    VolumeHeld,
    /// It lacks the CSI driver of one of the volumes.
    VolumeDriver,
    /// It can attach no more volumes.
    AttachLimit,
    /// Its storage has no room for a volume that is yet to be made.
    StorageCapacity,
    /// It cannot reach one of the pod's volumes.
    Volume,
    /// The pod would break a hard spread constraint there.
    Spread,
    /// It lacks a pod that this one must be near.
    Affinity,
    /// It is near a pod that this one must avoid.
    AntiAffinity,
    /// It is near a pod that must avoid this one.
    ResidentAntiAffinity,
    /// It cannot give the pod the devices that it claims.
    Devices,
    /// The replacement would be bound to another node while the pod's own affinity still bars this one.
    Predecessor,
    /// The pod's own rules bar its replacement there for as long as it runs itself.
    BesidePredecessor,
    /// With the pod, its CPU would pass `maxUsage` at some time of the coming day.
    CpuUsage,
    /// Its memory would.
    MemoryUsage,
    /// Too little is known of its usage.
    Unmeasured,
    /// Or of the pod's.
    PodUnmeasured,
}

impl Misfit {
    /// Whether it holds for every pod with the same node class and requests.
    pub(super) fn is_shared_by_class(self) -> bool {
        matches!(
            self,
            Self::NotReady
                | Self::Cordoned
                | Self::Closed
                | Self::Starting
                | Self::Taint
                | Self::NodeRules
                | Self::Lacks(_)
        )
    }

    /// "lacks memory", or for several nodes "lack memory".
    pub fn phrase(self, occupancy: &Occupancy, several: bool) -> String {
        let (one, many, rest) = match self {
            Self::NotReady => ("is", "are", "not Ready"),
            Self::Cordoned => ("is", "are", "cordoned"),
            Self::Closed => ("is", "are", "being emptied, or held for a Pending pod"),
            Self::Starting => (
                "is",
                "are",
                "new, with a DaemonSet's pod that is not Ready yet",
            ),
            Self::BriefToleration => ("has", "have", "a taint that it tolerates only for a time"),
            Self::OperatingSystem => ("runs", "run", "another operating system"),
            Self::NodeFeature => ("lacks", "lack", "a feature that it needs"),
            Self::VolumeDriver => ("lacks", "lack", "its volume's CSI driver"),
            Self::StorageCapacity => ("lacks", "lack", "the storage for its new volume"),
            Self::Taint => ("has", "have", "an untolerated taint"),
            Self::NodeRules => ("fails", "fail", "the pod's node selector or affinity"),
            Self::HostPort => ("has", "have", "its host port in use"),
            Self::Lacks(PODS) => ("has", "have", "too many pods"),
            Self::Lacks(column) => ("lacks", "lack", occupancy.resource(column).as_str()),
            Self::Volume => ("fails", "fail", "its volume's node affinity or zone"),
            Self::DiskInUse => ("has", "have", "its disk in use"),
            Self::ClaimUnusable => (
                "cannot",
                "cannot",
                "use its claim, which is missing, unbound, being deleted or taken",
            ),
            Self::VolumeHeld => ("cannot", "cannot", "attach a volume that another pod keeps"),
            Self::AttachLimit => ("has", "have", "too many volumes attached"),
            Self::Devices => ("lacks", "lack", "the devices that it claims"),
            Self::Predecessor => (
                "is",
                "are",
                "barred by its own affinity while it terminates",
            ),
            Self::BesidePredecessor => ("is", "are", "barred by its own rules while it still runs"),
            Self::CpuUsage => ("would", "would", "use more CPU than maxUsage allows"),
            Self::MemoryUsage => ("would", "would", "use more memory than maxUsage allows"),
            Self::Unmeasured => ("has", "have", "pods whose usage is not known"),
            Self::PodUnmeasured => (
                "cannot",
                "cannot",
                "be judged, as its own usage is not known",
            ),
            Self::Spread => ("breaks", "break", "its topology spread"),
            Self::Affinity => ("fails", "fail", "its pod affinity"),
            Self::AntiAffinity => ("breaks", "break", "its pod anti-affinity"),
            Self::ResidentAntiAffinity => ("breaks", "break", "another pod's anti-affinity"),
        };
        format!("{} {rest}", if several { many } else { one })
    }
}

/// How many nodes failed in each way.
#[derive(Clone, Debug, Default)]
pub(super) struct Misfits(Vec<(Misfit, usize)>);

impl Misfits {
    pub(super) fn add(&mut self, misfit: Misfit) {
        match self.0.iter_mut().find(|(known, _)| *known == misfit) {
            Some((_, nodes)) => *nodes += 1,
            None => self.0.push((misfit, 1)),
        }
    }

    pub(super) fn are_shared_by_class(&self) -> bool {
        self.0.iter().all(|(misfit, _)| misfit.is_shared_by_class())
    }

    /// "3 lack memory, 2 have an untolerated taint".
    pub fn summary(mut self, occupancy: &Occupancy) -> String {
        if self.0.is_empty() {
            return "none qualifies".into();
        }
        self.0
            .sort_unstable_by_key(|(misfit, nodes)| (std::cmp::Reverse(*nodes), *misfit));
        Vec::from_iter(
            self.0
                .iter()
                .map(|(misfit, nodes)| format!("{nodes} {}", misfit.phrase(occupancy, *nodes > 1))),
        )
        .join(", ")
    }
}
