//! What is shipped in deploy/, and the manifests of upstream and the operator.

use std::process::Command;

use anyhow::Context;

use crate::support::*;

fn documents(manifests: &str) -> Result<Vec<Value>> {
    Ok(serde_saphyr::from_multiple(manifests)?)
}

/// Admits the manifests, and then their pod itself, under `restricted`. Returns the container's arguments.
fn admit(plane: &ControlPlane, manifests: &str) -> Result<String> {
    plane.apply(manifests)?;
    let documents = documents(manifests)?;
    let workload = documents
        .iter()
        .find(|object| ["Deployment", "CronJob", "Job"].contains(&text(&object["kind"])))
        .context("the manifests have no workload")?;
    let spec =
        &workload.pointer("/spec/jobTemplate").unwrap_or(workload)["spec"]["template"]["spec"];
    assert_eq!(spec["priorityClassName"], "system-cluster-critical");
    let namespace = text(&workload["metadata"]["namespace"]);
    plane.admin.create(
        &format!("/api/v1/namespaces/{namespace}/pods?dryRun=All"),
        &json!({"metadata": {"name": "probe"}, "spec": spec}),
    )?;
    plane.kubectl(&format!(
        "delete {} reseat -n {namespace} --wait=false",
        text(&workload["kind"])
    ))?;
    let written = documents
        .iter()
        .find_map(|object| object["data"]["policy.yaml"].as_str());
    put_policy(plane, written.unwrap_or_default())?;
    act_as(plane, namespace, "reseat", "")?;
    Ok(Vec::from_iter(items(&spec["containers"][0]["args"]).iter().map(text)).join(" "))
}

/// Runs with a pod's arguments until a cycle has ended, and returns the log.
fn cycle_with(plane: &ControlPlane, args: &str) -> Result<String> {
    let args = args.replace("/policy-dir/policy.yaml", "policy");
    let mut reseat = plane.spawn(&mut plane.reseat(&format!(
        "{args} --bind-address=127.0.0.1 --secure-port={}",
        reseat_rig::free_port()
    )))?;
    reseat.wait_for(
        if args.contains("--watch-resource") {
            "there is no KubeDescheduler"
        } else {
            CYCLE
        },
        if args.contains("interval=1s") { 3 } else { 1 },
    )?;
    if !args.contains("interval") && !args.contains("--watch-resource") {
        assert_eq!(reseat.exit_code()?, Some(0));
    }
    Ok(reseat.log())
}

#[test]
fn everything_that_is_rendered_is_admitted_under_restricted_and_runs_without_a_warning()
-> Result<()> {
    let plane = ControlPlane::start(shop(3))?;
    for kind in ["ServiceMonitor", "PrometheusRule"] {
        define_kind(&plane, "monitoring.coreos.com", kind, "Namespaced")?;
    }
    ["reseat", "kube-system"]
        .iter()
        .try_for_each(|namespace| restricted_namespace(&plane, namespace))?;
    let everything = "--set kind=Deployment,replicas=2,serviceMonitor.enabled=true,prometheusRule.alerts=true,prometheusRule.load=true \
                      --set dashboard.enabled=true,podDisruptionBudget.enabled=true,plugins.files.a\\.wasm=AGFzbQ==,plugins.configMaps[0]=more";
    let charts = [
        "",
        "--set kind=Job",
        everything,
        "--values upstream-values.yaml",
        "--set kubeDescheduler.enabled=true,kubeDescheduler.kubeVirt=true",
    ]
    .map(chart);
    let bases = ["cronjob", "job", "deployment", "kubedescheduler"].map(|base| {
        output(
            Command::new("kustomize")
                .arg("build")
                .arg(repo("deploy/kustomize").join(base)),
        )
    });
    for manifests in charts.into_iter().chain(bases) {
        let log = cycle_with(&plane, &admit(&plane, &manifests?)?)?;
        assert!(!log.contains("WARN") && !log.contains("ERROR"), "{log}");
    }
    assert!(
        chart("--set kind=DaemonSet").is_err()
            && chart("--set kubeDescheduler.enable=true").is_err()
    );
    Ok(())
}

#[test]
fn upstreams_and_the_operators_arguments_run_a_cycle_also_with_upstreams_permissions() -> Result<()>
{
    let plane = ControlPlane::start(shop(9))?;
    install_chart(&plane, "")?;
    put_policy(
        &plane,
        &evict_old(json!({"maxNoOfPodsToEvictTotal": 1})).to_string(),
    )?;
    let operator = "--policy-config-file=/policy-dir/policy.yaml --logging-format=text --tls-cert-file=tls.crt --tls-private-key-file=tls.key \
        --descheduling-interval=3600s --feature-gates=EvictionsInBackground=true --tls-min-version=VersionTLS12 -v=2 \
        --tls-cipher-suites=TLS_AES_128_GCM_SHA256,TLS_ECDHE_ECDSA_WITH_AES_128_GCM_SHA256,TLS_ECDHE_RSA_WITH_CHACHA20_POLY1305_SHA256";
    let job = "--policy-config-file /policy-dir/policy.yaml --v 3";
    for args in [
        job,
        &format!("{job} --descheduling-interval 5m"),
        operator,
        &format!("{operator} --dry-run=true"),
    ] {
        assert!(cycle_with(&plane, args)?.contains("evicted=1"));
    }
    assert_eq!(plane.evicted().len(), 3);

    plane.apply(&std::fs::read_to_string(repo(
        "tests/fixtures/upstream-rbac.yaml",
    ))?)?;
    act_as(&plane, "kube-system", "descheduler-sa", "")?;
    let log = cycle_with(
        &plane,
        &format!("{job} --descheduling-interval=1s --leader-elect"),
    )?;
    assert!(plane.evicted().len() >= 6);
    let warnings = Vec::from_iter(log.lines().filter(|line| line.contains("WARN")));
    let lacking = [
        "configmaps",
        "deployments",
        "statefulsets",
        "resourcequotas",
        "limitranges",
    ];
    assert_eq!(warnings.len(), lacking.len(), "{log}");
    for resource in lacking {
        assert!(log.contains(&format!("resources: [{resource}]")), "{log}");
    }
    Ok(())
}

#[test]
fn a_kind_that_fit_may_not_read_is_named_once_and_listed_as_unmodelled() -> Result<()> {
    let mut cluster = shop(0);
    let claims = json!([{"name": "gpu", "resourceClaimTemplateName": "one-gpu"}]);
    cluster.push(with(
        objects::pod("shop", "train", "train-0", "n1"),
        json!({"spec": {"resourceClaims": claims}}),
    ));
    let plane = ControlPlane::start(cluster)?;
    plane.apply(&std::fs::read_to_string(repo(
        "tests/fixtures/upstream-rbac.yaml",
    ))?)?;
    act_as(&plane, "kube-system", "descheduler-sa", "")?;
    let written = policy(&[lifetime(86_400, json!({"nodeFit": true}))], json!({}));
    let mut reseat = plane.run_for_good(&written, "--dry-run")?;
    reseat.wait_for(CYCLE, 3)?;
    for resource in [
        "persistentvolumes",
        "replicasets",
        "csinodes",
        "resourceslices",
        "resourceclaimtemplates",
    ] {
        assert_eq!(
            reseat.count(&format!("resources: [{resource}]")),
            1,
            "{}",
            reseat.log()
        );
    }
    let plan = Ran::of(&mut plane.reseat("plan --policy policy -o json"))?
        .ends(0, &[])
        .json()?;
    assert_eq!(
        plan["evictions"][0]["unmodelled"],
        json!(["resource claims"])
    );
    Ok(())
}
