//! The HTML pages, used in a browser.

mod charts;
mod navigation;

use std::path::PathBuf;

use crate::{browser::Browser, support::*};

const WIDTHS: [u32; 2] = [360, 1440];

fn page(scratch: &Scratch, words: &str) -> Result<PathBuf> {
    page_ending(scratch, words, 0)
}

fn page_ending(scratch: &Scratch, words: &str, code: i32) -> Result<PathBuf> {
    scratch.write(
        "page.html",
        scratch
            .run(&format!("{words} -o html"))?
            .ends(code, &[])
            .out,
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
fn a_failed_plugin_and_a_policy_that_cannot_be_judged_open_the_page() -> Result<()> {
    let entry =
        json!({"name": "Misbehaving", "source": component("misbehaving")?, "maxEvictions": 3});
    let trapping = profile(
        "p",
        "deschedule",
        "Misbehaving",
        json!({"mode": "trap"}),
        json!({}),
    );
    let scratch = Scratch::with(
        &policy(&[trapping], json!({"reseat": {"plugins": [entry]}})),
        &shop(3),
    )?;
    let browser = Browser::start(&scratch)?;
    for (command, openings) in [
        ("plan", &["Failed: Misbehaving (profile p): "][..]),
        (
            "simulate --add-nodes n2=2 --taint-node n2=k=v:NoSchedule",
            &[
                "With a spreading scheduler, the policy cannot be judged: Misbehaving failed.",
                "Failed: Misbehaving",
            ],
        ),
    ] {
        let page = page_ending(&scratch, &format!("{command} {INPUTS}"), 1)?;
        for width in WIDTHS {
            browser.open(&page, width)?;
            let alarms = browser.texts("//ul[@class='lead']/li[@class='alarm']")?;
            assert_eq!(alarms.len(), openings.len(), "{alarms:?}");
            assert!(
                alarms
                    .iter()
                    .zip(openings)
                    .all(|(alarm, opening)| alarm.starts_with(opening)),
                "{alarms:?}"
            );
            browser.check_access()?;
        }
    }
    assert_eq!(
        browser.texts("//dt[.='What if']/../dd")?,
        ["--add-nodes n2=2 --taint-node n2=k=v:NoSchedule"]
    );
    Ok(())
}

#[test]
fn a_drain_and_the_advice_have_pages() -> Result<()> {
    let scratch = Scratch::new()?;
    std::fs::copy(repo("examples/shop.json"), scratch.path("cluster"))?;
    let browser = Browser::start(&scratch)?;
    for width in WIDTHS {
        browser.open(
            &page_ending(&scratch, "drain a-1 a-2 --snapshot cluster", 1)?,
            width,
        )?;
        assert_eq!(browser.texts("//dt[.='Nodes']/../dd")?, ["a-1, a-2"]);
        assert_eq!(
            first_cells(&browser, "Blockers")?,
            ["data/debug", "shop/checkout-7c9d5-0"]
        );
        browser.click("//button[.='a-2']")?;
        assert_eq!(
            browser.texts("//tr[@class='opened']//caption")?,
            ["Blockers: 2", "Pods that leave in the drain: 2"]
        );
        browser.check_access()?;

        browser.open(&page(&scratch, "advise --snapshot cluster")?, width)?;
        browser.click("//select[@id='namespace']/option[.='data']")?;
        browser.click("//option[starts-with(., 'BlocksDrain')]")?;
        assert_eq!(
            first_cells(&browser, "Each workload")?,
            ["data/StatefulSet/redis", "data/Pod/debug"]
        );
        browser.check_access()?;
    }
    Ok(())
}
