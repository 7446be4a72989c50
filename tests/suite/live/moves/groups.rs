//! Nodes that are emptied, and room that is made, with their taints.

use reseat_rig::proxy::{Proxy, failure};

use super::yard::*;
use crate::support::*;

const TAINT: &str = "status-taint.cluster-autoscaler.kubernetes.io/reseat";

fn emptying_n1(settings: Value) -> Value {
    let args = json!({"nodeSelector": "kubernetes.io/hostname=n1"});
    with(
        moving(settings),
        json!({"profiles": [profile("p", "balance", "ConsolidateNodes", args, json!({}))]}),
    )
}

/// Three replicas on n1, which has no taint.
fn deploy(yard: &Yard) -> Result<()> {
    yard.deploy_web(3)?;
    yard.set_node("n1", json!({"taints": null}))
}

fn is_tainted(yard: &Yard) -> Result<bool> {
    Ok(yard.plane.admin.get("/api/v1/nodes/n1")?["spec"]["taints"]
        .to_string()
        .contains(TAINT))
}

fn pods_on_n1(yard: &Yard) -> Result<usize> {
    Ok(yard.clean(3)?.iter().filter(|node| *node == "n1").count())
}

/// The chart lets its account register only its Service, and this process has a URL. That binding is never
/// made, since admission learns of any change through a cache of its own.
fn install_chart_for_a_webhook_url(plane: &ControlPlane) -> Result<()> {
    let manifests = chart("--no-hooks --set moves.enabled=true")?;
    let others = manifests
        .split("\n---\n")
        .filter(|manifest| !manifest.contains("policyName: reseat-moves-webhook"));
    install_rendered(plane, &Vec::from_iter(others).join("\n---\n"))?;
    wait("admission to narrow the account", || {
        let labelled = plane.kubectl(
            "label node n2 probe=1 --dry-run=server --as=system:serviceaccount:reseat:reseat",
        );
        format!("{labelled:?}").contains("reseat may only")
    })
}

#[test]
fn an_emptied_node_keeps_its_taint_and_no_other_does() -> Result<()> {
    let yard = Yard::start()?;
    let proxy = Proxy::start(&yard.plane)?;
    yard.plane
        .kubeconfig_as("kubeconfig", &proxy.server.url, &json!({"token": "reseat"}))?;
    let policy = emptying_n1(json!({}));
    let unsteered = emptying_n1(json!({"moves": {"steer": false, "surge": false}}));

    deploy(&yard)?;
    proxy.set_rule(|request| {
        if request.starts_with("PATCH /api/v1/nodes") {
            failure(403)
        } else {
            None
        }
    });
    yard.run(&policy, "")?
        .ends(1, &["resources: [nodes], verbs: [get, patch]"]);
    // The group stops at its first refusal, and its taint goes. A conflict over the node is tried again.
    let mut conflicts = 0..1;
    proxy.set_rule(move |request| match request {
        _ if request.contains("/eviction") => failure(429),
        _ if request.starts_with("PATCH /api/v1/nodes") && conflicts.next().is_some() => {
            failure(409)
        }
        _ => None,
    });
    yard.run(&unsteered, "")?
        .ends(0, &["Tainted node", "Lifted the taint", "errors=1"]);
    assert_eq!((pods_on_n1(&yard)?, is_tainted(&yard)?), (3, false));
    proxy.set_rule(|_| None);

    // After a kill in mid-drain, the next run finishes it, or lifts the taint if it may not.
    for (next, left) in [(&policy, 0), (&emptying_n1(json!({"paused": true})), 3)] {
        deploy(&yard)?;
        yard.hold_new_pods(true);
        let reseat = yard.spawn(&policy, "")?;
        yard.replacement()?;
        drop(reseat);
        assert!(is_tainted(&yard)?);
        yard.hold_new_pods(left > 0);
        yard.run(next, "")?.ends(0, &[]);
        assert_eq!(
            (
                pods_on_n1(&yard)?,
                is_tainted(&yard)?,
                yard.least_serving(3)
            ),
            (left, left == 0, 3)
        );
    }

    deploy(&yard)?;
    yard.run(&unsteered, "")?.ends(0, &["Emptied node"]);
    yard.run(&unsteered, "")?.ends(0, &["evicted=0"]);
    assert_eq!((pods_on_n1(&yard)?, is_tainted(&yard)?), (0, true));
    yard.set_node(
        "n1",
        json!({"taints": [{"key": TAINT, "value": "empty-1", "effect": "NoSchedule"}]}),
    )?;
    yard.run(&unsteered, "")?.ends(0, &["Lifted the taint"]);
    assert!(!is_tainted(&yard)?);
    Ok(())
}

#[test]
fn the_room_goes_to_its_pod_and_the_charts_account_may_change_only_its_taint() -> Result<()> {
    let yard = Yard::start()?;
    let plane = &yard.plane;
    install_chart_for_a_webhook_url(plane)?;
    deploy(&yard)?;
    for (name, cores) in [("big", 64), ("rival", 64)] {
        let spec = json!({"nodeSelector": {"kubernetes.io/hostname": "n1"}, "containers": objects::containers(1000 * cores, 1)});
        plane.admin.create(
            "/api/v1/namespaces/default/pods",
            &json!({"metadata": {"name": name}, "spec": spec}),
        )?;
    }
    let strategy = profile(
        "p",
        "balance",
        "MakeRoomForPendingPods",
        json!({"minPendingSeconds": 0}),
        json!({}),
    );
    let ran = yard
        .run(
            &with(moving(json!({})), json!({"profiles": [strategy]})),
            "",
        )?
        .ends(0, &["evicted=3"]);
    assert!(!ran.err.contains("WARN"), "{}", ran.err);
    wait("the pod to have its node", || {
        plane
            .admin
            .get("/api/v1/namespaces/default/pods/big")
            .is_ok_and(|pod| pod["spec"]["nodeName"] == "n1")
    })?;
    assert_eq!(
        (
            pods_on_n1(&yard)?,
            is_tainted(&yard)?,
            yard.least_serving(3)
        ),
        (0, false, 3)
    );
    for change in [
        "taint node n2 other=1:NoSchedule",
        &format!("taint node n2 {TAINT}=1:NoExecute"),
        r#"patch node n2 -p {"spec":{"unschedulable":true}}"#,
        "label node n2 other=1",
    ] {
        let changed = plane.kubectl(&format!(
            "{change} --as=system:serviceaccount:reseat:reseat"
        ));
        assert!(
            format!("{changed:?}").contains("reseat may only"),
            "{changed:?}"
        );
    }
    Ok(())
}
