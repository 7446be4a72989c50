//! What can be learnt of a running instance, and of what it did.

use std::time::Duration;

use reseat_rig::kubelet::Kubelet;

use crate::{browser::Browser, support::*};

fn ask(plane: &ControlPlane, words: &str) -> Result<Ran> {
    Ran::of(&mut plane.reseat(words))
}

#[test]
fn the_story_of_an_eviction_outlives_the_process_and_the_events() -> Result<()> {
    let mut plane = ControlPlane::start(shop(0))?;
    plane.start_scheduler(&json!([]))?;
    plane.start_controllers()?;
    let _kubelet = Kubelet::start(&plane.admin, Duration::from_millis(200), |_| {});
    plane.kubectl("cordon n2")?;
    plane.apply(&deployment("web", 5, 650, json!({})).to_string())?;
    settled(&plane, 5)?;
    plane.kubectl("uncordon n2")?;
    // Creation times have whole seconds.
    std::thread::sleep(Duration::from_millis(1100));
    let written = policy(&[relieve()], json!({}));
    plane.run_once(&written, "")?.ends(
        0,
        &[
            "evicted=2",
            "workload=\"Deployment/web\" destination=\"n2\"",
        ],
    );
    settled(&plane, 5)?;
    let events = plane.admin.list("/apis/events.k8s.io/v1/namespaces/shop/events?fieldSelector=regarding.kind=Deployment,reason=LowNodeUtilization")?;
    assert_eq!(
        (events.len(), &events[0]["series"]["count"]),
        (1, &json!(2))
    );
    assert!(
        plane
            .kubectl("describe deployment web -n shop")?
            .contains("from n1 for n2")
    );
    assert_eq!(
        ask(&plane, "history -o json")?.json()?["moves"][0]["outcome"],
        "Landed"
    );

    plane.run_once(&written, "")?.ends(0, &["evicted=0"]);
    plane.admin.delete("/api/v1/namespaces/shop/events")?;
    let told = ask(&plane, "history shop/deployment/web --since 1h -o json")?
        .ends(0, &[])
        .json()?;
    assert_eq!(names(&told["moves"]), plane.evicted());
    for story in items(&told["moves"]) {
        let facts = [
            "workload",
            "node",
            "destination",
            "landedOn",
            "strategy",
            "outcome",
        ]
        .map(|key| text(&story[key]));
        assert_eq!(
            facts,
            [
                "Deployment/web",
                "n1",
                "n2",
                "n2",
                "LowNodeUtilization",
                "Helped"
            ]
        );
    }
    for target in [&plane.evicted()[0], "deploy/web -n shop"] {
        ask(&plane, &format!("explain {target}"))?.ends(
            0,
            &[
                "was evicted from n1",
                "overutilized",
                "meant for n2",
                "landed on n2",
                "it helped",
            ],
        );
    }

    let renewing = policy(
        &[lifetime(1, json!({}))],
        json!({"maxNoOfPodsToEvictTotal": 1}),
    );
    for _ in 0..3 {
        plane.run_once(&renewing, "")?.ends(0, &["evicted=1"]);
    }
    let series = plane.admin.list("/apis/events.k8s.io/v1/namespaces/shop/events?fieldSelector=regarding.kind=Deployment,reason=PodLifeTime")?;
    assert_eq!(
        (series.len(), &series[0]["series"]["count"]),
        (1, &json!(3))
    );
    check_history_page(&plane)
}

/// After two evictions for load, and three for age.
fn check_history_page(plane: &ControlPlane) -> Result<()> {
    let scratch = Scratch::new()?;
    scratch.write(
        "page.html",
        ask(plane, "history --since 1h -o html")?.ends(0, &[]).out,
    )?;
    let browser = Browser::start(&scratch)?;
    let evictions = "//section[starts-with(h2, 'Evictions')]";
    for width in [360, 1440] {
        browser.open(&scratch.path("page.html"), width)?;
        assert!(browser.texts("//dt[.='Cluster']/../dd")?[0].starts_with("context "));
        assert_eq!(
            browser.texts("//ul[@class='figures']/li")?[0],
            "5\nevictions on record"
        );
        let mut listed = browser.texts(&format!("{evictions}//td[2]"))?;
        listed.reverse();
        assert_eq!(listed, plane.evicted());
        assert!(
            browser.texts(&format!("{evictions}/p[@class='legend']"))?[0]
                .contains("Helped: it helped.")
        );
        browser.press("/LowNodeUtilization helped")?;
        assert_eq!(
            browser.texts(&format!("{evictions}//td[@data-label='Landed on']"))?,
            ["n2", "n2"]
        );
        browser.press("\u{e00c}")?;
        browser.click("//button[.='shop/Deployment/web']")?;
        assert_eq!(
            browser.texts("//tr[@class='opened']//caption")?,
            ["On record: 5"]
        );
        browser.check_access()?;
    }
    Ok(())
}

#[test]
fn commands_find_the_instance_and_say_which_history_and_policy_they_use() -> Result<()> {
    let plane = ControlPlane::start(shop(4))?;
    ask(&plane, "plan")?.ends(
        2,
        &[
            "since no instance was found; it does not exist",
            "pass --policy FILE",
        ],
    );
    ask(&plane, "status")?.ends(2, &["found no instance"]);

    let written =
        evict_old(json!({"reseat": {"maxEvictionsPerMinute": 1, "maxUnavailable": "100%"}}));
    let values = plane.write("values.json", &json!({"deschedulerPolicy": {"profiles": written["profiles"], "reseat": written["reseat"]}}).to_string())?;
    install_chart(
        &plane,
        &format!(
            "--set kind=Deployment,replicas=2,fullnameOverride=reseat,nameOverride=odd --values {}",
            values.display()
        ),
    )?;
    let args = "--history-name=reseat-history --leader-elect --descheduling-interval=1h";
    let mut instance = plane.run_for_good(&written, args)?;
    instance.wait_for(CYCLE, 1)?;
    plane.kubeconfig_as("kubeconfig", &plane.admin.url, &json!({"token": "admin"}))?;
    wait("the status", || {
        ask(&plane, "status").is_ok_and(|ran| ran.out.contains("1 evicted"))
    })?;

    let said = [
        "history reseat/reseat-history, which is that of reseat/Deployment/reseat",
        "policy of ConfigMap reseat/reseat",
        "RateLimit",
    ];
    assert_eq!(
        ask(&plane, "plan -o json")?.ends(0, &said).json()?["evictions"],
        json!([])
    );
    ask(&plane, "plan --policy policy")?.ends(0, &["reseat/reseat-history", "0 evictions"]);
    ask(&plane, "plan --policy policy --history-name other")?.ends(
        0,
        &["kube-system/other", "does not exist", "1 eviction and"],
    );

    plane.kubectl("annotate namespace reseat reseat.dev/paused=true")?;
    ask(&plane, "status -n reseat")?.ends(
        0,
        &[
            "holds Lease kube-system/descheduler",
            "PodLifeTime",
            "paused by the annotation on namespace reseat",
            "1 evicted, 1 refused",
        ],
    );
    drop(instance);
    let mut paused = plane.run_for_good(&written, "--own-namespace=reseat")?;
    paused.wait_for(CYCLE, 1)?;
    assert_eq!(metric(&mut paused, &["reseat_paused "])?, 1.0);

    let provider = json!([{"source": "Prometheus", "prometheus": {"url": "https://127.0.0.1:1"}}]);
    let values = plane.write(
        "values.json",
        &json!({"deschedulerPolicy": {"metricsProviders": provider}}).to_string(),
    )?;
    plane.apply(&chart(&format!(
        "--set namespaceOverride=shop,rbac.create=false --values {}",
        values.display()
    ))?)?;
    ask(&plane, "history")?.ends(
        2,
        &[
            "2 instances",
            "--own-namespace shop --history-name reseat-history",
        ],
    );
    ask(&plane, "plan -n shop")?.ends(
        2,
        &["would send a Secret or your token", "--own-namespace shop"],
    );
    ask(&plane, "plan --own-namespace shop")?.ends(0, &["shop/CronJob/reseat"]);
    Ok(())
}
