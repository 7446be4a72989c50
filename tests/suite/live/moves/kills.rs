//! SIGKILL before each write of a move, and then a new process.

use std::sync::{
    Arc,
    atomic::{AtomicUsize, Ordering},
};

use reseat_rig::proxy::{Proxy, failure};

use super::yard::*;
use crate::support::*;

/// Lets so many writes of a move through, and kills the process at the next. False if the run ends first.
fn kill_after(yard: &Yard, proxy: &Proxy, writes: usize) -> Result<bool> {
    let seen = Arc::new(AtomicUsize::new(0));
    let counter = seen.clone();
    proxy.set_rule(move |request| {
        let is_exempt = request.starts_with("GET")
            || ["dryRun", "mutatingwebhook", "/events"]
                .iter()
                .any(|part| request.contains(part));
        if !is_exempt && counter.fetch_add(1, Ordering::Relaxed) >= writes
            || counter.load(Ordering::Relaxed) > writes
        {
            return failure(503);
        }
        None
    });
    let mut reseat = yard.spawn(&moving(json!({})), "")?;
    let is_cut = || seen.load(Ordering::Relaxed) > writes;
    reseat.wait_until(
        std::time::Duration::from_secs(120),
        "a write too many, or the end",
        |process| is_cut() || process.count(CYCLE) > 0,
    )?;
    drop(reseat);
    proxy.set_rule(|_| None);
    Ok(is_cut())
}

fn survives_every_kill(workload: &Value, least_serving: usize) -> Result<usize> {
    let yard = Yard::start()?;
    let proxy = Proxy::start(&yard.plane)?;
    yard.plane
        .kubeconfig_as("kubeconfig", &proxy.server.url, &json!({"token": "reseat"}))?;
    for writes in 1.. {
        yard.deploy(workload)?;
        let _ = yard
            .plane
            .admin
            .delete("/api/v1/namespaces/kube-system/configmaps/reseat-history");
        let was_killed = kill_after(&yard, &proxy, writes)?;
        let ran = yard.run(&moving(json!({})), "")?.ends(0, &[]);
        assert_ne!(
            yard.clean(1)?,
            ["n1"],
            "after {writes} writes:\n{}",
            ran.err
        );
        assert_eq!(
            yard.least_serving(1),
            least_serving,
            "after {writes} writes"
        );
        yard.assert_no_webhook_or_journal()?;
        if !was_killed {
            return Ok(writes);
        }
    }
    Ok(0)
}

#[test]
fn a_surged_pod_is_never_down_whichever_write_is_the_last() -> Result<()> {
    let writes = survives_every_kill(&deployment("web", 1, 100, json!({})), 1)?;
    // The intent, the detachment, the nomination, the release, the eviction and the end.
    assert!(writes >= 6, "{writes}");
    Ok(())
}

#[test]
fn a_steered_pod_is_never_left_gated_whichever_write_is_the_last() -> Result<()> {
    let set = with(
        deployment("web", 1, 100, json!({})),
        json!({"kind": "StatefulSet"}),
    );
    assert!(survives_every_kill(&set, 0)? >= 5);
    Ok(())
}

#[test]
fn a_move_is_undone_without_its_journal_and_with_moves_off() -> Result<()> {
    let yard = Yard::start()?;
    for policy in [moving(json!({"paused": true})), evict_old(json!({}))] {
        yard.deploy_web(1)?;
        yard.hold_new_pods(true);
        let reseat = yard.spawn(&moving(json!({})), "")?;
        yard.replacement()?;
        drop(reseat);
        yard.plane
            .admin
            .delete("/api/v1/namespaces/kube-system/configmaps/reseat-moves")?;
        yard.run(&policy, "")?.ends(0, &["evicted=0"]);
        assert_eq!(
            (yard.clean(1)?, yard.least_serving(1)),
            (vec!["n1".into()], 1)
        );
    }
    Ok(())
}
