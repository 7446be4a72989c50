//! Finds the cluster and the way to it, as kubectl does.

use std::{env, fs, net::IpAddr, path::Path};

use anyhow::{Context, Result};
use base64::{Engine, engine::general_purpose::STANDARD};
use http::Uri;
use hyper_util::client::proxy::matcher::Matcher;
use kube::{
    Config,
    config::{AuthInfo, Cluster, Kubeconfig},
};
use rustls::pki_types::{CertificateDer, pem::PemObject};

/// From the file, else from `KUBECONFIG` or the home folder, else from the pod's account.
/// With it comes what a person would call the cluster.
pub(crate) fn find(file: Option<&Path>, context: Option<&str>) -> Result<(Config, String)> {
    if let Some(path) = file {
        return select(Kubeconfig::read_from(path)?, context);
    }
    let usual = Kubeconfig::read()
        .map_err(Into::into)
        .and_then(|found| select(found, context));
    // A kubeconfig that is named and broken must not fall back to another cluster.
    if context.is_some() || env::var_os("KUBECONFIG").is_some_and(|paths| !paths.is_empty()) {
        return usual;
    }
    usual
        .ok()
        .or_else(|| {
            Some((
                Config::incluster().ok()?,
                "the one that reseat runs in".into(),
            ))
        })
        .context("found no cluster; pass --kubeconfig, or a file with --snapshot")
}

/// kube's own loader refuses forms of `NO_PROXY` that kubectl takes, and cannot be told to leave it alone.
fn select(file: Kubeconfig, context: Option<&str>) -> Result<(Config, String)> {
    let name = context
        .or(file.current_context.as_deref())
        .context("the kubeconfig has no current context")?;
    let called = format!("context {name}");
    let context = file.contexts.iter().find(|entry| entry.name == name);
    let context = context
        .and_then(|entry| entry.context.clone())
        .with_context(|| format!("the kubeconfig has no context {name:?}"))?;
    let cluster = file
        .clusters
        .into_iter()
        .find(|entry| entry.name == context.cluster);
    let cluster = cluster
        .and_then(|entry| entry.cluster)
        .with_context(|| format!("the kubeconfig has no cluster {:?}", context.cluster))?;
    let user = file
        .auth_infos
        .into_iter()
        .find(|entry| Some(&entry.name) == context.user.as_ref());
    let user = user.and_then(|entry| entry.auth_info).unwrap_or_default();

    let server: Uri = cluster
        .server
        .as_deref()
        .unwrap_or_default()
        .parse()
        .context("the kubeconfig's server is not a URL")?;
    let proxy = match cluster.proxy_url.as_deref() {
        Some(url) if !url.is_empty() => Some(url.to_owned()),
        _ => proxy_for(&server, |name| env::var(name).ok()),
    };
    let mut config = Config::new(server);
    config.proxy_url = proxy
        .map(|url| url.parse())
        .transpose()
        .context("the proxy is not a URL")?;
    config.default_namespace = context.namespace.unwrap_or(config.default_namespace);
    config.root_cert =
        roots(&cluster).context("cannot read the kubeconfig's certificate authority")?;
    config.accept_invalid_certs = cluster.insecure_skip_tls_verify.unwrap_or(false);
    config.disable_compression = cluster.disable_compression.unwrap_or(false);
    config.auth_info = completed(user, &cluster)?;
    config.tls_server_name = cluster.tls_server_name;
    Ok((config, called))
}

fn roots(cluster: &Cluster) -> Result<Option<Vec<Vec<u8>>>> {
    let pem = match (
        &cluster.certificate_authority_data,
        &cluster.certificate_authority,
    ) {
        (Some(data), _) if !data.is_empty() => {
            STANDARD.decode(String::from_iter(data.split_whitespace()))?
        }
        (_, Some(path)) if !path.is_empty() => fs::read(path).with_context(|| path.clone())?,
        _ => return Ok(None),
    };
    let certificates = CertificateDer::pem_slice_iter(&pem).map(|der| Ok(der?.to_vec()));
    certificates.collect::<Result<_>>().map(Some)
}

fn completed(mut user: AuthInfo, cluster: &Cluster) -> Result<AuthInfo> {
    if let Some(exec) = &mut user.exec
        && exec.provide_cluster_info
    {
        exec.cluster = Some(cluster.try_into()?);
    }
    // A public client has no secret, and kube refreshes no token without one.
    if let Some(provider) = &mut user.auth_provider
        && provider.name == "oidc"
    {
        provider.config.entry("client-secret".into()).or_default();
    }
    Ok(user)
}

/// The proxy that Go's library would take from the environment.
fn proxy_for(server: &Uri, variable: impl Fn(&str) -> Option<String>) -> Option<String> {
    let either_case = |name: &str| {
        [name.to_uppercase(), name.to_owned()]
            .iter()
            .filter_map(|name| variable(name))
            .find(|value| !value.is_empty())
    };
    let (proxy, usual_port) = match server.scheme_str() {
        Some("http") => (either_case("http_proxy")?, 80),
        _ => (either_case("https_proxy")?, 443),
    };
    let host = server.host()?.trim_matches(['[', ']']);
    let is_local = host == "localhost"
        || host
            .parse::<IpAddr>()
            .is_ok_and(|address| address.is_loopback());
    let exempt = either_case("no_proxy").unwrap_or_default();
    if is_local || is_exempt(server, server.port_u16().unwrap_or(usual_port), &exempt) {
        return None;
    }
    Some(if proxy.contains("://") {
        proxy
    } else {
        format!("http://{proxy}")
    })
}

/// hyper's matcher knows domains and networks. Go adds ports, `*.` and a `*` that covers addresses too.
fn is_exempt(server: &Uri, port: u16, no_proxy: &str) -> bool {
    let mut hosts = Vec::new();
    for entry in no_proxy.split(',').map(str::trim) {
        if entry == "*" {
            return true;
        }
        let entry = entry.trim_start_matches('*');
        match entry
            .parse::<http::uri::Authority>()
            .ok()
            .filter(|authority| authority.port().is_some())
        {
            Some(authority) if authority.port_u16() == Some(port) => {
                hosts.push(authority.host().trim_matches(['[', ']']).to_owned())
            }
            Some(_) => {}
            None => hosts.push(entry.to_owned()),
        }
    }
    let matcher = Matcher::builder()
        .all("http://proxy.invalid")
        .no(hosts.join(","))
        .build();
    matcher.intercept(server).is_none()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_environment_names_a_proxy_as_it_does_for_go() {
        const NAMED: &str = "https://api.prod.example.com:6443";
        const ADDRESS: &str = "https://192.0.2.1";
        for (server, no_proxy, is_direct) in [
            (NAMED, "", false),
            (NAMED, "other.example,", false),
            (NAMED, "ample.com", false),
            (NAMED, "example.com", true),
            (NAMED, "a, .example.com,", true),
            (NAMED, "*.example.com", true),
            (NAMED, "example.com:6443", true),
            (NAMED, "example.com:443", false),
            (ADDRESS, "192.0.2.0/24", true),
            (ADDRESS, "192.0.2.1:443", true),
            (ADDRESS, "192.0.2.1:6443", false),
            (ADDRESS, "*", true),
            ("https://[2001:db8::1]:6443", "[2001:db8::1]:6443", true),
            ("https://[2001:db8::1]:6443", "2001:db8::1", true),
            ("https://127.0.0.1:6443", "", true),
            ("https://[::1]:6443", "", true),
            ("https://localhost", "", true),
            ("http://api.example.com", "", true),
        ] {
            let variable = |name: &str| match name {
                "https_proxy" => Some("proxy.example:3128".to_owned()),
                "NO_PROXY" => Some(no_proxy.to_owned()),
                _ => None,
            };
            assert_eq!(
                proxy_for(&server.parse().unwrap(), variable).as_deref(),
                (!is_direct).then_some("http://proxy.example:3128"),
                "{server} with NO_PROXY={no_proxy}"
            );
        }
    }
}
