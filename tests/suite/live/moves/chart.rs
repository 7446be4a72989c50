//! Moves with the chart's own account, Service and uninstall hook.

use std::process::Command;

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

fn arguments(pod_owner: &Value) -> String {
    let args = items(&pod_owner["spec"]["template"]["spec"]["containers"][0]["args"]);
    Vec::from_iter(args.iter().map(text))
        .join(" ")
        .replace("/policy-dir/policy.yaml", "policy")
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
    let mut redirected = yard
        .plane
        .admin
        .get(&format!("{WEBHOOKS}/reseat-moves.reseat"))?;
    redirected["webhooks"][0]["clientConfig"]["service"]["name"] = "other".into();
    yard.plane
        .write("redirected.json", &redirected.to_string())?;
    let replaced = yard.plane.kubectl("replace -f redirected.json --dry-run=server --validate=false --as=system:serviceaccount:reseat:reseat");
    assert!(
        format!("{replaced:?}").contains("reseat may only"),
        "{replaced:?}"
    );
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
