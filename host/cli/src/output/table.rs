//! Reports and tables for a terminal.

use std::io::{self, IsTerminal, Write};

use comfy_table::{ContentArrangement, Table, presets};
use reseat_engine::base::text::printable;

use super::colour_is_welcome;
use crate::report::{Report, Section};

/// Wraps to the terminal's width, or to `COLUMNS`; a pipe gets whole lines.
fn arrange(rows: impl IntoIterator<Item = Vec<String>>, indent: u16) -> String {
    let mut table = Table::new();
    table
        .load_preset(presets::NOTHING)
        .set_content_arrangement(ContentArrangement::Dynamic);
    if let Some(width) = std::env::var("COLUMNS")
        .ok()
        .and_then(|columns| columns.parse().ok())
        .filter(|width| *width > 0)
    {
        table.set_width(width);
    }
    table.add_rows(
        rows.into_iter()
            .map(|row| Vec::from_iter(row.iter().map(|cell| printable(cell).into_owned()))),
    );
    for column in table.column_iter_mut() {
        column.set_padding((indent, 0));
    }
    table.trim_fmt()
}

/// `header` is empty for none.
pub fn table(
    out: &mut dyn Write,
    header: &[&str],
    rows: impl IntoIterator<Item = impl Into<Vec<String>>>,
) -> io::Result<()> {
    let header =
        (!header.is_empty()).then(|| header.iter().map(|name| name.to_uppercase()).collect());
    writeln!(
        out,
        "{}",
        arrange(
            header.into_iter().chain(rows.into_iter().map(Into::into)),
            2
        )
    )
}

/// `style` is the parameters of an SGR escape, or empty.
fn paragraph(out: &mut dyn Write, text: &str, indent: u16, style: &str) -> io::Result<()> {
    let text = arrange([vec![text.into()]], indent);
    if !style.is_empty() && io::stdout().is_terminal() && colour_is_welcome() {
        writeln!(out, "\x1b[{style}m{text}\x1b[0m")
    } else {
        writeln!(out, "{text}")
    }
}

fn heading(out: &mut dyn Write, text: &str) -> io::Result<()> {
    writeln!(out)?;
    paragraph(out, text, 0, "1;36")
}

/// Rows that differ in a facet which their lines lack get a table each.
fn section(out: &mut dyn Write, section: &Section, all_rows: bool) -> io::Result<()> {
    let rows = section.shown_rows(all_rows);
    if rows.is_empty() {
        return Ok(());
    }
    for same in rows.chunk_by(|a, b| section.hidden_facet(a) == section.hidden_facet(b)) {
        match section.hidden_facet(&same[0]) {
            Some(facet) => heading(out, &format!("{}: {facet}", section.title))?,
            None => heading(out, &section.title)?,
        }
        table(
            out,
            &section.line_header(),
            same.iter().map(|row| section.line(row)),
        )?;
    }
    let left_out = section.rows.len() - rows.len();
    if left_out > 0 {
        writeln!(out, "  and {left_out} more; --all-rows lists them")?;
    }
    // A sentence to a line, since a pipe gets whole ones.
    for sentence in section.legend.split_inclusive(". ") {
        paragraph(out, sentence.trim_end(), 2, "2")?;
    }
    Ok(())
}

pub fn report(out: &mut dyn Write, report: &Report<'_>, all_rows: bool) -> io::Result<()> {
    for remark in &report.lead {
        paragraph(
            out,
            &remark.text,
            0,
            if remark.is_alarm { "1;31" } else { "" },
        )?;
    }
    for part in &report.sections {
        section(out, part, all_rows)?;
    }
    if !report.notes.is_empty() {
        heading(out, "Notes")?;
        table(out, &[], report.notes.iter().map(|note| [note.clone()]))?;
    }
    Ok(())
}
