//! The mutating configuration, through which a replacement gets its gate.

use std::{collections::BTreeSet, hash::BuildHasher};

use foldhash::fast::FixedState;
use k8s_openapi::api::core::v1::ConfigMap;
use reseat_engine::base::text::Text;
use serde_json::{Value, json};

use super::{Address, Certificate, Configuration, PROBE, Registration, webhook};
use crate::{
    WriteError, Writer,
    request::{Endpoint, dry_run},
};

impl Registration {
    /// The probe's labels tell which pods the configuration that answers it is called for.
    fn probe_labels(&self, owners: &BTreeSet<Text>) -> Value {
        let hash = FixedState::default().hash_one(Vec::from_iter(owners.iter().map(Text::as_str)));
        json!({PROBE: self.journal.name, "reseat.dev/owners": format!("{hash:x}")})
    }

    /// Has the webhook called only for its probe, and for the new pods of the owners with these UIDs.
    pub async fn steer(
        &self,
        writer: &Writer,
        address: &Address,
        certificate: &Certificate,
        owners: &BTreeSet<Text>,
    ) -> Result<(), WriteError> {
        let mut probe = webhook("probe.reseat.dev", "configmaps", address, certificate);
        probe["objectSelector"] = json!({"matchLabels": self.probe_labels(owners)});
        probe["namespaceSelector"] =
            json!({"matchLabels": {"kubernetes.io/metadata.name": self.journal.namespace}});
        // A list of strings in JSON is one in CEL too.
        let is_wanted = format!(
            "object.metadata.?ownerReferences.orValue([]).exists(owner, owner.uid in {})",
            json!(owners)
        );
        let mut steer = webhook("steer.reseat.dev", "pods", address, certificate);
        steer["matchConditions"] = json!([{"name": "is-being-moved", "expression": is_wanted}]);
        let webhooks = match owners.is_empty() {
            true => json!([probe]),
            false => json!([probe, steer]),
        };
        self.keep(writer, Configuration::Mutating, webhooks).await
    }

    /// Whether the API server calls the webhook now, for these owners. It fails open, so nothing else would tell.
    pub async fn is_called_for_pods(
        &self,
        writer: &Writer,
        owners: &BTreeSet<Text>,
    ) -> Result<bool, WriteError> {
        let probe = json!({"metadata": {"generateName": "reseat-probe-", "labels": self.probe_labels(owners)}});
        let maps = Endpoint::new("v1", "configmaps", Some(&self.journal.namespace));
        let admitted: ConfigMap = writer.write(dry_run(maps.create(&probe)?)?).await?;
        Ok(admitted
            .metadata
            .annotations
            .is_some_and(|annotations| annotations.contains_key(PROBE)))
    }
}
