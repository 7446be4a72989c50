//! What the charts draw.

use super::{WIDTHS, page};
use crate::{browser::Browser, support::*};

const PANELS: &str = "//figcaption/strong";

#[test]
fn the_charts_show_measured_usage_with_the_thresholds_that_apply() -> Result<()> {
    let args = json!({"thresholds": {"MetricResource": 20}, "targetThresholds": {"MetricResource": 50}, "metricsUtilization": {"source": "Prometheus", "prometheus": {"query": "load"}}});
    let providers = json!({"metricsProviders": [{"source": "Prometheus", "prometheus": {"url": "https://prometheus.example.com"}}]});
    let by_query = profile("p", "balance", "LowNodeUtilization", args, json!({}));
    let scratch = Scratch::with(&policy(&[by_query, relieve()], providers), &[])?;
    let samples = [("n1", "0.9"), ("n2", "0.1")]
        .map(|(node, value)| json!({"labels": {"instance": node}, "value": value}));
    let header = json!({"version": 1, "queries": {"load": {"samples": samples}}});
    scratch.write(
        "cluster",
        with(list(&shop(3)), json!({"reseat": header})).to_string(),
    )?;
    std::fs::copy(repo("examples/shop.json"), scratch.path("shop"))?;
    std::fs::copy(repo("examples/pack-by-load.yaml"), scratch.path("by-load"))?;
    let browser = Browser::start(&scratch)?;
    // The first node of a panel, and its thresholds.
    let drawn = |at: usize| {
        let figure = format!("document.querySelectorAll('figure')[{at}]");
        browser.evaluate(&format!("[{figure}.querySelector('title'), ...{figure}.querySelectorAll('text.mark')].map(found => found.textContent)"))
    };
    for width in WIDTHS {
        browser.open(
            &page(&scratch, &format!("simulate --cycles 1 {INPUTS}"))?,
            width,
        )?;
        assert_eq!(
            browser.texts(PANELS)?[3],
            "MetricResource, as LowNodeUtilization finds it"
        );
        assert_eq!(drawn(3)?, json!(["n1: 90%", "20%", "50%"]));
        assert_eq!(
            drawn(0)?,
            json!(["n1: 7.5% before, 5% after", "20%", "50%"])
        );
        assert_eq!(items(&drawn(1)?).len(), 1);
        browser.check_access()?;

        browser.open(
            &page(&scratch, "plan --policy by-load --snapshot shop")?,
            width,
        )?;
        assert_eq!(
            browser.texts(PANELS)?[3..],
            [
                "CPU used",
                "CPU's expected peak within a day",
                "Memory used"
            ]
        );
        let hottest = drawn(3)?;
        assert!(
            text(&hottest[0]).starts_with("a-1: 90% before, 53.") && hottest[1] == "80%",
            "{hottest}"
        );
        browser.check_access()?;
    }
    Ok(())
}

#[test]
fn among_many_nodes_each_keeps_its_place_and_no_threshold_is_named_that_is_not_drawn() -> Result<()>
{
    // The fullest node is emptied into the next.
    let mut cluster = Vec::from_iter((10..60).map(|index| {
        with(
            objects::node(&format!("n{index}"), "a", 4),
            json!({"spec": {"unschedulable": index > 11}}),
        )
    }));
    cluster.extend([
        sized_pod("big", "big-0", "n10", 3000),
        sized_pod("small", "small-0", "n11", 1000),
    ]);
    let evacuating = profile(
        "p",
        "deschedule",
        "EvacuateNodes",
        json!({"nodeNames": ["n10"]}),
        json!({}),
    );
    let scratch = Scratch::with(&policy(&[evacuating], json!({})), &cluster)?;
    let browser = Browser::start(&scratch)?;
    browser.open(&page(&scratch, &format!("plan {INPUTS}"))?, 1440)?;
    let heights = |class: &str, from: &str| {
        let path = format!("document.querySelector('path.{class}').getAttribute('d')");
        browser.evaluate(&format!("[...{path}.matchAll(/{from}([0-9.]+)[hH]/g)].slice(0, 2).map(found => Math.round((158 - found[1]) / 1.5))"))
    };
    assert_eq!(
        [heights("before", "V")?, heights("after", " ")?],
        [json!([75, 25]), json!([0, 100])]
    );
    assert_eq!(
        browser.evaluate("document.querySelectorAll('.mark').length")?,
        0
    );
    Ok(())
}
