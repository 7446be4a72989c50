//! `reseat test`: finds case files, runs them, and reports.

mod case;
mod cycles;
mod expect;
mod quantity;
mod queries;
mod shorthand;
mod usage;

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result};
use case::Case;
use quick_junit::{NonSuccessKind, Report, TestCase, TestCaseStatus, TestSuite};
use reseat_engine::{
    base::{document, problem::Problems, text::Text},
    plan::Timing,
};

use crate::{args::TestArgs, exit::Exit, files, output, plugin::project, report::timings};

const SUFFIXES: [&str; 3] = [".case.yaml", ".case.yml", ".case.json"];

/// Adds the case files below a folder.
pub fn find(path: &Path, files: &mut Vec<PathBuf>) -> std::io::Result<()> {
    let mut entries = path.read_dir()?.collect::<Result<Vec<_>, _>>()?;
    entries.sort_by_key(std::fs::DirEntry::file_name);
    for entry in entries {
        let name = entry.file_name().to_string_lossy().into_owned();
        if entry.file_type()?.is_dir() && !project::is_made_by_a_tool(&entry.file_name()) {
            find(&entry.path(), files)?;
        } else if SUFFIXES.iter().any(|suffix| name.ends_with(suffix)) {
            files.push(entry.path());
        }
    }
    Ok(())
}

fn read(path: &Path) -> Result<Vec<Result<Case, Problems>>, Problems> {
    let (name, input) = files::open(path)?;
    let documents = document::read(&name, input)?;
    if documents.is_empty() {
        return Err(Problems::one(
            &name,
            "",
            "the file is empty",
            "write a case, or remove it",
        ));
    }
    Ok(documents
        .into_iter()
        .map(|document| Case::read(&name, document))
        .collect())
}

/// Keeps each plugin's most time and memory in any case.
fn note_peaks(peaks: &mut BTreeMap<Text, Timing>, timings: Vec<Timing>) {
    for timing in timings {
        let peak = peaks.entry(timing.name.clone()).or_insert(timing.clone());
        if timing.seconds > peak.seconds {
            (peak.seconds, peak.limits.time) = (timing.seconds, timing.limits.time);
        }
        if timing.memory_bytes > peak.memory_bytes {
            (peak.memory_bytes, peak.limits.memory) = (timing.memory_bytes, timing.limits.memory);
        }
    }
}

pub async fn test(args: TestArgs) -> Result<Exit> {
    let mut case_files = Vec::new();
    for path in &args.paths {
        if path.is_dir() {
            find(path, &mut case_files)?
        } else {
            case_files.push(path.clone())
        }
    }
    if case_files.is_empty() {
        return Err(Problems::one(
            "",
            "",
            "found no test case",
            "name a file *.case.yaml, or give its path",
        )
        .into());
    }
    let loader = args.plugins.loader(None)?;
    let mut report = Report::new("reseat");
    let mut bad_input = Problems::default();
    let mut peaks = BTreeMap::new();
    for path in case_files {
        let mut suite = TestSuite::new(path.display().to_string());
        for case in read(&path).unwrap_or_else(|problems| vec![Err(problems)]) {
            let (name, result) = match case {
                Ok(case) => (case.name.clone(), case.run(&path, &loader).await),
                Err(problems) => ("unreadable".into(), Err(problems)),
            };
            let (kind, lines) = match result {
                Ok(outcome) => {
                    note_peaks(&mut peaks, outcome.timings);
                    (NonSuccessKind::Failure, outcome.faults)
                }
                Err(problems) => {
                    bad_input.errors.extend(problems.errors.iter().cloned());
                    (
                        NonSuccessKind::Error,
                        problems.errors.iter().map(ToString::to_string).collect(),
                    )
                }
            };
            output::print(|out| {
                output::line(
                    out,
                    format!(
                        "{} {}: {name}",
                        if lines.is_empty() { "ok  " } else { "FAIL" },
                        path.display()
                    ),
                )?;
                if kind == NonSuccessKind::Failure {
                    for line in &lines {
                        output::line(out, format!("       {line}"))?;
                    }
                }
                Ok(())
            })?;
            let mut status = lines.first().map_or_else(TestCaseStatus::success, |_| {
                TestCaseStatus::non_success(kind)
            });
            status
                .set_message(lines.first().cloned().unwrap_or_default())
                .set_description(lines.join("\n"));
            suite.add_test_case(TestCase::new(name, status));
        }
        report.add_test_suite(suite);
    }
    if let Some(path) = &args.junit {
        std::fs::write(path, report.to_string()?)
            .with_context(|| format!("cannot write {}", path.display()))?;
    }
    let failed = report.failures + report.errors;
    output::print(|out| {
        for peak in peaks.values() {
            let [time, memory] = timings::costs(peak);
            writeln!(out, "{} took at most {time} and {memory}", peak.name)?;
        }
        writeln!(out, "{} passed, {failed} failed", report.tests - failed)
    })?;
    bad_input.check()?;
    Ok(Exit::failed_if(failed > 0))
}
