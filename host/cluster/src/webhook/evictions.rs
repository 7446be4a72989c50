//! The validating configuration, through which evictions are held.

use serde::de::IgnoredAny;
use serde_json::json;

use super::{Address, Certificate, Configuration, PROBE, Registration, webhook};
use crate::{
    WriteError, Writer,
    request::{Endpoint, dry_run},
};

impl Registration {
    /// Has the webhook called for every eviction. An `objectSelector` would not see the pod's labels.
    pub async fn hold_evictions(
        &self,
        writer: &Writer,
        address: &Address,
        certificate: &Certificate,
    ) -> Result<(), WriteError> {
        let mut drains = webhook("drains.reseat.dev", "pods/eviction", address, certificate);
        let path = certificate.secret_path();
        match address {
            Address::Url(url) => {
                let mut url = url.clone();
                url.set_path(&format!("{}{path}", url.path().trim_end_matches('/')));
                drains["clientConfig"]["url"] = url.as_str().into();
            }
            Address::Service(..) => drains["clientConfig"]["service"]["path"] = path.into(),
        }
        drains["sideEffects"] = "NoneOnDryRun".into();
        self.keep(writer, Configuration::Validating, json!([drains]))
            .await
    }

    /// Whether the API server calls the webhook now. It fails open, so nothing else would tell.
    ///
    /// This is a dry run for a pod that need not exist. The webhook refuses it with [`PROBE`] as the cause.
    pub async fn is_called_for_evictions(&self, writer: &Writer) -> Result<bool, WriteError> {
        let (namespace, name) = (&self.journal.namespace, "reseat-probe");
        let probe = json!({
            "apiVersion": "policy/v1", "kind": "Eviction", "deleteOptions": {"dryRun": ["All"]},
            "metadata": {"namespace": namespace, "name": name, "annotations": {PROBE: self.journal.to_string()}},
        });
        let pods = Endpoint::new("v1", "pods", Some(namespace));
        match writer
            .write::<IgnoredAny>(dry_run(pods.evict(name, &probe)?)?)
            .await
        {
            Err(WriteError::Failed(failure)) if failure.has_cause(PROBE) => Ok(true),
            Err(error) if error.code() != Some(404) => Err(error),
            _ => Ok(false),
        }
    }
}
