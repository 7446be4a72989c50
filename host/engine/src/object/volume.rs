//! What is kept of a PersistentVolume.

use serde::{Deserialize, de::IgnoredAny};

use super::{
    Attachment, Node, NodeRules,
    meta::{Meta, Wire, below},
    rules::NodeSelector,
};
use crate::base::{
    pointer,
    selector::Operator,
    text::{Shared, Text},
};

/// The labels that name a volume's place, each with its older spelling.
const PLACE_LABELS: [[&str; 2]; 2] = [
    [
        "topology.kubernetes.io/zone",
        "failure-domain.beta.kubernetes.io/zone",
    ],
    [
        "topology.kubernetes.io/region",
        "failure-domain.beta.kubernetes.io/region",
    ],
];

/// The in-tree plugins that Kubernetes hands to a CSI driver, in the order of [`InTreeSource::attachment`].
const MIGRATED: [(&str, &str); 4] = [
    ("kubernetes.io/gce-pd", "pd.csi.storage.gke.io"),
    ("kubernetes.io/aws-ebs", "ebs.csi.aws.com"),
    ("kubernetes.io/azure-disk", "disk.csi.azure.com"),
    ("kubernetes.io/cinder", "cinder.csi.openstack.org"),
];

/// The CSI driver that does the work of a StorageClass's provisioner.
pub(super) fn driver_of(provisioner: Text) -> Text {
    MIGRATED
        .iter()
        .find(|(plugin, _)| provisioner == *plugin)
        .map_or(provisioner, |(_, driver)| (*driver).into())
}

/// Who may mount a volume at once.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Access {
    /// ReadWriteOncePod.
    OnePod,
    /// ReadWriteOnce alone.
    OneNode,
    /// ReadWriteMany or ReadOnlyMany.
    ManyNodes,
}

impl Access {
    pub(super) fn of(modes: &[Text]) -> Option<Self> {
        if modes.iter().any(|mode| mode.ends_with("Many")) {
            Some(Self::ManyNodes)
        } else if modes.iter().any(|mode| *mode == "ReadWriteOncePod") {
            Some(Self::OnePod)
        } else {
            (!modes.is_empty()).then_some(Self::OneNode)
        }
    }
}

/// One of a volume's zone or region labels.
#[derive(Clone, Debug, PartialEq)]
struct Place {
    key: &'static str,
    /// The label to read on a node that lacks `key`.
    successor: &'static str,
    /// Names joined by `__`.
    names: Text,
}

/// A PersistentVolume.
#[derive(Clone, Debug, PartialEq)]
pub struct Volume {
    affinity: Shared<NodeRules>,
    places: Box<[Place]>,
    /// Who may mount it at once.
    pub access: Option<Access>,
    /// `None` if no node's limit counts it.
    pub attachment: Option<Attachment>,
    /// False for a path or a network file system, which is mounted without being attached.
    pub is_attached: bool,
}

impl Volume {
    /// A label that every node which reaches it has.
    pub fn required_label(&self) -> Option<(&Text, &Text)> {
        let [term] = self.affinity.required.as_deref()? else {
            return None;
        };
        term.match_expressions
            .iter()
            .find_map(|rule| match (rule.operator(), rule.values()) {
                (Operator::In, [value]) => Some((&rule.key, value)),
                _ => None,
            })
    }

    /// Whether the node meets its node affinity and its zone and region labels.
    pub fn reaches(&self, node: &Node) -> bool {
        let is_there = |place: &Place| {
            let own = node
                .labels
                .find(place.key)
                .or_else(|| node.labels.find(place.successor));
            own.is_some_and(|own| {
                place
                    .names
                    .split("__")
                    .any(|name| name.trim() == own.as_str())
            })
        };
        // The scheduler takes a node without any such label for part of a cluster with one zone.
        let is_unlabelled = || {
            PLACE_LABELS
                .as_flattened()
                .iter()
                .all(|key| node.labels.find(key).is_none())
        };
        self.affinity.allow(node) && (self.places.iter().all(is_there) || is_unlabelled())
    }
}

/// A cloud disk, in a pod's spec or a volume's.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct InTreeSource {
    #[serde(rename = "volumeID", alias = "pdName", alias = "diskURI")]
    pub id: Text,
    pub read_only: bool,
}

impl InTreeSource {
    pub const KEPT: &str = "gcePersistentDisk/pdName gcePersistentDisk/readOnly \
        awsElasticBlockStore/volumeID azureDisk/diskURI cinder/volumeID";

    /// Takes the sources for GCE, AWS, Azure and Cinder, of which one at most is set.
    pub fn attachment(sources: [Option<Self>; 4]) -> Option<Attachment> {
        sources
            .into_iter()
            .zip(MIGRATED)
            .find_map(|(source, (_, driver))| {
                Some(Attachment {
                    handle: source?.id,
                    driver: driver.into(),
                })
            })
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct WireVolume<'a> {
    #[serde(borrow)]
    metadata: Meta<'a>,
    spec: Spec,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Spec {
    node_affinity: Affinity,
    access_modes: Vec<Text>,
    csi: Option<Csi>,
    gce_persistent_disk: Option<InTreeSource>,
    aws_elastic_block_store: Option<InTreeSource>,
    azure_disk: Option<InTreeSource>,
    cinder: Option<InTreeSource>,
    #[serde(
        rename = "hostPath",
        alias = "local",
        alias = "nfs",
        alias = "azureFile"
    )]
    unattached: Option<IgnoredAny>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Affinity {
    required: Option<NodeSelector>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Csi {
    driver: Text,
    volume_handle: Text,
}

pub(super) fn kept() -> Vec<String> {
    [
        below(
            &["/spec"],
            "nodeAffinity accessModes csi/driver csi/volumeHandle",
        ),
        below(
            &["/spec"],
            "hostPath/type local/fsType nfs/readOnly azureFile/readOnly",
        ),
        below(&["/spec"], InTreeSource::KEPT),
        PLACE_LABELS
            .as_flattened()
            .iter()
            .map(|key| pointer::label(key))
            .collect(),
    ]
    .concat()
}

impl Wire for WireVolume<'_> {
    type Reduced = Volume;

    fn metadata(&self) -> &Meta<'_> {
        &self.metadata
    }

    fn reduce(self) -> Volume {
        let Self { metadata, spec } = self;
        let mut places = Vec::new();
        for spellings @ [successor, _] in PLACE_LABELS {
            for key in spellings {
                // The scheduler passes over a list with an empty name in it.
                if let Some(names) = metadata.labels.find(key)
                    && names.split("__").all(|name| !name.trim().is_empty())
                {
                    places.push(Place {
                        key,
                        successor,
                        names: names.clone(),
                    });
                }
            }
        }
        let required = spec
            .node_affinity
            .required
            .map(|selector| selector.node_selector_terms);
        let csi = spec.csi.map(|csi| Attachment {
            driver: csi.driver,
            handle: csi.volume_handle,
        });
        let in_tree = InTreeSource::attachment([
            spec.gce_persistent_disk,
            spec.aws_elastic_block_store,
            spec.azure_disk,
            spec.cinder,
        ]);
        Volume {
            affinity: Shared::new(NodeRules {
                required,
                ..NodeRules::default()
            }),
            places: places.into(),
            access: Access::of(&spec.access_modes),
            attachment: csi.or(in_tree),
            is_attached: spec.unattached.is_none(),
        }
    }
}
