//! Moves under a cluster's own admission policies.

use super::yard::*;
use crate::support::*;

/// Holds this operation on pods to the rule, with a 403 as Gatekeeper gives. Returns once `probe` is refused.
fn demand(yard: &Yard, operation: &str, rule: &str, probe: &str) -> Result<()> {
    let pods = json!({"apiGroups": [""], "apiVersions": ["v1"], "operations": [operation], "resources": ["pods"]});
    let validation =
        json!({"expression": rule, "reason": "Forbidden", "message": "against the house rules"});
    let specs = [
        (
            "ValidatingAdmissionPolicy",
            json!({"matchConstraints": {"resourceRules": [pods]}, "validations": [validation]}),
        ),
        (
            "ValidatingAdmissionPolicyBinding",
            json!({"policyName": "house", "validationActions": ["Deny"]}),
        ),
    ];
    for (kind, spec) in specs {
        let object = json!({"apiVersion": "admissionregistration.k8s.io/v1", "kind": kind, "metadata": {"name": "house"}, "spec": spec});
        yard.plane.apply(&object.to_string())?;
    }
    wait("admission to learn of the policy", || {
        let probed = yard
            .plane
            .kubectl(&format!("{probe} -n shop --dry-run=server"));
        format!("{probed:?}").contains("house rules")
    })
}

#[test]
fn a_missing_right_is_named_and_ends_the_cycle() -> Result<()> {
    let yard = Yard::start()?;
    let plane = &yard.plane;
    yard.deploy_web(1)?;
    let grant = |name: &str, rights: &str| {
        plane.kubectl(&format!("create clusterrole {name} {rights}"))?;
        plane.kubectl(&format!(
            "create clusterrolebinding {name} --clusterrole={name} --serviceaccount=shop:mover"
        ))
    };
    plane.kubectl("create serviceaccount mover -n shop")?;
    act_as(plane, "shop", "mover", "")?;
    grant("reads", "--verb=get,list,watch,create --resource=*.*")?;
    grant("stores", "--verb=update,delete --resource=configmaps")?;
    let policy = moving(json!({"moves": {"steer": false}}));
    plane.run_once(&policy, "")?.ends(
        1,
        &[
            "ended early",
            "resources: [pods, pods/status], verbs: [patch]",
        ],
    );
    // The API server enforces owners' permissions, as OpenShift's does.
    grant("patches", "--verb=patch --resource=pods")?;
    plane
        .run_once(&policy, "")?
        .ends(1, &["ended early", "resources: [pods], verbs: [delete]"]);
    assert_eq!(yard.clean(1)?, ["n1"]);
    Ok(())
}

#[test]
fn a_policy_against_gates_or_against_one_pod_costs_no_pod_and_stops_no_other() -> Result<()> {
    let yard = Yard::start()?;
    let policy = moving(json!({}));
    yard.deploy_web(2)?;
    let pods = yard.plane.admin.list(PODS)?;
    let first = text(&pods[0]["metadata"]["name"]);
    demand(
        &yard,
        "UPDATE",
        &format!("object.metadata.name != '{first}'"),
        &format!("label pod {first} a=b"),
    )?;
    let ran = yard
        .run(&policy, "")?
        .ends(0, &["house rules", "evicted=1"]);
    assert!(!ran.err.contains("grant"), "{}", ran.err);
    assert_eq!(yard.clean(2)?, ["n1", "n3"]);

    yard.deploy(&with(
        deployment("web", 1, 100, json!({})),
        json!({"kind": "StatefulSet"}),
    ))?;
    let gated =
        r#"run gated --image=app:1 --overrides={"spec":{"schedulingGates":[{"name":"any"}]}}"#;
    demand(&yard, "CREATE", "!has(object.spec.schedulingGates)", gated)?;
    yard.run(&policy, "")?
        .ends(1, &["a pod with a scheduling gate is refused"]);
    assert_eq!(
        (yard.clean(1)?, yard.least_serving(1)),
        (vec!["n1".into()], 1)
    );

    // A surge has no such dry run. Its ReplicaSet tries again, and gets a pod without the gate.
    yard.deploy_web(1)?;
    yard.run(&policy, "")?.ends(0, &["Move finished"]);
    assert_eq!(
        (yard.clean(1)?, yard.least_serving(1)),
        (vec!["n2".into()], 1)
    );
    Ok(())
}
