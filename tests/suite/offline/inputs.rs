//! Policies as people write them, well and badly, and what holds for every file.

use crate::support::*;

const HEAD: &str = "apiVersion: descheduler/v1alpha2\nkind: DeschedulerPolicy\n";
const RESOURCE: &str =
    "apiVersion: operator.openshift.io/v1\nkind: KubeDescheduler\nmetadata: {name: any}\nspec: ";

fn validate(text: impl AsRef<[u8]>) -> Result<Ran> {
    let scratch = Scratch::new()?;
    scratch.write("p.yaml", text)?;
    scratch.run("validate --policy p.yaml")
}

#[test]
fn all_errors_of_a_policy_are_listed_with_path_and_fix() -> Result<()> {
    let body = "
namespaces: {exclude: [shop]}
maxNoOfPodsToEvictPerNod: 1
maxNoOfPodsToEvictTotal: -1
reseat: {colour: red, windows: {timeZone: Mars/Olympus}}
profiles:
  - name: p
    maxNoOfPodsToEvictPerNode: 1
    pluginConfig:
      - {name: DefaultEvictor, nodeFit: true, args: {minPodAge: 1d}}
      - {name: PodLifeTime, args: {maxPodLifetimeSeconds: 5, states: [running]}}
      - {name: LowNodeUtilization, args: {thresholds: {cpu: 60}, targetThresholds: {cpu: 50}, nodeFit: true}}
      - {name: RemoveFailedPods, args: {labelSelector: {matchLabels: {app: }}}}
      - {name: RemoveDuplicate}
    plugins: {balance: {enabled: [PodLifeTime, HighNodeUtilization]}}";
    validate(format!("{HEAD}{body}"))?.ends(
        2,
        &[
            "p.yaml: namespaces: has no effect here; move it under",
            "maxNoOfPodsToEvictPerNod: unknown key; did you mean maxNoOfPodsToEvictPerNode?",
            "maxNoOfPodsToEvictTotal: -1 is too low; use 0 or more",
            "reseat.colour: unknown key",
            "reseat.windows.timeZone:",
            "profiles[0].maxNoOfPodsToEvictPerNode: has no effect here; move it to the top level",
            "profiles[0].pluginConfig[0].nodeFit: has no effect here; move it under the args of DefaultEvictor",
            "pluginConfig[0].args.minPodAge: \"1d\" is not a duration; write 24h",
            "pluginConfig[1].args.maxPodLifetimeSeconds: unknown key; did you mean maxPodLifeTimeSeconds?",
            "pluginConfig[1].args.states[0]: \"running\" is not allowed; did you mean Running?",
            "pluginConfig[2].args.nodeFit: has no effect here",
            "pluginConfig[2].args.thresholds.cpu: is above its target",
            "matchLabels.app: found an empty value",
            "did you mean RemoveDuplicates?",
            "PodLifeTime does not run at balance; enable it under deschedule",
            "HighNodeUtilization has no entry in pluginConfig",
        ],
    );
    Ok(())
}

#[test]
fn harmless_strays_and_fighting_strategies_get_warnings() -> Result<()> {
    let pack = profile(
        "pack",
        "balance",
        "HighNodeUtilization",
        json!({"thresholds": {"cpu": 20}}),
        json!({}),
    );
    let mut written = policy(
        &[relieve(), pack],
        json!({"strategies": null, "owner": "platform team"}),
    );
    written["profiles"][0]["plugins"]["preevictionfilter"] =
        json!({"enabled": ["DefaultEvictor"], "disabled": null});
    written["profiles"][1]["plugins"]["preEvictionFilter"] = json!({"enabled": ["DefaultEvictor"]});
    validate(written.to_string())?.ends(
        0,
        &[
            "strategies: unknown key, ignored",
            "owner: unknown key, ignored",
            "HighNodeUtilization packs the nodes that LowNodeUtilization",
        ],
    );
    Ok(())
}

#[test]
fn a_bad_resource_is_refused_with_what_works() -> Result<()> {
    let lifetime = |value: &str| {
        format!(
            "{{profiles: [LifecycleAndUtilization], profileCustomizations: {{podLifetime: {value}}}}}"
        )
    };
    for (spec, said) in [
        (lifetime("20"), "podLifetime: found 20; write a duration with a unit, such as 20s"),
        (lifetime("'20'"), "write 20s"),
        (lifetime("1d"), "write 24h"),
        (lifetime("0s"), "such as 24h"),
        (lifetime("-1h"), "is negative"),
        ("{profiles: [AffinityAndTaint]}".into(), "did you mean AffinityAndTaints?"),
        ("{profiles: [CompactAndScale, KubeVirtRelieveAndMigrate]}".into(), "exclude each other"),
        (
            "{profiles: [LongLifecycle], profileCustomizations: {thresholdPriority: 1, thresholdPriorityClassName: a}}"
                .into(),
            "keep one",
        ),
        ("{profiles: [LongLifecycle], namespaces: {excluded: [a]}}".into(), "move it under spec.profileCustomizations"),
        ("{profiles: [LongLifecycle], evictionLimits: {total: -1}}".into(), "too low"),
        (
            "{profiles: [LongLifecycle], unsupportedConfigOverrides: {reseat: {nodeFitt: true}}}".into(),
            "spec.unsupportedConfigOverrides.reseat.nodeFitt",
        ),
    ] {
        validate(format!("{RESOURCE}{spec}"))?.ends(2, &[said]);
    }
    Ok(())
}

#[test]
fn a_resource_in_a_list_renders_in_the_order_written_and_loads_again() -> Result<()> {
    let resource: Value = serde_saphyr::from_str(&format!(
        "{RESOURCE}{{profiles: [TopologyAndDuplicates, EvictPodsWithPVC, AffinityAndTaints]}}"
    ))?;
    let scratch = Scratch::with(&list(&[resource]), &[objects::namespace("openshift-dns")])?;
    let rendered = scratch
        .run("render --policy policy --snapshot cluster")?
        .ends(0, &[]);
    let document: Value = serde_saphyr::from_str(&rendered.out)?;
    assert_eq!(
        Vec::from_iter(
            items(&document["profiles"])
                .iter()
                .map(|profile| &profile["name"])
        ),
        ["TopologyAndDuplicates", "AffinityAndTaints"]
    );
    let config = &document["profiles"][0]["pluginConfig"];
    assert_eq!(
        Vec::from_iter(items(config).iter().map(|plugin| &plugin["name"])),
        [
            "RemovePodsViolatingTopologySpreadConstraint",
            "RemoveDuplicates",
            "DefaultEvictor"
        ]
    );
    assert_eq!(
        config[0]["args"]["namespaces"]["exclude"],
        json!(["kube-system", "hypershift", "openshift", "openshift-dns"])
    );
    assert_eq!(validate(rendered.out)?.ends(0, &[]).err, "");
    Ok(())
}

#[test]
fn a_v1alpha1_fault_is_reported_where_it_was_written() -> Result<()> {
    let old = "apiVersion: descheduler/v1alpha1\nkind: DeschedulerPolicy\nstrategies:
  PodLifeTime: {enabled: true, namespaces: {exclude: [a]}, params: {podLifeTime: {maxPodLifeTimeSeconds: soon}}}
  RemoveDuplicate: {enabled: true}";
    validate(old)?.ends(
        2,
        &[
            "strategies.PodLifeTime.namespaces: has no effect here",
            "strategies.PodLifeTime.params.podLifeTime.maxPodLifeTimeSeconds: found \"soon\"",
            "did you mean RemoveDuplicates?",
        ],
    );
    Ok(())
}

#[test]
fn files_give_the_same_plan_however_they_were_saved() -> Result<()> {
    let written = evict_old(json!({"maxNoOfPodsToEvictTotal": 2}));
    let cluster = shop(3);
    let scratch = Scratch::with(&written, &cluster)?;
    let expected = scratch.plan("")?.ends(0, &["web-01"]).out;
    let yaml = |value: &Value| serde_saphyr::to_string(value);
    let documents = cluster
        .iter()
        .map(yaml)
        .collect::<Result<Vec<_>, _>>()?
        .join("---\n");
    let mut typed = json!({"apiVersion": "v1", "kind": "PodList", "items": cluster[3..]});
    for pod in typed["items"].as_array_mut().into_iter().flatten() {
        *pod = with(pod.take(), json!({"spec": {"tolerations": null}}));
    }
    for pod in typed["items"].as_array_mut().into_iter().flatten() {
        pod.as_object_mut().map(|pod| pod.remove("kind"));
    }
    let forms = [
        (
            "policy",
            format!("# mine\n---\n{}nodeSelector:\n---\n", yaml(&written)?),
        ),
        ("cluster", format!("---\n# first\n{documents}---\n")),
        ("cluster", yaml(&list(&cluster))?),
        ("cluster", format!("{:#}\n{typed:#}", list(&cluster[..3]))),
    ];
    for (file, text) in forms {
        let windows = format!("\u{feff}{}", text.replace('\n', "\r\n"));
        for bytes in [
            text.into_bytes(),
            windows.encode_utf16().flat_map(u16::to_le_bytes).collect(),
            windows.into_bytes(),
        ] {
            scratch.write(file, &bytes)?;
            assert_eq!(
                scratch.plan("")?.ends(0, &[]).out,
                expected,
                "{}",
                String::from_utf8_lossy(&bytes)
            );
        }
    }
    Ok(())
}

#[test]
fn input_past_a_limit_is_refused() -> Result<()> {
    let deep = |levels: usize| format!("{}{}", "[".repeat(levels), "]".repeat(levels));
    let bomb: String = (1..12)
        .map(|level| {
            format!(
                "x-{level}: &a{level} [{}]\n",
                vec![format!("*a{}", level - 1); 9].join(",")
            )
        })
        .collect();
    validate(format!("{HEAD}x: {}", deep(100_000)))?.ends(2, &["limit"]);
    validate(format!("{HEAD}x-0: &a0 x\n{bomb}"))?.ends(2, &["limit"]);
    validate(format!("{HEAD}#{}", " ".repeat(5 << 20)))?.ends(2, &["limit of 4 MiB"]);
    let scratch = Scratch::with(&evict_old(json!({})), &[])?;
    for (text, said) in [
        (
            format!(
                r#"{{"kind":"List","items":[{{"apiVersion":"v1","kind":"Pod","x":{}}}]}}"#,
                deep(100_000)
            ),
            "limit of 64 levels",
        ),
        (format!("kind: List\nitems: {}", deep(100)), "limit"),
        (
            format!(
                r#"{{"kind":"List","items":[{{"x":"{}"}}]}}"#,
                "x".repeat(17 << 20)
            ),
            "limit of 16 MiB",
        ),
        (list(&shop(1)).to_string()[..200].to_owned(), "EOF"),
        (String::new(), "empty"),
        (
            json!({"kind": "List", "items": [], "reseat": {"version": 2}}).to_string(),
            "format version 2 is newer than 1",
        ),
    ] {
        scratch.write("cluster", text)?;
        scratch.plan("")?.ends(2, &[said]);
    }
    Ok(())
}

#[test]
fn a_guard_that_would_guard_nothing_is_refused_with_its_fix() -> Result<()> {
    let whole = serde_saphyr::to_string(&evict_old(json!({})))?;
    let parted = format!("{whole}---\nreseat: {{paused: true}}\n");
    let config_map =
        json!({"apiVersion": "v1", "kind": "ConfigMap", "data": {"policy.yaml": parted}});
    for text in [
        parted,
        config_map.to_string(),
        format!("reseat: {{paused: true}}\n---\n{whole}"),
    ] {
        validate(text)?.ends(
            2,
            &["reseat: is in another YAML document", "remove the `---`"],
        );
    }
    validate(format!(
        "{whole}---\n{{apiVersion: v1, kind: ServiceAccount}}"
    ))?
    .ends(0, &[]);
    for (name, fix) in [
        ("def*", "excludePrefixes: [def]"),
        ("a,b", "an entry of its own: [a, b]"),
        ("Default", "write \"default\""),
        ("shop ", "write \"shop\""),
        ("my_team", "lower-case letters"),
    ] {
        let exclude = json!({"exclude": ["fine", name]});
        let rule = json!({"key": "kubernetes.io/metadata.name", "operator": "NotIn", "values": ["fine", name]});
        let pack = json!({"thresholds": {"cpu": 20}, "evictableNamespaces": exclude});
        let custom = json!({"namespaces": {"excluded": ["fine", name]}});
        let old = json!({"RemoveDuplicates": {"enabled": true, "params": {"namespaces": exclude}}});
        for text in [
            evict_old(json!({"reseat": {"namespaces": exclude}})).to_string(),
            policy(
                &[profile("p", "balance", "RemoveDuplicates", json!({"namespaces": exclude}), json!({}))],
                json!({}),
            )
            .to_string(),
            policy(&[profile("p", "balance", "HighNodeUtilization", pack, json!({}))], json!({})).to_string(),
            policy(&[lifetime(1, json!({"namespaceLabelSelector": {"matchExpressions": [rule]}}))], json!({}))
                .to_string(),
            json!({"apiVersion": "descheduler/v1alpha1", "kind": "DeschedulerPolicy", "strategies": old}).to_string(),
            format!("{RESOURCE}{}", json!({"profiles": ["LongLifecycle"], "profileCustomizations": custom})),
        ] {
            validate(text)?.ends(2, &["[1]: no namespace can be named", fix]);
        }
    }
    validate(
        evict_old(json!({"reseat": {"namespaces": {"excludePrefixes": ["kube-*"]}}})).to_string(),
    )?
    .ends(2, &["write \"kube-\""]);
    Ok(())
}

#[test]
fn an_empty_list_that_means_all_gets_a_warning() -> Result<()> {
    let settings = json!({"windows": {"allow": [], "forbid": [{"days": null}]}, "namespaces": {"include": []}});
    let scoped = profile(
        "p",
        "balance",
        "RemoveDuplicates",
        json!({"namespaces": {"include": []}}),
        json!({}),
    );
    validate(policy(&[scoped], json!({"reseat": settings})).to_string())?.ends(
        0,
        &[
            "reseat.windows.allow: is empty, so evictions are always allowed",
            "reseat.windows.forbid[0].days: is empty, so the window is there on every day",
            "reseat.namespaces.include: is empty, so every namespace",
            "args.namespaces.include: is empty, so every namespace",
        ],
    );
    Ok(())
}

#[test]
fn an_odd_number_gets_a_message_that_helps() -> Result<()> {
    for (line, said) in [
        (
            "maxNoOfPodsToEvictTotal: 010",
            "leading zero as octal, so write 10",
        ),
        (
            "reseat: {maxUnavailable: 010}",
            "leading zero as octal, so write 10",
        ),
        (
            "reseat: {loopBreaker: {backoff: 99999999h}}",
            "is too long; write 2562047h",
        ),
        (
            "reseat: {plugins: [{name: PodLifeTime, limits: {memory: '0'}}]}",
            "limits.memory: no plugin runs within 0 bytes",
        ),
    ] {
        validate(format!("{HEAD}{line}"))?.ends(2, &[said]);
    }
    Scratch::new()?
        .run("run --policy p.yaml --eviction-timeout=0s")?
        .ends(2, &["write a duration such as 20s"]);
    Ok(())
}
