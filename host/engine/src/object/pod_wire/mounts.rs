//! A pod's volumes on the wire.

use serde::{Deserialize, de::IgnoredAny};

use crate::{
    base::text::Text,
    object::{Disk, Ephemeral, Mounts, meta::below, sizing::Requirements, volume::InTreeSource},
};

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct WireMount {
    name: Text,
    host_path: Option<IgnoredAny>,
    empty_dir: Option<IgnoredAny>,
    persistent_volume_claim: Option<ClaimSource>,
    ephemeral: Option<EphemeralSource>,
    gce_persistent_disk: Option<InTreeSource>,
    aws_elastic_block_store: Option<InTreeSource>,
    azure_disk: Option<InTreeSource>,
    cinder: Option<InTreeSource>,
    iscsi: Option<Iscsi>,
    rbd: Option<Rbd>,
    csi: Option<InlineCsi>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct InlineCsi {
    driver: Text,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct ClaimSource {
    claim_name: Text,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct EphemeralSource {
    volume_claim_template: ClaimTemplate,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct ClaimTemplate {
    spec: ClaimSpec,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct ClaimSpec {
    storage_class_name: Option<Text>,
    resources: Requirements,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Iscsi {
    iqn: Text,
    read_only: bool,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Rbd {
    monitors: Vec<Text>,
    pool: Option<Text>,
    image: Text,
    read_only: bool,
}

pub(super) fn kept() -> Vec<String> {
    let volumes = ["/spec/volumes/*"];
    [
        below(
            &volumes,
            "name hostPath/type emptyDir persistentVolumeClaim csi/driver",
        ),
        below(
            &["/spec/volumes/*/ephemeral/volumeClaimTemplate/spec"],
            "storageClassName resources",
        ),
        below(
            &volumes,
            "iscsi/iqn iscsi/readOnly rbd/monitors rbd/pool rbd/image rbd/readOnly",
        ),
        below(&volumes, InTreeSource::KEPT),
    ]
    .concat()
}

impl WireMount {
    pub fn is_local(&self) -> bool {
        self.host_path.is_some() || self.empty_dir.is_some()
    }

    pub fn host_path_name(&self) -> Option<&str> {
        self.host_path.map(|_| self.name.as_str())
    }

    fn disks(&self) -> Vec<Disk> {
        let disk = |id: String, is_shareable| Disk {
            id: id.into(),
            is_shareable,
        };
        if let Some(gce) = &self.gce_persistent_disk {
            vec![disk(format!("gce {}", gce.id), gce.read_only)]
        } else if let Some(ebs) = &self.aws_elastic_block_store {
            vec![disk(format!("ebs {}", ebs.id), false)]
        } else if let Some(iscsi) = &self.iscsi {
            vec![disk(format!("iscsi {}", iscsi.iqn), iscsi.read_only)]
        } else if let Some(rbd) = &self.rbd {
            // One monitor in common means the same Ceph cluster.
            let pool = rbd.pool.as_deref().unwrap_or("rbd");
            let through =
                |monitor| disk(format!("rbd {monitor} {pool} {}", rbd.image), rbd.read_only);
            rbd.monitors.iter().map(through).collect()
        } else {
            Vec::new()
        }
    }
}

pub(super) fn reduce(volumes: Vec<WireMount>) -> Mounts {
    let mut mounts = Mounts::default();
    for volume in volumes {
        mounts.disks.extend(volume.disks());
        mounts.inline.extend(InTreeSource::attachment([
            volume.gce_persistent_disk,
            volume.aws_elastic_block_store,
            volume.azure_disk,
            volume.cinder,
        ]));
        mounts.drivers.extend(volume.csi.map(|csi| csi.driver));
        mounts.claims.extend(
            volume
                .persistent_volume_claim
                .map(|source| source.claim_name),
        );
        mounts
            .ephemeral
            .extend(volume.ephemeral.map(|source| Ephemeral {
                name: volume.name,
                bytes: source.volume_claim_template.spec.resources.storage(),
                storage_class: source.volume_claim_template.spec.storage_class_name,
            }));
    }
    mounts
}
