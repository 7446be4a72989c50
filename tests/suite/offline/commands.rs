//! What the commands print.

use std::{fs, process::Stdio};

use reseat_rig::generate::Recipe;

use crate::support::*;

fn example(scratch: &Scratch, words: &str) -> Result<Ran> {
    Ran::of(&mut example_command(scratch, words))
}

fn example_command(scratch: &Scratch, words: &str) -> std::process::Command {
    let mut command = reseat(&scratch.path(""), words);
    command
        .arg("--policy")
        .arg(repo("examples/policy.yaml"))
        .arg("--snapshot")
        .arg(repo("examples/cluster.json"));
    command
}

#[test]
fn the_built_ins_pass_their_cases() -> Result<()> {
    Ran::of(reseat(&Scratch::new()?.path(""), "test").arg(repo("tests/cases")))?
        .ends(0, &[" passed, 0 failed"]);
    Ok(())
}

#[test]
fn explain_agrees_with_plan_for_every_pod() -> Result<()> {
    let recipe = Recipe {
        pods_per_node: 12,
        lean: true,
        now: "2026-01-01T00:00:00Z".parse()?,
        ..Recipe::new(70)
    };
    let objects = Vec::from_iter(recipe.objects());
    let mut written = fs::read_to_string(repo("examples/policy.yaml"))?;
    written.push_str("maxNoOfPodsToEvictPerNode: 3\n");
    let scratch = Scratch::with(&Value::Null, &objects)?;
    scratch.write("policy", written)?;
    let plan = scratch.plan("")?.ends(0, &[]).json()?;
    assert!(items(&plan["evictions"]).len() > 10 && items(&plan["refused"]).len() > 10);
    let mut explained = 0;
    for node in objects.iter().filter(|object| object["kind"] == "Node") {
        let flags = "--policy policy --snapshot cluster --now 2026-01-01T00:00:00Z -o json";
        for pod in items(
            &scratch
                .run(&format!(
                    "explain node/{} {flags}",
                    text(&node["metadata"]["name"])
                ))?
                .json()?["pods"],
        ) {
            let planned = |key: &str| {
                Vec::from_iter(items(&plan[key]).iter().filter(|entry| {
                    (&entry["namespace"], &entry["name"]) == (&pod["namespace"], &pod["name"])
                }))
            };
            assert_eq!(
                planned("evictions")
                    .first()
                    .map_or(&Value::Null, |entry| entry),
                &pod["eviction"]
            );
            let causes = |entries: Vec<&Value>| {
                Vec::from_iter(
                    entries
                        .iter()
                        .map(|entry| (entry["strategy"].clone(), entry["cause"].clone())),
                )
            };
            assert_eq!(
                causes(planned("refused")),
                causes(items(&pod["refused"]).iter().collect())
            );
            explained += 1;
        }
    }
    assert_eq!(explained, 70 * 12);
    Ok(())
}

#[test]
fn explain_names_every_guard_with_its_setting() -> Result<()> {
    let held = json!({"spec": {"volumes": [{"name": "v", "emptyDir": {}}], "containers": objects::containers(5000, 1)}});
    let mut cluster = shop(2);
    cluster[3] = with(cluster[3].clone(), held);
    let scratch = Scratch::with(
        &policy(&[lifetime(60, json!({"nodeFit": true}))], json!({})),
        &cluster,
    )?;
    let explain = |target: &str| {
        scratch.run(&format!(
            "explain {target} --policy policy --snapshot cluster"
        ))
    };
    explain("shop/web-00")?.ends(
        0,
        &[
            "stays",
            "PodLifeTime (profile age) proposed it",
            "Held by LocalStorage",
            "PodsWithLocalStorage",
            "1 lacks cpu",
        ],
    );
    explain("shop/rs/web")?.ends(
        0,
        &[
            "shop/web-00 on n1 stays",
            "shop/web-01 on n1 would be evicted",
            "fits n2",
        ],
    );
    explain("shop/wbe-01")?.ends(2, &["did you mean shop/web-01?"]);
    scratch.write("policy", policy(&[relieve()], json!({})).to_string())?;
    explain("shop/web-00")?.ends(0, &["n1 is overutilized"]);
    scratch.write("cluster", list(&shop(1)).to_string())?;
    explain("shop/web-00")?.ends(0, &["No strategy proposed it"]);
    Ok(())
}

#[test]
fn renewal_is_no_loop_and_a_replacement_without_a_place_is_reported() -> Result<()> {
    let mut cluster = shop(2);
    cluster[3]["spec"]["nodeSelector"] = json!({"pool": "gone"});
    let scratch = Scratch::with(&policy(&[lifetime(60, json!({}))], json!({})), &cluster)?;
    let result = scratch
        .run("simulate --cycles 4 --fail-on-loop --policy policy --snapshot cluster -o json")?
        .ends(0, &[])
        .json()?;
    assert_eq!(
        result["verdict"],
        json!({"result": "settles", "afterCycles": 0})
    );
    assert_eq!(
        Vec::from_iter(
            items(&result["cycles"])
                .iter()
                .map(|cycle| items(&cycle["evictions"]).len())
        ),
        [2, 1, 1, 1]
    );
    assert_eq!(items(&result["pending"]).len(), 1);
    Ok(())
}

#[test]
fn simulate_only_warns_of_a_conflict_with_the_scheduler_and_shows_its_loop() -> Result<()> {
    let mut cluster = shop(4);
    for pod in cluster[3..].iter_mut() {
        pod["spec"]["containers"] = objects::containers(700, 2800);
    }
    cluster.push(with(
        objects::object("config.openshift.io/v1", "Scheduler", "", "cluster"),
        json!({"spec": {"profile": "HighNodeUtilization"}}),
    ));
    let scratch = Scratch::with(
        &json!({"apiVersion": "operator.openshift.io/v1", "kind": "KubeDescheduler", "spec": {"profiles": ["LongLifecycle"]}}),
        &cluster,
    )?;
    scratch.plan("")?.ends(2, &["conflicts with the Scheduler"]);
    let simulate = |flags: &str| {
        scratch.run(&format!(
            "simulate --cycles 5 --policy policy --snapshot cluster {flags}"
        ))
    };
    simulate("")?.ends(
        0,
        &[
            "conflicts with the Scheduler",
            "packing scheduler, the policy loops",
            "shop/ReplicaSet/web  proven",
        ],
    );
    simulate("--fail-on-loop")?.ends(1, &[]);
    simulate("--fail-on-loop --scheduler spreading")?.ends(0, &["settles after 1 cycle"]);
    Ok(())
}

#[test]
fn tables_fit_the_width_and_a_closed_pipe_ends_quietly() -> Result<()> {
    let scratch = Scratch::new()?;
    let narrow = Ran::of(example_command(&scratch, "plan --refused").env("COLUMNS", "72"))?
        .ends(0, &["REASON"]);
    assert!(
        narrow.out.lines().all(|line| line.chars().count() <= 72) && !narrow.out.contains('\x1b'),
        "{}",
        narrow.out
    );
    assert!(
        example(&scratch, "plan")?
            .out
            .lines()
            .any(|line| line.len() > 72)
    );
    for words in ["plan", "plan -o json", "plan -o html"] {
        let (reader, writer) = std::io::pipe()?;
        drop(reader);
        let closed = example_command(&scratch, words)
            .stdout(writer)
            .stderr(Stdio::piped())
            .spawn()?
            .wait_with_output()?;
        assert_eq!(
            (closed.status.code(), String::from_utf8(closed.stderr)?),
            (Some(0), String::new())
        );
    }
    Ok(())
}

#[test]
fn a_terminal_gets_colour_unless_no_color_is_set() -> Result<()> {
    let line = format!(
        "{} plan --policy examples/policy.yaml --snapshot examples/cluster.json 2>/dev/null",
        binary().display()
    );
    for (no_color, coloured) in [("", true), ("1", false)] {
        let shown = output(
            std::process::Command::new("script")
                .current_dir(repo(""))
                .args(["-qec", &line, "/dev/null"])
                .env("NO_COLOR", no_color),
        )?;
        assert_eq!(shown.contains("\x1b[1;36m"), coloured);
    }
    Ok(())
}

#[test]
fn every_help_has_an_example_also_under_kubectl() -> Result<()> {
    let scratch = Scratch::new()?;
    let commands = ",plan,explain,simulate,diff,history,status,validate,render,snapshot,run,test,schema,completions,version,plugin,plugin new,plugin build,plugin inspect,plugin list,plugin push";
    for command in commands.split(',') {
        scratch
            .run(&format!("{command} --help"))?
            .ends(0, &["Example:"]);
    }
    scratch.run("completions zsh")?.ends(0, &["--fail-on-loop"]);
    std::os::unix::fs::symlink(binary(), scratch.path("kubectl-reseat"))?;
    let path = format!("{}:{}", scratch.path("").display(), std::env::var("PATH")?);
    Ran::of(
        std::process::Command::new("kubectl")
            .args(["reseat", "plan", "--help"])
            .env("PATH", path),
    )?
    .ends(0, &["kubectl reseat plan"]);
    Ok(())
}

#[test]
fn the_published_schema_is_current_and_checks_plugin_arguments() -> Result<()> {
    let schema = Scratch::new()?.run("schema")?.json()?;
    let published: Value = serde_json::from_slice(&fs::read(repo("docs/policy.schema.json"))?)?;
    assert!(
        schema == published,
        "run: reseat schema > docs/policy.schema.json"
    );
    assert!(jsonschema::is_valid(
        &schema,
        &serde_saphyr::from_slice(&fs::read(repo("examples/policy.yaml"))?)?
    ));
    assert!(!jsonschema::is_valid(
        &schema,
        &policy(
            &[profile(
                "p",
                "deschedule",
                "PodLifeTime",
                json!({"maxAge": 1}),
                json!({})
            )],
            json!({})
        )
    ));
    Ok(())
}

#[test]
fn a_closed_stdout_changes_no_result() -> Result<()> {
    let scratch = Scratch::new()?;
    let case = json!({
        "apiVersion": "reseat.dev/v1", "kind": "TestCase", "name": "fails", "policy": evict_old(json!({})),
        "cluster": {}, "expect": {"evicted": ["shop/absent"]},
    });
    scratch.write("a.case.json", case.to_string())?;
    for (words, code) in [("test . --junit junit.xml", 1), ("schema", 0)] {
        let (reader, writer) = std::io::pipe()?;
        drop(reader);
        assert_eq!(
            reseat(&scratch.path(""), words)
                .stdout(writer)
                .status()?
                .code(),
            Some(code)
        );
    }
    assert!(std::fs::read_to_string(scratch.path("junit.xml"))?.contains("failures=\"1\""));
    Ok(())
}

#[test]
fn json_and_yaml_pass_no_character_that_steers_a_terminal() -> Result<()> {
    for name in ["a\u{9b}2J", "a\u{202e}b", "a\u{7f}\u{2066}\u{200f}"] {
        let written = policy(
            &[with(lifetime(1, json!({})), json!({"name": name}))],
            json!({}),
        );
        let scratch = Scratch::with(&written, &shop(1))?;
        // YAML takes these only as escapes.
        scratch.write(
            "policy",
            written
                .to_string()
                .replace('\u{9b}', "\\u009b")
                .replace('\u{7f}', "\\u007f"),
        )?;
        for (ran, pointer) in [
            (scratch.plan("")?, "/evictions/0/profile"),
            (scratch.run("render --policy policy")?, "/profiles/0/name"),
            (
                scratch.run("render --policy policy -o json")?,
                "/profiles/0/name",
            ),
        ] {
            assert!(
                ran.out
                    .chars()
                    .all(|c| c == '\n' || (' '..='~').contains(&c)),
                "{:?}",
                ran.out
            );
            assert_eq!(
                serde_saphyr::from_str::<Value>(&ran.out)?.pointer(pointer),
                Some(&json!(name)),
                "{}",
                ran.err
            );
        }
    }
    Ok(())
}
