//! Reads a report back from a terminal's text, from Markdown and from a page.

use std::collections::BTreeMap;

use anyhow::Context;

use crate::support::*;

/// By the column's name, in lower case.
pub type Cells = BTreeMap<String, String>;

#[derive(Debug, Default)]
pub struct Rendered {
    /// All of it, without markup.
    pub text: String,
    /// By title.
    pub tables: BTreeMap<String, Vec<Cells>>,
    /// Whether it has a column each for before and after, where a line has an arrow.
    pub is_page: bool,
}

fn cells<'a>(names: &[&str], values: impl Iterator<Item = &'a str>) -> Cells {
    let pairs = names.iter().zip(values);
    pairs
        .map(|(name, value)| (name.trim().to_lowercase(), value.trim().into()))
        .collect()
}

impl Rendered {
    pub fn of(format: &str, printed: &str) -> Result<Self> {
        match format {
            "table" => Ok(Self::terminal(printed)),
            "markdown" => Ok(Self::markdown(printed)),
            _ => Self::page(printed),
        }
    }

    /// A heading such as `Evictions: X` is over those rows of a table whose strategy or cause is X.
    fn terminal(printed: &str) -> Self {
        let mut tables = BTreeMap::<_, Vec<_>>::new();
        for block in printed.split("\n\n").skip(1) {
            let mut lines = block.lines();
            let [heading, header] = [lines.next(), lines.next()].map(Option::unwrap_or_default);
            let (title, facet) = heading.split_once(": ").unwrap_or((heading, ""));
            let is_start =
                |at: &usize| header[..*at].ends_with("  ") && !header[*at..].starts_with(' ');
            let starts = Vec::from_iter((0..header.len()).filter(is_start));
            let split = |line: &'_ str| {
                let ends = starts
                    .iter()
                    .skip(1)
                    .map(|end| line.len().min(*end))
                    .chain([line.len()]);
                Vec::from_iter(
                    starts
                        .iter()
                        .zip(ends)
                        .map(|(start, end)| line.get(*start..end).unwrap_or_default().to_owned()),
                )
            };
            let names = split(header);
            let names = Vec::from_iter(names.iter().map(String::as_str));
            // A legend is a sentence.
            for line in lines.filter(|line| !line.ends_with('.')) {
                let mut row = cells(&names, split(line).iter().map(String::as_str));
                let name = if title.starts_with("Refusals") {
                    "cause"
                } else {
                    "strategy"
                };
                row.extend((!facet.is_empty()).then(|| (name.into(), facet.into())));
                tables.entry(title.to_owned()).or_default().push(row);
            }
        }
        Self {
            text: printed.into(),
            tables,
            is_page: false,
        }
    }

    fn markdown(printed: &str) -> Self {
        let text = printed.replace('`', "");
        let mut tables = BTreeMap::<_, Vec<_>>::new();
        let (mut title, mut names) = ("", Vec::new());
        for line in text.lines() {
            let folded = line
                .strip_prefix("<details><summary>")
                .and_then(|rest| Some(rest.rsplit_once(" (")?.0));
            if let Some(heading) = line.strip_prefix("#### ").or(folded) {
                (title, names) = (heading, Vec::new());
            } else if let Some(row) = line.strip_prefix("| ") {
                match names.is_empty() {
                    true => names = row.trim_end_matches('|').split('|').collect(),
                    false => tables
                        .entry(title.to_owned())
                        .or_default()
                        .push(cells(&names, row.split('|'))),
                }
            }
        }
        Self {
            text,
            tables,
            is_page: false,
        }
    }

    fn page(printed: &str) -> Result<Self> {
        let (markup, rest) = printed
            .split_once("<script id=\"data\" type=\"application/json\">")
            .context("no data")?;
        let data: Value = serde_json::from_str(rest.split("</script>").next().unwrap_or_default())?;
        let titles = markup.split("<section").skip(1).filter_map(|section| {
            Some(
                section
                    .split_once("tabindex=\"-1\">")?
                    .1
                    .split_once(" <span")?
                    .0,
            )
        });
        let cell = |at: &Value| text(&data["texts"][at.as_u64().unwrap_or(u64::MAX) as usize]);
        let tables = titles.zip(items(&data["tables"])).map(|(title, table)| {
            let names = Vec::from_iter(items(&table["names"]).iter().map(text));
            let rows = items(&table["rows"])
                .iter()
                .map(|row| cells(&names, items(row).iter().map(cell)));
            (title.to_owned(), rows.collect())
        });
        let tables = tables.collect();
        let words = markup
            .split('<')
            .filter_map(|part| Some(part.split_once('>')?.1));
        Ok(Self {
            text: String::from_iter(words)
                .replace("&quot;", "\"")
                .replace("&gt;", ">"),
            tables,
            is_page: true,
        })
    }
}
