//! Reading metrics, from reseat itself or through Prometheus.

use std::process::Command;

use anyhow::Context;
use reseat_rig::free_port;

use super::{ControlPlane, Live, Process, Result, Value, address, fetch, items, json, wait};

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

/// Starts a real Prometheus on loopback, scraping one target each second. Returns its URL too.
pub fn prometheus(plane: &ControlPlane, target: &str) -> Result<(Process, String)> {
    let (scheme, host) = target.split_once("://").context("no URL")?;
    let port = free_port();
    let job = json!({"job_name": "test", "scheme": scheme, "honor_labels": true, "tls_config": {"insecure_skip_verify": true}, "static_configs": [{"targets": [host]}]});
    let config = plane.write(
        "prometheus.yaml",
        &json!({"global": {"scrape_interval": "1s"}, "scrape_configs": [job]}).to_string(),
    )?;
    let mut command = Command::new("prometheus");
    command
        .arg("--config.file")
        .arg(config)
        .arg("--storage.tsdb.path")
        .arg(plane.path("tsdb"))
        .arg(format!("--web.listen-address=127.0.0.1:{port}"));
    let process = plane.spawn(&mut command)?;
    let url = format!("http://127.0.0.1:{port}");
    wait("the first scrape", || {
        query(&url, "up == 1").is_ok_and(|series| !series.is_empty())
    })?;
    Ok((process, url))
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
