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
const FIRST_ROWS: usize = 100;
/// A cell of more bytes may break anywhere. The script has the same rule.
const LONG_CELL: usize = 24;

fn table(index: usize, section: &Section) -> Markup {
    let id = format!("table-{index}");
    html! {
        section aria-labelledby=(id) {
            h2 id=(id) { (section.title) " " span.count { (section.rows.len()) } }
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
                    p.quiet { (report.subtitle) ", by reseat" }
                    ul.lead { @for remark in &report.lead { li.alarm[remark.is_alarm] { (printable(&remark.text)) } } }
                    ul.figures { @for (number, label) in &report.figures { li { strong { (number) } " " (label) } } }
                    @if let Some((plan, nodes)) = report.chart { (chart::utilization(plan, nodes)) }
                    search hidden {
                        label for="search" { "Search" }
                        input #search type="search" placeholder="every row of every table" autocomplete="off" aria-keyshortcuts="/";
                        output #found for="search" {}
                    }
                    @for (index, section) in sections.iter().enumerate() { (table(index, section)) }
                    @if !report.notes.is_empty() {
                        h2 { "Notes" }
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
