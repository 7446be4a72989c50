//! The parts of a report. All of their text is raw, and is escaped where it is shown.

use reseat_engine::{base::text::Text, consequences::NodeChange, plan::Plan};

/// What a report is about, such as `("Policy", "policy.yaml")`.
pub type Fact = (&'static str, String);

/// The consequences come first, and the pods after them.
#[derive(Default)]
pub struct Report<'a> {
    pub title: &'static str,
    /// A terminal leaves them out, since its reader has just typed them.
    pub facts: Vec<Fact>,
    /// The sentences that it opens with.
    pub lead: Vec<Remark>,
    /// Counts, each with what it counts.
    pub figures: Vec<(usize, String)>,
    /// The plan whose thresholds apply, and the nodes to draw.
    pub chart: Option<(&'a Plan, &'a [NodeChange])>,
    pub sections: Vec<Section>,
    pub notes: Vec<String>,
}

pub struct Remark {
    pub text: String,
    /// Whether it tells of harm.
    pub is_alarm: bool,
}

impl Remark {
    pub fn plain(text: impl Into<String>) -> Self {
        Self {
            text: text.into(),
            is_alarm: false,
        }
    }

    pub fn alarm(text: impl Into<String>) -> Self {
        Self {
            text: text.into(),
            is_alarm: true,
        }
    }
}

/// One table.
pub struct Section {
    pub title: String,
    pub columns: Vec<Column>,
    /// The notable ones first.
    pub rows: Vec<Row>,
    pub reach: Reach,
    /// The position of the cell by whose few values the rows can be told apart.
    pub facet: Option<usize>,
    /// Whether a row's first cell names a node or a workload, whose pods a page can list.
    pub opens: bool,
    /// For each cell that names a node or a workload: its position, and the caption under which that one lists the row.
    pub listings: Vec<(usize, String)>,
    /// What its terms mean. May be empty.
    pub legend: String,
}

/// How much of a section a medium shows that cannot fold it.
#[derive(Clone, Copy, PartialEq)]
pub enum Reach {
    /// So many of its notable rows.
    First(usize),
    /// All, and in plain view.
    All,
    /// All, but folded where that is possible.
    Pods,
    /// None.
    PageOnly,
}

#[derive(Clone, Copy)]
pub enum Column {
    One(&'static str),
    /// The same, for what a line of a terminal has no room for.
    OnPageOnly(&'static str),
    /// Two cells, such as before and after, which a line joins with an arrow. With its name, and theirs.
    Pair(&'static str, [&'static str; 2]),
}

impl Column {
    /// One for each of its cells.
    pub fn cell_names(&self) -> &[&'static str] {
        match self {
            Self::One(name) | Self::OnPageOnly(name) => std::slice::from_ref(name),
            Self::Pair(_, names) => names,
        }
    }
}

pub struct Row {
    pub cells: Vec<String>,
    pub is_alarm: bool,
    /// False for one that only a page has room for, such as a node that does not change.
    pub is_notable: bool,
    /// Empty unless it is about a pod or a workload.
    pub namespace: Text,
}

impl<const N: usize> From<[String; N]> for Row {
    fn from(cells: [String; N]) -> Self {
        Vec::from(cells).into()
    }
}

impl From<Vec<String>> for Row {
    fn from(cells: Vec<String>) -> Self {
        Self {
            cells,
            is_alarm: false,
            is_notable: true,
            namespace: Text::default(),
        }
    }
}

impl Row {
    pub fn alarm_if(self, is_alarm: bool) -> Self {
        Self { is_alarm, ..self }
    }

    pub fn within(self, namespace: &str) -> Self {
        Self {
            namespace: namespace.into(),
            ..self
        }
    }

    pub fn notable_if(self, is_notable: bool) -> Self {
        Self { is_notable, ..self }
    }
}

impl Section {
    pub fn new(
        title: impl Into<String>,
        columns: &[Column],
        rows: impl IntoIterator<Item = impl Into<Row>>,
    ) -> Self {
        Self {
            title: title.into(),
            columns: columns.into(),
            rows: rows.into_iter().map(Into::into).collect(),
            reach: Reach::First(15),
            facet: None,
            opens: false,
            listings: Vec::new(),
            legend: String::new(),
        }
    }

    pub fn reaching(self, reach: Reach) -> Self {
        Self { reach, ..self }
    }

    pub fn opening(self) -> Self {
        Self {
            opens: true,
            ..self
        }
    }

    /// `name` is that of a cell.
    pub fn faceted_by(self, name: &str) -> Self {
        let facet = self.cell_names().position(|known| known == name);
        Self { facet, ..self }
    }

    /// `name` is that of a cell.
    pub fn listed_by(mut self, name: &str, caption: impl Into<String>) -> Self {
        let cell = self.cell_names().position(|known| known == name);
        self.listings
            .extend(cell.map(|cell| (cell, caption.into())));
        self
    }

    pub fn explained(self, legend: impl Into<String>) -> Self {
        Self {
            legend: legend.into(),
            ..self
        }
    }

    pub fn cell_names(&self) -> impl Iterator<Item = &'static str> {
        self.columns.iter().flat_map(Column::cell_names).copied()
    }

    /// The names of the columns that a line has room for.
    pub fn line_header(&self) -> Vec<&'static str> {
        let names = self.columns.iter().filter_map(|column| match column {
            Column::One(name) | Column::Pair(name, _) => Some(*name),
            Column::OnPageOnly(_) => None,
        });
        names.collect()
    }

    /// The row's facet, if its line lacks that.
    pub fn hidden_facet<'a>(&self, row: &'a Row) -> Option<&'a str> {
        let facet = self.facet?;
        let name = self.cell_names().nth(facet)?;
        let is_hidden = self
            .columns
            .iter()
            .any(|column| matches!(column, Column::OnPageOnly(other) if *other == name));
        is_hidden.then(|| row.cells[facet].as_str())
    }

    /// The rows for a medium that cannot fold them. With `all_rows`, no table of totals is cut short.
    pub fn shown_rows(&self, all_rows: bool) -> &[Row] {
        let notable = self.rows.partition_point(|row| row.is_notable);
        match self.reach {
            Reach::PageOnly => &[],
            Reach::First(most) if !all_rows => &self.rows[..notable.min(most)],
            Reach::First(_) | Reach::All | Reach::Pods => &self.rows,
        }
    }

    /// The cells under [`Self::line_header`].
    pub fn line(&self, row: &Row) -> Vec<String> {
        let mut cells = row.cells.iter();
        let mut line = Vec::new();
        for column in &self.columns {
            let first = cells.next().cloned().unwrap_or_default();
            match column {
                Column::One(_) => line.push(first),
                Column::OnPageOnly(_) => {}
                Column::Pair(..) => line.push(match cells.next() {
                    Some(second) if !second.is_empty() && *second != first => {
                        format!("{first} -> {second}")
                    }
                    _ => first,
                }),
            }
        }
        line
    }
}
