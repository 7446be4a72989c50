//! Stock kubectl and reseat's own commands, beside the real controllers.

use std::process::Command;

use nix::sys::signal::Signal;
use reseat_rig::free_port;

use super::yard::*;
use crate::support::*;

const HOOKS: &str = "/apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations";
const IS_CALLED: &str = "drains now wait for replacements";

fn draining() -> Value {
    let reseat = json!({"moves": {"steer": true, "surge": true, "surgeReplicaSets": true}, "drains": {"enabled": true}});
    policy(&[], json!({"reseat": reseat}))
}

fn serve(yard: &Yard) -> Result<Process> {
    let mut reseat = yard.spawn(&draining(), "--descheduling-interval=1h")?;
    reseat.wait_for(IS_CALLED, 1)?;
    reseat.wait_for(CYCLE, 1)?;
    Ok(reseat)
}

fn kubectl_drain(yard: &Yard, flags: &str) -> Command {
    let mut command = Command::new("kubectl");
    let words = format!(
        "--kubeconfig=admin.kubeconfig --cache-dir=kubectl drain n1 --timeout=100s {flags}"
    );
    command
        .current_dir(yard.plane.path(""))
        .args(words.split_whitespace());
    command
}

/// On n1, which is open and untainted.
fn deploy(yard: &Yard, workload: &Value, budget: Option<Value>) -> Result<()> {
    yard.set_node("n1", json!({"unschedulable": false}))?;
    yard.deploy(workload)?;
    yard.set_node("n1", json!({"taints": null}))?;
    let Some(spec) = budget else { return Ok(()) };
    let spec = with(json!({"selector": {"matchLabels": {"app": "web"}}}), spec);
    let path = "/apis/policy/v1/namespaces/shop/poddisruptionbudgets";
    (yard.plane.admin).create(path, &json!({"metadata": {"name": "web"}, "spec": spec}))?;
    wait("the budget's status", || {
        (yard.plane.admin.get(&format!("{path}/web")))
            .is_ok_and(|budget| budget["status"]["currentHealthy"] == workload["spec"]["replicas"])
    })
}

fn web(replicas: u32) -> Value {
    deployment("web", replicas, 100, json!({}))
}

#[track_caller]
fn assert_whole_elsewhere(yard: &Yard, replicas: usize) -> Result<()> {
    let nodes = yard.clean(replicas)?;
    assert!(!nodes.contains(&"n1".into()), "{nodes:?}");
    assert_eq!(yard.least_serving(replicas), replicas);
    Ok(())
}

#[test]
fn kubectl_drains_deployments_whole_under_any_budget() -> Result<()> {
    let yard = Yard::start()?;
    let mut reseat = serve(&yard)?;
    deploy(&yard, &web(1), None)?;
    Ran::of(&mut kubectl_drain(&yard, "--dry-run=server"))?
        .ends(0, &["node/n1 drained (server dry run)"]);
    assert_eq!(yard.clean(1)?, ["n1"]);

    let term = json!({"weight": 100, "preference": {"matchFields": [{"key": "metadata.name", "operator": "In", "values": ["n1"]}]}});
    let clinging = json!({
        "tolerations": [{"key": "node.kubernetes.io/unschedulable", "operator": "Exists"}],
        "affinity": {"nodeAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": [term]}},
    });
    for (workload, budget) in [
        (web(1), Some(json!({"minAvailable": 1}))),
        (web(3), Some(json!({"maxUnavailable": 1}))),
        (web(6), Some(json!({"minAvailable": 6}))),
        (deployment("web", 1, 100, clinging), None),
    ] {
        deploy(&yard, &workload, budget)?;
        Ran::of(&mut kubectl_drain(&yard, ""))?.ends(0, &["node/n1 drained"]);
        assert_whole_elsewhere(
            &yard,
            workload["spec"]["replicas"].as_u64().unwrap_or(0) as usize,
        )?;
    }
    assert!(!reseat.log().contains("WARN"), "{}", reseat.log());

    deploy(&yard, &web(1), None)?;
    yard.hold_new_pods(true);
    let mut drain = yard.plane.spawn(&mut kubectl_drain(&yard, ""))?;
    drain.wait_for(
        "denied the request: reseat is starting its replacement first",
        1,
    )?;
    Ran::of(&mut yard.plane.reseat("status"))?.ends(
        0,
        &[
            "waits up to 1m30s",
            "on n1: admin is draining its node; it waits until",
        ],
    );
    yard.hold_new_pods(false);
    assert_eq!(drain.exit_code()?, Some(0));
    wait("the history", || {
        Ran::of(&mut yard.plane.reseat("history node/n1 -o json")).is_ok_and(|ran| {
            ran.out
                .matches("it went once its replacement was Ready")
                .count()
                == 12
        })
    })?;

    reseat.signal(Signal::SIGTERM)?;
    assert_eq!(reseat.exit_code()?, Some(0));
    assert!(yard.plane.admin.list(HOOKS)?.is_empty());
    yard.assert_no_webhook_or_journal()
}

#[test]
fn a_drainer_that_taints_and_sends_a_hundred_evictions_at_once_loses_no_pod() -> Result<()> {
    let yard = Yard::start()?;
    let _reseat = serve(&yard)?;
    let strategy = json!({"rollingUpdate": {"maxSurge": "50%"}});
    deploy(
        &yard,
        &with(
            deployment("web", 100, 10, json!({})),
            json!({"spec": {"strategy": strategy}}),
        ),
        None,
    )?;
    let (admin, pods) = (&yard.plane.admin, yard.plane.admin.list(PODS)?);
    yard.set_node(
        "n1",
        json!({"taints": [{"key": "karpenter.sh/disrupted", "effect": "NoSchedule"}]}),
    )?;
    let answers = std::thread::scope(|scope| {
        let sending = pods
            .iter()
            .zip(["policy/v1", "policy/v1beta1"].into_iter().cycle())
            .map(|(pod, version)| {
                let name = text(&pod["metadata"]["name"]);
                let eviction =
                    json!({"apiVersion": version, "kind": "Eviction", "metadata": {"name": name}});
                scope.spawn(move || {
                    format!(
                        "{:?}",
                        admin.create(&format!("{PODS}/{name}/eviction"), &eviction)
                    )
                })
            });
        Vec::from_iter(
            Vec::from_iter(sending)
                .into_iter()
                .filter_map(|sender| sender.join().ok()),
        )
    });
    assert_eq!(
        answers
            .iter()
            .filter(|answer| answer.contains("429 Too Many"))
            .count(),
        100,
        "{answers:?}"
    );
    reseat_rig::wait_within(
        std::time::Duration::from_secs(240),
        "n1 to be empty",
        || {
            admin
                .list(&format!("{PODS}?fieldSelector=spec.nodeName=n1"))
                .ok()?
                .is_empty()
                .then_some(())
        },
    )?;
    assert_whole_elsewhere(&yard, 100)
}

#[test]
fn the_charts_account_holds_drains_and_makes_placeholders_and_can_do_no_more() -> Result<()> {
    let yard = Yard::start()?;
    let plane = &yard.plane;
    let port = free_port();
    let flags = format!(
        "--set drains.enabled=true,deschedulerPolicy.reseat.moves.surgeReplicaSets=true,nodeSelector.none=none,cmdOptions.secure-port={port},cmdOptions.bind-address=127.0.0.1 --no-hooks"
    );
    install_chart(plane, &flags)?;
    // With no pod network, the Service leads to this machine by name.
    let by_name = json!({"spec": {"type": "ExternalName", "externalName": "localhost"}});
    (plane.admin).patch("/api/v1/namespaces/reseat/services/reseat-moves", &by_name)?;
    put_policy(plane, &draining().to_string())?;
    let installed = plane
        .admin
        .get("/apis/apps/v1/namespaces/reseat/deployments/reseat")?;
    assert_eq!(installed["spec"]["replicas"], 2);
    let mut reseat = plane.spawn(&mut plane.reseat(&arguments(&installed)))?;
    reseat.wait_for(IS_CALLED, 1)?;

    define_kind(plane, "argoproj.io", "Rollout", "Namespaced")?;
    let rollout =
        json!({"apiVersion": "argoproj.io/v1", "kind": "Rollout", "metadata": {"name": "web"}});
    let uid = plane
        .admin
        .create("/apis/argoproj.io/v1/namespaces/shop/rollouts", &rollout)?["metadata"]["uid"]
        .take();
    let owner = json!({"apiVersion": "argoproj.io/v1", "kind": "Rollout", "name": "web", "uid": uid, "controller": true});
    let hash = json!({"metadata": {"labels": {"rollouts-pod-template-hash": "r1"}}});
    let of_rollout = json!({"metadata": {"name": "web-r1", "ownerReferences": [owner]}, "spec": {"template": hash}});
    let set = |replicas| with(web(replicas), json!({"kind": "ReplicaSet"}));
    for (workload, budget, replicas) in [
        (set(1), json!({"minAvailable": 1}), 1),
        (
            with(set(3), of_rollout),
            json!({"maxUnavailable": "25%"}),
            3,
        ),
    ] {
        deploy(&yard, &workload, Some(budget))?;
        Ran::of(&mut kubectl_drain(&yard, ""))?.ends(0, &["node/n1 drained"]);
        assert_whole_elsewhere(&yard, replicas)?;
        wait("the placeholders to go", || {
            (plane
                .admin
                .list("/apis/apps/v1/namespaces/shop/deployments"))
            .is_ok_and(|all| all.is_empty())
        })?;
    }
    assert!(!reseat.log().contains("WARN"), "{}", reseat.log());

    let refuses = |words: &str| {
        let tried = plane.kubectl(&format!(
            "{words} --dry-run=server --as=system:serviceaccount:reseat:reseat"
        ));
        assert!(
            format!("{tried:?}").contains("reseat may only"),
            "{words}: {tried:?}"
        );
    };
    refuses("delete deployment reseat -n reseat");
    refuses("create deployment reseat-placeholder-x -n shop --image=app:1");
    let registered = plane.admin.get(&format!("{HOOKS}/reseat-moves.reseat"))?;
    assert_eq!(
        registered["metadata"]["labels"]["app.kubernetes.io/managed-by"],
        "Helm"
    );
    let secrets = json!([{"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["secrets"]}]);
    for change in [
        json!({"clientConfig": {"service": {"name": "other"}}}),
        json!({"failurePolicy": "Fail"}),
        json!({"timeoutSeconds": 30}),
        json!({"rules": secrets}),
    ] {
        let webhooks = json!({"webhooks": [with(registered["webhooks"][0].clone(), change)]});
        plane.write(
            "widened.json",
            &with(registered.clone(), webhooks).to_string(),
        )?;
        refuses("replace -f widened.json --validate=false");
    }
    put_policy(
        plane,
        &with(draining(), json!({"reseat": {"drains": null}})).to_string(),
    )?;
    wait("the configuration to be emptied", || {
        (plane.admin.list(HOOKS)).is_ok_and(|all| all.len() == 1 && all[0]["webhooks"].is_null())
    })
}

#[test]
fn drain_and_move_work_without_an_instance_and_with_one() -> Result<()> {
    let yard = Yard::start()?;
    let plane = &yard.plane;
    let run = |words: &str| Ran::of(&mut plane.reseat(words));
    deploy(&yard, &web(2), Some(json!({"minAvailable": 2})))?;
    let bare = json!({"metadata": {"name": "shell"}, "spec": {"nodeName": "n1", "containers": objects::containers(1, 1)}});
    plane
        .admin
        .create("/api/v1/namespaces/default/pods", &bare)?;
    let writes = || {
        plane
            .requests()
            .iter()
            .filter(|request| request["verb"] == "patch")
            .count()
    };
    let foreseen = run("drain n1 --dry-run -o json")?.ends(1, &[]).json()?;
    assert_eq!(writes(), 0);
    let done = run("drain -l kubernetes.io/hostname=n1 -o json")?
        .ends(
            1,
            &[
                "this command makes the moves",
                "node/n1 cordoned",
                ": moved to n",
            ],
        )
        .json()?;
    assert_eq!(
        (items(&done["evictions"]).len(), &done["blockers"]),
        (2, &foreseen["blockers"])
    );
    assert_eq!(done["blockers"][0]["cause"], "NoOwner");
    assert_whole_elsewhere(&yard, 2)?;
    run("drain n1 --force")?.ends(
        0,
        &[
            "default/shell",
            "evicted by force",
            "1 pod went, and none stayed",
        ],
    );
    let name = || anyhow::Ok(text(&plane.admin.list(PODS)?[0]["metadata"]["name"]).to_owned());
    run(&format!("move shop/{} --to n1", name()?))?.ends(2, &["only a running instance"]);

    deploy(&yard, &web(1), None)?;
    yard.hold_new_pods(true);
    let mut interrupted = plane.spawn(&mut plane.reseat("drain n1"))?;
    yard.replacement()?;
    interrupted.signal(Signal::SIGINT)?;
    assert_eq!(interrupted.exit_code()?, Some(1), "{}", interrupted.log());
    assert_eq!(
        (yard.clean(1)?, yard.least_serving(1)),
        (vec!["n1".into()], 1)
    );
    assert!(
        plane
            .admin
            .list("/api/v1/configmaps?fieldSelector=metadata.name=reseat-drain-moves")?
            .is_empty()
    );

    yard.hold_new_pods(false);
    let reseat = serve(&yard)?;
    run(&format!("move {} -n shop --to n3", name()?))?
        .ends(0, &["the running instance makes the moves", "moved to n3"]);
    assert_eq!(
        (yard.clean(1)?, yard.least_serving(1)),
        (vec!["n3".into()], 1)
    );
    assert!(
        reseat.log().contains("strategy=\"reseat move\""),
        "{}",
        reseat.log()
    );
    Ok(())
}
