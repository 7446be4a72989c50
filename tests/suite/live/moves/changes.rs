//! The cluster changes under a move.

use std::sync::atomic::{AtomicBool, Ordering};

use nix::sys::signal::Signal;
use reseat_rig::proxy::Proxy;

use super::yard::*;
use crate::support::*;

const WEB: &str = "/apis/apps/v1/namespaces/shop/deployments/web";

/// Starts to move a lone replica, and stops with the replacement bound and not Ready.
fn halfway(yard: &Yard, policy: &Value) -> Result<Process> {
    yard.deploy_web(1)?;
    yard.hold_new_pods(true);
    let reseat = yard.spawn(policy, "")?;
    yard.replacement()?;
    Ok(reseat)
}

/// Waits for the end, and returns the nodes of the pods that are left.
fn ends_with(yard: &Yard, mut reseat: Process, says: &str, replicas: usize) -> Result<Vec<String>> {
    reseat.wait_for(says, 1)?;
    assert_eq!(reseat.exit_code()?, Some(0), "{}", reseat.log());
    yard.assert_no_webhook_or_journal()?;
    let nodes = yard.clean(replicas)?;
    assert_eq!(yard.least_serving(1), replicas.min(1), "{says}");
    Ok(nodes)
}

#[test]
fn a_move_that_must_not_go_on_is_undone() -> Result<()> {
    let yard = Yard::start()?;
    let policy = moving(json!({}));

    let reseat = halfway(&yard, &policy)?;
    yard.set_node("n3", json!({"unschedulable": true}))?;
    assert_eq!(
        ends_with(&yard, reseat, "outcome=\"NodeClosed\"", 1)?,
        ["n1"]
    );

    let reseat = halfway(&yard, &policy)?;
    yard.plane
        .kubectl("annotate namespace shop reseat.dev/paused=true")?;
    assert_eq!(ends_with(&yard, reseat, "outcome=\"Paused\"", 1)?, ["n1"]);
    yard.plane
        .kubectl("annotate namespace shop reseat.dev/paused-")?;

    let reseat = halfway(&yard, &policy)?;
    reseat.signal(Signal::SIGTERM)?;
    assert_eq!(ends_with(&yard, reseat, "outcome=\"Stopped\"", 1)?, ["n1"]);

    let mut binding = policy.clone();
    binding["profiles"][0]["pluginConfig"][0]["args"]["noEvictionPolicy"] = "Mandatory".into();
    let reseat = halfway(&yard, &binding)?;
    yard.plane.kubectl(
        "annotate pods --all -n shop descheduler.alpha.kubernetes.io/prefer-no-eviction=true",
    )?;
    yard.hold_new_pods(false);
    assert_eq!(ends_with(&yard, reseat, "outcome=\"Refused\"", 1)?, ["n1"]);

    // The breaker learns from a replacement that never becomes Ready.
    let learning = moving(json!({"moves": {"timeout": "8s"}, "loopBreaker": {"enabled": true}}));
    let reseat = halfway(&yard, &learning)?;
    assert_eq!(ends_with(&yard, reseat, "outcome=\"TimedOut\"", 1)?, ["n1"]);
    yard.run(&learning, "")?.ends(0, &["1 LoopBreaker"]);
    assert_eq!(
        yard.plane.evicted().len(),
        1,
        "only the Ready replacement of the protected pod"
    );
    Ok(())
}

#[test]
fn scaling_and_rollouts_leave_no_pod_behind() -> Result<()> {
    let yard = Yard::start()?;
    let policy = moving(json!({}));
    let scale = |replicas: u32| {
        yard.plane
            .admin
            .patch(WEB, &json!({"spec": {"replicas": replicas}}))
    };

    let reseat = halfway(&yard, &policy)?;
    scale(3)?;
    yard.hold_new_pods(false);
    assert_eq!(
        ends_with(&yard, reseat, "Move finished", 3)?,
        ["n2", "n2", "n3"]
    );

    let reseat = halfway(&yard, &policy)?;
    scale(0)?;
    ends_with(&yard, reseat, "outcome=\"ScaledToZero\"", 0)?;

    let mut reseat = halfway(&yard, &policy)?;
    yard.plane
        .kubectl("rollout restart deployment/web -n shop")?;
    reseat.wait_for("outcome=\"Rollout\"", 1)?;
    yard.hold_new_pods(false);
    yard.plane
        .kubectl("rollout status deployment/web -n shop")?;
    assert_eq!(ends_with(&yard, reseat, CYCLE, 1)?, ["n2"]);

    // While reseat is down, a whole rollout passes and takes the old ReplicaSet with it.
    drop(halfway(&yard, &policy)?);
    yard.plane.admin.patch(WEB, &json!({"spec": {"revisionHistoryLimit": 0, "template": {"metadata": {"labels": {"version": "2"}}}}}))?;
    yard.hold_new_pods(false);
    yard.plane
        .kubectl("rollout status deployment/web -n shop")?;
    wait("the old ReplicaSet to go", || {
        yard.plane
            .admin
            .list("/apis/apps/v1/namespaces/shop/replicasets")
            .is_ok_and(|all| all.len() == 1)
    })?;
    assert_eq!(
        ends_with(&yard, yard.spawn(&policy, "")?, CYCLE, 1)?,
        ["n2"]
    );

    let reseat = halfway(&yard, &policy)?;
    yard.plane.admin.delete(WEB)?;
    ends_with(&yard, reseat, CYCLE, 0)?;

    yard.deploy_web(2)?;
    yard.hold_new_pods(true);
    let mut reseat = yard.spawn(&policy, "")?;
    yard.replacement()?;
    scale(1)?;
    reseat.wait_for("Move finished", 1)?;
    yard.hold_new_pods(false);
    ends_with(&yard, reseat, CYCLE, 1).map(drop)
}

#[test]
fn a_replacement_whose_destination_is_taken_lands_elsewhere() -> Result<()> {
    let yard = Yard::start()?;
    let proxy = Proxy::start(&yard.plane)?;
    yard.plane
        .kubeconfig_as("kubeconfig", &proxy.server.url, &json!({"token": "reseat"}))?;
    for fills in [false, true] {
        yard.deploy_web(1)?;
        let admin = yard.plane.admin.clone();
        let is_done = AtomicBool::new(false);
        // Just before the nomination, which is the last moment.
        proxy.set_rule(move |request| {
            if request.contains("/status") && !request.contains("dryRun") && !is_done.swap(true, Ordering::Relaxed) {
                let filler = json!({"metadata": {"name": "filler"}, "spec": {"nodeName": "n3", "containers": objects::containers(2000, 1)}});
                let change = || if fills { admin.create("/api/v1/namespaces/default/pods", &filler) } else { admin.patch("/api/v1/nodes/n3", &json!({"spec": {"unschedulable": true}})) };
                // A blocking client cannot run on the proxy's own thread.
                assert!(std::thread::scope(|scope| scope.spawn(change).join()).is_ok_and(|changed| changed.is_ok()));
            }
            None
        });
        assert_eq!(
            ends_with(
                &yard,
                yard.spawn(&moving(json!({})), "")?,
                "Move finished",
                1
            )?,
            ["n2"]
        );
    }
    Ok(())
}
