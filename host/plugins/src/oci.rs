//! Components in OCI registries, in the CNCF Wasm OCI artifact layout.

use std::{io::Cursor, net::IpAddr, time::Duration};

use anyhow::{Context, Result, bail, ensure};
use docker_credential::DockerCredential;
use oci_client::{
    Client, Reference,
    client::{ClientConfig, ClientProtocol, Config, ImageLayer},
    manifest::{OCI_IMAGE_MEDIA_TYPE, OciImageManifest},
    secrets::RegistryAuth,
};
use reseat_sandbox::{DiskCache, Plugin, digest};
use serde_json::json;

use crate::{Fetched, Verified};

/// How a source in a registry starts.
pub const SCHEME: &str = "oci://";
const CONFIG_TYPE: &str = "application/vnd.wasm.config.v0+json";
const LAYER_TYPE: &str = "application/wasm";

/// Reads `oci://REGISTRY/REPOSITORY:TAG`, or `@DIGEST`.
pub fn parse(source: &str) -> Result<Reference> {
    let reference = source
        .strip_prefix(SCHEME)
        .and_then(|reference| reference.parse().ok());
    reference.context("not a reference such as oci://registry.example.com/team/plugin:1.0")
}

/// From the pull secret, else from Docker's configuration.
fn credentials(reference: &Reference, pull_secret: Option<Vec<u8>>) -> RegistryAuth {
    let server = if reference.registry() == "docker.io" {
        "https://index.docker.io/v1/"
    } else {
        reference.registry()
    };
    let found = match pull_secret
        .and_then(|config| serde_json::from_slice::<serde_json::Value>(&config).ok())
    {
        // Only its passwords: a Secret must not be able to name a helper program to run.
        Some(config) => docker_credential::get_credential_from_reader(
            json!({"auths": config["auths"]}).to_string().as_bytes(),
            server,
        ),
        None => docker_credential::get_credential(server),
    };
    match found {
        Ok(DockerCredential::UsernamePassword(user, password)) => {
            RegistryAuth::Basic(user, password)
        }
        Ok(DockerCredential::IdentityToken(token)) => RegistryAuth::Bearer(token),
        Err(_) => RegistryAuth::Anonymous,
    }
}

/// Uses TLS, but as Docker does, also tries a registry on this machine without it.
async fn with_client<T>(
    reference: &Reference,
    insecure: &[String],
    work: impl AsyncFn(Client) -> Result<T>,
) -> Result<T> {
    let client = |protocol| {
        let connect_timeout = Some(Duration::from_secs(10));
        let read_timeout = Some(Duration::from_secs(60));
        Client::try_from(ClientConfig {
            protocol,
            connect_timeout,
            read_timeout,
            ..ClientConfig::default()
        })
    };
    let host = reference
        .registry()
        .rsplit_once(':')
        .map_or(reference.registry(), |(host, _)| host)
        .trim_matches(['[', ']']);
    let is_local = host == "localhost"
        || host
            .parse::<IpAddr>()
            .is_ok_and(|address| address.is_loopback());
    match work(client(ClientProtocol::HttpsExcept(insecure.to_vec()))?).await {
        Err(error)
            if is_local
                && matches!(
                    error.downcast_ref(),
                    Some(oci_client::errors::OciDistributionError::RequestError(_))
                ) =>
        {
            work(client(ClientProtocol::Http)?).await
        }
        result => result,
    }
}

/// Returns the reference, pinned to the manifest's digest.
pub async fn push(
    reference: &Reference,
    component: Verified,
    plugin: &Plugin,
    insecure: &[String],
) -> Result<String> {
    let about = &plugin.description;
    let role = if about.points.iter().any(|point| point.is_filter()) {
        "filter"
    } else {
        "strategy"
    };
    let exports = ["plugin", role].map(|interface| format!("reseat:plugin/{interface}@1.0.0"));
    let config = json!({
        "created": format!("{:.0}", jiff::Timestamp::now()),
        "architecture": "wasm",
        "os": "wasip2",
        "layerDigests": [plugin.digest()],
        "component": {"imports": plugin.imports, "exports": exports},
    });
    let config = Config::new(config.to_string(), CONFIG_TYPE.into(), None);
    let layers = [ImageLayer::new(
        component.into_bytes(),
        LAYER_TYPE.into(),
        None,
    )];
    let annotations = [
        ("title", &about.name),
        ("version", &about.version),
        ("description", &about.summary),
    ];
    let annotations =
        annotations.map(|(key, value)| (format!("org.opencontainers.image.{key}"), value.clone()));
    let manifest = OciImageManifest {
        media_type: Some(OCI_IMAGE_MEDIA_TYPE.into()),
        ..OciImageManifest::build(&layers, &config, Some(annotations.into()))
    };
    let auth = credentials(reference, None);
    let pushed = with_client(reference, insecure, async |client| {
        client
            .push(
                reference,
                &layers,
                config.clone(),
                &auth,
                Some(manifest.clone()),
            )
            .await?;
        Ok(client.fetch_manifest_digest(reference, &auth).await?)
    });
    let manifest = pushed
        .await
        .with_context(|| format!("cannot push to {reference}"))?;
    Ok(format!(
        "{SCHEME}{}/{}@{manifest}",
        reference.registry(),
        reference.repository()
    ))
}

pub(crate) struct Pull<'a> {
    pub cache: &'a DiskCache,
    pub insecure: &'a [String],
    /// What the policy expects, of the component or the manifest.
    pub digest: Option<&'a str>,
    pub max_bytes: usize,
}

impl Pull<'_> {
    /// What a digest pins comes from the cache. A tag is asked for again, and the cache stands in
    /// only if that fails. `pull_secret` is awaited only if the registry is asked.
    pub async fn get(
        &self,
        source: &str,
        pull_secret: impl Future<Output = Result<Option<Vec<u8>>>>,
    ) -> Result<Fetched> {
        let reference = parse(source)?;
        let mut cached = self.cached(source);
        let is_pinned = |known: &Fetched| {
            reference.digest().is_some()
                || self.digest.is_some_and(|wanted| known.has_digest(wanted))
        };
        if let Some(pinned) = cached.take_if(|known| is_pinned(known)) {
            return Ok(pinned);
        }
        let pulled = async {
            let auth = credentials(&reference, pull_secret.await?);
            with_client(&reference, self.insecure, async |client| {
                self.download(&client, &reference, &auth).await
            })
            .await
        };
        match (pulled.await, cached) {
            (Ok(pulled), _) => {
                let layer = digest(&pulled.wasm);
                self.cache.put(&layer, &pulled.wasm);
                self.cache.put(
                    source,
                    format!("{} {layer}", pulled.manifest.as_deref().unwrap_or_default())
                        .as_bytes(),
                );
                Ok(pulled)
            }
            (Err(error), Some(cached)) => {
                tracing::warn!(
                    "using the cached {reference}, as it cannot be pulled: {}",
                    reseat_engine::base::text::one_line(&format!("{error:#}"), 400)
                );
                Ok(cached)
            }
            (Err(error), None) => Err(error.context("cannot pull it")),
        }
    }

    fn cached(&self, source: &str) -> Option<Fetched> {
        let entry = String::from_utf8(self.cache.get(source)?).ok()?;
        let (manifest, layer) = entry.split_once(' ')?;
        Some(Fetched {
            wasm: self.cache.get(layer)?,
            manifest: Some(manifest.into()),
        })
    }

    /// The client checks the manifest against a digest in the reference, and the layer against the manifest.
    async fn download(
        &self,
        client: &Client,
        reference: &Reference,
        auth: &RegistryAuth,
    ) -> Result<Fetched> {
        let (manifest, manifest_digest) = client.pull_image_manifest(reference, auth).await?;
        let layer = match &manifest.layers[..] {
            [only] if only.media_type == LAYER_TYPE => only,
            layers => bail!(
                "found the layers {:?}, expected one of type {LAYER_TYPE}",
                Vec::from_iter(layers.iter().map(|layer| &layer.media_type))
            ),
        };
        let size = usize::try_from(layer.size).unwrap_or(usize::MAX);
        ensure!(
            size <= self.max_bytes,
            "the component has {size} bytes, more than its limit of {} (limits.size)",
            self.max_bytes
        );
        let mut wasm = vec![0; size];
        client
            .pull_blob(reference, layer, Cursor::new(&mut wasm[..]))
            .await?;
        Ok(Fetched {
            wasm,
            manifest: Some(manifest_digest),
        })
    }
}
