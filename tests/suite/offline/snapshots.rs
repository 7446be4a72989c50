//! Snapshots that are faulty, partial or out of date.

use crate::support::*;

#[test]
fn all_errors_of_a_snapshot_are_listed() -> Result<()> {
    let mut cluster = shop(3);
    cluster[3]["spec"]["containers"][0]["resources"]["requests"]["memory"] = "1GB".into();
    cluster[4]["metadata"]["labels"]["version"] = json!(1.10);
    cluster.push(with(
        cluster[5].clone(),
        json!({"spec": {"nodeName": "n2"}}),
    ));
    cluster.push(json!({"metadata": {"name": "what"}}));
    let said = [
        "cluster: items[3].spec.containers[0].resources.requests.memory: \"1GB\" is not a quantity",
        "items[4].metadata.labels.version",
        "shop/web-02 appears twice",
        "items[7]: has no apiVersion",
    ];
    assert_eq!(
        Scratch::with(&evict_old(json!({})), &cluster)?
            .plan("")?
            .ends(2, &said)
            .out,
        ""
    );
    Ok(())
}

#[test]
fn of_two_pods_with_one_name_the_younger_stands_in_either_order() -> Result<()> {
    let mut cluster = shop(1);
    let metadata = json!({"uid": "A-successor", "creationTimestamp": "2021-01-01T00:00:00Z"});
    cluster.push(with(
        cluster[3].clone(),
        json!({"metadata": metadata, "spec": {"nodeName": "n2"}}),
    ));
    for _ in 0..2 {
        let ran = Scratch::with(&evict_old(json!({})), &cluster)?.plan("")?;
        let plan = ran
            .ends(
                0,
                &["share 1 name, such as shop/web-00; the youngest stands"],
            )
            .json()?;
        assert_eq!(plan["evictions"][0]["node"], "n2");
        assert_eq!(plan["evictions"][1], json!(null));
        cluster.reverse();
    }
    Ok(())
}

#[test]
fn a_snapshot_that_would_be_misread_is_refused() -> Result<()> {
    let scratch = Scratch::with(&evict_old(json!({})), &shop(3))?;
    let whole = serde_saphyr::to_string(&list(&shop(3)))?;
    let last_item = whole.rfind("- apiVersion").unwrap();
    let with_kind = |api_version: &str, kind: &str| {
        list(&[with(
            shop(1)[3].take(),
            json!({"apiVersion": api_version, "kind": kind}),
        )])
        .to_string()
    };
    let anchored = format!(
        "kind: List\nitems:\n- {{apiVersion: v1, kind: ConfigMap, x: &a {}}}\n",
        "x".repeat(100_000)
    );
    let aliases = vec!["*a"; 30_000].join(",");
    let gzipped = std::process::Command::new("gzip")
        .arg("-c")
        .arg(scratch.path("cluster"))
        .output()?
        .stdout;
    let plain = scratch.plan("")?.ends(0, &[]).out;
    scratch.write("cluster", &gzipped)?;
    assert_eq!(scratch.plan("")?.out, plain);
    for (bytes, said) in [
        (whole[..last_item].into(), "seems to be cut short"),
        (
            with_kind("v1", "pod").into(),
            "items[0]: Kubernetes has no kind v1 pod; write `apiVersion: v1` and `kind: Pod`",
        ),
        (
            with_kind("v1", "PodDisruptionBudget").into(),
            "write `apiVersion: policy/v1`",
        ),
        (
            format!("{anchored}- {{apiVersion: v1, kind: Pod, x: [{aliases}]}}").into(),
            "aliases expand it past the limit",
        ),
        (
            format!(
                "{anchored}{}",
                "- {apiVersion: v1, kind: X, x: *a}\n".repeat(30_000)
            )
            .into(),
            "aliases expand it past the limit",
        ),
        (
            gzipped[..gzipped.len() - 4].to_vec(),
            "unexpected end of file",
        ),
        (b"PK\x03\x04\xff\xfe".into(), "unpack it first"),
    ] {
        scratch.write("cluster", bytes)?;
        scratch.plan("")?.ends(2, &[said]);
    }
    scratch.write("cluster", list(&shop(3)[2..]).to_string())?;
    scratch
        .plan("")?
        .ends(0, &["lacks the nodes of 3 pods, such as n1"]);
    Ok(())
}

#[test]
fn a_snapshot_that_is_not_whole_is_refused() -> Result<()> {
    let page = |token: &str, pod: &Value| json!({"apiVersion": "v1", "kind": "PodList", "metadata": {"resourceVersion": "7", "continue": token}, "items": [pod]});
    let cluster = shop(2);
    let scratch = Scratch::with(&evict_old(json!({})), &[])?;
    let plan = |text: String| {
        scratch.write("given", text)?;
        scratch.run("plan --policy policy --snapshot given")
    };
    let first_page = format!("{}{}", list(&cluster[..3]), page("more", &cluster[3]));
    for (text, said) in [
        (first_page.clone(), "metadata.continue: this is one page"),
        (
            list(&[list(&cluster)]).to_string(),
            "items[0]: this is a list inside a list",
        ),
        (
            list(&cluster).to_string().replace("items", "Items"),
            "Items: a list has its objects under",
        ),
        (
            list(&vec![json!({}); 5000]).to_string(),
            "items[0]: not a Kubernetes object",
        ),
        (
            format!(
                r#"{{"kind": "List", "items": [{}{{}}]}}"#,
                r#"{"apiVersion":"v1","kind":"X"},"#.repeat(1_000_001)
            ),
            "more than the limit of 1000000 objects",
        ),
    ] {
        plan(text)?.ends(2, &[said]);
    }
    plan(format!("{first_page}{}", page("", &cluster[4])))?.ends(0, &["2 evictions"]);
    Ok(())
}

#[test]
fn an_old_sample_of_usage_is_not_acted_on() -> Result<()> {
    let args = json!({"thresholds": {"cpu": 20}, "targetThresholds": {"cpu": 50}, "metricsUtilization": {"source": "KubernetesMetrics"}});
    let relief = profile("p", "balance", "LowNodeUtilization", args, json!({}));
    let measuring = policy(
        &[relief],
        json!({"metricsProviders": [{"source": "KubernetesMetrics"}]}),
    );
    for (time, evictions) in [("2025-12-31T23:59:00Z", 1), ("2025-12-31T21:00:00Z", 0)] {
        let sample = |kind: &str, metadata: Value, cpu: &str| json!({"apiVersion": "metrics.k8s.io/v1beta1", "kind": kind, "metadata": metadata, "timestamp": time, "usage": {"cpu": cpu, "memory": "1"}});
        let mut cluster = shop(1);
        cluster.extend([
            sample("NodeMetrics", json!({"name": "n1"}), "1000"),
            sample("NodeMetrics", json!({"name": "n2"}), "0"),
            sample(
                "PodMetrics",
                json!({"namespace": "shop", "name": "web-00"}),
                "1",
            ),
        ]);
        let plan = Scratch::with(&measuring, &cluster)?.plan("")?.json()?;
        assert_eq!(items(&plan["evictions"]).len(), evictions, "{plan}");
    }
    Ok(())
}
