//! Measured load, which cannot be watched and is read for each cycle.

use std::{collections::BTreeMap, fs, sync::Arc};

use anyhow::{Context, Result, bail, ensure};
use parking_lot::Mutex;
use reqwest::Certificate;
use reseat_engine::{
    base::text::one_line,
    object::{Reducer, needs::Needs},
    policy::{Policy, Prometheus, operator::Facts},
    snapshot::{Header, QueryAnswer, Sample, Snapshot, Store},
};
use serde::Deserialize;

use crate::{
    Api,
    collections::Collection,
    credentials::MOUNT,
    list::{self, Listed},
};

/// Lists collections once. The header says which were read, and why any could not be.
/// If `tolerant`, every failure is such a reason.
pub async fn load(
    api: &Api,
    collections: &[Collection],
    needs: &Needs,
    tolerant: bool,
    progress: Arc<dyn Fn(usize) + Send + Sync>,
) -> Result<(Store, Header)> {
    let store = Arc::new(Mutex::new(Store::default()));
    let lists = collections
        .iter()
        .filter_map(|collection| Some((collection, Reducer::new(&collection.kind, needs)?)))
        .map(|(collection, reducer)| {
            let store = store.clone();
            let kind = collection.kind.clone();
            let progress = progress.clone();
            store.lock().kind_mut(&kind);
            let sink: list::Sink = Arc::new(move |objects| {
                let mut store = store.lock();
                for json in objects {
                    list::upsert(&mut store, &kind, &reducer, json);
                }
                progress(objects.len());
            });
            async move {
                match list::once(api, collection, &sink).await {
                    Err(error) if tolerant => {
                        Ok((collection, Listed::Unreadable(error.to_string())))
                    }
                    listed => listed.map(|listed| (collection, listed)),
                }
            }
        });
    let mut header = Header::default();
    for (collection, listed) in futures::future::try_join_all(lists).await? {
        listed.note(collection, &mut header);
    }
    let store = std::mem::take(&mut *store.lock());
    Ok((store, header))
}

/// Reads metrics.k8s.io if it is needed. A failure stops only the strategies that need it.
pub async fn usage(api: &Api, needs: &Needs) -> Result<(Store, BTreeMap<String, String>)> {
    let polled = crate::collections::polled(needs);
    let (store, header) = load(api, &polled, needs, true, Arc::new(drop)).await?;
    Ok((store, header.unreadable))
}

/// Asks every query of the policy. A failure is an answer, and stops only the strategies that need it.
pub async fn queries(
    api: &Api,
    policy: &Policy,
    snapshot: &Snapshot,
) -> BTreeMap<String, QueryAnswer> {
    let mut answers = BTreeMap::new();
    for (query, server) in policy
        .needs
        .queries
        .iter()
        .filter_map(|query| Some((query, policy.prometheus.as_ref()?)))
    {
        let answer = match ask(api, server, snapshot, query).await {
            Ok(samples) => QueryAnswer::Samples(samples),
            Err(error) => QueryAnswer::Error(one_line(
                &format!("the Prometheus query failed: {error:#}"),
                450,
            )),
        };
        answers.insert(query.clone(), answer);
    }
    answers
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Reply {
    error: String,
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

async fn ask(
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
    let mut request = client(api, server)?.post(url).form(&[("query", query)]);
    if let Some(token) = token {
        request = request.bearer_auth(token);
    }
    let mut response = request.send().await.map_err(reqwest::Error::without_url)?;
    let mut body = Vec::new();
    while let Some(chunk) = response
        .chunk()
        .await
        .map_err(reqwest::Error::without_url)?
    {
        body.extend_from_slice(&chunk);
        ensure!(
            body.len() <= server.max_reply_bytes,
            "the reply is larger than {} bytes (reseat.prometheus.maxReplySize)",
            server.max_reply_bytes
        );
    }
    let reply = serde_json::from_slice::<Reply>(&body);
    if !response.status().is_success() {
        bail!(
            "the server answered {} {}",
            response.status(),
            reply.unwrap_or_default().error
        );
    }
    let Data {
        result_type,
        result,
    } = reply.context("the reply is not Prometheus' JSON")?.data;
    let result = match result {
        Some(result) if result_type == "vector" => result,
        _ => bail!("expected an instant vector, found {result_type:?}"),
    };
    let series: Vec<Series> = serde_json::from_str(result.get())?;
    let mut samples: Vec<_> = series
        .into_iter()
        .map(|series| Sample {
            labels: series.metric,
            value: series.value.1,
        })
        .collect();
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
