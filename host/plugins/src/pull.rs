//! Pulls a component and its signatures, through the cache.

use std::io::Cursor;

use anyhow::{Context, Result, bail, ensure};
use oci_client::{
    Client, Reference,
    errors::OciDistributionError,
    manifest::{IMAGE_MANIFEST_MEDIA_TYPE, OCI_IMAGE_MEDIA_TYPE, OciDescriptor, OciImageManifest},
    secrets::RegistryAuth,
};
use reseat_engine::base::text::one_line;
use reseat_sandbox::{DiskCache, digest};

use crate::{
    Fetched,
    component::MAX_SIGNATURE_BYTES,
    logins,
    oci::{self, Access, LAYER_TYPE},
    signature::{Keys, Signature},
};

const BUNDLE_TYPE: &str = "application/vnd.dev.sigstore.bundle";
const SIGNATURE_ANNOTATION: &str = "dev.cosignproject.cosign/signature";
/// Of the referrers of one manifest, and of the layers of each.
const MOST_SIGNATURES: usize = 32;

pub(crate) struct Pull<'a> {
    pub cache: &'a DiskCache,
    pub insecure: &'a [String],
    /// What the policy expects, of the component or the manifest.
    pub digest: Option<&'a str>,
    pub keys: &'a Keys,
    pub max_bytes: usize,
}

fn only_layer(manifest: &[u8]) -> Result<OciDescriptor> {
    let manifest: OciImageManifest =
        serde_json::from_slice(manifest).context("found no manifest of one component")?;
    match &manifest.layers[..] {
        [only] if only.media_type == LAYER_TYPE => Ok(only.clone()),
        layers => bail!(
            "found the layers {:?}, expected one of type {LAYER_TYPE}",
            Vec::from_iter(layers.iter().map(|layer| &layer.media_type))
        ),
    }
}

impl Pull<'_> {
    /// What a digest pins comes from the cache. A tag is asked for again, and the cache stands in
    /// only if that fails. `pull_secret` is awaited only if the registry is asked.
    pub async fn get(
        &self,
        source: &str,
        pull_secret: impl Future<Output = Result<Option<Vec<u8>>>>,
    ) -> Result<Fetched> {
        let reference = oci::parse(source)?;
        let mut cached = self.cached(source, &reference);
        let is_settled = |known: &mut Fetched| {
            let is_pinned = reference.digest().is_some()
                || self.digest.is_some_and(|wanted| known.has_digest(wanted));
            // It may have been signed since it was cached.
            is_pinned && known.signer(self.keys).is_ok()
        };
        match &mut cached {
            Ok(known) => {
                if let Some(settled) = known.take_if(is_settled) {
                    return Ok(settled);
                }
            }
            Err(error) => tracing::warn!("pulling {reference} again: {error:#}"),
        }
        let pulled = async {
            let login = match pull_secret.await? {
                Some(config) => logins::in_secret(&config, &reference)?,
                None => logins::of_user(&reference)?,
            };
            let access = Access {
                reference: &reference,
                insecure: self.insecure,
                login,
                actions: "pull",
            };
            access
                .with_client(async |client, auth| {
                    self.download(
                        source,
                        &Repository {
                            client,
                            auth,
                            reference: &reference,
                        },
                    )
                    .await
                })
                .await
        };
        match (pulled.await, cached) {
            (Ok(pulled), _) => Ok(pulled),
            (Err(error), Ok(Some(cached))) => {
                tracing::warn!(
                    "using the cached {reference}, as it cannot be pulled: {}",
                    one_line(&format!("{error:#}"), 400)
                );
                Ok(cached)
            }
            (Err(error), Ok(None)) => Err(error.context("cannot pull it")),
            (Err(error), Err(damage)) => {
                Err(error.context(format!("{damage}, and reseat cannot pull it")))
            }
        }
    }

    /// The source leads to a manifest, and that to a component. Each is held against its digest
    /// again, so that a signature of the manifest covers the bytes.
    fn cached(&self, source: &str, reference: &Reference) -> Result<Option<Fetched>> {
        let Some(manifest) = self.cache.get(&format!("manifest {source}"))? else {
            return Ok(None);
        };
        let manifest_digest = digest(&manifest);
        let layer = only_layer(&manifest)?.digest;
        let Some(wasm) = self.cache.get(&layer)? else {
            return Ok(None);
        };
        ensure!(
            digest(&wasm) == layer
                && reference
                    .digest()
                    .is_none_or(|pinned| pinned == manifest_digest),
            "the cache has other bytes than those of {manifest_digest}"
        );
        let signatures = self.cache.get(&format!("signatures {manifest_digest}"))?;
        let signatures = signatures
            .map(|json| serde_json::from_slice(&json))
            .transpose()?;
        Ok(Some(Fetched {
            wasm,
            manifest: Some(manifest_digest),
            signatures: signatures.unwrap_or_default(),
        }))
    }

    /// The client checks the manifest against a digest in the reference, and a layer against its manifest.
    async fn download(&self, source: &str, repository: &Repository<'_>) -> Result<Fetched> {
        let Repository {
            client,
            auth,
            reference,
        } = repository;
        let (manifest, _) = client
            .pull_manifest_raw(
                reference,
                auth,
                &[OCI_IMAGE_MEDIA_TYPE, IMAGE_MANIFEST_MEDIA_TYPE],
            )
            .await?;
        let manifest_digest = digest(&manifest);
        let layer = only_layer(&manifest)?;
        ensure!(
            usize::try_from(layer.size).is_ok_and(|size| size <= self.max_bytes),
            "the component has {} bytes, more than its limit of {} (limits.size)",
            layer.size,
            self.max_bytes
        );
        let wasm = repository.blob(&layer).await?;
        let mut signatures = Vec::new();
        if !self.keys.is_empty() {
            signatures = repository.signatures(&manifest_digest).await?;
            self.cache.put(
                &format!("signatures {manifest_digest}"),
                &serde_json::to_vec(&signatures)?,
            );
        }
        self.cache.put(&layer.digest, &wasm);
        self.cache.put(&format!("manifest {source}"), &manifest);
        Ok(Fetched {
            wasm,
            manifest: Some(manifest_digest),
            signatures,
        })
    }
}

struct Repository<'a> {
    client: Client,
    auth: RegistryAuth,
    reference: &'a Reference,
}

impl Repository<'_> {
    /// The caller has bounded the layer's size.
    async fn blob(&self, layer: &OciDescriptor) -> Result<Vec<u8>> {
        let mut bytes = vec![0; usize::try_from(layer.size)?];
        self.client
            .pull_blob(self.reference, layer, Cursor::new(&mut bytes[..]))
            .await?;
        Ok(bytes)
    }

    /// cosign 3 makes a signature a referrer of the manifest. Earlier versions give it a tag.
    async fn signatures(&self, manifest: &str) -> Result<Vec<Signature>> {
        let referrers = self
            .client
            .pull_referrers(&self.reference.clone_with_digest(manifest.into()), None)
            .await?;
        let referrers = referrers.manifests.into_iter().take(MOST_SIGNATURES);
        let tag = format!("{}.sig", manifest.replace(':', "-"));
        let tagged = Reference::with_tag(
            self.reference.registry().into(),
            self.reference.repository().into(),
            tag,
        );

        let mut signatures = Vec::new();
        for holder in referrers
            .map(|entry| self.reference.clone_with_digest(entry.digest))
            .chain([tagged])
        {
            let layers = match self.client.pull_image_manifest(&holder, &self.auth).await {
                Ok((holder, _)) => holder.layers,
                Err(
                    OciDistributionError::ImageManifestNotFoundError(_)
                    | OciDistributionError::RegistryError { .. }
                    | OciDistributionError::ServerError { code: 404, .. },
                ) => continue,
                Err(error) => return Err(error.into()),
            };
            for layer in layers.iter().take(MOST_SIGNATURES) {
                signatures.extend(self.signature(layer).await?);
            }
        }
        Ok(signatures)
    }

    async fn signature(&self, layer: &OciDescriptor) -> Result<Option<Signature>> {
        let of_claim = layer
            .annotations
            .as_ref()
            .and_then(|annotations| annotations.get(SIGNATURE_ANNOTATION));
        let is_small = usize::try_from(layer.size).is_ok_and(|size| size <= MAX_SIGNATURE_BYTES);
        if !is_small || (of_claim.is_none() && !layer.media_type.starts_with(BUNDLE_TYPE)) {
            return Ok(None);
        }
        let text = String::from_utf8_lossy(&self.blob(layer).await?).into_owned();
        Ok(Some(match of_claim {
            Some(signature) => Signature::OfClaim {
                claim: text,
                signature: signature.clone(),
            },
            None => Signature::Bundle(text),
        }))
    }
}
