//! Reading metrics, from reseat itself or through Prometheus.

use std::process::Command;

use anyhow::Context;
use reseat_rig::free_port;

use super::{
    ControlPlane, Live, Process, Result, Value, address, fetch, items, json, output, wait,
};

/// The sum of the series whose line has all these parts.
pub fn metric(process: &mut Process, parts: &[&str]) -> Result<f64> {
    let (_, text) = fetch(&format!("{}/metrics", address(process)?))?;
    let lines = text
        .lines()
        .filter(|line| line.starts_with(parts[0]) && parts.iter().all(|part| line.contains(part)));
    Ok(lines
        .filter_map(|line| line.rsplit(' ').next()?.parse::<f64>().ok())
        .sum())
}

/// Starts a real Prometheus on loopback, and returns with its URL once the query has an answer.
fn start(plane: &ControlPlane, config: &Value, ready: &str) -> Result<(Process, String)> {
    let port = free_port();
    let config = plane.write("prometheus.yaml", &config.to_string())?;
    let mut command = Command::new("prometheus");
    command
        .arg("--config.file")
        .arg(config)
        .arg("--storage.tsdb.path")
        .arg(plane.path("tsdb"))
        .arg(format!("--web.listen-address=127.0.0.1:{port}"));
    let process = plane.spawn(&mut command)?;
    let url = format!("http://127.0.0.1:{port}");
    wait("Prometheus' first answer", || {
        query(&url, ready).is_ok_and(|series| !series.is_empty())
    })?;
    Ok((process, url))
}

/// One that scrapes the target each second.
pub fn prometheus(plane: &ControlPlane, target: &str) -> Result<(Process, String)> {
    let (scheme, host) = target.split_once("://").context("no URL")?;
    let job = json!({"job_name": "test", "scheme": scheme, "honor_labels": true, "tls_config": {"insecure_skip_verify": true}, "static_configs": [{"targets": [host]}]});
    let config = json!({"global": {"scrape_interval": "1s"}, "scrape_configs": [job]});
    start(plane, &config, "up == 1")
}

/// One that holds these samples, in the format of OpenMetrics.
pub fn prometheus_with(plane: &ControlPlane, samples: &str) -> Result<(Process, String)> {
    output(
        Command::new("promtool")
            .args(["tsdb", "create-blocks-from", "openmetrics"])
            .arg(plane.write("samples", samples)?)
            .arg(plane.path("tsdb")),
    )?;
    start(plane, &json!({}), "vector(1)")
}

pub fn query(prometheus: &str, query: &str) -> Result<Vec<Value>> {
    let reply: Value = reseat_rig::client()?
        .post(format!("{prometheus}/api/v1/query"))
        .form(&[("query", query)])
        .send()?
        .error_for_status()?
        .json()?;
    Ok(items(&reply["data"]["result"]).to_vec())
}
