//! Components in OCI registries, in the CNCF Wasm OCI artifact layout.

use std::{net::IpAddr, time::Duration};

use anyhow::{Context, Result, ensure};
use oci_client::{
    Client, Reference,
    client::{ClientConfig, ClientProtocol, Config, ImageLayer},
    errors::OciDistributionError,
    manifest::{OCI_IMAGE_MEDIA_TYPE, OciImageManifest},
    secrets::RegistryAuth,
};
use reseat_sandbox::Plugin;
use serde_json::json;

use crate::{
    Verified,
    logins::{self, Login},
};

/// How a source in a registry starts.
pub const SCHEME: &str = "oci://";
const CONFIG_TYPE: &str = "application/vnd.wasm.config.v0+json";
pub(crate) const LAYER_TYPE: &str = "application/wasm";
const READ_TIMEOUT: Duration = Duration::from_secs(60);

/// Reads `oci://REGISTRY/REPOSITORY:TAG`, or `@DIGEST`.
pub fn parse(source: &str) -> Result<Reference> {
    let reference = source
        .strip_prefix(SCHEME)
        .and_then(|reference| reference.parse().ok());
    reference.context("not a reference such as oci://registry.example.com/team/plugin:1.0")
}

/// Exchanges a refresh token at the token service that the registry names.
async fn access_token(
    scheme: &str,
    reference: &Reference,
    refresh_token: &str,
    actions: &str,
) -> Result<String> {
    let client = reqwest::Client::builder()
        .timeout(READ_TIMEOUT)
        .redirect(reqwest::redirect::Policy::none())
        .build()?;
    let refusal = client
        .get(format!("{scheme}://{}/v2/", reference.resolve_registry()))
        .send()
        .await;
    let refusal = refusal.map_err(OciDistributionError::RequestError)?;
    let header = refusal
        .headers()
        .get(reqwest::header::WWW_AUTHENTICATE)
        .and_then(|value| value.to_str().ok());
    let challenges = http_auth::parse_challenges(header.unwrap_or_default()).unwrap_or_default();
    let parameter = |name: &str| {
        let bearer = challenges
            .iter()
            .find(|challenge| challenge.scheme.eq_ignore_ascii_case("bearer"))?;
        Some(
            bearer
                .params
                .iter()
                .find(|(key, _)| key.eq_ignore_ascii_case(name))?
                .1
                .to_unescaped(),
        )
    };
    let realm = parameter("realm")
        .context("the login has an identitytoken, and the registry names no token service")?;
    ensure!(
        realm.starts_with("https://") || scheme == "http",
        "the token service {realm} has no TLS"
    );
    let form = [
        ("grant_type", "refresh_token"),
        ("refresh_token", refresh_token),
        ("client_id", "reseat"),
        ("service", &parameter("service").unwrap_or_default()),
        (
            "scope",
            &format!("repository:{}:{actions}", reference.repository()),
        ),
    ];
    let answer = client
        .post(&realm)
        .form(&form)
        .send()
        .await?
        .error_for_status();
    let answer: serde_json::Value = answer
        .context("the identitytoken was refused; log in again")?
        .json()
        .await?;
    Ok(answer["access_token"]
        .as_str()
        .context("the token service gave no access_token")?
        .into())
}

/// A way to one repository.
pub(crate) struct Access<'a> {
    pub reference: &'a Reference,
    pub insecure: &'a [String],
    pub login: Login,
    /// `pull`, or `pull,push`.
    pub actions: &'static str,
}

impl Access<'_> {
    /// Uses TLS, but as Docker does, also tries a registry on this machine without it.
    pub async fn with_client<T>(
        &self,
        work: impl AsyncFn(Client, RegistryAuth) -> Result<T>,
    ) -> Result<T> {
        let registry = self.reference.resolve_registry();
        let host = registry
            .rsplit_once(':')
            .map_or(registry, |(host, _)| host)
            .trim_matches(['[', ']']);
        let is_local = host == "localhost"
            || host
                .parse::<IpAddr>()
                .is_ok_and(|address| address.is_loopback());
        let has_tls = !self.insecure.iter().any(|listed| listed == registry);
        match self.attempt(has_tls, &work).await {
            Err(error)
                if has_tls
                    && is_local
                    && matches!(
                        error.downcast_ref(),
                        Some(OciDistributionError::RequestError(_))
                    ) =>
            {
                self.attempt(false, &work).await
            }
            result => result,
        }
    }

    async fn attempt<T>(
        &self,
        has_tls: bool,
        work: &impl AsyncFn(Client, RegistryAuth) -> Result<T>,
    ) -> Result<T> {
        let (protocol, scheme) = if has_tls {
            (ClientProtocol::Https, "https")
        } else {
            (ClientProtocol::Http, "http")
        };
        let auth = match self.login.clone() {
            Login::Anonymous => RegistryAuth::Anonymous,
            Login::Password(user, password) => RegistryAuth::Basic(user, password),
            Login::AccessToken(token) => RegistryAuth::Bearer(token),
            Login::RefreshToken(token) => RegistryAuth::Bearer(
                access_token(scheme, self.reference, &token, self.actions).await?,
            ),
        };
        let client = Client::try_from(ClientConfig {
            protocol,
            connect_timeout: Some(Duration::from_secs(10)),
            read_timeout: Some(READ_TIMEOUT),
            ..ClientConfig::default()
        })?;
        work(client, auth).await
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
    let access = Access {
        reference,
        insecure,
        login: logins::of_user(reference)?,
        actions: "pull,push",
    };
    let pushed = access.with_client(async |client, auth| {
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
