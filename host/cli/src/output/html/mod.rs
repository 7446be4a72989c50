//! A report as one self-contained page. The template engine escapes every value.
//!
//! The markup has each table's first rows, so that the page works where scripts are blocked. The
//! script gets all rows as data, and lays out only those that are asked for.

mod chart;
mod data;

use base64::{Engine, engine::general_purpose::STANDARD};
use maud::{DOCTYPE, Markup, PreEscaped, html};
use reseat_engine::base::text::printable;
use sha2::{Digest, Sha256};

use crate::report::{Report, Section};

const SCRIPT: &str = include_str!("page.js");
const CHART: &str = "Nodes, the fullest first";
const NOTES: &str = "Notes";
const FIRST_ROWS: usize = 100;
/// A table of more columns is set smaller.
const WIDE_TABLE: usize = 12;
/// A cell of more bytes may break anywhere. The script has the same rule.
const LONG_CELL: usize = 24;

/// What links and the address call a heading.
fn anchor(title: &str) -> String {
    let words = title.split(|c: char| !c.is_ascii_alphanumeric());
    Vec::from_iter(words.filter(|word| !word.is_empty()))
        .join("-")
        .to_lowercase()
}

fn heading(title: &str, rows: Option<usize>) -> Markup {
    html! { h2 id=(anchor(title)) tabindex="-1" { (title) @if let Some(rows) = rows { " " span.count { (rows) } } } }
}

fn contents(report: &Report<'_>, sections: &[&Section]) -> Markup {
    let link = |title: &str| html! { li { a href=(format!("#{}", anchor(title))) { (title) } } };
    html! {
        nav aria-label="Contents" {
            ul {
                @if report.chart.is_some() { (link(CHART)) }
                @for section in sections { (link(&section.title)) }
                @if !report.notes.is_empty() { (link(NOTES)) }
            }
        }
    }
}

fn table(section: &Section) -> Markup {
    let id = anchor(&section.title);
    html! {
        section.wide[section.cell_names().count() > WIDE_TABLE] aria-labelledby=(id) {
            (heading(&section.title, Some(section.rows.len())))
            @if !section.legend.is_empty() { p.legend { (section.legend) } }
            .controls {}
            table aria-labelledby=(id) {
                thead { tr { @for name in section.cell_names() { th scope="col" { (name) } } } }
                tbody {
                    @for row in section.rows.iter().take(FIRST_ROWS) {
                        tr.alarm[row.is_alarm] {
                            @for (cell, name) in row.cells.iter().zip(section.cell_names()) { td.long[cell.len() > LONG_CELL] data-label=(name) { (printable(cell)) } }
                        }
                    }
                }
            }
            p.rest { @if section.rows.len() > FIRST_ROWS { "Without scripts, only the first " (FIRST_ROWS) " are shown." } }
        }
    }
}

pub fn report(report: &Report<'_>) -> String {
    let sections = Vec::from_iter(
        report
            .sections
            .iter()
            .filter(|section| !section.rows.is_empty()),
    );
    let policy = format!(
        "default-src 'none'; img-src data:; style-src 'unsafe-inline'; script-src 'sha256-{}'",
        STANDARD.encode(Sha256::digest(SCRIPT))
    );
    let markup = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                meta http-equiv="Content-Security-Policy" content=(policy);
                link rel="icon" href="data:,";
                title { "reseat: " (report.title) }
                style { (PreEscaped(include_str!("page.css"))) }
            }
            body {
                main {
                    h1 { (report.title) }
                    dl.facts { @for (name, value) in &report.facts { div { dt { (name) } dd { (printable(value)) } } } }
                    ul.lead { @for remark in &report.lead { li.alarm[remark.is_alarm] { (printable(&remark.text)) } } }
                    ul.figures { @for (number, label) in &report.figures { li { strong { (number) } " " (label) } } }
                    (contents(report, &sections))
                    @if let Some((plan, nodes)) = report.chart { (heading(CHART, None)) (chart::utilization(plan, nodes)) }
                    search hidden {
                        label { "Search" input #search type="search" placeholder="every row of every table" autocomplete="off" aria-keyshortcuts="/"; }
                        label hidden { "Namespace" select #namespace { option value="" { "all" } } }
                        output #found for="search namespace" {}
                    }
                    @for section in &sections { (table(section)) }
                    @if !report.notes.is_empty() {
                        (heading(NOTES, None))
                        ul.notes { @for note in &report.notes { li { (printable(note)) } } }
                    }
                }
                script #data type="application/json" { (PreEscaped(data::of(&sections))) }
                script { (PreEscaped(SCRIPT)) }
            }
        }
    };
    markup.into_string()
}
