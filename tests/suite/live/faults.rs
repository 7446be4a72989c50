//! A long life as the chart's account: faults, signals, reloads and the lease.

use std::time::Duration;

use nix::sys::signal::Signal;
use reseat_rig::proxy::{Proxy, failure};

use crate::support::*;

const ELECTION: &str = "--leader-elect --leader-elect-lease-duration=6s --leader-elect-renew-deadline=4s --leader-elect-retry-period=500ms";
/// Slow enough for a test to act in the middle of a cycle.
const SLOWLY: &str = "--client-connection-qps=4 --client-connection-burst=15";
const LEASE: &str = "/apis/coordination.k8s.io/v1/namespaces/kube-system/leases";

fn installed(pods: usize) -> Result<ControlPlane> {
    let plane = ControlPlane::start(shop(pods))?;
    install_chart(&plane, "--set kind=Deployment,replicas=2")?;
    Ok(plane)
}

fn proxied(plane: &ControlPlane, kubeconfig: &str) -> Result<Proxy> {
    let proxy = Proxy::start(plane)?;
    plane.kubeconfig_as(
        kubeconfig,
        &proxy.server.url,
        &json!({"tokenFile": plane.path("token")}),
    )?;
    Ok(proxy)
}

/// Since the last call, and apart from bids for the lease.
fn writes_sent(proxy: &Proxy) -> usize {
    proxy
        .take_traffic()
        .0
        .iter()
        .filter(|request| !request.starts_with("GET") && !request.contains("/leases"))
        .count()
}

#[test]
fn reseat_recovers_from_each_fault_and_passes_no_limit() -> Result<()> {
    let mut plane = installed(0)?;
    plane.kubectl("create secret generic first-token -n reseat")?;
    act_as(
        &plane,
        "reseat",
        "reseat",
        "--bound-object-kind=Secret --bound-object-name=first-token",
    )?;
    let proxy = proxied(&plane, "kubeconfig")?;
    let mut reseat = plane.run_for_good(
        &policy(
            &[lifetime(0, json!({}))],
            json!({"maxNoOfPodsToEvictTotal": 1}),
        ),
        "",
    )?;
    let ready = format!("{}/readyz", address(&mut reseat)?);
    let mut made = 0;
    let mut add_pods = |plane: &ControlPlane| {
        made += 2;
        (made - 2..made).try_for_each(|index| {
            plane
                .admin
                .create(
                    "/api/v1/namespaces/shop/pods",
                    &objects::pod(
                        "shop",
                        &format!("app{index}"),
                        &format!("new-{index}"),
                        "n1",
                    ),
                )
                .map(drop)
        })?;
        anyhow::Ok(made)
    };
    let lists = || {
        proxy
            .take_traffic()
            .0
            .iter()
            .filter(|request| request.contains("limit="))
            .count()
    };
    reseat.wait_for(CYCLE, 1)?;
    assert_eq!(lists(), 9);

    proxy.server.cut();
    reseat.wait_for("Evicted pod", add_pods(&plane)?)?;
    assert_eq!(
        lists(),
        0,
        "a cut watch is resumed, and a cycle lists nothing"
    );

    proxy.expire_pod_watch();
    reseat.wait_for("Evicted pod", add_pods(&plane)?)?;
    assert_eq!(lists(), 1);

    let mut codes = [429, 500].into_iter().cycle();
    proxy.set_rule(move |_| failure(codes.next()?));
    proxy.server.cut();
    wait("unreadiness", || {
        fetch(&ready).is_ok_and(|(code, why)| code == 503 && why.contains("injected by the test"))
    })?;
    let cycles = reseat.count("Cycle started");
    let wanted = add_pods(&plane)?;
    std::thread::sleep(Duration::from_secs(2));
    assert_eq!(
        reseat.count("Cycle started"),
        cycles,
        "no cycle starts on a stale cache"
    );
    let mut codes = [429, 500, 500].into_iter();
    proxy.set_rule(move |request| {
        request
            .contains("/eviction")
            .then(|| failure(codes.next()?))?
    });
    reseat.wait_for("Evicted pod", wanted)?;
    assert_eq!(fetch(&ready)?.0, 200);

    plane.stop_api_server();
    wait("unreadiness", || {
        fetch(&ready).is_ok_and(|(code, _)| code == 503)
    })?;
    plane.start_api_server()?;
    reseat.wait_for("Evicted pod", add_pods(&plane)?)?;

    // The client reads the token file again once a minute.
    plane.write(
        "token",
        plane.kubectl("create token reseat -n reseat")?.trim(),
    )?;
    let revoked = plane
        .requests()
        .iter()
        .rev()
        .find(|request| request["user"]["extra"].is_object())
        .map(|request| request["user"]["extra"].clone());
    plane.kubectl("delete secret first-token -n reseat")?;
    wait("the new token", || {
        plane.requests().last().is_some_and(|request| {
            request["user"]["extra"].is_object()
                && Some(&request["user"]["extra"]) != revoked.as_ref()
        })
    })?;
    reseat.wait_for("Evicted pod", add_pods(&plane)?)?;

    for cycle in reseat.log().split("Cycle started") {
        assert!(
            cycle.matches("Evicted pod").count() + cycle.matches("it keeps its slot").count() <= 1,
            "{cycle}"
        );
    }
    assert_eq!(plane.evicted().len(), 10);
    Ok(())
}

#[test]
fn one_of_two_replicas_evicts_and_a_frozen_or_killed_leader_is_replaced() -> Result<()> {
    let plane = installed(90)?;
    let written = evict_old(json!({}));
    let first_proxy = proxied(&plane, "first")?;
    let second_proxy = proxied(&plane, "second")?;
    let mut first =
        plane.run_for_good(&written, &format!("{ELECTION} {SLOWLY} --kubeconfig=first"))?;
    first.wait_for("Evicted pod", 1)?;
    let mut second = plane.run_for_good(
        &written,
        &format!("{ELECTION} {SLOWLY} --client-connection-kubeconfig=second"),
    )?;
    first.wait_for("Evicted pod", first.count("Evicted pod") + 16)?;
    assert_eq!(writes_sent(&second_proxy), 0);

    first.signal(Signal::SIGSTOP)?;
    second.wait_for("Evicted pod", 1)?;
    writes_sent(&first_proxy);
    first.signal(Signal::SIGCONT)?;
    first.wait_for("ending the cycle early", 1)?;
    second.wait_for("Evicted pod", second.count("Evicted pod") + 4)?;
    assert!(writes_sent(&first_proxy) <= 1);

    drop(second);
    first.wait_for("Evicted pod", first.count("Evicted pod") + 2)?;
    Ok(())
}

#[test]
fn a_lease_that_client_go_holds_is_respected_and_sigterm_releases_reseats() -> Result<()> {
    let plane = installed(40)?;
    // kube-scheduler elects through client-go, as upstream does.
    let flags = "--kubeconfig=admin.kubeconfig --bind-address=127.0.0.1 --secure-port=0 --leader-elect-resource-name=descheduler \
                 --leader-elect-lease-duration=6s --leader-elect-renew-deadline=4s --leader-elect-retry-period=500ms";
    let rival = || {
        plane.spawn(
            std::process::Command::new("kube-scheduler")
                .current_dir(plane.path(""))
                .args(flags.split_whitespace()),
        )
    };
    let mut earlier = rival()?;
    earlier.wait_for("cquired lease", 1)?;
    let mut reseat = plane.run_for_good(&evict_old(json!({})), &format!("{ELECTION} {SLOWLY}"))?;
    std::thread::sleep(Duration::from_secs(8));
    assert!(plane.evicted().is_empty());
    drop(earlier);
    reseat.wait_for("Evicted pod", 1)?;
    let later = rival()?;
    reseat.wait_for("Evicted pod", 24)?;
    assert_eq!(later.count("cquired lease"), 0);
    drop(later);

    reseat.signal(Signal::SIGTERM)?;
    let evicted = reseat.count("Evicted pod");
    assert_eq!(reseat.exit_code()?, Some(0));
    assert!(
        plane.evicted().len() <= evicted + 1
            && reseat
                .log()
                .contains("ending the cycle early: asked to stop")
    );
    assert_eq!(
        plane.admin.get(&format!("{LEASE}/descheduler"))?["spec"]["holderIdentity"],
        ""
    );
    Ok(())
}

#[test]
fn a_bad_policy_stops_evictions_until_a_good_one_is_swapped_in() -> Result<()> {
    let plane = installed(4)?;
    let mut reseat = plane.run_for_good(&evict_old(json!({"maxNoOfPodsToEvictTotal": 0})), "")?;
    reseat.wait_for(CYCLE, 1)?;
    put_policy(
        &plane,
        &evict_old(json!({"namespaces": {"exclude": ["shop"]}})).to_string(),
    )?;
    reseat.wait_for(
        "evicting nothing until the policy is fixed: policy: namespaces",
        1,
    )?;
    let cycles = reseat.count(CYCLE);
    std::thread::sleep(Duration::from_secs(2));
    assert_eq!((reseat.count(CYCLE), plane.evicted().len()), (cycles, 0));
    assert_eq!(metric(&mut reseat, &["reseat_policy_valid"])?, 0.0);
    put_policy(&plane, &evict_old(json!({})).to_string())?;
    reseat.wait_for("Evicted pod", 3)?;
    assert_eq!(metric(&mut reseat, &["reseat_policy_valid"])?, 1.0);
    Ok(())
}

#[test]
fn a_pause_takes_hold_in_the_middle_of_a_cycle() -> Result<()> {
    let plane = installed(30)?;
    let mut reseat = plane.run_for_good(&evict_old(json!({})), SLOWLY)?;
    reseat.wait_for("Evicted pod", 6)?;
    plane.kubectl("annotate namespace reseat reseat.dev/paused=true")?;
    reseat.wait_for("not evicting after all: namespace reseat is paused", 1)?;
    let evicted = plane.evicted().len();
    reseat.wait_for("Paused", 1)?;
    assert!(evicted < 30 && plane.evicted().len() == evicted);
    plane.kubectl("annotate namespace reseat reseat.dev/paused-")?;
    reseat.wait_for("Evicted pod", evicted + 1)
}
