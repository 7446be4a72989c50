//! The guides' commands, as a reader would paste them, beside a real scheduler and controllers.

use std::{fs, os::unix::fs::symlink, time::Duration};

use anyhow::Context;
use reseat_rig::kubelet::Kubelet;

use crate::support::*;

/// A folder like the checkout, from which the administrator reaches the cluster.
fn checkout(plane: &ControlPlane) -> Result<Scratch> {
    let scratch = Scratch::new()?;
    for folder in ["deploy", "examples"] {
        symlink(repo(folder), scratch.path(folder))?;
    }
    fs::copy(plane.path("admin.kubeconfig"), scratch.path("kubeconfig"))?;
    Ok(scratch)
}

fn paste(scratch: &Scratch, script: &str) -> Result<Ran> {
    shell(
        scratch,
        &scratch.path(""),
        &format!("export KUBECACHEDIR=$PWD/kubectl; set -x\n{script}"),
    )
}

fn node(name: &str, capacity_type: &str) -> Value {
    let metadata = json!({"labels": {"karpenter.sh/capacity-type": capacity_type}, "creationTimestamp": "2020-01-01T00:00:00Z"});
    with(objects::node(name, "a", 4), json!({"metadata": metadata}))
}

#[test]
fn a_reader_can_follow_one_guide_after_another() -> Result<()> {
    let nodes = [
        node("a-1", "on-demand"),
        node("a-2", "on-demand"),
        node("spot-a", "spot"),
    ];
    let mut plane = ControlPlane::start(nodes.into_iter().chain([objects::namespace("shop")]))?;
    plane.start_scheduler(&json!([]))?;
    plane.start_controllers_and(",garbagecollector,resourcequota")?;
    let _kubelet = Kubelet::start(&plane.admin, Duration::from_millis(200), |_| {});
    for (app, replicas) in [("web", 4), ("admin", 1)] {
        plane.apply(&deployment(app, replicas, 200, json!({})).to_string())?;
    }
    settled(&plane, 5)?;
    let scratch = checkout(&plane)?;
    let follow = |name: &str, said: &[&str]| {
        paste(&scratch, &guide(name)?.concat())?.ends(0, said);
        settled(&plane, 5)
    };
    let installed = |what: &str| plane.kubectl(&format!("get {what} reseat -n reseat -o yaml"));

    follow(
        "first-ten-minutes",
        &[
            "One replica",
            "the policy settles",
            "reseat/Deployment/reseat",
            "The history has no eviction",
        ],
    )?;
    assert!(fs::read_to_string(scratch.path("plan.html"))?.contains("<h1>Eviction plan"));
    assert!(!installed("deployment")?.contains("dry-run=true"));
    let pods = follow("upgrading-nodes", &["none would stay", "node/a-1 drained"])?;
    assert!(pods.iter().all(|pod| pod["spec"]["nodeName"] != "a-1"));
    follow(
        "cutting-the-bill",
        &["successfully rolled out", "USD a month"],
    )?;
    assert!(installed("configmap")?.contains("capacityType: spot"));

    // The chart's pods run nothing here, so this makes a history.
    let renewing = policy(
        &[lifetime(
            0,
            json!({"labelSelector": {"matchLabels": {"app": "web"}}}),
        )],
        json!({"maxNoOfPodsToEvictTotal": 1}),
    );
    std::thread::sleep(Duration::from_millis(1100));
    plane
        .run_once(&renewing, "--own-namespace reseat")?
        .ends(0, &["evicted=1"]);
    let pods = settled(&plane, 5)?;
    // For the same reason nothing steers, and the pod that the guide moves may prefer the node that it is on.
    let first = (pods.iter()).find(|pod| pod["metadata"]["labels"]["app"] == "web");
    let home = first.and_then(|pod| pod["spec"]["nodeName"].as_str());
    let home = home.context("web has no pod")?;
    plane.kubectl(&format!("cordon {home}"))?;
    follow(
        "for-teams",
        &[
            "PodLifeTime",
            "1 eviction, of which",
            "1 pod would go",
            "1 pod went",
        ],
    )?;
    plane.kubectl(&format!("uncordon {home}"))?;
    // What follows must hold on Fridays too.
    plane.kubectl("annotate namespace shop reseat.dev/windows-")?;
    follow("after-an-incident", &["PodLifeTime: ", "0 evictions added"])?;
    assert!(fs::read_to_string(scratch.path("incident.html"))?.contains("shop/Deployment/web"));
    scratch.write("renewing", renewing.to_string())?;
    for (flag, said) in [
        ("", "Paused"),
        ("--own-namespace default", "1 eviction and"),
    ] {
        scratch
            .run(&format!(
                "plan --policy renewing --snapshot incident.json {flag}"
            ))?
            .ends(0, &[said]);
    }
    assert!(!installed("namespace")?.contains("reseat.dev/paused"));
    follow("hot-nodes", &["valid"])?;
    assert!(installed("configmap")?.contains("RelieveHotNodes"));
    Ok(())
}

#[test]
fn a_reader_can_switch_from_upstream() -> Result<()> {
    let plane = ControlPlane::start(shop(3))?;
    let scratch = checkout(&plane)?;
    let earlier = format!(
        "helm install descheduler {} -n kube-system\n",
        repo("tests/fixtures/earlier-chart").display()
    );
    paste(&scratch, &(earlier + &guide("switching")?.concat()))?
        .ends(0, &["Totals by strategy", "has been upgraded"]);
    assert!(
        plane
            .kubectl("get cronjob descheduler -n kube-system -o yaml")?
            .contains("team/reseat:0.1.0")
    );
    Ok(())
}
