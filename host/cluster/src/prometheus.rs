//! Queries, asked as Prometheus' own client does.

use std::{collections::BTreeMap, fs};

use anyhow::{Context, Result, bail, ensure};
use reqwest::{Certificate, Response, StatusCode, header::LOCATION};
use reseat_engine::{
    base::text::one_line,
    policy::{Prometheus, expand_query, operator::Facts},
    snapshot::{Sample, Snapshot},
};
use serde::Deserialize;
use serde_json::value::RawValue;
use url::Url;

use crate::{Api, credentials::MOUNT};

const MAX_REQUESTS: usize = 10;
const MAX_WARNINGS: usize = 10;

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Reply<'a> {
    error: String,
    warnings: Option<Vec<String>>,
    /// VictoriaMetrics' way to say that a store did not answer.
    is_partial: bool,
    #[serde(borrow)]
    data: Data<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Data<'a> {
    result_type: String,
    #[serde(borrow)]
    result: Option<&'a RawValue>,
}

#[derive(Deserialize)]
struct Series {
    metric: BTreeMap<String, String>,
    value: (f64, String),
}

#[derive(Deserialize)]
struct Range<'a> {
    metric: BTreeMap<String, String>,
    #[serde(borrow, default)]
    values: Vec<(f64, &'a str)>,
}

/// A server, and what it takes to ask it.
pub(crate) struct Connection {
    client: reqwest::Client,
    url: Url,
    token: Option<String>,
    max_reply_bytes: usize,
}

impl Connection {
    pub async fn open(api: &Api, server: &Prometheus, snapshot: &Snapshot) -> Result<Self> {
        let url = match &server.url {
            Some(url) => url.clone(),
            None => Facts::of(snapshot)
                .route_url
                .context("no URL is set, and there is no Route")?
                .parse()?,
        };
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
        Ok(Self {
            client: client(api, server)?,
            url,
            token,
            max_reply_bytes: server.max_reply_bytes,
        })
    }

    async fn ask(&self, endpoint: &str, form: &[(&str, &str)]) -> Result<Vec<u8>> {
        let mut url = self.url.clone();
        url.path_segments_mut()
            .ok()
            .context("the URL has no path")?
            .pop_if_empty()
            .extend(["api", "v1", endpoint]);
        let response = send(&self.client, url, self.token.as_deref(), form).await?;
        let status = response.status();
        let body = body(response, self.max_reply_bytes).await?;
        if !status.is_success() {
            let reply = serde_json::from_slice::<Reply<'_>>(&body).unwrap_or_default();
            bail!("the server answered {status} {}", reply.error);
        }
        Ok(body)
    }

    /// The samples, in the order of their labels. The query may be one of the named ones.
    pub async fn instant(&self, query: &str) -> Result<Vec<Sample>> {
        let body = self
            .ask("query", &[("query", &expand_query(query))])
            .await?;
        let series: Vec<Series> =
            serde_json::from_str(result(&body, "vector", "an instant vector")?.get())?;
        let mut samples = Vec::from_iter(series.into_iter().map(|series| Sample {
            labels: series.metric,
            value: series.value.1,
        }));
        samples.sort_by(|a, b| a.labels.cmp(&b.labels));
        Ok(samples)
    }

    /// Hands over each series' labels, and its times and values from `start` to `end`.
    pub async fn range(
        &self,
        query: &str,
        [start, end]: [i64; 2],
        step: i64,
        mut take: impl FnMut(&BTreeMap<String, String>, &[(i64, f64)]),
    ) -> Result<()> {
        let [start, end, step] = [start, end, step].map(|seconds| seconds.to_string());
        let form = [
            ("query", query),
            ("start", &start),
            ("end", &end),
            ("step", &step),
        ];
        let body = self.ask("query_range", &form).await?;
        // One at a time, since all of them parsed would take many times the reply's memory.
        let all: Vec<&RawValue> =
            serde_json::from_str(result(&body, "matrix", "a range vector")?.get())?;
        for series in all {
            let Range { metric, values } = serde_json::from_str(series.get())?;
            let point =
                |(time, value): (f64, &str)| (time as i64, value.parse().unwrap_or(f64::NAN));
            take(&metric, &Vec::from_iter(values.into_iter().map(point)));
        }
        Ok(())
    }
}

/// Follows redirects, and tries GET where POST is not allowed. Only the first origin gets the token.
async fn send(
    client: &reqwest::Client,
    mut url: Url,
    token: Option<&str>,
    form: &[(&str, &str)],
) -> Result<Response> {
    let home = url.origin();
    let mut may_post = true;
    for _ in 0..MAX_REQUESTS {
        let mut request = if may_post {
            client.post(url.clone()).form(form)
        } else if url.query_pairs().any(|(key, _)| key == "query") {
            client.get(url.clone())
        } else {
            client.get(url.clone()).query(form)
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

/// The reply's result, if it is whole and of this type, which people call `wanted`.
fn result<'a>(body: &'a [u8], result_type: &str, wanted: &str) -> Result<&'a RawValue> {
    let reply: Reply<'_> =
        serde_json::from_slice(body).context("the reply is not Prometheus' JSON")?;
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
    match reply.data.result {
        Some(result) if reply.data.result_type == result_type => Ok(result),
        _ => bail!("expected {wanted}, found {:?}", reply.data.result_type),
    }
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
