//! The volumes of a pod that bear on where it can run.

use crate::base::text::Text;

/// A pod's volumes, by the rule that reads them.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Mounts {
    /// The names of its PersistentVolumeClaims.
    pub claims: Vec<Text>,
    /// Its generic ephemeral volumes, which each new pod gets anew.
    pub ephemeral: Vec<Ephemeral>,
    /// Its inline disks that two pods on one node may fight over.
    pub disks: Vec<Disk>,
    /// Its inline disks that count against a node's limit.
    pub inline: Vec<Attachment>,
    /// The drivers of its inline CSI volumes.
    pub drivers: Vec<Text>,
}

impl Mounts {
    /// Whether no volume rule applies to the pod.
    pub fn is_empty(&self) -> bool {
        self.claims.is_empty()
            && self.ephemeral.is_empty()
            && self.disks.is_empty()
            && self.inline.is_empty()
            && self.drivers.is_empty()
    }
}

/// A generic ephemeral volume.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Ephemeral {
    /// Its claim is named after the pod and this.
    pub name: Text,
    /// `None` for the cluster's default.
    pub storage_class: Option<Text>,
    /// Its size.
    pub bytes: i64,
}

/// A disk that the pod's spec names itself.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Disk {
    /// Equal for the same disk.
    pub id: Text,
    /// Whether it is mounted so that another such mount may be beside it.
    pub is_shareable: bool,
}

impl Disk {
    /// Whether two pods on one node cannot have both.
    pub fn clashes(&self, other: &Self) -> bool {
        self.id == other.id && !(self.is_shareable && other.is_shareable)
    }
}

/// A volume as a node's limit counts it.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Attachment {
    /// The CSI driver that attaches it.
    pub driver: Text,
    /// Unique among the driver's volumes.
    pub handle: Text,
}
