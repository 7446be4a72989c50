//! Asking Prometheus. A stand-in does what a plain one cannot: demand a token, hang, redirect or lose a store.

use std::{fs, sync::mpsc};

use reseat_rig::server::{Reply, Server, reply};

use crate::support::*;

fn answer(samples: &[(&str, &str)], more: Value) -> Reply {
    let series = Vec::from_iter(
        samples
            .iter()
            .map(|(node, value)| json!({"metric": {"instance": node}, "value": [1, value]})),
    );
    reply(
        200,
        with(
            json!({"status": "success", "data": {"resultType": "vector", "result": series}}),
            more,
        ),
    )
}

fn redirect(location: &str) -> Reply {
    let mut redirect = reply(302, "");
    redirect.headers_mut().extend(
        location
            .parse()
            .ok()
            .map(|location| (reqwest::header::LOCATION, location)),
    );
    redirect
}

/// The name of a query says how it is answered. Each request's path and token are reported.
fn stand_in(plane: &ControlPlane, elsewhere: &str) -> Result<(Server, mpsc::Receiver<String>)> {
    const LOADS: [(&str, &str); 2] = [("n1", "0.9"), ("n2", "0.1")];
    let pair = (
        fs::read_to_string(plane.path("tls.crt"))?,
        fs::read_to_string(plane.path("tls.key"))?,
    );
    let elsewhere = format!("{elsewhere}/moved");
    let (sender, requests) = mpsc::channel();
    let server = Server::start(Some(&pair), move |request| {
        let token = request
            .headers()
            .get("authorization")
            .and_then(|token| token.to_str().ok());
        let path = request.uri().path();
        _ = sender.send(format!("{path} {}", token.unwrap_or("none")));
        let query = format!(
            "{}{}",
            request.uri().query().unwrap_or_default(),
            String::from_utf8_lossy(request.body())
        );
        let answer = match (query.trim_start_matches("query="), path) {
            ("slow", _) => None,
            ("large", _) => Some(reply(200, " ".repeat(1 << 20))),
            ("get", _) if request.method() == "POST" => Some(reply(405, "")),
            ("moved", "/api/v1/query") => Some(redirect(&elsewhere)),
            ("moved", "/moved") => Some(redirect("/again")),
            ("circle", _) => Some(redirect(path)),
            ("remark", _) => Some(answer(
                &LOADS,
                json!({"warnings": ["PromQL warning: a remark"]}),
            )),
            ("store", _) => Some(answer(
                &LOADS,
                json!({"warnings": ["no answer from a store"]}),
            )),
            ("partial", _) => Some(answer(&LOADS, json!({"isPartial": true}))),
            ("nan", _) => Some(answer(&[LOADS[0], LOADS[1], ("n3", "NaN")], json!({}))),
            ("doubled", _) => Some(answer(
                &[LOADS[0], LOADS[1], ("n3", "0"), ("n3", "1")],
                json!({}),
            )),
            ("load" | "get" | "moved", _) => Some(answer(&LOADS, json!({}))),
            _ => Some(reply(400, "")),
        };
        async move {
            match answer {
                Some(answer) => answer,
                None => std::future::pending().await,
            }
        }
    })?;
    Ok((server, requests))
}

#[test]
fn a_query_keeps_its_token_to_its_server_and_a_failed_one_stops_only_its_strategy() -> Result<()> {
    let mut cluster = shop(3);
    cluster[5]["status"]["phase"] = "Failed".into();
    cluster.push(objects::node("n3", "a", 4));
    let plane = ControlPlane::start(cluster)?;
    install_chart(
        &plane,
        "--set rbac.secrets[0].namespace=shop,rbac.secrets[0].name=token",
    )?;
    plane.kubectl(
        "create secret generic token -n shop --from-literal=prometheusAuthToken=from-secret",
    )?;
    let (other, requests_to_other) = stand_in(&plane, "")?;
    let (server, requests) = stand_in(&plane, &other.url)?;
    let plan = |query: &str, auth: Value| {
        let args = json!({"thresholds": {"MetricResource": 20}, "targetThresholds": {"MetricResource": 50}, "metricsUtilization": {"source": "Prometheus", "prometheus": {"query": query}}});
        let profiles = [
            profile("a", "deschedule", "RemoveFailedPods", json!({}), json!({})),
            profile("b", "balance", "LowNodeUtilization", args, json!({})),
        ];
        let providers =
            json!([{"source": "Prometheus", "prometheus": {"url": server.url, "authToken": auth}}]);
        let limits = json!({"prometheus": {"timeout": "3s", "maxReplySize": "64Ki"}});
        put_policy(
            &plane,
            &policy(
                &profiles,
                json!({"metricsProviders": providers, "reseat": limits}),
            )
            .to_string(),
        )?;
        Ran::of(&mut plane.reseat("plan --policy policy -o json"))
    };

    plan("load", Value::Null)?.ends(0, &[]);
    assert_eq!(
        requests.recv()?,
        format!(
            "/api/v1/query Bearer {}",
            fs::read_to_string(plane.path("token"))?
        )
    );
    plan(
        "load",
        json!({"secretReference": {"namespace": "shop", "name": "token"}}),
    )?
    .ends(0, &[]);
    assert_eq!(requests.recv()?, "/api/v1/query Bearer from-secret");
    plane.write(
        "cluster",
        &Ran::of(&mut plane.reseat("snapshot --policy policy"))?.out,
    )?;
    Ran::of(&mut plane.reseat("plan --policy policy --snapshot cluster"))?
        .ends(0, &["MetricResource 90%"]);

    for (query, said) in [
        ("get", ""),
        ("moved", ""),
        ("remark", "Prometheus warns: PromQL warning: a remark"),
        ("nan", "the sample for n3 is not a number"),
        ("doubled", "several samples for n3"),
    ] {
        let evictions = names(&plan(query, Value::Null)?.ends(0, &[said]).json()?["evictions"]);
        assert_eq!(evictions, ["shop/web-02", "shop/web-00"], "{query}");
    }
    assert_eq!(
        Vec::from_iter(requests_to_other.try_iter()),
        ["/moved none", "/again none"]
    );
    for (query, said) in [
        ("slow", "timed out"),
        ("large", "maxReplySize"),
        ("circle", "redirected 10 times"),
        ("store", "may be partial: no answer from a store"),
        ("partial", "the answer is partial"),
    ] {
        let evictions = names(&plan(query, Value::Null)?.ends(1, &[said]).json()?["evictions"]);
        assert_eq!(evictions, ["shop/web-02"], "{query}");
    }
    Ok(())
}
