//! Moves that go well, and those that must not begin.

use nix::sys::signal::Signal;
use reseat_rig::{
    free_port,
    proxy::{Proxy, failure},
};

use super::yard::*;
use crate::support::*;

fn budget(spec: Value) -> String {
    let selector = json!({"selector": {"matchLabels": {"app": "web"}}});
    json!({"apiVersion": "policy/v1", "kind": "PodDisruptionBudget", "metadata": {"name": "web", "namespace": "shop"}, "spec": with(selector, spec)}).to_string()
}

fn add_budget(yard: &Yard, spec: Value) -> Result<()> {
    yard.plane.apply(&budget(spec))?;
    wait("the budget's status", || {
        yard.plane
            .admin
            .get("/apis/policy/v1/namespaces/shop/poddisruptionbudgets/web")
            .is_ok_and(|budget| budget["status"]["currentHealthy"] == 1)
    })
}

#[test]
fn replacements_land_where_planned_and_come_first_where_they_can() -> Result<()> {
    let yard = Yard::start()?;
    let policy = moving(json!({}));
    yard.deploy_web(3)?;
    yard.run(&policy, "--dry-run")?.ends(0, &["evicted=3"]);
    let writes = yard
        .plane
        .requests()
        .into_iter()
        .filter(|request| !["get", "list", "watch"].contains(&text(&request["verb"])));
    assert_eq!(writes.count(), 0);
    yard.run(&policy, "")?.ends(0, &["evicted=3"]);
    assert_eq!(yard.clean(3)?, ["n3"; 3]);
    assert_eq!(yard.least_serving(3), 3);
    yard.assert_no_webhook_or_journal()?;

    // This budget is spent until the replacement is Ready.
    yard.deploy_web(1)?;
    add_budget(&yard, json!({"minAvailable": 1}))?;
    yard.run(&policy, "")?.ends(0, &["evicted=1"]);
    assert_eq!(
        (yard.clean(1)?, yard.least_serving(1)),
        (vec!["n3".into()], 1)
    );

    for nothing in [
        json!({"maxUnavailable": 0}),
        json!({"minAvailable": "100%"}),
    ] {
        yard.deploy_web(1)?;
        add_budget(&yard, nothing)?;
        yard.run(&policy, "")?
            .ends(0, &["evicted=0", "1 DisruptionBudget"]);
        assert_eq!(yard.clean(1)?, ["n1"]);
    }

    yard.deploy_web(1)?;
    yard.plane
        .run_once(&moving(json!({"moves": {"steer": false}})), "")?
        .ends(0, &["evicted=1"]);
    assert_eq!(
        (yard.clean(1)?, yard.least_serving(1)),
        (vec!["n2".into()], 1)
    );

    let set = with(
        deployment("web", 2, 100, json!({})),
        json!({"kind": "StatefulSet"}),
    );
    yard.deploy(&set)?;
    let keeping_one = moving(json!({"minAvailable": 1}));
    for nodes in [["n1", "n3"], ["n3", "n3"]] {
        let ran = yard
            .run(&keeping_one, "")?
            .ends(0, &["evicted=1", "Move finished"]);
        assert!(!ran.err.contains("Move started"), "{}", ran.err);
        assert_eq!(yard.clean(2)?, nodes);
    }
    assert_eq!(yard.least_serving(2), 1);
    yard.assert_no_webhook_or_journal()
}

#[test]
fn without_the_webhook_a_right_or_the_journal_nothing_is_evicted() -> Result<()> {
    let yard = Yard::start()?;
    let policy = moving(json!({"moves": {"timeout": "2s"}}));
    yard.deploy_web(1)?;
    yard.plane
        .run_once(&policy, "")?
        .ends(1, &["needs --webhook-url"]);
    yard.plane
        .run_once(
            &policy,
            &format!("--webhook-url=https://127.0.0.1:{}", free_port()),
        )?
        .ends(1, &["does not call the webhook"]);
    let proxy = Proxy::start(&yard.plane)?;
    yard.plane
        .kubeconfig_as("kubeconfig", &proxy.server.url, &json!({"token": "reseat"}))?;
    let policy = moving(json!({}));
    let refusals = [
        (
            ["POST", "mutatingwebhook"],
            403,
            "resources: [mutatingwebhookconfigurations]",
        ),
        (["PATCH", "/status"], 403, "every eviction failed"),
        (
            ["GET", "configmaps/reseat-moves"],
            403,
            "get, create, update, delete",
        ),
        (["POST", "/eviction"], 500, "every eviction failed"),
        (["PATCH", "/pods/"], 422, "every eviction failed"),
    ];
    for (parts, code, says) in refusals {
        proxy.set_rule(move |request| {
            if parts.iter().all(|part| request.contains(part)) {
                failure(code)
            } else {
                None
            }
        });
        yard.run(&policy, "")?.ends(1, &[says]);
    }
    // The journal is created by the first ConfigMap that is no dry run, and the first such patch detaches.
    for (verb, code, says) in [
        ("POST", 500, "the journal, ConfigMap"),
        ("PATCH", 422, "every eviction failed"),
    ] {
        proxy.set_rule(move |request| {
            let is_meant = request.starts_with(verb)
                && request.contains("/api/v1/")
                && !request.contains("dryRun");
            if is_meant { failure(code) } else { None }
        });
        yard.run(&policy, "")?.ends(1, &[says]);
    }
    assert_eq!(
        (yard.clean(1)?, yard.plane.evicted().len()),
        (vec!["n1".into()], 0)
    );
    yard.assert_no_webhook_or_journal()?;

    // A replacement that cannot be nominated is released all the same.
    proxy.set_rule(|request| {
        if request.contains("/status") && !request.contains("dryRun") {
            failure(500)
        } else {
            None
        }
    });
    yard.run(&policy, "")?
        .ends(0, &["was not nominated", "evicted=1"]);
    assert_eq!(yard.clean(1)?, ["n2"]);

    yard.deploy_web(1)?;
    proxy.set_rule(|request| {
        if request.contains("/eviction") && !request.contains("dryRun") {
            failure(403)
        } else {
            None
        }
    });
    yard.run(&policy, "")?
        .ends(1, &["Move given up", "every eviction failed"]);
    assert_eq!((yard.clean(1)?.len(), yard.least_serving(1)), (1, 1));
    yard.assert_no_webhook_or_journal()
}

#[test]
fn any_replica_gates_and_a_new_leader_finishes_the_move() -> Result<()> {
    let yard = Yard::start()?;
    let policy = moving(json!({}));
    // The API server only ever calls the second replica.
    let port = free_port();
    let flags =
        format!("{ELECTION} --descheduling-interval=1s --webhook-url=https://127.0.0.1:{port}");
    let mut first = yard
        .plane
        .spawn(&mut yard.plane.run_command(&policy, &flags)?)?;
    first.wait_for(CYCLE, 1)?;
    let mut second = yard.plane.spawn(
        &mut yard
            .plane
            .run_command(&policy, &format!("{flags} --secure-port={port}"))?,
    )?;
    yard.plane.admin.delete(WEBHOOKS)?;
    wait("the configuration to be restored", || {
        yard.plane
            .admin
            .list(WEBHOOKS)
            .is_ok_and(|all| all.len() == 1)
    })?;
    yard.plane
        .kubectl("annotate namespace shop reseat.dev/paused=true")?;
    yard.deploy_web(1)?;
    yard.hold_new_pods(true);
    yard.plane
        .kubectl("annotate namespace shop reseat.dev/paused-")?;
    assert_eq!(yard.replacement()?["spec"]["nodeName"], "n3");
    wait("the move's phase", || {
        metric(&mut first, &["reseat_moves_open", "Starting"]).is_ok_and(|open| open == 1.0)
    })?;
    // The cycles go on, and do not plan the pod again.
    more_cycles(&mut first, 2)?;
    assert_eq!(first.count("Move started"), 1);
    first.signal(Signal::SIGKILL)?;
    yard.hold_new_pods(false);
    second.wait_for("Move finished", 1)?;
    assert_eq!(
        (
            yard.clean(1)?,
            yard.least_serving(1),
            second.count("Move started")
        ),
        (vec!["n3".into()], 1, 0)
    );
    assert_eq!(metric(&mut second, &["reseat_moves_total", "Moved"])?, 1.0);
    assert_eq!(
        metric(&mut second, &["reseat_move_landings_total", "planned"])?,
        1.0
    );
    second.signal(Signal::SIGTERM)?;
    assert_eq!(second.exit_code()?, Some(0));
    yard.assert_no_webhook_or_journal()
}
