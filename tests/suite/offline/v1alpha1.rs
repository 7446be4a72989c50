//! `descheduler/v1alpha1` had one `params` type for all strategies.

use crate::support::*;

fn render(strategy: &str, params: Value) -> Result<Ran> {
    let strategies = json!({strategy: {"enabled": true, "params": params}});
    let written = json!({"apiVersion": "descheduler/v1alpha1", "kind": "DeschedulerPolicy", "strategies": strategies});
    Scratch::with(&written, &[])?.run("render --policy policy -o json")
}

#[test]
fn an_unused_parameter_that_is_zero_changes_nothing() -> Result<()> {
    let zeros = json!({
        "includeSoftConstraints": false, "includePreferNoSchedule": false, "thresholdPriority": null,
        "thresholdPriorityClassName": "", "nodeFit": false, "namespaces": null, "labelSelector": null,
        "excludedTaints": [], "nodeAffinityType": [], "failedPods": {}, "podsHavingTooManyRestarts": {"podRestartThreshold": 0},
    });
    let thresholds = json!({"nodeResourceUtilizationThresholds": {"thresholds": {"cpu": 20}}});
    let for_low = json!({"nodeResourceUtilizationThresholds": {"targetThresholds": null, "useDeviationThresholds": false}});
    for (strategy, own, more) in [
        ("RemoveDuplicates", json!({}), json!({})),
        (
            "RemovePodsViolatingInterPodAntiAffinity",
            json!({}),
            json!({}),
        ),
        (
            "PodLifeTime",
            json!({"podLifeTime": {"maxPodLifeTimeSeconds": 60}}),
            json!({}),
        ),
        ("HighNodeUtilization", thresholds, for_low),
    ] {
        let plain = render(strategy, own.clone())?.ends(0, &[]);
        let padded = render(strategy, with(with(own, more), zeros.clone()))?.ends(0, &[]);
        assert_eq!(padded.out, plain.out);
        assert_eq!(padded.err, "");
    }
    Ok(())
}

#[test]
fn a_misplaced_parameter_is_refused_with_its_path_and_its_place() -> Result<()> {
    let lifetime = |more| json!({"podLifeTime": with(json!({"maxPodLifeTimeSeconds": 60}), more)});
    for (strategy, params, path, fix) in [
        (
            "RemoveDuplicates",
            json!({"excludeOwnerKinds": ["Job"]}),
            "params.excludeOwnerKinds",
            "move it under strategies.RemoveDuplicates.params.removeDuplicates",
        ),
        (
            "RemoveFailedPods",
            json!({"excludeOwnerKinds": ["Job"]}),
            "params.excludeOwnerKinds",
            "move it under strategies.RemoveFailedPods.params.failedPods",
        ),
        (
            "RemoveDuplicates",
            json!({"includeSoftConstraints": true}),
            "params.includeSoftConstraints",
            "under strategies.RemovePodsViolatingTopologySpreadConstraint.params",
        ),
        (
            "PodLifeTime",
            lifetime(json!({"nodeFit": true})),
            "params.podLifeTime.nodeFit",
            "move it under strategies.PodLifeTime.params",
        ),
        (
            "PodLifeTime",
            lifetime(json!({"state": ["Pending"]})),
            "params.podLifeTime.state",
            "did you mean states?",
        ),
    ] {
        render(strategy, params)?.ends(2, &[&format!("strategies.{strategy}.{path}:"), fix]);
    }
    Ok(())
}
