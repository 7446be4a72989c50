use super::*;

const LACKS_CPU: Option<Misfit> = Some(Misfit::Lacks(1));

fn cores(count: u32) -> Value {
    json!({"requests": {"cpu": count}})
}

#[test]
fn a_pod_that_is_being_resized_counts_as_the_scheduler_counts_it() {
    let infeasible = || json!({"conditions": [{"type": "PodResizePending", "status": "True", "reason": "Infeasible"}]});
    let deferred = json!({"conditions": [{"type": "PodResizePending", "status": "True", "reason": "Deferred"}]});
    for (spec, actual, allocated, status, expected) in [
        (1, 2, 1, json!({}), LACKS_CPU),
        (1, 1, 2, json!({}), LACKS_CPU),
        (1, 1, 1, json!({}), None),
        (2, 1, 1, deferred, LACKS_CPU),
        (64, 1, 1, infeasible(), None),
        (64, 1, 1, json!({"resize": "Infeasible"}), None),
        (64, 2, 2, infeasible(), LACKS_CPU),
    ] {
        let sizes = json!({"containerStatuses": [{"name": "main", "resources": cores(actual), "allocatedResources": {"cpu": allocated}}]});
        let resident = with(
            pod("cache-0", "n2", spec),
            json!({"status": with(status, sizes)}),
        );
        assert_eq!(
            misfit_on_n2(&[pod("web-0", "n1", 1), resident.clone()]),
            expected,
            "{resident}"
        );
    }
}

#[test]
fn a_replacement_has_the_requests_of_its_template() {
    let changed = || json!({"metadata": {"generation": 2}});
    let refused = || {
        let pending = json!({"type": "PodResizePending", "reason": "Infeasible"});
        json!({"status": {"conditions": [pending], "containerStatuses": [{"name": "main", "resources": cores(1)}]}})
    };
    let injected = json!({"spec": {"initContainers": [{"name": "proxy", "restartPolicy": "Always", "resources": cores(1)}]}});
    for kind in ["ReplicaSet", "StatefulSet"] {
        for (own, patch, written, expected) in [
            (1, json!({}), cores(3), LACKS_CPU),
            (1, json!({}), json!({"limits": {"cpu": 3}}), LACKS_CPU),
            (3, json!({}), cores(1), LACKS_CPU),
            (3, changed(), cores(1), LACKS_CPU),
            (64, refused(), cores(1), None),
            (1, injected.clone(), cores(2), LACKS_CPU),
        ] {
            let owner = object(
                "apps/v1",
                kind,
                "web",
                json!({"spec": {"template": {"spec": {"containers": [{"name": "main", "resources": written}]}}}}),
            );
            let owned = json!({"metadata": {"ownerReferences": [{"kind": kind, "name": "web", "controller": true}]}});
            let objects = [with(with(pod("web-0", "n1", own), owned), patch), owner];
            assert_eq!(misfit_on_n2(&objects), expected, "{objects:?}");
            assert_eq!(unmodelled(&objects), [""; 0]);
        }
    }
    assert_eq!(
        unmodelled(&[with(pod("web-0", "n1", 64), refused())]),
        ["the requests in its owner's template"]
    );
}

#[test]
fn match_label_keys_keep_the_value_that_was_merged_at_creation() {
    let merged =
        json!({"matchExpressions": [{"key": "role", "operator": "In", "values": ["replica"]}]});
    let term = json!({"topologyKey": HOST, "labelSelector": merged, "matchLabelKeys": ["role"]});
    let apart = json!({"affinity": {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [term]}}});
    let promoted = with(
        pod("web-0", "n1", 0),
        json!({"metadata": {"labels": {"role": "primary"}}, "spec": apart}),
    );
    let replica = with(
        pod("web-1", "n2", 0),
        json!({"metadata": {"labels": {"role": "replica"}}}),
    );
    assert_eq!(
        misfit_on_n2(&[promoted, replica]),
        Some(Misfit::AntiAffinity)
    );
}

#[test]
fn a_numeric_toleration_compares_only_plain_integers() {
    for (taint, bound, expected) in [
        ("950", "900", None),
        ("0950", "900", Some(Misfit::Taint)),
        ("+950", "900", Some(Misfit::Taint)),
        ("950", "0900", Some(Misfit::Taint)),
    ] {
        let tainted = with(
            node("n2", 2),
            json!({"spec": {"taints": [{"key": "sla", "value": taint, "effect": "NoSchedule"}]}}),
        );
        let tolerant = with(
            pod("web-0", "n1", 0),
            json!({"spec": {"tolerations": [{"key": "sla", "operator": "Gt", "value": bound}]}}),
        );
        assert_eq!(misfit_on_n2(&[tainted, tolerant]), expected);
    }
}
