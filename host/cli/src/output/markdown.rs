//! A report as a comment on a pull request.

use std::io::{self, Write};

use reseat_engine::base::text::one_line;

use crate::report::{Reach, Report, Section};

const MOST_REMARKS: usize = 20;
const MOST_ROWS: usize = 100;
const CELL_BYTES: usize = 300;
/// GitHub takes 65,536 characters in a comment. Headings and legends come on top of this.
const MOST_BYTES: usize = 58_000;

/// As a code span, in which no markup, link or mention works. A table needs its `|` escaped even there.
fn literal(text: &str, is_in_table: bool) -> String {
    let is_harmless = |c: char| c.is_ascii_alphanumeric() || " %,".contains(c);
    let mut text = one_line(text, CELL_BYTES);
    if text.chars().all(is_harmless) {
        return text;
    }
    if is_in_table {
        text = text.replace("\\|", "\\ |").replace('|', "\\|");
    }
    let longest_run = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(longest_run + 1);
    let space = if longest_run > 0 { " " } else { "" };
    format!("{fence}{space}{text}{space}{fence}")
}

/// A sentence of reseat's own that has names in it. Only its words that could be markup become code.
fn sentence(text: &str) -> String {
    let text = one_line(text, 4 * CELL_BYTES);
    let words = text.split(' ').map(|word| {
        let core = word
            .trim_end_matches(['.', ',', ':', ';', ')'])
            .trim_start_matches('(');
        let Some((before, after)) = word.split_once(core) else {
            return word.into();
        };
        format!("{before}{}{after}", literal(core, false))
    });
    Vec::from_iter(words).join(" ")
}

/// Adds as many of its rows as `text` has room for.
fn section(text: &mut String, section: &Section, all_rows: bool) {
    let rows = section.shown_rows(all_rows);
    let rows = if all_rows {
        rows
    } else {
        &rows[..rows.len().min(MOST_ROWS)]
    };
    let mut left_out = section.rows.len() - rows.len();
    let Some(first) = rows.first() else { return };
    let is_folded = section.reach == Reach::Pods;
    let title = &section.title;
    text.push_str(&if is_folded {
        format!(
            "\n<details><summary>{title} ({})</summary>\n\n",
            section.rows.len()
        )
    } else {
        format!("\n#### {title}\n\n")
    });
    let mut header = section.line_header();
    if section.hidden_facet(first).is_some() {
        header.extend(
            section
                .facet
                .and_then(|facet| section.cell_names().nth(facet)),
        );
    }
    text.push_str(&format!(
        "| {} |\n{}|\n",
        header.join(" | "),
        "|---".repeat(header.len())
    ));
    for row in rows {
        let line = section.line(row);
        let cells = line
            .iter()
            .map(String::as_str)
            .chain(section.hidden_facet(row));
        let line = format!(
            "| {} |\n",
            Vec::from_iter(cells.map(|cell| literal(cell, true))).join(" | ")
        );
        if text.len() + line.len() <= MOST_BYTES {
            text.push_str(&line);
        } else {
            left_out += 1;
        }
    }
    if left_out > 0 {
        text.push_str(&format!("\nAnd {left_out} more; `-o html` has all.\n"));
    }
    if !section.legend.is_empty() {
        text.push_str(&format!("\n<sub>{}</sub>\n", section.legend));
    }
    if is_folded {
        text.push_str("\n</details>\n");
    }
}

/// Adds as many of the lines as `text` has room for.
fn bullets(text: &mut String, lines: impl Iterator<Item = String>, most: usize) {
    let mut left_out = 0;
    for (at, line) in lines.enumerate() {
        if at < most && text.len() + line.len() <= MOST_BYTES {
            text.push_str(&format!("- {line}\n"));
        } else {
            left_out += 1;
        }
    }
    if left_out > 0 {
        text.push_str(&format!("- And {left_out} more; `-o html` has all.\n"));
    }
}

pub fn report(out: &mut dyn Write, report: &Report<'_>, all_rows: bool) -> io::Result<()> {
    let facts =
        (report.facts.iter()).map(|(name, value)| format!("{name}: {}", literal(value, false)));
    let mut text = format!(
        "### reseat: {}\n\n{}\n\n",
        report.title,
        Vec::from_iter(facts).join(" · ")
    );
    let lead = report.lead.iter().map(|remark| {
        let emphasis = if remark.is_alarm { "**Warning:** " } else { "" };
        format!("{emphasis}{}", sentence(&remark.text))
    });
    bullets(&mut text, lead, MOST_REMARKS);
    for part in &report.sections {
        section(&mut text, part, all_rows);
    }
    if !report.notes.is_empty() {
        text.push_str("\n#### Notes\n\n");
    }
    bullets(
        &mut text,
        report.notes.iter().map(|note| sentence(note)),
        usize::MAX,
    );
    out.write_all(text.as_bytes())
}
