//! Every row of a page's tables, as JSON for its script.

use std::{borrow::Cow, collections::HashMap};

use reseat_engine::base::text::printable;
use serde::Serialize;

use crate::report::{Row, Section};

/// Each distinct cell once, since nodes and causes repeat by the thousand.
#[derive(Default)]
struct Texts<'a> {
    all: Vec<Cow<'a, str>>,
    positions: HashMap<&'a str, usize>,
}

impl<'a> Texts<'a> {
    fn position(&mut self, text: &'a str) -> usize {
        *self.positions.entry(text).or_insert_with(|| {
            self.all.push(printable(text));
            self.all.len() - 1
        })
    }
}

#[derive(Serialize)]
struct Data<'a> {
    texts: Vec<Cow<'a, str>>,
    tables: Vec<Table<'a>>,
}

#[derive(Serialize)]
struct Table<'a> {
    names: Vec<&'static str>,
    /// Each cell as a position in the texts.
    rows: Vec<Vec<usize>>,
    /// The same for each row's namespace. Empty if no row has one.
    namespaces: Vec<usize>,
    /// Positions in the rows.
    alarms: Vec<usize>,
    facet: Option<usize>,
    opens: bool,
    listings: &'a [(usize, String)],
}

fn table<'a>(section: &'a Section, texts: &mut Texts<'a>) -> Table<'a> {
    let rows = &section.rows;
    let has_namespaces = rows.iter().any(|row| !row.namespace.is_empty());
    let cells = |row: &'a Row| row.cells.iter().map(|cell| texts.position(cell)).collect();
    Table {
        names: section.cell_names().collect(),
        rows: rows.iter().map(cells).collect(),
        namespaces: (rows.iter().filter(|_| has_namespaces))
            .map(|row| texts.position(&row.namespace))
            .collect(),
        alarms: (0..rows.len()).filter(|at| rows[*at].is_alarm).collect(),
        facet: section.facet,
        opens: section.opens,
        listings: &section.listings,
    }
}

/// Safe within a script element, since it has no `<`.
pub fn of(sections: &[&Section]) -> String {
    let mut texts = Texts::default();
    let tables = Vec::from_iter(sections.iter().map(|section| table(section, &mut texts)));
    let data = Data {
        texts: texts.all,
        tables,
    };
    serde_json::to_string(&data)
        .unwrap_or_default()
        .replace('<', "\\u003c")
}
