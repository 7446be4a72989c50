//! Prints a result in the format that was asked for, and judges it by the flags for CI.

use std::collections::BTreeSet;

use anyhow::Result;
use reseat_engine::{
    base::{
        problem::Problems,
        text::{count, nearest, printable},
    },
    consequences::Consequences,
    plan::{Plan, Timing},
    snapshot::Snapshot,
};
use serde::Serialize;

use crate::{
    args::PlanArgs,
    exit::Exit,
    output::{self, html, markdown, table},
    report::{Fact, Reach, Report, timings},
    shared_flags::{Display, Format},
};

/// `facts` go before the report's own.
pub fn print<'a>(
    display: &Display,
    facts: Vec<Fact>,
    json: &impl Serialize,
    report: impl FnOnce() -> Report<'a>,
) -> Result<()> {
    if display.output == Format::Json {
        return output::print(|out| output::json(out, json));
    }
    let mut report = report();
    report.facts.splice(..0, facts);
    output::print(|out| match display.output {
        Format::Html => out.write_all(html::report(&report).as_bytes()),
        Format::Markdown => markdown::report(out, &report, display.all_rows),
        Format::Table | Format::Json => table::report(out, &report, display.all_rows),
    })
}

/// `namespace` is that of `-n`.
pub fn check_namespace(namespace: Option<&str>, snapshot: &Snapshot) -> Result<(), Problems> {
    match namespace.filter(|name| snapshot.find_namespace(name).is_none()) {
        Some(name) => Err(Problems::one(
            "",
            "--namespace",
            format!("there is no namespace {name:?}"),
            "check the name",
        )),
        None => Ok(()),
    }
}

/// A result's JSON, with what each plugin has cost if that is asked for.
#[derive(Serialize)]
struct Timed<'a, T> {
    #[serde(flatten)]
    result: &'a T,
    #[serde(skip_serializing_if = "Option::is_none")]
    plugins: Option<Vec<Timing>>,
}

impl PlanArgs {
    /// As [`print`]. The timings are those of `plan`.
    pub fn print<'a>(
        &self,
        plan: &Plan,
        mut facts: Vec<Fact>,
        result: &impl Serialize,
        report: impl FnOnce() -> Report<'a>,
    ) -> Result<()> {
        facts.extend(self.group_by.clone().map(|label| ("Pools by", label)));
        let plugins = self.timings.then(|| plan.timings().collect());
        print(&self.display, facts, &Timed { result, plugins }, || {
            let mut report = report();
            report
                .sections
                .extend(self.timings.then(|| timings::section(plan)));
            report
        })
    }

    pub fn namespace(&self) -> Option<&str> {
        self.inputs.whereabouts.namespace.as_deref()
    }

    /// Whether each refusal is listed, and where.
    pub fn reach_of_refusals(&self) -> Option<Reach> {
        if self.refused {
            Some(Reach::Pods)
        } else {
            (self.display.output == Format::Html).then_some(Reach::PageOnly)
        }
    }

    /// A name that is misspelt would make a result look harmless.
    pub fn check_names(&self, snapshot: &Snapshot) -> Result<(), Problems> {
        check_namespace(self.namespace(), snapshot)?;
        if let Some(label) = &self.group_by
            && snapshot
                .nodes
                .iter()
                .all(|node| node.labels.find(label).is_none())
        {
            let keys = snapshot
                .nodes
                .iter()
                .flat_map(|node| node.labels.iter())
                .map(|(key, _)| key.as_str());
            let fix = nearest(label, BTreeSet::from_iter(keys))
                .map(|(meant, _)| format!("did you mean {meant}?"));
            return Err(Problems::one(
                "",
                "--group-by",
                format!("no node has the label {label:?}"),
                fix.unwrap_or_default(),
            ));
        }
        Ok(())
    }

    /// Each bound for CI that the result passes.
    pub fn objections(&self, evictions: usize, consequences: &Consequences) -> Vec<String> {
        let mut objections = Vec::new();
        if let Some(most) = self.max_evictions.filter(|most| evictions > *most) {
            objections.push(format!(
                "--max-evictions: found {}, and at most {most} may be",
                count(evictions, "eviction")
            ));
        }
        if self.fail_on_outage
            && let Some(first) = consequences.outages().next()
        {
            let workloads = count(consequences.outages().count(), "workload");
            objections.push(format!(
                "--fail-on-outage: {workloads} would have no Ready pod or lose running work, such as {}",
                first.workload
            ));
        }
        objections
    }
}

/// Logs each fault, and fails if there is one.
pub fn exit_for(faults: impl IntoIterator<Item = impl ToString>) -> Exit {
    let mut exit = Exit::Done;
    for fault in faults {
        tracing::error!("{}", printable(&fault.to_string()));
        exit = Exit::Failed;
    }
    exit
}
