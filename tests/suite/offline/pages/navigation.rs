//! Finding one's way in a page.

use super::{WIDTHS, first_cells, page, section};
use crate::{browser::Browser, support::*};

const ENTER: &str = "\u{e007}";
const ESCAPE: &str = "\u{e00c}";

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
            ["shop/ReplicaSet/db", "1", "1", "1", "1", "0", "down"]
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
        browser.click(&format!("{nodes}//option[starts-with(., 'fuller')]"))?;
        browser.click(&format!("{nodes}//td/button"))?;
        let captions = browser.texts("//tr[@class='opened']//caption")?;
        assert!(
            captions.len() == 1 && captions[0].starts_with("Replacements that arrive: "),
            "{captions:?}"
        );
        browser.click(&format!("{nodes}//option[starts-with(., 'relieved')]"))?;
        assert_eq!(first_cells(&browser, "Requested on each node")?, ["n1"]);
        browser.click(&format!("{nodes}//button[.='n1']"))?;
        assert_eq!(
            browser.texts("//tr[@class='opened']//caption")?,
            ["Pods that leave: 2", "Refusals: 2"]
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

/// 40 lone pods each in `shop` and `shop-staging`, all of which go.
fn two_namespaces() -> Result<Scratch> {
    let pods = ["shop", "shop-staging"].into_iter().flat_map(|namespace| {
        (0..40).map(move |index| {
            objects::pod(
                namespace,
                &format!("app{index}"),
                &format!("app{index}-0"),
                "n1",
            )
        })
    });
    Scratch::with(
        &evict_old(json!({})),
        &Vec::from_iter(shop(0).into_iter().chain(pods)),
    )
}

#[test]
fn the_address_keeps_the_search_the_namespace_the_filters_and_the_order() -> Result<()> {
    let scratch = two_namespaces()?;
    let page = page(&scratch, &format!("plan {INPUTS}"))?;
    let browser = Browser::start(&scratch)?;
    let evictions = section("Evictions");
    for width in WIDTHS {
        browser.open(&page, width)?;
        assert_eq!(
            browser.texts("//dd")?,
            ["policy", "cluster", "2026-01-01T00:00:00Z"]
        );
        browser.click("//select[@id='namespace']/option[.='shop']")?;
        assert_eq!(
            browser.texts(&format!("{evictions}/h2/span"))?,
            ["40 of 80"]
        );
        assert_eq!(
            first_cells(&browser, "Requested on each node")?,
            ["n1", "n2"]
        );
        browser.press("/app3")?;
        browser.click(&format!(
            "{evictions}//option[starts-with(., 'PodLifeTime')][contains(., '(11)')]"
        ))?;
        for _ in 0..2 {
            browser.click(&format!("{evictions}//button[.='Pod']"))?;
        }
        browser.click("//nav//a[.='Evictions']")?;
        assert_eq!(browser.evaluate("document.activeElement.id")?, "evictions");
        let shown = first_cells(&browser, "Evictions")?;
        assert_eq!((shown.len(), shown[0].as_str()), (11, "shop/app39-0"));

        let link = format!(
            "{}{}",
            page.display(),
            text(&browser.evaluate("location.hash")?)
        );
        assert!(link.contains("evictions.only=PodLifeTime"), "{link}");
        browser.open(link.as_ref(), width)?;
        assert_eq!(first_cells(&browser, "Evictions")?, shown);
        assert_eq!(
            browser.evaluate("document.querySelector('#search').value")?,
            "app3"
        );
        browser.check_access()?;

        let stale = format!(
            "{}#namespace=gone&evictions.only=Gone&evictions.sort=Gone",
            page.display()
        );
        browser.open(stale.as_ref(), width)?;
        assert_eq!(browser.texts(&format!("{evictions}/h2/span"))?, ["80"]);
    }
    Ok(())
}

#[test]
fn more_rows_and_a_new_order_keep_the_readers_place_and_print_has_every_row() -> Result<()> {
    let scratch = two_namespaces()?;
    let page = page(&scratch, &format!("plan {INPUTS}"))?;
    let browser = Browser::start(&scratch)?;
    let workloads = section("Workloads");
    let rows =
        "[...document.querySelectorAll('section > table > tbody')].map(body => body.rows.length)";
    let top = |element: &str| {
        browser.evaluate(&format!(
            "Math.round({element}.getBoundingClientRect().top)"
        ))
    };
    browser.open(&page, 1440)?;
    assert_eq!(browser.while_printing(rows)?, json!([80, 1, 2, 1, 80]));
    assert_eq!(browser.evaluate(rows)?, json!([15, 1, 2, 1, 15]));

    browser.click(&format!("{workloads}//td/button"))?;
    browser.evaluate("document.querySelector('.rest button').focus()")?;
    let place = browser.evaluate("scrollY")?;
    browser.press(ENTER)?;
    let listed = first_cells(&browser, "Workloads")?;
    assert_eq!(
        browser.evaluate("document.activeElement.cells[0].innerText")?,
        listed[15]
    );
    assert_eq!((listed.len(), browser.evaluate("scrollY")?), (80, place));
    assert_eq!(
        browser.texts("//tr[@class='opened']//caption")?,
        ["Pods that go: 1"]
    );

    browser.evaluate("scrollBy(0, 1200)")?;
    let place = browser.evaluate("scrollY")?;
    assert_eq!(
        top("document.querySelector('thead')")?,
        browser.evaluate("document.querySelector('search').offsetHeight")?
    );
    browser.evaluate("document.querySelector('th button').focus({preventScroll: true})")?;
    browser.press(&ENTER.repeat(2))?;
    let sorted = first_cells(&browser, "Workloads")?;
    assert_eq!((sorted.len(), browser.evaluate("scrollY")?), (80, place));
    assert_ne!(sorted, listed);
    assert_eq!(
        browser.evaluate("document.activeElement.innerText")?,
        "Workload"
    );
    browser.check_log()
}
