//! A refusal, a change and a kill in the middle of a cycle, on a real API server.

use std::sync::{
    Arc,
    atomic::{AtomicBool, Ordering},
};

use reseat_rig::proxy::{Proxy, failure};

use crate::support::*;

#[test]
fn a_kill_at_the_third_eviction_does_not_lift_the_rate() -> Result<()> {
    let plane = ControlPlane::start(shop(9))?;
    let _webhook = eviction_webhook(&plane, |pod| {
        if pod == "web-02" {
            Admission::Hang
        } else {
            Admission::Allow
        }
    })?;
    let written = evict_old(json!({"reseat": {"maxEvictionsPerMinute": 3}}));
    let mut killed = plane.spawn(&mut plane.run_command(&written, "")?)?;
    killed.wait_for("Evicted pod", 2)?;
    drop(killed);
    plane.run_once(&written, "")?.ends(0, &["evicted=0"]);
    assert_eq!(plane.evicted(), ["shop/web-00", "shop/web-01"]);
    Ok(())
}

#[test]
fn a_cordon_during_a_slow_eviction_keeps_the_next_pod_and_a_gone_pod_keeps_its_sibling()
-> Result<()> {
    for (change, top) in [
        ("cordon n2", json!({"reseat": {"nodeFit": true}})),
        (
            "delete pod web-01 -n shop --wait=false",
            json!({"reseat": {"maxUnavailable": 1}}),
        ),
    ] {
        let mut cluster = shop(2);
        cluster.push(objects::pod("shop", "api", "api-0", "n1"));
        let plane = ControlPlane::start(cluster)?;
        let proxy = Proxy::start(&plane)?;
        plane.kubeconfig_as("kubeconfig", &proxy.server.url, &json!({"token": "reseat"}))?;
        let _webhook = eviction_webhook(&plane, |pod| {
            if pod == "api-0" {
                Admission::Hang
            } else {
                Admission::Allow
            }
        })?;
        let is_sent = Arc::new(AtomicBool::new(false));
        let seen = is_sent.clone();
        proxy.set_rule(move |request| {
            seen.fetch_or(request.contains("/eviction"), Ordering::Relaxed);
            None
        });
        let mut reseat =
            plane.spawn(&mut plane.run_command(&evict_old(top), "--eviction-timeout=8s")?)?;
        wait("the first eviction", || is_sent.load(Ordering::Relaxed))?;
        plane.kubectl(change)?;
        reseat.wait_for(CYCLE, 1)?;
        assert!(
            plane.evicted().is_empty() && reseat.count("not evicting after all") > 0,
            "{}",
            reseat.log()
        );
    }
    Ok(())
}

#[test]
fn a_single_run_exits_1_if_every_eviction_is_forbidden_or_fails() -> Result<()> {
    let plane = ControlPlane::start(shop(3))?;
    install_chart(&plane, "")?;
    let proxy = Proxy::start(&plane)?;
    plane.kubeconfig_as(
        "kubeconfig",
        &proxy.server.url,
        &json!({"tokenFile": plane.path("token")}),
    )?;
    for (code, exit) in [(403, 1), (500, 1), (429, 0)] {
        proxy.set_rule(move |request| {
            if request.contains("/eviction") {
                failure(code)
            } else {
                None
            }
        });
        plane
            .run_once(&evict_old(json!({})), "")?
            // A pod whose eviction got a 500 may have gone, so the last Ready one is not tried.
            .ends(exit, &[if code == 500 { "errors=2" } else { "errors=3" }]);
    }
    Ok(())
}
