//! Every row of a page's tables, as JSON for its script.

use std::{borrow::Cow, collections::HashMap};

use reseat_engine::base::text::printable;
use serde::Serialize;

use crate::report::{Reach, Section};

#[derive(Default, Serialize)]
struct Data<'a> {
    /// Each distinct cell once, since nodes and causes repeat by the thousand.
    texts: Vec<Cow<'a, str>>,
    tables: Vec<Table<'a>>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Table<'a> {
    title: &'a str,
    names: Vec<&'static str>,
    /// Each cell as a position in the texts.
    rows: Vec<Vec<usize>>,
    /// Positions in the rows.
    alarms: Vec<usize>,
    facet: Option<usize>,
    opens: bool,
    lists_pods: bool,
}

/// Safe within a script element, since it has no `<`.
pub fn of(sections: &[&Section]) -> String {
    let mut data = Data::default();
    let mut positions = HashMap::<&str, usize>::new();
    for section in sections {
        let mut rows = Vec::new();
        for row in &section.rows {
            rows.push(Vec::from_iter(row.cells.iter().map(|cell| {
                *positions.entry(cell).or_insert_with(|| {
                    data.texts.push(printable(cell));
                    data.texts.len() - 1
                })
            })));
        }
        data.tables.push(Table {
            title: &section.title,
            names: section.cell_names().collect(),
            alarms: (0..rows.len())
                .filter(|row| section.rows[*row].is_alarm)
                .collect(),
            rows,
            facet: section.facet,
            opens: section.opens,
            lists_pods: section.reach != Reach::Summary,
        });
    }
    serde_json::to_string(&data)
        .unwrap_or_default()
        .replace('<', "\\u003c")
}
