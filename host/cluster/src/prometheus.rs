//! One instant query, asked as Prometheus' own client does.

use std::{collections::BTreeMap, fs};

use anyhow::{Context, Result, bail, ensure};
use reqwest::{Certificate, Response, StatusCode, header::LOCATION};
use reseat_engine::{
    base::text::one_line,
    policy::{Prometheus, operator::Facts},
    snapshot::{Sample, Snapshot},
};
use serde::Deserialize;
use url::Url;

use crate::{Api, credentials::MOUNT};

const MAX_REQUESTS: usize = 10;
const MAX_WARNINGS: usize = 10;

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Reply {
    error: String,
    warnings: Option<Vec<String>>,
    /// VictoriaMetrics' way to say that a store did not answer.
    is_partial: bool,
    data: Data,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Data {
    result_type: String,
    result: Option<Box<serde_json::value::RawValue>>,
}

#[derive(Deserialize)]
struct Series {
    metric: BTreeMap<String, String>,
    value: (f64, String),
}

/// The samples, in the order of their labels.
pub(crate) async fn ask(
    api: &Api,
    server: &Prometheus,
    snapshot: &Snapshot,
    query: &str,
) -> Result<Vec<Sample>> {
    let mut url = match &server.url {
        Some(url) => url.clone(),
        None => Facts::of(snapshot)
            .route_url
            .context("no URL is set, and there is no Route")?
            .parse()?,
    };
    url.path_segments_mut()
        .ok()
        .context("the URL has no path")?
        .pop_if_empty()
        .extend(["api", "v1", "query"]);
    let token = match &server.token {
        Some(secret) => Some(
            String::from_utf8(api.secret(secret, "prometheusAuthToken").await?)?
                .trim()
                .to_owned(),
        ),
        // This token opens the whole cluster, so it never travels in the clear.
        None if url.scheme() == "https" => api.credentials.token(),
        None => None,
    };
    let response = send(&client(api, server)?, url, token.as_deref(), query).await?;
    let status = response.status();
    let reply = serde_json::from_slice::<Reply>(&body(response, server.max_reply_bytes).await?);
    if !status.is_success() {
        bail!(
            "the server answered {status} {}",
            reply.unwrap_or_default().error
        );
    }
    samples(reply.context("the reply is not Prometheus' JSON")?)
}

/// Follows redirects, and tries GET where POST is not allowed. Only the first origin gets the token.
async fn send(
    client: &reqwest::Client,
    mut url: Url,
    token: Option<&str>,
    query: &str,
) -> Result<Response> {
    let home = url.origin();
    let form = [("query", query)];
    let mut may_post = true;
    for _ in 0..MAX_REQUESTS {
        let mut request = if may_post {
            client.post(url.clone()).form(&form)
        } else if url.query_pairs().any(|(key, _)| key == "query") {
            client.get(url.clone())
        } else {
            client.get(url.clone()).query(&form)
        };
        if let Some(token) = token
            && url.origin() == home
        {
            request = request.bearer_auth(token);
        }
        let response = request.send().await.map_err(reqwest::Error::without_url)?;
        match (response.status(), response.headers().get(LOCATION)) {
            (StatusCode::METHOD_NOT_ALLOWED | StatusCode::NOT_IMPLEMENTED, _) if may_post => {
                may_post = false
            }
            (status, Some(location)) if status.is_redirection() => {
                url = url
                    .join(location.to_str()?)
                    .context("a redirect leads to no URL")?;
            }
            _ => return Ok(response),
        }
    }
    bail!("the server redirected {MAX_REQUESTS} times")
}

async fn body(mut response: Response, max_bytes: usize) -> Result<Vec<u8>> {
    let mut body = Vec::new();
    while let Some(chunk) = response
        .chunk()
        .await
        .map_err(reqwest::Error::without_url)?
    {
        body.extend_from_slice(&chunk);
        ensure!(
            body.len() <= max_bytes,
            "the reply is larger than {max_bytes} bytes (reseat.prometheus.maxReplySize)"
        );
    }
    Ok(body)
}

fn samples(reply: Reply) -> Result<Vec<Sample>> {
    let warnings = reply.warnings.unwrap_or_default();
    for warning in warnings.iter().take(MAX_WARNINGS) {
        tracing::warn!("Prometheus warns: {}", one_line(warning, 400));
    }
    // The engine's remarks on a query have this prefix. Any other warning is a store's, whose data may be missing.
    if let Some(warning) = warnings
        .iter()
        .find(|warning| !warning.starts_with("PromQL "))
    {
        bail!("the answer may be partial: {warning}");
    }
    ensure!(!reply.is_partial, "the answer is partial");
    let result = match reply.data.result {
        Some(result) if reply.data.result_type == "vector" => result,
        _ => bail!(
            "expected an instant vector, found {:?}",
            reply.data.result_type
        ),
    };
    let series: Vec<Series> = serde_json::from_str(result.get())?;
    let mut samples = Vec::from_iter(series.into_iter().map(|series| Sample {
        labels: series.metric,
        value: series.value.1,
    }));
    samples.sort_by(|a, b| a.labels.cmp(&b.labels));
    Ok(samples)
}

/// Trusts the system's roots, the cluster's CA, OpenShift's service CA and the policy's file.
fn client(api: &Api, server: &Prometheus) -> Result<reqwest::Client> {
    let mut roots = api
        .credentials
        .roots
        .iter()
        .map(|der| Certificate::from_der(der))
        .collect::<Result<Vec<_>, _>>()?;
    if let Ok(pem) = fs::read(format!("{MOUNT}/service-ca.crt")) {
        roots.extend(Certificate::from_pem_bundle(&pem)?);
    }
    if let Some(path) = &server.ca_file {
        roots.extend(Certificate::from_pem_bundle(
            &fs::read(path).with_context(|| format!("cannot read {path}"))?,
        )?);
    }
    Ok(reqwest::Client::builder()
        .tls_certs_merge(roots)
        .timeout(server.timeout)
        .redirect(reqwest::redirect::Policy::none())
        .build()?)
}
