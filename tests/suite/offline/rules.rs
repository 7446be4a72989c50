//! Rules in CEL: what is refused, what is kept of a pod, and what an expression cannot do.

use crate::support::*;

fn matching(expression: &str) -> Value {
    profile(
        "rule",
        "deschedule",
        "RemovePodsMatching",
        json!({"expression": expression}),
        json!({}),
    )
}

fn keeping(expression: &str) -> Value {
    let mut profile = lifetime(86_400, json!({}));
    profile["pluginConfig"][0] =
        json!({"name": "KeepPodsMatching", "args": {"expression": expression}});
    with(
        profile,
        json!({"name": "kept", "plugins": {"filter": {"enabled": ["KeepPodsMatching"]}}}),
    )
}

#[test]
fn the_examples_pass_their_cases() -> Result<()> {
    Ran::of(reseat(&Scratch::new()?.path(""), "test").arg(repo("examples/rules")))?
        .ends(0, &["10 passed, 0 failed"]);
    Ok(())
}

#[test]
fn a_faulty_expression_is_refused_with_its_place_or_the_nearest_name() -> Result<()> {
    let deep = format!("{}true{}", "(".repeat(5000), ")".repeat(5000));
    let long = format!("{}true", "true && ".repeat(5000));
    for (expression, said) in [
        ("pod.spec.hostNetwork && && true", "line 1, column 25"),
        (
            "pod.spec.containers.exists(c, c.imgae == '')",
            "pod.spec.containers[] has no field imgae; did you mean image?",
        ),
        ("node.spec.unschedulabel", "did you mean unschedulable?"),
        (
            "pod.metadata.name.startswith('a')",
            "did you mean startsWith?",
        ),
        (
            "now - pod.status.startTime > duration('1month')",
            "is not a duration",
        ),
        ("quantity('4GB') > 1.0", "4GB"),
        ("pod.metadata.name.matches('(')", "fix the pattern"),
        ("now.getHours('Mars/Base') > 1", "unknown time zone"),
        ("now > timestamp('tomorrow')", "fix the constant"),
        (
            "pod.metadata.annotations.keep == true",
            "has a string and a bool",
        ),
        ("", "args.expression"),
        (&deep, "args.expression"),
        (&long, "has more than 16384 bytes"),
    ] {
        for profile in [matching(expression), keeping(expression)] {
            Scratch::with(&policy(&[profile], json!({})), &[])?
                .run("validate --policy policy")?
                .ends(2, &[said]);
        }
    }
    Ok(())
}

#[test]
fn every_function_that_validate_accepts_works() -> Result<()> {
    for expression in [
        "quantity('1Gi').compareTo(quantity('1G')) == 1 && quantity('500m').asApproximateFloat() == 0.5",
        "quantity('2k').isInteger() && quantity('2k').asInteger() == 2000 && !isQuantity('much')",
        "quantity('1').isLessThan(quantity('2')) && quantity('2').isGreaterThan(quantity('1'))",
        "bool('true') && bytes('a') == b'a' && double(1) == 1.0 && uint(1) == 1u && int('2') == 2",
        "string(1) == '1' && dyn(1) == 1 && type(1) == int && size('ab') == 2",
        "'ab'.charAt(1) == 'b' && 'ab'.contains('b') && 'aba'.indexOf('a') == 0 && 'aba'.lastIndexOf('a') == 2",
        "'A'.lowerAscii() == 'a' && 'a'.upperAscii() == 'A' && ' a'.trim() == 'a' && 'abc'.substring(1) == 'bc'",
        "'a-b'.split('-').join('+') == 'a-b'.replace('-', '+') && '%s'.format(['a']) == 'a' && strings.quote('a') == '\"a\"'",
        "[[2, 1], [1]].flatten().distinct().sort().reverse().slice(0, 1) == [2] && lists.range(2) == [0, 1]",
        "['bb', 'a'].sortBy(s, s.size()) == ['a', 'bb'] && optional.of(1).optMap(n, n + 1).value() == 2",
        "optional.none().or(optional.of(1)).value() == 1 && !optional.ofNonZeroValue('').hasValue()",
        "now.getFullYear() == 2026 && now.getMonth() == 0 && now.getDate() == 1 && now.getDayOfMonth() == 0",
        "now.getDayOfYear() == 0 && now.getDayOfWeek() == 4 && now.getMinutes() + now.getSeconds() + now.getMilliseconds() == 0",
        "duration('-1.5h') + duration('90m') == duration('0') && matches('ab', 'b$') && !'ab'.matches('^b')",
        "[1, 2].all(n, n > 0) && [1, 2].exists_one(n, n > 1) && [1, 2].filter(n, n > 1).map(n, n * 2) == [4]",
        "cel.bind(n, 2, cel.bind(m, n * n, m + n)) == 6 && cel.bind(cs, pod.spec.containers, cs.all(c, c.name.matches('^m')))",
    ] {
        let ran = Scratch::with(&policy(&[matching(expression)], json!({})), &shop(1))?.plan("")?;
        assert_eq!(
            names(&ran.json()?["evictions"]),
            ["shop/web-00"],
            "{expression}: {}",
            ran.out
        );
    }
    Ok(())
}

#[test]
fn an_expression_that_fails_on_a_pod_keeps_it() -> Result<()> {
    let mut cluster = shop(2);
    cluster[3]["metadata"]["labels"]["rank"] = "1".into();
    for profile in [
        matching("pod.metadata.labels.rank == '1'"),
        keeping("pod.metadata.labels.rank == '2'"),
    ] {
        let ran = Scratch::with(&policy(&[profile], json!({})), &cluster)?
            .plan("")?
            .ends(0, &["the expression failed on", "rank"]);
        assert_eq!(names(&ran.json()?["evictions"]), ["shop/web-00"]);
    }
    Ok(())
}

#[test]
fn a_value_that_is_wrong_only_at_run_time_keeps_its_pod() -> Result<()> {
    let mut cluster = shop(2);
    cluster[3]["metadata"]["annotations"] = json!({"ttl": "1h"});
    cluster[4]["metadata"]["annotations"] = json!({"ttl": "1month"});
    let rule =
        matching("now - pod.metadata.creationTimestamp > duration(pod.metadata.annotations.ttl)");
    let ran = Scratch::with(&policy(&[rule], json!({})), &cluster)?
        .plan("")?
        .ends(0, &["is not a duration"]);
    assert_eq!(names(&ran.json()?["evictions"]), ["shop/web-00"]);
    Ok(())
}

#[test]
fn an_expression_that_runs_away_is_stopped_and_harms_no_other_profile() -> Result<()> {
    let endless = (0..5).fold("true".to_owned(), |inner, depth| {
        format!("lists.range(1000).all(n{depth}, {inner})")
    });
    let swelling = (0..12).fold("'0123456789'".to_owned(), |inner, _| {
        format!("[{inner}].map(s, s + s + s + s + s + s + s + s)[0]")
    });
    for (expression, cause) in [
        (endless, "time"),
        (format!("size({swelling}) > 0"), "memory"),
    ] {
        for (runaway, plugin) in [
            (matching(&expression), "RemovePodsMatching"),
            (keeping(&expression), "KeepPodsMatching"),
        ] {
            let limits = json!({"time": if cause == "time" { "500ms" } else { "60s" }});
            let settings = json!({"reseat": {"plugins": [{"name": plugin, "limits": limits}]}});
            let scratch = Scratch::with(
                &policy(&[runaway, lifetime(86_400, json!({}))], settings),
                &shop(1),
            )?;
            let plan = scratch
                .plan("")?
                .ends(1, &[plugin, &format!("limits.{cause}")])
                .json()?;
            assert_eq!(names(&plan["evictions"]), ["shop/web-00"]);
            assert_eq!(plan["evictions"][0]["profile"], "age");
        }
    }
    Ok(())
}

#[test]
fn a_rule_reads_the_namespace_of_each_pod() -> Result<()> {
    let mut cluster = shop(1);
    cluster[0]["metadata"]["labels"]["tier"] = "batch".into();
    cluster.extend([
        objects::namespace("other"),
        objects::pod("other", "web", "web-00", "n1"),
    ]);
    cluster.push(objects::pod("unlisted", "web", "web-00", "n1"));
    let rule = matching("namespaceObject.metadata.labels[?'tier'].orValue('') == 'batch'");
    let scratch = Scratch::with(&policy(&[rule], json!({})), &cluster)?;
    // Any snapshot has the labels, and only one that was taken for it has an annotation.
    let taken = json!({"reseat": {"version": 1, "captured": {"podFields": []}}});
    scratch.write("cluster", with(list(&cluster), taken).to_string())?;
    let ran = scratch
        .plan("")?
        .ends(0, &["the snapshot has no Namespace unlisted"]);
    assert_eq!(names(&ran.json()?["evictions"]), ["shop/web-00"]);
    let rule = matching("'a' in namespaceObject.metadata.annotations");
    scratch.write("policy", policy(&[rule], json!({})).to_string())?;
    scratch
        .plan("")?
        .ends(1, &["taken without v1 Namespace objects"]);
    Ok(())
}
