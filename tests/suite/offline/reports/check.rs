//! What each table and sentence of a report must hold, worked out from the JSON alone.

use std::collections::{BTreeMap, BTreeSet};

use crate::{
    rendered::{Cells, Rendered},
    support::*,
};

fn plain(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), Into::into)
}

pub fn counted(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

fn pod(entry: &Value) -> String {
    format!("{}/{}", text(&entry["namespace"]), text(&entry["name"]))
}

pub fn workload(entry: &Value) -> String {
    ["namespace", "kind", "name"]
        .map(|key| text(&entry[key]))
        .join("/")
}

/// What one format must show.
pub struct Check<'a> {
    pub shown: Rendered,
    pub place: String,
    /// The titles of the tables that have had a row, and the other cases that have come up.
    pub met: &'a mut BTreeSet<String>,
}

impl Check<'_> {
    pub fn row(&self, ones: &[(&str, String)], pairs: &[([&str; 3], [String; 2])]) -> Cells {
        let mut row = Cells::from_iter(
            ones.iter()
                .map(|(name, cell)| (name.to_string(), cell.clone())),
        );
        for ([line, first, second], [before, after]) in pairs {
            if self.shown.is_page {
                row.extend([
                    (first.to_string(), before.clone()),
                    (second.to_string(), after.clone()),
                ]);
            } else if after.is_empty() || after == before {
                row.insert(line.to_string(), before.clone());
            } else {
                row.insert(line.to_string(), format!("{before} -> {after}"));
            }
        }
        row
    }

    /// The table has these rows and no others, as far as their columns go.
    pub fn table(&mut self, title: &str, mut expected: Vec<Cells>) {
        let rows = self.shown.tables.get(title).cloned().unwrap_or_default();
        let is_checked = |name: &String| expected.first().is_none_or(|row| row.contains_key(name));
        let narrow =
            |row: Cells| Cells::from_iter(row.into_iter().filter(|(name, _)| is_checked(name)));
        let mut found = Vec::from_iter(rows.into_iter().map(narrow));
        found.sort();
        expected.sort();
        assert_eq!(found, expected, "{title} of {}", self.place);
        self.met.extend(expected.first().map(|_| title.into()));
    }

    pub fn says(&self, sentence: &str) {
        let Self { shown, place, .. } = self;
        assert!(
            shown.text.contains(sentence),
            "{sentence:?} is not in {place}:\n{}",
            shown.text
        );
    }

    pub fn figure(&self, number: usize, noun: &str, rest: &str) {
        if self.shown.is_page {
            self.says(&format!("{} {rest}", counted(number, noun)));
        }
    }

    pub fn workloads(&mut self, json: &Value) {
        let all = items(&json["workloads"]);
        let rows = all.iter().map(|loss| {
            let columns = [
                ("evictions", "evictions"),
                ("replicas", "wanted"),
                ("ready now", "ready"),
                ("lost at once", "lostAtOnce"),
                ("ready at least", "readyLeast"),
            ];
            let mut row = self.row(&columns.map(|(name, key)| (name, plain(&loss[key]))), &[]);
            row.insert("workload".into(), workload(loss));
            row
        });
        self.table("Workloads that lose pods", rows.collect());
        let down = Vec::from_iter(
            all.iter()
                .filter(|loss| loss["ready"] != 0 && loss["readyLeast"] == 0),
        );
        self.figure(down.len(), "workload", "down to no Ready pod");
        if let Some(first) = down.first() {
            let verb = if down.len() == 1 { "drops" } else { "drop" };
            self.says(&format!(
                "{} {verb} to no Ready pod: {}",
                counted(down.len(), "workload"),
                workload(first)
            ));
            self.met.insert("an outage".into());
        }
    }

    pub fn nodes(&mut self, json: &Value) {
        let percent = |share: &Value| format!("{:.0}%", share.as_f64().unwrap_or(f64::NAN));
        let mut effects = BTreeMap::<_, usize>::new();
        let rows = items(&json["nodes"]).iter().map(|node| {
            let [pods, after, leave, arrive] = ["pods", "podsExpected", "leaving", "arriving"]
                .map(|key| node[key].as_i64().unwrap_or(-1));
            assert_eq!(pods - leave + arrive, after, "{node}");
            let shares = |key: &str| [&node["requested"][key], &node["requestedAfter"][key]];
            let changes = ["cpu", "memory"].map(|key| shares(key).map(Value::as_f64));
            let changes = changes
                .into_iter()
                .chain([[pods, after].map(|pods| Some(pods as f64))]);
            let effect = match (
                changes.clone().any(|[a, b]| b < a),
                changes.clone().any(|[a, b]| b > a),
            ) {
                _ if pods > 0 && after == 0 => "emptied",
                (true, false) => "relieved",
                (true, true) => "mixed",
                (false, true) => "fuller",
                (false, false) => "unchanged",
            };
            *effects.entry(effect).or_default() += 1;
            self.row(
                &[
                    ("node", plain(&node["name"])),
                    ("leave", leave.to_string()),
                    ("arrive", arrive.to_string()),
                    ("effect", effect.into()),
                ],
                &[
                    (
                        ["pods", "pods before", "pods after"],
                        [pods, after].map(|pods| pods.to_string()),
                    ),
                    (
                        ["cpu", "cpu before", "cpu after"],
                        shares("cpu").map(percent),
                    ),
                    (
                        ["memory", "memory before", "memory after"],
                        shares("memory").map(percent),
                    ),
                ],
            )
        });
        let rows = rows.collect();
        self.table("Requested on each node", rows);
        for effect in ["emptied", "relieved"] {
            let nodes = effects.get(effect).copied().unwrap_or(0);
            self.figure(nodes, "node", effect);
            if nodes > 0 {
                self.says(&format!(
                    "{} {} {effect}",
                    counted(nodes, "node"),
                    if nodes == 1 { "is" } else { "are" }
                ));
            }
        }
        self.met.extend(effects.into_keys().map(String::from));
        let pools = items(&json["pools"]).iter().map(|pool| {
            let imbalance = ["cpu", "cpuAfter"]
                .map(|key| format!("{:.1}", pool[key]["imbalance"].as_f64().unwrap_or(f64::NAN)));
            self.row(
                &[
                    ("pool", plain(&pool["name"])),
                    ("nodes", plain(&pool["nodes"])),
                ],
                &[(
                    ["imbalance", "imbalance before", "imbalance after"],
                    imbalance,
                )],
            )
        });
        self.table("Requested in each pool", pools.collect());
        let pinned = items(&json["pinned"])
            .iter()
            .map(|pin| self.row(&[("node", plain(&pin["node"]))], &[]));
        self.table("Nodes that stay", pinned.collect());
    }

    pub fn evictions(&mut self, title: &str, entries: &Value) {
        let rows = items(entries).iter().map(|entry| {
            let strategy = format!(
                "{} (profile {})",
                text(&entry["strategy"]),
                text(&entry["profile"])
            );
            let route = ["node", "destination"].map(|key| text(&entry[key]).into());
            self.row(
                &[("pod", pod(entry)), ("strategy", strategy)],
                &[(["node", "from", "to"], route)],
            )
        });
        self.table(title, rows.collect());
    }

    pub fn refusals(&mut self, refused: &[Value]) {
        let mut causes = BTreeMap::<_, Vec<_>>::new();
        for entry in refused {
            causes
                .entry(plain(&entry["cause"]))
                .or_default()
                .push(pod(entry));
        }
        if causes
            .values()
            .any(|pods| BTreeSet::from_iter(pods).len() < pods.len())
        {
            self.met.insert("a pod that is refused twice".into());
        }
        let rows = causes.into_iter().map(|(cause, pods)| {
            let distinct = BTreeSet::from_iter(&pods).len();
            self.row(
                &[
                    ("cause", cause),
                    ("pods", distinct.to_string()),
                    ("proposals", pods.len().to_string()),
                ],
                &[],
            )
        });
        self.table("Refusals by cause", rows.collect());
        if self.shown.is_page {
            let rows = refused.iter().map(|entry| {
                let others = [
                    ("node", "node"),
                    ("cause", "cause"),
                    ("held because", "detail"),
                ]
                .map(|(name, key)| (name, plain(&entry[key])));
                self.row(&[&[("pod", pod(entry))], &others[..]].concat(), &[])
            });
            self.table("Refusals", rows.collect());
        }
    }

    pub fn totals(&mut self, json: &Value, whole: &Value, is_narrowed: bool) {
        let mut totals = BTreeMap::<_, [usize; 2]>::new();
        for (at, key) in ["evictions", "refused"].into_iter().enumerate() {
            for entry in items(&json[key]) {
                totals
                    .entry(["strategy", "profile"].map(|key| plain(&entry[key])))
                    .or_default()[at] += 1;
            }
        }
        let rows = totals.into_iter().map(|([strategy, profile], counts)| {
            let [evictions, refused] = counts.map(|count| count.to_string());
            self.row(
                &[
                    ("strategy", strategy),
                    ("profile", profile),
                    ("evictions", evictions),
                    ("refused", refused),
                ],
                &[],
            )
        });
        self.table("Totals by strategy", rows.collect());
        let rows = items(&json["groups"])
            .iter()
            .enumerate()
            .map(|(at, group)| {
                let moves = |plan: &Value| {
                    items(&plan["evictions"])
                        .iter()
                        .filter(|entry| entry["group"] == at)
                        .count()
                };
                assert_eq!(group["moves"], moves(whole));
                let mut row = self.row(
                    &[
                        ("node", plain(&group["node"])),
                        ("moves", moves(whole).to_string()),
                    ],
                    &[],
                );
                row.extend(
                    is_narrowed.then(|| ("in this namespace".into(), moves(json).to_string())),
                );
                row
            });
        self.table("Groups of moves", rows.collect());
    }

    pub fn notes(&self, json: &Value) {
        for note in items(&json["notes"]) {
            // Markdown pads a word that has backticks.
            for part in text(&note["message"]).split('`') {
                self.says(part.trim());
            }
        }
    }
}
