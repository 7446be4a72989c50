//! Finds the login for a repository in Docker's configuration, as Docker and the kubelet read it.

use std::{collections::BTreeMap, env, fs, path::PathBuf};

use anyhow::{Context, Result, bail};
use base64::{Engine, engine::general_purpose::STANDARD_NO_PAD};
use docker_credential::{CredentialRetrievalError, DockerCredential};
use oci_client::Reference;
use serde::Deserialize;
use serde_json::json;
use wildmatch::WildMatch;

/// What Docker calls its own registry in a configuration.
const HUB: &str = "https://index.docker.io/v1/";

/// How to authenticate to a registry.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Login {
    Anonymous,
    Password(String, String),
    /// `identitytoken`, which a registry's token service exchanges for access.
    RefreshToken(String),
    /// `registrytoken`, which is sent as it is.
    AccessToken(String),
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Config {
    auths: Option<BTreeMap<String, Entry>>,
    cred_helpers: Option<BTreeMap<String, String>>,
    creds_store: Option<String>,
}

#[derive(Deserialize)]
struct Entry {
    auth: Option<String>,
    username: Option<String>,
    password: Option<String>,
    identitytoken: Option<String>,
    registrytoken: Option<String>,
}

fn filled(text: &Option<String>) -> Option<String> {
    text.clone().filter(|text| !text.is_empty())
}

impl Entry {
    /// `None` if it is empty, as it is when a helper keeps the secret.
    fn login(&self) -> Result<Option<Login>> {
        if let Some(token) = filled(&self.registrytoken) {
            return Ok(Some(Login::AccessToken(token)));
        }
        if let Some(token) = filled(&self.identitytoken) {
            return Ok(Some(Login::RefreshToken(token)));
        }
        if let Some(auth) = filled(&self.auth) {
            let decoded = STANDARD_NO_PAD
                .decode(auth.trim().trim_end_matches('='))
                .ok()
                .and_then(|bytes| String::from_utf8(bytes).ok());
            let pair = decoded.as_deref().and_then(|pair| pair.split_once(':'));
            let (user, password) = pair.context("`auth` is not USER:PASSWORD in base64")?;
            return Ok(Some(Login::Password(user.into(), password.into())));
        }
        Ok(filled(&self.username)
            .map(|user| Login::Password(user, self.password.clone().unwrap_or_default())))
    }
}

fn canonical(host: &str) -> &str {
    if ["index.docker.io", "registry-1.docker.io"].contains(&host) {
        "docker.io"
    } else {
        host
    }
}

/// `None` unless the key covers the repository. A longer path counts for more, and then a host without a glob.
fn closeness(key: &str, reference: &Reference) -> Option<(usize, bool)> {
    let key = key
        .split_once("://")
        .map_or(key, |(_, rest)| rest)
        .trim_end_matches('/');
    let (host, path) = key.split_once('/').unwrap_or((key, ""));
    let mut path = Vec::from_iter(path.split('/').filter(|part| !part.is_empty()));
    if matches!(path.first(), Some(&"v1" | &"v2")) {
        path.remove(0);
    }
    let parts = |host| Vec::from_iter(canonical(host).split(['.', ':']));
    let patterns = parts(host);
    let labels = parts(reference.registry());
    let host_matches = patterns.len() == labels.len()
        && patterns
            .iter()
            .zip(labels)
            .all(|(pattern, label)| WildMatch::new(pattern).matches(label));
    let path_matches = Vec::from_iter(reference.repository().split('/')).starts_with(&path);
    (host_matches && path_matches).then_some((path.len(), !host.contains('*')))
}

/// The values whose keys cover the repository, the closest first.
fn matching<'a, T>(entries: &'a Option<BTreeMap<String, T>>, reference: &Reference) -> Vec<&'a T> {
    let entries = entries.iter().flatten();
    let mut found = Vec::from_iter(
        entries.filter_map(|(key, value)| Some((closeness(key, reference)?, value))),
    );
    found.sort_by_key(|(closeness, _)| std::cmp::Reverse(*closeness));
    found.into_iter().map(|(_, value)| value).collect()
}

impl Config {
    fn stored(&self, reference: &Reference) -> Result<Option<Login>> {
        matching(&self.auths, reference)
            .into_iter()
            .find_map(|entry| entry.login().transpose())
            .transpose()
    }
}

fn ask_helper(helper: &str, reference: &Reference) -> Result<Login> {
    let server = if reference.registry() == "docker.io" {
        HUB
    } else {
        reference.registry()
    };
    let config = json!({"credsStore": helper}).to_string();
    match docker_credential::get_credential_from_reader(config.as_bytes(), server) {
        Ok(DockerCredential::UsernamePassword(user, password)) => {
            Ok(Login::Password(user, password))
        }
        Ok(DockerCredential::IdentityToken(token)) => Ok(Login::RefreshToken(token)),
        Err(CredentialRetrievalError::HelperFailure { stdout, .. })
            if stdout.contains("credentials not found") =>
        {
            Ok(Login::Anonymous)
        }
        Err(CredentialRetrievalError::HelperFailure { stdout, stderr, .. }) => {
            bail!(
                "the credential helper docker-credential-{helper} failed: {}",
                format!("{stdout} {stderr}").trim()
            )
        }
        Err(error) => bail!(
            "the credential helper docker-credential-{helper} cannot be run, or is not on PATH: {error}"
        ),
    }
}

/// From a Secret's `.dockerconfigjson`. It must not be able to name a helper program to run.
pub(crate) fn in_secret(config: &[u8], reference: &Reference) -> Result<Login> {
    // The parser's own words could quote a password.
    let config: Config = serde_json::from_slice(config)
        .ok()
        .context("the pull secret is not a Docker configuration")?;
    Ok(config
        .stored(reference)
        .context("in the pull secret")?
        .unwrap_or(Login::Anonymous))
}

/// From the user's `config.json`, if there is one.
pub(crate) fn of_user(reference: &Reference) -> Result<Login> {
    let folder = env::var_os("DOCKER_CONFIG")
        .map(PathBuf::from)
        .or_else(|| Some(env::home_dir()?.join(".docker")));
    let path = folder.unwrap_or_default().join("config.json");
    let config: Config = match fs::read_to_string(&path) {
        Ok(text) if !text.trim().is_empty() => {
            serde_json::from_str(text.trim_start_matches('\u{feff}'))
                .ok()
                .with_context(|| format!("{} is not a Docker configuration", path.display()))?
        }
        _ => Config::default(),
    };
    if let Some(helper) = matching(&config.cred_helpers, reference)
        .first()
        .filter(|helper| !helper.is_empty())
    {
        return ask_helper(helper, reference);
    }
    let stored = config
        .stored(reference)
        .with_context(|| format!("in {}", path.display()))?;
    match (stored, filled(&config.creds_store)) {
        (Some(login), _) => Ok(login),
        (None, Some(helper)) => ask_helper(&helper, reference),
        (None, None) => Ok(Login::Anonymous),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn login(auths: serde_json::Value, image: &str) -> Login {
        in_secret(
            json!({"auths": auths}).to_string().as_bytes(),
            &image.parse().unwrap(),
        )
        .unwrap()
    }

    #[test]
    fn a_key_covers_what_it_does_for_the_kubelet() {
        for (key, image, covers) in [
            ("docker.io", "team/a", true),
            (HUB, "docker.io/team/a", true),
            ("https://r.example.com/v2/", "r.example.com/team/a", true),
            ("r.example.com/team", "r.example.com/team/a", true),
            ("r.example.com/tea", "r.example.com/team/a", false),
            ("*.example.com", "r.example.com/a", true),
            ("r*.example.*", "r1.example.com/a", true),
            ("*.com", "r.example.com/a", false),
            ("r.example.com", "r.example.com:5000/a", false),
            ("r.example.com:5000", "r.example.com:5000/a", true),
            ("r.example.com", "r.example.com.evil.example/a", false),
        ] {
            let found = login(json!({key: {"username": "u", "password": "p"}}), image);
            assert_eq!(found != Login::Anonymous, covers, "{key} for {image}");
        }
    }

    #[test]
    fn the_closest_key_wins_and_an_empty_token_hides_no_password() {
        let auths = json!({
            "*.example.com": {"identitytoken": "refresh", "auth": "dTo="},
            "r.example.com": {"identitytoken": "", "auth": "dTpw"},
            "r.example.com/team": {"registrytoken": "access"},
            "r.example.com/empty": {},
        });
        for (image, expected) in [
            ("s.example.com/a", Login::RefreshToken("refresh".into())),
            (
                "r.example.com/empty/a",
                Login::Password("u".into(), "p".into()),
            ),
            ("r.example.com/team/a", Login::AccessToken("access".into())),
        ] {
            assert_eq!(login(auths.clone(), image), expected);
        }
    }
}
