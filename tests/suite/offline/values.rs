//! What the chart makes of values that were written for upstream's.

use std::{fs, process::Command};

use crate::support::*;

fn render(values: &Value, flags: &str) -> Result<String> {
    let scratch = Scratch::new()?;
    scratch.write("values.json", values.to_string())?;
    chart(&format!(
        "--values {} {flags}",
        scratch.path("values.json").display()
    ))
}

fn of_kind(manifests: &str, kind: &str) -> Result<Vec<Value>> {
    let objects: Vec<Value> = serde_saphyr::from_multiple(manifests)?;
    Ok(Vec::from_iter(
        objects.into_iter().filter(|object| object["kind"] == kind),
    ))
}

/// `reseat render` on the manifests, as the guide to switching does with `plan`.
fn rendered_policy(manifests: &str) -> Result<Ran> {
    let scratch = Scratch::new()?;
    scratch.write("manifests", manifests)?;
    scratch.run("render --policy manifests -o json")
}

/// The flags between the backticks of helm's refusal.
fn fixes(values: &Value) -> Vec<String> {
    let refusal = format!(
        "{:#}",
        render(values, "").err().unwrap_or(anyhow::anyhow!(""))
    );
    refusal
        .split('`')
        .filter(|part| part.starts_with("--set"))
        .map(String::from)
        .collect()
}

#[test]
fn a_config_map_of_ones_own_is_mounted_and_not_rendered() -> Result<()> {
    for (values, mounted) in [
        (json!({"deschedulerPolicy": null}), "reseat"),
        (json!({"deschedulerPolicy": ""}), "reseat"),
        (json!({"existingConfigMap": "mine"}), "mine"),
    ] {
        let manifests = render(&values, "--set kind=Job")?;
        assert!(of_kind(&manifests, "ConfigMap")?.is_empty());
        let volume = &of_kind(&manifests, "Job")?[0]["spec"]["template"]["spec"]["volumes"][0];
        assert_eq!(
            volume["projected"]["sources"],
            json!([{"configMap": {"name": mounted}}])
        );
        assert!(manifests.contains("csinodes") && manifests.contains("metrics.k8s.io"));
    }
    Ok(())
}

#[test]
fn the_policy_is_a_template() -> Result<()> {
    let values = json!({"deschedulerPolicy": {"reseat": {"namespaces": {"exclude": ["{{ .Release.Namespace }}"]}}}});
    let policy = rendered_policy(&render(&values, "")?)?.json()?;
    assert_eq!(policy["reseat"]["namespaces"]["exclude"], json!(["reseat"]));
    Ok(())
}

#[test]
fn strategies_without_a_version_are_refused_with_two_mends_that_work() -> Result<()> {
    let values =
        json!({"deschedulerPolicy": {"strategies": {"LowNodeUtilization": {"enabled": true}}}});
    let [as_written, as_before] = &fixes(&values)[..] else {
        anyhow::bail!("not two fixes")
    };
    let policy = rendered_policy(&render(&values, as_written)?)?
        .ends(0, &[])
        .json()?;
    assert_eq!(items(&policy["profiles"]).len(), 1);
    assert_eq!(
        policy["profiles"][0]["plugins"],
        json!({"balance": {"enabled": ["LowNodeUtilization"]}})
    );
    assert_eq!(render(&values, as_before)?, chart("")?);
    Ok(())
}

#[test]
fn upstreams_image_and_tag_are_refused_with_a_mend_that_works() -> Result<()> {
    for (image, meant) in [
        (
            json!({"repository": "registry.example.com/descheduler/descheduler", "tag": "v0.31.0"}),
            "REGISTRY/reseat:0.1.0",
        ),
        (json!({"tag": "v0.31.0"}), "reseat:0.1.0"),
    ] {
        let values = json!({"image": image});
        assert!(
            render(&values, &fixes(&values).concat())?.contains(&format!("image: \"{meant}\""))
        );
    }
    Ok(())
}

#[test]
fn a_stray_key_is_a_warning_if_it_agrees_and_else_has_a_mend_that_fits_the_profile() -> Result<()> {
    let with_stray =
        |stray: Value| rendered_policy(&render(&json!({"deschedulerPolicy": stray}), "")?);
    for agreeing in [
        json!({"evictLocalStoragePods": true}),
        json!({"ignorePvcPods": true, "evictSystemCriticalPods": false}),
        json!({"nodeFit": true, "minReplicas": 2}),
        json!({"podRestartThreshold": 100}),
    ] {
        with_stray(agreeing)?.ends(0, &["agrees with the setting that does"]);
    }
    with_stray(json!({"minReplicas": 3}))?.ends(2, &["move it under the args of DefaultEvictor"]);
    with_stray(json!({"evictDaemonSetPods": true}))?.ends(
        2,
        &["with DaemonSetPods under podProtections.defaultDisabled"],
    );
    with_stray(json!({"ignorePvcPods": false}))?.ends(
        2,
        &["without PodsWithPVC under podProtections.extraEnabled"],
    );
    Ok(())
}

#[test]
fn a_critical_class_gets_a_quota_outside_kube_system() -> Result<()> {
    let quota = &of_kind(&chart("")?, "ResourceQuota")?[0];
    assert_eq!(
        quota["spec"]["scopeSelector"]["matchExpressions"][0]["values"],
        json!(["system-cluster-critical"])
    );
    for flags in [
        "--set namespaceOverride=kube-system",
        "--set priorityClassName=mine",
        "--set priorityClassQuota=false",
    ] {
        assert!(
            of_kind(&chart(flags)?, "ResourceQuota")?.is_empty(),
            "{flags}"
        );
    }
    Ok(())
}

#[test]
fn a_secret_without_a_namespace_is_allowed_only_in_the_releases() -> Result<()> {
    let manifests = chart("--set rbac.secrets[0].name=token")?;
    assert_eq!(of_kind(&manifests, "ClusterRole")?.len(), 1);
    let roles = of_kind(&manifests, "Role")?;
    let role = roles
        .iter()
        .find(|role| role["rules"][0]["resources"] == json!(["secrets"]));
    assert_eq!(
        role.map(|role| text(&role["metadata"]["namespace"])),
        Some("reseat")
    );
    Ok(())
}

#[test]
fn the_plugin_cache_takes_a_lasting_volume_whose_modes_the_kubelet_leaves_alone() -> Result<()> {
    let manifests =
        chart("--set kind=Job,plugins.cacheVolume.persistentVolumeClaim.claimName=kept")?;
    let pod = &of_kind(&manifests, "Job")?[0]["spec"]["template"]["spec"];
    assert_eq!(
        pod["volumes"][1],
        json!({"name": "cache", "persistentVolumeClaim": {"claimName": "kept"}})
    );
    assert_eq!(
        pod["securityContext"]["fsGroupChangePolicy"],
        "OnRootMismatch"
    );
    Ok(())
}

#[test]
fn only_external_plugins_bring_an_empty_dir_and_that_holds_no_node() -> Result<()> {
    let sourced = "deschedulerPolicy.reseat.plugins[0].name=A,deschedulerPolicy.reseat.plugins[0].source=a.wasm";
    for (flags, has_cache) in [
        ("drains.enabled=true", false),
        (
            "deschedulerPolicy.reseat.plugins[0].name=PodLifeTime",
            false,
        ),
        (sourced, true),
        ("cmdOptions.plugin=a.wasm", true),
        ("existingConfigMap=own", true),
    ] {
        let manifests = chart(&format!("--set kind=Deployment,{flags}"))?;
        let pod = &of_kind(&manifests, "Deployment")?[0]["spec"]["template"];
        let annotation = &pod["metadata"]["annotations"]["cluster-autoscaler.kubernetes.io/safe-to-evict-local-volumes"];
        let mounts = items(&pod["spec"]["containers"][0]["volumeMounts"]);
        let found = [
            pod.to_string().contains("emptyDir"),
            mounts.len() == 2,
            annotation == "cache",
        ];
        assert_eq!(found, [has_cache; 3], "{flags}");
    }
    Ok(())
}

#[test]
fn the_roles_of_the_kustomize_bases_are_the_charts() -> Result<()> {
    let scratch = Scratch::new()?;
    output(Command::new(repo("scripts/derive-roles")).arg(scratch.path("")))?;
    for path in [
        "base/cluster-role.yaml",
        "kubedescheduler/cluster-role.yaml",
    ] {
        let committed = fs::read_to_string(repo("deploy/kustomize").join(path))?;
        assert_eq!(
            committed,
            fs::read_to_string(scratch.path(path))?,
            "run scripts/derive-roles"
        );
    }
    let built = output(
        Command::new("kustomize")
            .arg("build")
            .arg(repo("deploy/kustomize/kubedescheduler")),
    )?;
    assert!(built.contains("prometheuses/api") && built.contains("virtualmachineinstances"));
    Ok(())
}

#[test]
fn upstreams_values_for_the_runtime_reach_every_pod_unless_they_are_empty() -> Result<()> {
    let flags = "--set kind=Deployment,checkPolicy=true,moves.enabled=true";
    let set = json!({"schedulerName": "own", "runtimeClassName": "gvisor", "hostUsers": false});
    let manifests = render(
        &with(set.clone(), json!({"revisionHistoryLimit": 0})),
        flags,
    )?;
    let workloads = [
        of_kind(&manifests, "Deployment")?,
        of_kind(&manifests, "Job")?,
    ]
    .concat();
    assert_eq!(
        (
            workloads.len(),
            &workloads[0]["spec"]["revisionHistoryLimit"]
        ),
        (3, &json!(0))
    );
    for spec in workloads
        .iter()
        .map(|workload| &workload["spec"]["template"]["spec"])
    {
        assert_eq!(&with(spec.clone(), set.clone()), spec);
    }
    let empty = render(&json!({"schedulerName": "", "runtimeClassName": ""}), flags)?;
    assert!(!empty.contains("runtimeClassName") && !empty.contains("revisionHistoryLimit"));
    Ok(())
}

#[test]
fn large_components_compile_in_containers_of_their_own() -> Result<()> {
    let manifests = chart("--set kind=Deployment,plugins.compileMemory=1Gi,checkPolicy=true")?;
    let pod = &of_kind(&manifests, "Deployment")?[0]["spec"]["template"]["spec"];
    let check = &of_kind(&manifests, "Job")?[0]["spec"]["template"]["spec"]["containers"][0];
    let (first, main) = (&pod["initContainers"][0], &pod["containers"][0]);
    let limits = [first, check, main].map(|container| &container["resources"]["limits"]["memory"]);
    assert_eq!(limits, ["1Gi", "1Gi", "512Mi"]);
    assert_eq!(
        first["resources"]["requests"],
        main["resources"]["requests"]
    );
    assert_eq!(first["volumeMounts"], main["volumeMounts"]);
    assert_eq!(
        items(&first["args"]),
        [&[json!("--check")], items(&main["args"])].concat()
    );
    Ok(())
}
