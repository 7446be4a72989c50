//! The loop breaker, the workload cap and the simulation, against a real scheduler and controllers.

use std::time::Duration;

use reseat_rig::kubelet::{Kubelet, is_serving};

use crate::support::*;

const HISTORY: &str = "/api/v1/namespaces/kube-system/configmaps/reseat-history";

/// Four replicas fill n1 to 60%, and n2 is empty. A replacement fits n1 even beside the pod that it replaces.
fn lopsided(scheduler_profiles: &Value) -> Result<(ControlPlane, Kubelet)> {
    let mut plane = ControlPlane::start(shop(0))?;
    plane.start_scheduler(scheduler_profiles)?;
    plane.start_controllers()?;
    let kubelet = Kubelet::start(&plane.admin, Duration::from_millis(200), |_| {});
    plane.kubectl("cordon n2")?;
    plane.apply(&deployment("web", 4, 600, json!({})).to_string())?;
    settled(&plane, 4)?;
    plane.kubectl("uncordon n2")?;
    Ok((plane, kubelet))
}

/// The evictions of each cycle. Every cycle is a new process, so only the cluster remembers.
fn cycles(plane: &ControlPlane, count: usize, settings: Value) -> Result<Vec<usize>> {
    let cycle = |_| {
        // Creation times have whole seconds.
        std::thread::sleep(Duration::from_millis(1100));
        let ran = plane
            .run_once(&policy(&[relieve()], json!({"reseat": settings})), "")?
            .ends(0, &[]);
        settled(plane, 4).map(|_| ran.err.matches("Evicted pod").count())
    };
    (0..count).map(cycle).collect()
}

fn simulated(plane: &ControlPlane, scheduler: &str) -> Result<Value> {
    put_policy(plane, &policy(&[relieve()], json!({})).to_string())?;
    Ok(Ran::of(&mut plane.reseat(&format!(
        "simulate --cycles 4 --scheduler {scheduler} --policy policy -o json"
    )))?
    .json()?["verdict"]
        .take())
}

#[test]
fn a_packing_scheduler_loops_as_simulated_and_the_breaker_ends_it() -> Result<()> {
    let packing = json!([{
        "plugins": {"score": {"enabled": [{"name": "NodeResourcesFit", "weight": 5}], "disabled": [{"name": "NodeResourcesBalancedAllocation"}]}},
        "pluginConfig": [{"name": "NodeResourcesFit", "args": {"scoringStrategy": {"type": "MostAllocated"}}}],
    }]);
    let (plane, _kubelet) = lopsided(&packing)?;
    let workload = json!({"namespace": "shop", "kind": "Deployment", "name": "web"});
    assert_eq!(
        simulated(&plane, "packing")?,
        json!({"result": "loops", "loops": [{"workload": workload, "strategies": ["LowNodeUtilization"]}]})
    );
    assert_eq!(
        cycles(&plane, 4, json!({"loopBreaker": {"enabled": false}}))?,
        [1; 4]
    );
    plane.admin.delete(HISTORY)?;
    assert_eq!(cycles(&plane, 3, json!({}))?, [1, 0, 0]);
    assert!(
        plane
            .kubectl("describe deployment web -n shop")?
            .contains("came back to the same node")
    );
    Ran::of(&mut plane.reseat("plan --policy policy -o json"))?
        .ends(0, &["\"cause\": \"LoopBreaker\""]);
    assert_eq!(
        simulated(&plane, "packing")?["result"],
        "loops",
        "the breaker does not hide it"
    );

    plane.admin.delete(HISTORY)?;
    let mut reseat = plane.run_for_good(
        &policy(&[relieve()], json!({})),
        "--descheduling-interval=3s",
    )?;
    reseat.wait_for("LoopBreaker", 1)?;
    assert_eq!(
        metric(&mut reseat, &["reseat_loop_backoffs_total", "CameBack"])?,
        1.0
    );
    Ok(())
}

#[test]
fn a_spreading_scheduler_settles_as_simulated_and_nothing_is_held_back() -> Result<()> {
    let (plane, _kubelet) = lopsided(&json!([]))?;
    assert_eq!(
        simulated(&plane, "spreading")?,
        json!({"result": "settles", "afterCycles": 1})
    );
    assert_eq!(cycles(&plane, 3, json!({}))?, [1, 0, 0]);
    let history: Value =
        serde_json::from_str(text(&plane.admin.get(HISTORY)?["data"]["history.json"]))?;
    assert_eq!(history["backoffs"], json!([]));
    assert!(
        items(&history["evictions"])
            .iter()
            .all(|record| record["phase"].is_null()),
        "{history}"
    );
    Ok(())
}

#[test]
fn three_old_replicas_are_renewed_one_at_a_time() -> Result<()> {
    let mut plane = ControlPlane::start(shop(0))?;
    plane.start_scheduler(&json!([]))?;
    plane.start_controllers()?;
    let (counts, seen) = std::sync::mpsc::channel();
    let _kubelet = Kubelet::start(&plane.admin, Duration::from_secs(1), move |pods| {
        _ = counts.send(pods.iter().filter(|pod| is_serving(pod)).count())
    });
    plane.apply(&deployment("web", 3, 100, json!({})).to_string())?;
    let originals = Vec::from_iter(
        settled(&plane, 3)?
            .iter()
            .map(|pod| format!("shop/{}", text(&pod["metadata"]["name"]))),
    );
    std::thread::sleep(Duration::from_secs(3));
    let mut reseat = plane.run_for_good(
        &policy(
            &[lifetime(2, json!({}))],
            json!({"reseat": {"maxUnavailable": 1}}),
        ),
        "",
    )?;
    reseat.wait_for("Evicted pod", 3)?;
    drop(reseat);
    settled(&plane, 3)?;
    assert!(originals.iter().all(|pod| plane.evicted().contains(pod)));
    assert_eq!(
        seen.try_iter().skip_while(|serving| *serving < 3).min(),
        Some(2)
    );
    Ok(())
}

#[test]
fn a_damaged_or_newer_history_is_reported_and_left_as_it_is() -> Result<()> {
    let plane = ControlPlane::start(shop(4))?;
    for (stored, said) in [
        ("{\"version\": 1, \"mov", "it is damaged"),
        ("{\"version\": 1}", "it is damaged"),
        ("{\"version\": 3}", "version 3 is newer"),
    ] {
        plane.apply(&json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "reseat-history", "namespace": "kube-system"}, "data": {"history.json": stored}}).to_string())?;
        plane
            .run_once(&evict_old(json!({"maxNoOfPodsToEvictTotal": 1})), "")?
            .ends(0, &[said, "evicted=1"]);
        assert_eq!(plane.admin.get(HISTORY)?["data"]["history.json"], stored);
    }
    Ok(())
}
