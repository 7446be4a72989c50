//! Metrics, rules, traces and TLS, and the sources of measured load.

use std::{fs, process::Command, sync::mpsc};

use nix::sys::signal::Signal;
use reseat_rig::{
    proxy::Proxy,
    server::{Server, reply},
};

use crate::support::*;

#[test]
fn promtool_accepts_the_rules_and_their_tests_pass() -> Result<()> {
    let said = output(
        Command::new("promtool")
            .current_dir(repo("tests/promtool"))
            .args(["test", "rules", "load.yaml", "alerts.yaml"]),
    )?;
    assert_eq!(said.matches("SUCCESS").count(), 2);
    Ok(())
}

#[test]
fn prometheus_scrapes_every_metric_that_the_dashboard_and_alerts_name() -> Result<()> {
    let plane = ControlPlane::start(shop(4))?;
    install_chart(&plane, "")?;
    let written = policy(
        &[
            with(
                lifetime(60, json!({})),
                json!({"name": "a \"quoted\"\nname\\"}),
            ),
            relieve(),
        ],
        json!({"maxNoOfPodsToEvictPerNode": 1}),
    );
    let mut reseat = plane.run_for_good(&written, "")?;
    reseat.wait_for("Evicted pod", 3)?;
    let target = address(&mut reseat)?;
    // promtool frowns on the camel case of this one metric's labels, which are upstream's.
    let served = fetch(&format!("{target}/metrics"))?.1;
    let lines = served
        .split_inclusive('\n')
        .filter(|line| !line.contains("descheduler_build_info"));
    let exposition = plane.write("metrics", &lines.collect::<String>())?;
    output(
        Command::new("promtool")
            .args(["check", "metrics"])
            .stdin(fs::File::open(exposition)?),
    )?;
    let (_prometheus, url) = prometheus(&plane, &target)?;
    let evicted = query(
        &url,
        r#"{__name__=~"descheduler_pods_evicted(_total)?", result="success", namespace="shop", node="n1", strategy="PodLifeTime"}"#,
    )?;
    assert_eq!(
        Vec::from_iter(evicted.iter().map(|series| (
            text(&series["metric"]["profile"]),
            text(&series["value"][1])
        ))),
        [("a \"quoted\"\nname\\", "3"); 2]
    );
    assert!(
        !query(&url, r#"descheduler_pods_evicted_total{result="maximum number of evicted pods per node reached"}"#)?
            .is_empty()
    );

    assert_eq!(
        query(&url, r#"descheduler_build_info{DeschedulerVersion=~"v.+"}"#)?.len(),
        1
    );

    let dashboard: Value =
        serde_json::from_slice(&fs::read(repo("deploy/helm/reseat/files/dashboard.json"))?)?;
    let alerts: Value =
        serde_saphyr::from_slice(&fs::read(repo("deploy/helm/reseat/files/alerts.yaml"))?)?;
    let targets = items(&dashboard["panels"])
        .iter()
        .flat_map(|panel| items(&panel["targets"]))
        .chain(items(&alerts["groups"][0]["rules"]));
    let expressions = Vec::from_iter(targets.map(|target| text(&target["expr"])));
    assert!(expressions.len() > 15);
    for expression in expressions {
        query(&url, expression)?;
        for name in expression
            .split(|c: char| !c.is_alphanumeric() && c != '_')
            .filter(|word| word.starts_with("reseat_") || word.starts_with("descheduler_"))
        {
            assert!(!query(&url, name)?.is_empty(), "there is no metric {name}");
        }
    }
    Ok(())
}

#[test]
fn a_rotated_certificate_is_served_and_tls_settings_bind() -> Result<()> {
    use rustls::pki_types::{CertificateDer, pem::PemObject};
    let plane = ControlPlane::start(shop(0))?;
    install_chart(&plane, "")?;
    let rotate = |name: &str| {
        let (cert, key) = reseat_rig::certificate()?;
        plane
            .write(&format!("{name}.crt"), &cert)
            .and(plane.write(&format!("{name}.key"), &key))?;
        anyhow::Ok(CertificateDer::from_pem_slice(cert.as_bytes())?.to_vec())
    };
    let first = rotate("serve")?;
    let named = rotate("named")?;
    let idle = evict_old(json!({}));
    let flags = "--tls-cert-file serve.crt --tls-private-key-file serve.key --tls-min-version VersionTLS13 --tls-sni-cert-key named.crt,named.key --disable-metrics";
    let mut reseat = plane.run_for_good(&idle, flags)?;
    let url = address(&mut reseat)?;
    let served = |url: &str| {
        anyhow::Ok(
            reseat_rig::client()?
                .get(format!("{url}/healthz"))
                .send()?
                .extensions()
                .get::<reqwest::tls::TlsInfo>()
                .and_then(|tls| tls.peer_certificate().map(Vec::from)),
        )
    };
    assert_eq!(served(&url)?, Some(first.clone()));
    assert_eq!(served(&url.replace("127.0.0.1", "localhost"))?, Some(named));
    plane.write("serve.crt", "half written")?;
    assert_eq!(served(&url)?, Some(first));
    let second = rotate("serve")?;
    assert_eq!(served(&url)?, Some(second));
    let old_client = reqwest::blocking::Client::builder()
        .no_proxy()
        .tls_danger_accept_invalid_certs(true)
        .tls_version_max(reqwest::tls::Version::TLS_1_2)
        .build()?;
    assert!(old_client.get(&url).send().is_err());
    assert_eq!(fetch(&format!("{url}/metrics"))?.0, 404);
    for (flag, said) in [
        (
            "--tls-cipher-suites=TLS_RSA_WITH_AES_128_CBC_SHA",
            "none of the cipher suites",
        ),
        ("--tls-cipher-suites=FAST", "is no cipher suite"),
        ("--tls-min-version=1.2", "is no TLS version"),
        ("--tls-curve-preferences=25", "none of the curves"),
        ("--feature-gates=Teleport=true", "unknown"),
        ("--leader-elect", "needs --descheduling-interval"),
    ] {
        plane.run_once(&idle, flag)?.ends(2, &[said]);
    }
    Ok(())
}

/// The collector is a stand-in that speaks gRPC over HTTP/2.
#[test]
fn traces_are_exported_and_logs_can_be_json() -> Result<()> {
    let plane = ControlPlane::start(shop(1))?;
    let (sender, received) = mpsc::channel();
    let collector = Server::start(None, move |request| {
        _ = sender.send(format!(
            "{} {}",
            request.uri().path(),
            String::from_utf8_lossy(request.body())
        ));
        async { reply(200, "") }
    })?;
    let flags = format!(
        "--logging-format json --vmodule=a=1 --otel-service-name mine --otel-collector-endpoint {}",
        collector.url.replace("http://", "")
    );
    let ran = plane
        .run_once(&evict_old(json!({})), &flags)?
        .ends(0, &["--vmodule has no effect"]);
    let lines = ran
        .err
        .lines()
        .map(serde_json::from_str)
        .collect::<Result<Vec<Value>, _>>()?;
    assert!(
        lines
            .iter()
            .any(|line| line["message"] == "Evicted pod" && line["pod"] == "shop/web-00")
    );
    let is_in_milliseconds = |time: &Value| {
        time.as_f64()
            .is_some_and(|time| (1e12..1e13).contains(&time))
    };
    assert!(
        lines
            .iter()
            .all(|line| line["msg"] == line["message"] && is_in_milliseconds(&line["ts"]))
    );
    let exported: String = received.try_iter().collect();
    for word in [
        "/opentelemetry.proto.collector.trace.v1.TraceService/Export",
        "mine",
        "cycle",
        "PodLifeTime",
        "EvictPod",
    ] {
        assert!(exported.contains(word), "{word} is not in {exported:?}");
    }
    let mut quiet = plane.run_for_good(
        &evict_old(json!({})),
        "--otel-collector-endpoint=127.0.0.1:1",
    )?;
    quiet.wait_for(CYCLE, 2)?;
    quiet.signal(Signal::SIGTERM)?;
    assert_eq!(quiet.exit_code()?, Some(0));
    Ok(())
}

/// metrics-server needs kubelets, so the proxy answers in its place.
#[test]
fn measured_usage_drives_an_eviction() -> Result<()> {
    let plane = ControlPlane::start(shop(2))?;
    let args = json!({"thresholds": {"cpu": 20}, "targetThresholds": {"cpu": 50}, "metricsUtilization": {"source": "KubernetesMetrics"}});
    let written = policy(
        &[profile(
            "p",
            "balance",
            "LowNodeUtilization",
            args,
            json!({}),
        )],
        json!({"metricsProviders": [{"source": "KubernetesMetrics"}]}),
    );
    plane
        .run_once(&written, "")?
        .ends(1, &["cannot list NodeMetrics"]);
    let proxy = Proxy::start(&plane)?;
    plane.kubeconfig_as("kubeconfig", &proxy.server.url, &json!({"token": "reseat"}))?;
    proxy.set_rule(|request| {
        let usage = |cores: &str| json!({"cpu": cores, "memory": "1Mi"});
        let nodes = [("n1", "3000000000n"), ("n2", "0")]
            .map(|(name, cores)| json!({"metadata": {"name": name}, "usage": usage(cores)}));
        let pods = ["web-00", "web-01"].map(
            |name| json!({"metadata": {"name": name, "namespace": "shop"}, "containers": [{"usage": usage("1500m")}]}),
        );
        request
            .contains("/metrics.k8s.io/v1beta1/")
            .then(|| (200, json!({"metadata": {}, "items": if request.contains("/nodes") { nodes } else { pods }})))
    });
    plane.run_once(&written, "")?.ends(0, &["cpu 75%"]);
    assert_eq!(plane.evicted(), ["shop/web-00"]);
    Ok(())
}
