//! The HTML pages, used in a browser.

use std::path::PathBuf;

use crate::{browser::Browser, support::*};

const WIDTHS: [u32; 2] = [360, 1440];
const ESCAPE: &str = "\u{e00c}";

fn page(scratch: &Scratch, words: &str) -> Result<PathBuf> {
    scratch.write(
        "page.html",
        scratch.run(&format!("{words} -o html"))?.ends(0, &[]).out,
    )?;
    Ok(scratch.path("page.html"))
}

/// The XPath of the section whose heading starts so.
fn section(title: &str) -> String {
    format!("//section[starts-with(h2, '{title}')]")
}

fn first_cells(browser: &Browser, title: &str) -> Result<Vec<String>> {
    browser.texts(&format!(
        "{}/table/tbody/tr[not(@class='opened')]/td[1]",
        section(title)
    ))
}

/// 1,200 pods that are refused, a lone `db` that goes down, and 20 nodes with no pod.
fn crowded() -> Vec<Value> {
    let local = json!({"spec": {"volumes": [{"name": "v", "emptyDir": {}}], "containers": objects::containers(1, 1)}});
    let held = (0..1200).map(|index| {
        with(
            objects::pod("shop", "held", &format!("held-{index:04}"), "n2"),
            local.clone(),
        )
    });
    let spare = (10..30).map(|index| objects::node(&format!("n{index}"), "a", 4));
    shop(3)
        .into_iter()
        .chain([sized_pod("db", "db-0", "n1", 2000)])
        .chain(held)
        .chain(spare)
        .collect()
}

#[test]
fn a_plans_tables_can_be_sorted_filtered_opened_and_searched_to_the_last_row() -> Result<()> {
    let written = policy(
        &[lifetime(60, json!({"nodeFit": true}))],
        json!({"reseat": {"maxUnavailable": 1}}),
    );
    let scratch = Scratch::with(&written, &crowded())?;
    let page = page(&scratch, &format!("plan {INPUTS}"))?;
    let browser = Browser::start(&scratch)?;
    let nodes = section("Requested on each node");
    for width in WIDTHS {
        browser.open(&page, width)?;
        assert_eq!(
            browser.texts("//ul[@class='figures']/li")?[..2],
            ["1\nworkload down to no Ready pod", "2\npods to evict"]
        );
        assert_eq!(
            browser.texts(&format!("{}//tr[@class='alarm']/td", section("Workloads")))?,
            ["shop/ReplicaSet/db", "1", "1", "1", "0", "down"]
        );

        for expected in ["n10", "n1"] {
            browser.click(&format!("{nodes}//button[.='CPU before']"))?;
            assert_eq!(
                first_cells(&browser, "Requested on each node")?[0],
                expected
            );
        }
        browser.click(&format!("{nodes}//button[starts-with(., 'Show')]"))?;
        assert_eq!(first_cells(&browser, "Requested on each node")?.len(), 22);
        browser.click(&format!("{nodes}//option[starts-with(., 'relieved')]"))?;
        assert_eq!(first_cells(&browser, "Requested on each node")?, ["n1"]);
        browser.click(&format!("{nodes}//button[.='n1']"))?;
        assert_eq!(
            browser.texts("//tr[@class='opened']//caption")?,
            ["Evictions: 2", "Refusals: 2"]
        );
        browser.check_access()?;

        browser.press("/HELD-1199 localstorage")?;
        assert_eq!(first_cells(&browser, "Refusals")?, ["shop/held-1199"]);
        assert_eq!(browser.texts("//output")?, ["1 found"]);
        browser.press(ESCAPE)?;
        assert_eq!(first_cells(&browser, "Evictions")?.len(), 2);
        browser.check_log()?;
    }
    Ok(())
}

#[test]
fn every_page_is_accessible_at_both_widths_and_shows_markup_as_text() -> Result<()> {
    let entry =
        json!({"name": "Misbehaving", "source": component("misbehaving")?, "maxEvictions": 3});
    let hostile = profile(
        "</script><b>bold</b>",
        "deschedule",
        "Misbehaving",
        json!({}),
        json!({}),
    );
    let scratch = Scratch::with(
        &policy(
            &[hostile, relieve()],
            json!({"reseat": {"plugins": [entry]}}),
        ),
        &[],
    )?;
    scratch.write("idle", policy(&[relieve()], json!({})).to_string())?;
    let episode = json!({
        "at": 1, "name": "web-02", "uid": "u", "workload": {"namespace": "shop", "kind": "ReplicaSet", "name": "web"}, "controller": "web", "newest": 0,
        "node": "n1", "profile": "p", "strategy": "Any", "reason": "<img src=x onerror=alert(1)>", "isRenewal": false, "landedOn": "n1", "outcome": "CameBack",
    });
    let header =
        json!({"version": 1, "chronicle": {"version": 1, "isCut": false, "episodes": [episode]}});
    scratch.write(
        "cluster",
        with(list(&shop(3)), json!({"reseat": header})).to_string(),
    )?;
    let browser = Browser::start(&scratch)?;
    for (command, pods) in [
        ("plan --policy policy", "Evictions"),
        ("simulate --cycles 1 --policy policy", "Evictions"),
        ("diff idle policy", "Added"),
        ("history", "Evictions"),
    ] {
        let page = page(&scratch, &format!("{command} --snapshot cluster"))?;
        for width in WIDTHS {
            browser.open(&page, width)?;
            browser.click("//button[.='shop/ReplicaSet/web']")?;
            assert!(
                browser.texts("//tr[@class='opened']")?[0].contains("<img src=x onerror=alert(1)>"),
                "{command}"
            );
            assert_eq!(
                browser.evaluate("document.querySelectorAll('img, b').length")?,
                0
            );
            browser.check_access()?;
            browser.press("/web-02")?;
            assert_eq!(first_cells(&browser, pods)?.len(), 1, "{command}");
            browser.check_log()?;
        }
    }
    Ok(())
}

#[test]
fn measured_usage_has_no_after_and_requests_have_their_thresholds() -> Result<()> {
    let args = json!({"thresholds": {"MetricResource": 20}, "targetThresholds": {"MetricResource": 50}, "metricsUtilization": {"source": "Prometheus", "prometheus": {"query": "load"}}});
    let providers = json!({"metricsProviders": [{"source": "Prometheus", "prometheus": {"url": "https://prometheus.example.com"}}]});
    let scratch = Scratch::with(
        &policy(
            &[
                profile("p", "balance", "LowNodeUtilization", args, json!({})),
                relieve(),
            ],
            providers,
        ),
        &[],
    )?;
    let samples = [("n1", "0.9"), ("n2", "0.1")]
        .map(|(node, value)| json!({"labels": {"instance": node}, "value": value}));
    let header = json!({"version": 1, "queries": {"load": {"samples": samples}}});
    scratch.write(
        "cluster",
        with(list(&shop(3)), json!({"reseat": header})).to_string(),
    )?;
    let html = std::fs::read_to_string(page(&scratch, &format!("simulate --cycles 1 {INPUTS}"))?)?;
    assert!(html.contains("<title>n1: 90%</title>") && html.contains("<title>n1: 7.5% before, "));
    assert_eq!(html.matches("<line class=\"mark\"").count(), 4);
    Ok(())
}
