//! Usage over time and prices, from a real Prometheus. A stand-in is the one that hangs.

use std::fmt::Write;

use reseat_rig::{
    generate::usage::{Rhythm, STEP},
    server::Server,
};

use crate::support::*;

const SCRAPED_EVERY: i64 = 150;
/// Each with its node and its mean millicores. So n1 is hot, and n3 all but idle.
const APPS: [(&str, &str, f64); 4] = [
    ("base", "n1", 2600.0),
    ("web", "n1", 1100.0),
    ("steady", "n2", 600.0),
    ("idle", "n3", 100.0),
];

fn cluster() -> Vec<Value> {
    let nodes =
        [("n1", 4), ("n2", 4), ("n3", 1)].map(|(name, cores)| objects::node(name, "a", cores));
    let pods = APPS.map(|(app, node, _)| {
        let mut pod = sized_pod(app, &format!("{app}-x7k2p"), node, 100);
        if ["base", "steady"].contains(&app) {
            pod["metadata"]["annotations"] = json!({"karpenter.sh/do-not-disrupt": "true"});
        }
        pod
    });
    [&[objects::namespace("shop")], &nodes[..], &pods].concat()
}

/// Two days of cAdvisor, node-exporter and OpenCost, and the next hour, so that the test may take its time.
fn samples(now: i64) -> Result<String> {
    let times = || (now - 49 * 3600..now + 3600).step_by(SCRAPED_EVERY as usize);
    let mut text = String::new();
    let mut series = |name: String, is_counter: bool, value: &dyn Fn(i64) -> f64| {
        times().try_fold(0.0, |sum, time| {
            let sum = sum + value(time) * SCRAPED_EVERY as f64;
            let value = if is_counter { sum } else { value(time) };
            writeln!(text, "{name} {value} {time}").map(|()| sum)
        })
    };
    for (seed, (app, _, millicores)) in (0..).zip(APPS) {
        let rhythm = Rhythm {
            millicores,
            swing: 0.03,
            peak_hour: 14.0,
            mebibytes: 500,
            seed: 1000 * seed,
        };
        let cores = |time| f64::from(rhythm.cpu(time)).min(1.1 * millicores) / 1e3;
        // cAdvisor gives a pod's sum too, without a container's name.
        for container in ["main", ""] {
            let labels =
                format!(r#"{{namespace="shop",pod="{app}-x7k2p",container="{container}"}}"#);
            let cpu = format!("container_cpu_usage_seconds_total{labels}");
            series(cpu, true, &cores)?;
            let memory = format!("container_memory_working_set_bytes{labels}");
            series(memory, false, &|_| f64::from(rhythm.mebibytes << 20))?;
        }
    }
    for (number, used) in [(1, 0.9), (2, 0.3), (3, 0.1)] {
        let at = format!(r#"instance="10.0.0.{number}:9100""#);
        for (name, labels, value) in [
            ("node_cpu_seconds_total", r#",mode="idle""#, 1.0 - used),
            ("node_cpu_seconds_total", r#",mode="user""#, used),
            ("node_memory_MemAvailable_bytes", "", 1e9 * (0.95 - used)),
            ("node_memory_MemTotal_bytes", "", 1e9),
            ("node_uname_info", &format!(r#",nodename="n{number}""#), 1.0),
            (
                "node_total_hourly_cost",
                &format!(r#",node="n{number}""#),
                0.25,
            ),
        ] {
            let is_counter = name.ends_with("seconds_total");
            series(format!("{name}{{{at}{labels}}}"), is_counter, &|_| value)?;
        }
    }
    Ok(text + "# EOF\n")
}

fn reading(url: &str, profiles: &[Value], settings: Value) -> Value {
    let providers = json!([{"source": "Prometheus", "prometheus": {"url": url}}]);
    let usual =
        json!({"moves": {"steer": true}, "minAvailable": 0, "prices": {"query": "OpenCost"}});
    policy(
        profiles,
        json!({"metricsProviders": providers, "reseat": with(usual, settings)}),
    )
}

fn balancing(name: &str, args: Value) -> Value {
    profile(name, "balance", name, args, json!({}))
}

fn step() -> i64 {
    jiff::Timestamp::now().as_second() / STEP
}

#[test]
fn a_live_plan_is_that_of_its_snapshot_and_a_poor_source_gives_fewer_moves() -> Result<()> {
    let plane = ControlPlane::start(cluster())?;
    install_chart(&plane, "--set moves.enabled=true")?;
    let now = jiff::Timestamp::now().as_second();
    let (_prometheus, url) = prometheus_with(&plane, &samples(now)?)?;
    let both = ["RelieveHotNodes", "ConsolidateNodes"].map(|name| balancing(name, json!({})));
    let plan = |policy: &Value, flags: &str| {
        put_policy(&plane, &policy.to_string())?;
        Ran::of(&mut plane.reseat(&format!("plan --policy policy -o json {flags}")))
    };
    let whole = reading(&url, &both, json!({}));
    put_policy(&plane, &whole.to_string())?;

    // The two must be of the same five minutes.
    let (live, snapshot) = loop {
        let began = step();
        let snapshot = Ran::of(&mut plane.reseat("snapshot --policy policy"))?.ends(0, &[]);
        let live = plan(&whole, "")?.ends(0, &[]).json()?;
        if step() == began {
            break (live, snapshot);
        }
    };
    let taken = snapshot.json()?;
    let series = (items(&taken["items"]).iter()).filter(|item| item["kind"] == "UsageSeries");
    let lengths = series.map(|item| items(&item["cpuMillicores"]).len());
    assert_eq!(Vec::from_iter(lengths), [576; 4]);
    plane.write("cluster", &snapshot.out)?;
    let stored = plan(&whole, "--snapshot cluster")?.ends(0, &[]).json()?;
    for key in ["evictions", "refused", "groups", "nodes", "savings"] {
        assert_eq!(live[key], stored[key], "{key}");
    }
    assert_eq!(
        names(&live["evictions"]),
        ["shop/web-x7k2p", "shop/idle-x7k2p"]
    );
    assert_eq!(live["savings"]["perHour"], 0.25);
    let run = "run --policy policy --dry-run --secure-port 0 --bind-address 127.0.0.1";
    Ran::of(&mut plane.reseat(run))?.ends(0, &["web-x7k2p", "idle-x7k2p"]);

    let cpu = |matcher: &str| {
        format!(r#"rate(container_cpu_usage_seconds_total{{container="main"{matcher}}}[5m])"#)
    };
    let only_lately = format!("{} and on () vector(time()) > {}", cpu(""), now - 7200);
    let has_ended = format!("{} and on () vector(time()) < {}", cpu(""), now - 3600);
    for query in [
        cpu(r#",pod="none""#),
        cpu(r#",pod!~"steady.*|idle.*""#),
        cpu(r#",pod!~"base.*|steady.*""#),
        only_lately,
        has_ended,
    ] {
        let partial = reading(&url, &both, json!({"usage": {"cpuQuery": query}}));
        let plan = plan(&partial, "")?.ends(0, &[]).json()?;
        assert_eq!(names(&plan["evictions"]), [""; 0], "{query}");
    }
    let slow = Server::start(None, |_| std::future::pending())?;
    for (policy, said) in [
        (
            reading(&slow.url, &both, json!({"prometheus": {"timeout": "1s"}})),
            "timed out",
        ),
        (
            reading(&url, &both, json!({"usage": {"memoryQuery": "no("}})),
            "usage over time failed",
        ),
    ] {
        let plan = plan(&policy, "")?.ends(1, &[said]).json()?;
        assert_eq!(names(&plan["evictions"]), [""; 0], "{said}");
    }

    for (query, said) in [("NodeCPUUsage", "90%"), ("NodeMemoryUsage", "95%")] {
        let args = json!({"thresholds": {"MetricResource": 20}, "targetThresholds": {"MetricResource": 50}, "metricsUtilization": {"source": "Prometheus", "prometheus": {"query": query}}});
        let low = [balancing("LowNodeUtilization", args)];
        plan(&reading(&url, &low, json!({})), "")?.ends(0, &[&format!("MetricResource {said}")]);
    }
    let advise = format!("advise --prometheus {url} --price-query OpenCost");
    Ran::of(&mut plane.reseat(&advise))?.ends(0, &["RelieveHotNodes", "node/n1"]);
    Ok(())
}
