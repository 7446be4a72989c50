//! What is kept of a Deployment. Its pods' sizes come from its ReplicaSets.

use serde::Deserialize;

use super::{
    Desired, RollingUpdate, UpdateStrategy, annotation,
    meta::{CountOrPercent, Meta, Wire, below},
};
use crate::base::{pointer, text::Text};

const REVISION: &str = "deployment.kubernetes.io/revision";

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct WireDeployment<'a> {
    #[serde(borrow)]
    metadata: Meta<'a>,
    spec: Spec,
    status: Status,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Spec {
    replicas: Option<u32>,
    min_ready_seconds: u32,
    strategy: Strategy,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Strategy {
    r#type: Text,
    rolling_update: WireRollingUpdate,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct WireRollingUpdate {
    max_surge: Option<CountOrPercent>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Status {
    observed_generation: Option<i64>,
}

pub(super) fn kept() -> Vec<String> {
    [
        below(&["/spec"], "replicas minReadySeconds strategy"),
        below(&["/metadata"], "generation deletionTimestamp"),
        below(&["/status"], "observedGeneration"),
        [REVISION, annotation::SURGE, annotation::PLACEHOLDER]
            .map(pointer::annotation)
            .into(),
    ]
    .concat()
}

impl Wire for WireDeployment<'_> {
    type Reduced = Desired;

    fn metadata(&self) -> &Meta<'_> {
        &self.metadata
    }

    fn reduce(self) -> Desired {
        let Self {
            metadata,
            spec,
            status,
        } = self;
        let replicas = spec.replicas.unwrap_or(1);
        let max_surge = match spec.strategy.rolling_update.max_surge {
            _ if spec.strategy.r#type == "Recreate" => 0,
            Some(surge) => surge.of(replicas.max(1)),
            None => replicas.max(1).div_ceil(4),
        };
        let update = RollingUpdate {
            uid: (*metadata.uid).into(),
            revision: metadata.annotation(REVISION).unwrap_or_default(),
            max_surge,
            placeholder_of: metadata
                .annotation(annotation::PLACEHOLDER)
                .unwrap_or_default(),
            opts_out: annotation::forbids_surge(metadata.annotation(annotation::SURGE).as_ref()),
            is_changing: metadata.deletion_timestamp.is_some()
                || status
                    .observed_generation
                    .is_some_and(|seen| seen < metadata.generation),
            min_ready_seconds: spec.min_ready_seconds,
        };
        Desired {
            replicas,
            template: None,
            strategy: UpdateStrategy::Deployment(Box::new(update)),
        }
    }
}
