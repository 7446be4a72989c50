//! Moves with the chart's own account, Service and uninstall hook.

use std::process::Command;

use anyhow::Context;
use reseat_rig::{free_port, wait_within};

use super::yard::*;
use crate::support::*;

fn helm(yard: &Yard, words: &str) -> Command {
    let mut command = Command::new("helm");
    command
        .current_dir(yard.plane.path(""))
        .args(words.split_whitespace());
    command.args(["--namespace=reseat", "--kubeconfig=admin.kubeconfig"]);
    command.env("KUBECACHEDIR", yard.plane.path("kubectl"));
    command
}

/// As the chart's account. The answer's status, and its text.
fn patch_as_reseat(yard: &Yard, path: &str, patch: &Value) -> Result<(u16, String)> {
    let reply = yard
        .plane
        .admin
        .request(reqwest::Method::PATCH, &format!("{path}?dryRun=All"))
        .header("Impersonate-User", "system:serviceaccount:reseat:reseat")
        .header("content-type", "application/strategic-merge-patch+json")
        .body(patch.to_string())
        .send()?;
    Ok((reply.status().as_u16(), reply.text()?))
}

fn assert_narrowed(yard: &Yard) -> Result<()> {
    let pod = format!(
        "{PODS}/{}",
        text(&yard.plane.admin.list(PODS)?[0]["metadata"]["name"])
    );
    let status = format!("{pod}/status");
    let owner = json!({"apiVersion": "v1", "kind": "ConfigMap", "name": "gone", "uid": "gone"});
    let impostor = json!({"apiVersion": "apps/v1", "kind": "Deployment", "name": "web", "uid": "gone", "controller": true});
    let replica_set = yard.plane.admin.get(&pod)?["metadata"]["ownerReferences"][0]["uid"].take();
    let forbidden = [
        (
            &pod,
            json!({"spec": {"containers": [{"name": "main", "image": "other:1"}]}}),
        ),
        (&pod, json!({"spec": {"activeDeadlineSeconds": 1}})),
        (&pod, json!({"metadata": {"labels": {"app": "other"}}})),
        (&pod, json!({"metadata": {"annotations": {"other": "1"}}})),
        (&pod, json!({"metadata": {"ownerReferences": [owner]}})),
        (&pod, json!({"metadata": {"ownerReferences": null}})),
        (
            &pod,
            json!({"metadata": {"ownerReferences": [impostor, {"$patch": "delete", "uid": replica_set}]}}),
        ),
        (
            &pod,
            json!({"metadata": {"annotations": {"controller.kubernetes.io/pod-deletion-cost": "1"}}}),
        ),
        (&status, json!({"status": {"podIP": "192.0.2.1"}})),
        (&status, json!({"metadata": {"labels": {"app": "other"}}})),
    ];
    // Admission learns of the chart's policies through a cache of its own.
    wait("admission to narrow the account", || {
        let (path, patch) = &forbidden[0];
        patch_as_reseat(yard, path, patch).is_ok_and(|(code, _)| code == 422)
    })?;
    for (path, patch) in forbidden {
        let (code, answer) = patch_as_reseat(yard, path, &patch)?;
        assert!(
            code == 422 && answer.contains("reseat may only"),
            "{patch}: {answer}"
        );
    }
    let refuses = |words: &str| {
        let tried = yard
            .plane
            .kubectl(&format!("{words} --as=system:serviceaccount:reseat:reseat"));
        assert!(
            format!("{tried:?}").contains("reseat may only"),
            "{words}: {tried:?}"
        );
    };
    refuses(&format!("delete --raw {pod}"));
    refuses("run another -n shop --image=app:1");
    let registered = yard
        .plane
        .admin
        .get(&format!("{WEBHOOKS}/reseat-moves.reseat"))?;
    let rule = |resource: &str| json!([{"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": [resource]}]);
    for change in [
        json!({"clientConfig": {"service": {"name": "other"}}}),
        json!({"timeoutSeconds": 30}),
        json!({"objectSelector": null}),
        json!({"namespaceSelector": null}),
        json!({"rules": rule("pods")}),
        json!({"rules": rule("pods"), "matchConditions": [{"name": "all", "expression": "true"}]}),
    ] {
        let mut widened = registered.clone();
        widened["metadata"]["resourceVersion"].take();
        widened["webhooks"] = json!([with(registered["webhooks"][0].clone(), change)]);
        yard.plane.write("widened.json", &widened.to_string())?;
        refuses("replace -f widened.json --dry-run=server --validate=false");
    }
    assert_eq!(
        registered["metadata"]["annotations"]["admissions.enforcer/disabled"],
        "true"
    );
    Ok(())
}

#[test]
fn an_upgrade_that_turns_moves_off_keeps_their_rights_until_nothing_is_left() -> Result<()> {
    let yard = Yard::start()?;
    let plane = &yard.plane;
    restricted_namespace(plane, "reseat")?;
    let upgrade = |flags: &str| {
        let words =
            format!("upgrade --install reseat --reset-values --set checkPolicy=false {flags}");
        output(helm(&yard, &words).arg(repo("deploy/helm/reseat")))
    };
    let may_move = || {
        anyhow::Ok(
            plane
                .kubectl("get clusterroles -o name")?
                .contains("reseat-moves"),
        )
    };
    upgrade("--set moves.enabled=true")?;
    yard.deploy_web(2)?;
    yard.hold_new_pods(true);
    let reseat = yard.spawn(&moving(json!({})), "--own-namespace=reseat")?;
    yard.replacement()?;
    drop(reseat);
    // As the last release detached a pod.
    let pods = plane.admin.list(PODS)?;
    let owner = |pod: &Value| pod["metadata"]["ownerReferences"][0].clone();
    let old = pods
        .iter()
        .find(|pod| owner(pod)["kind"] == "Deployment")
        .context("none is detached")?;
    let mark = std::fs::read_to_string(repo("tests/fixtures/moves/mark.json"))?;
    let metadata =
        json!({"ownerReferences": [owner(old)], "annotations": {"reseat.dev/move": mark}});
    plane.admin.patch(
        &format!("{PODS}/{}", text(&old["metadata"]["name"])),
        &json!({"metadata": metadata}),
    )?;
    yard.hold_new_pods(false);
    for _ in 0..2 {
        upgrade("")?;
        assert!(may_move()?);
    }
    act_as(plane, "reseat", "reseat", "")?;
    let idle = evict_old(json!({"maxNoOfPodsToEvictTotal": 0}));
    let ran = plane
        .run_once(&idle, "--own-namespace=reseat")?
        .ends(0, &["Move given up"]);
    assert_eq!(
        (yard.clean(2)?, yard.least_serving(2)),
        (vec!["n1".to_owned(); 2], 2),
        "{}",
        ran.err
    );
    yard.assert_no_webhook_or_journal()?;
    upgrade("")?;
    assert!(!may_move()?);
    Ok(())
}

#[test]
fn the_probes_and_the_services_follow_the_port() -> Result<()> {
    let rendered = chart(
        "--set kind=Deployment,moves.enabled=true,service.enabled=true,cmdOptions.secure-port=10250",
    )?;
    let stale = Vec::from_iter(
        rendered
            .lines()
            .filter(|line| line.contains("10258") && !line.contains("targetPort: 10250")),
    );
    assert_eq!(stale, [""; 0]);
    assert_eq!(rendered.matches(r#""port":10250"#).count(), 2);
    Ok(())
}

#[test]
fn the_charts_account_can_move_and_do_no_more_and_uninstalling_leaves_nothing() -> Result<()> {
    let off = chart("--set kind=Deployment,replicas=2")?;
    assert!(
        !off.contains("patch") && !off.contains("admissionregistration") && !off.contains("hook")
    );
    let yard = Yard::start()?;
    let plane = &yard.plane;
    restricted_namespace(plane, "reseat")?;
    let policy = moving(json!({}));
    let port = free_port();
    // No pod of the chart's own can run here, so it selects no node.
    let values = json!({
        "kind": "Deployment", "deschedulingInterval": "1s", "leaderElection": {"enabled": true}, "nodeSelector": {"none": "none"},
        "cmdOptions": {"secure-port": port, "bind-address": "127.0.0.1"}, "deschedulerPolicy": {"reseat": policy["reseat"]},
    });
    plane.write("values.json", &values.to_string())?;
    output(helm(&yard, "install reseat --values=values.json").arg(repo("deploy/helm/reseat")))?;
    // With no pod network, the Service leads to this machine by name.
    plane.admin.patch(
        "/api/v1/namespaces/reseat/services/reseat-moves",
        &json!({"spec": {"type": "ExternalName", "externalName": "localhost"}}),
    )?;
    act_as(plane, "reseat", "reseat", "")?;
    put_policy(plane, &policy.to_string())?;
    yard.deploy_web(1)?;
    let args = arguments(
        &plane
            .admin
            .get("/apis/apps/v1/namespaces/reseat/deployments/reseat")?,
    );
    let mut reseat = plane.spawn(&mut plane.reseat(&args))?;
    reseat.wait_for("Move finished", 1)?;
    assert_eq!(
        (yard.clean(1)?, yard.least_serving(1)),
        (vec!["n3".into()], 1)
    );
    assert!(!reseat.log().contains("WARN"), "{}", reseat.log());
    assert_narrowed(&yard)?;

    plane.kubectl("annotate namespace shop reseat.dev/paused=true")?;
    yard.deploy_web(1)?;
    yard.hold_new_pods(true);
    plane.kubectl("annotate namespace shop reseat.dev/paused-")?;
    yard.replacement()?;
    drop(reseat);
    let gated = json!({"metadata": {"name": "gated"}, "spec": {"schedulingGates": [{"name": "reseat.dev/steer"}], "containers": objects::containers(1, 1)}});
    plane
        .admin
        .create("/api/v1/namespaces/default/pods", &gated)?;
    let mut uninstall = plane.spawn(&mut helm(&yard, "uninstall reseat"))?;
    let job_path = "/apis/batch/v1/namespaces/reseat/jobs/reseat-undo";
    let job = wait_within(std::time::Duration::from_secs(120), "the hook", || {
        plane.admin.get(job_path).ok()
    })?;
    plane.admin.create(
        "/api/v1/namespaces/reseat/pods?dryRun=All",
        &json!({"metadata": {"name": "probe"}, "spec": job["spec"]["template"]["spec"]}),
    )?;
    act_as(plane, "reseat", "reseat-undo", "")?;
    Ran::of(&mut plane.reseat(&arguments(&job)))?
        .ends(0, &["freed default/gated", "freed shop/web-"]);
    let now = &job["metadata"]["creationTimestamp"];
    let conditions =
        ["SuccessCriteriaMet", "Complete"].map(|kind| json!({"type": kind, "status": "True"}));
    plane.admin.patch(&format!("{job_path}/status"), &json!({"status": {"startTime": now, "completionTime": now, "succeeded": 1, "conditions": conditions}}))?;
    assert_eq!(uninstall.exit_code()?, Some(0), "{}", uninstall.log());
    assert_eq!(
        (yard.clean(1)?, yard.least_serving(1)),
        (vec!["n1".into()], 1)
    );
    assert!(
        plane.admin.get("/api/v1/namespaces/default/pods/gated")?["spec"]["schedulingGates"]
            .is_null()
    );
    assert_eq!(plane.kubectl("get validatingadmissionpolicies,clusterroles -l app.kubernetes.io/instance=reseat -o name")?, "");
    yard.assert_no_webhook_or_journal()
}
