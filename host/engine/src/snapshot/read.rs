//! Reads a snapshot file: what kubectl prints, or what `reseat snapshot` wrote.

use std::{
    collections::{BTreeMap, BTreeSet},
    io::Read,
    sync::atomic::{AtomicBool, Ordering},
};

use serde_json::{Map, Value};

use super::{
    Header, Store,
    examine::{Examiner, FIX, Finding},
    stream::{self, Piece},
    workers,
};
use crate::{
    base::{
        problem::{Problems, join},
        text::count,
    },
    object::{FieldFault, Key, Kind, Native, Object, Reduced, needs::Needs},
    record::{EvictionLog, History, SavingsLog},
};

/// Five thousand nodes have about 400,000, with their pods, owners and metrics.
const MAX_OBJECTS: usize = 1_000_000;
/// Of the items of a typed list such as PodList, which wait for its kind.
const MAX_UNTYPED_BYTES: usize = 1 << 30;
/// After so many faults, the rest of the file is not read.
const MAX_FAULTS: usize = 1000;

/// Reads every object, keeping what the host and `needs` call for.
pub fn read(
    file: &str,
    input: impl Read + Send,
    needs: &Needs,
) -> Result<(Store, Header), Problems> {
    let mut reader = Reader {
        examiner: Examiner::new(needs),
        store: Store::default(),
        header: None,
        problems: Problems::new(file),
        documents: 0,
        items: 0,
        objects: 0,
        faults: 0,
        untyped: Vec::new(),
        untyped_bytes: 0,
        unfinished: BTreeMap::new(),
        reused_names: BTreeSet::new(),
    };
    let new_worker = || {
        let mut examiner = Examiner::new(needs);
        move |piece| match piece {
            Piece::Item(json) => Piece::Item(examiner.item(json)),
            Piece::Document {
                rest,
                is_list,
                is_json,
            } => Piece::Document {
                rest,
                is_list,
                is_json,
            },
        }
    };
    let is_refused = AtomicBool::new(false);
    let parsed = workers::in_order(
        |sink| stream::split(input, needs, sink, &is_refused),
        new_worker,
        |piece| {
            if !is_refused.load(Ordering::Relaxed) {
                is_refused.store(!reader.take(piece), Ordering::Relaxed);
            }
        },
    );
    let parsed = parsed.map_err(|fault| (reader.item_path(fault.item), fault.cause));
    let Reader {
        mut store,
        header,
        mut problems,
        documents,
        reused_names,
        unfinished,
        ..
    } = reader;
    match parsed {
        _ if is_refused.into_inner() => {}
        Err((path, cause)) => problems.error(&path, cause, FIX),
        Ok(()) if documents == 0 => {
            problems.error("", "the file is empty", "fill it with `reseat snapshot`")
        }
        Ok(()) => {}
    }
    for path in unfinished.values() {
        problems.error(
            path,
            "this is one page of a longer list, and the rest is missing",
            "list without a limit, as `kubectl get` and `reseat snapshot` do",
        );
    }
    problems.check()?;
    if let Some(first) = reused_names.first() {
        let names = count(reused_names.len(), "name");
        problems.warn(
            "",
            format!("pods with different UIDs share {names}, such as {first}"),
            "the youngest stands",
        );
    }
    store.compact(&Native::Pod.kind());
    warn_of_missing_nodes(&store, &mut problems);
    problems.log_warnings();
    Ok((store, header.unwrap_or_default()))
}

/// The sign of a file that was cut where no parser can tell, or taken without its nodes.
fn warn_of_missing_nodes(store: &Store, problems: &mut Problems) {
    let nodes = Native::Node.kind();
    let mut stranded = store
        .all(&Native::Pod.kind())
        .filter_map(|reduced| match &reduced.object {
            Some(Object::Pod(pod)) if pod.is_live() && !pod.node.is_empty() => store
                .get(&nodes, &Key::new("", &pod.node))
                .is_none()
                .then_some(pod),
            _ => None,
        });
    if let Some(first) = stranded.next() {
        let pods = count(stranded.count() + 1, "pod");
        let cause = format!(
            "it lacks the nodes of {pods}, such as {} of {}",
            first.node,
            first.key()
        );
        problems.warn("", cause, "check that the file is whole");
    }
}

struct Reader<'a> {
    examiner: Examiner<'a>,
    store: Store,
    header: Option<Header>,
    problems: Problems,
    documents: usize,
    items: usize,
    /// In the whole file.
    objects: usize,
    faults: usize,
    /// Each with its position in `items`.
    untyped: Vec<(Option<usize>, String)>,
    untyped_bytes: usize,
    /// By kind and version, where a list says that more of it follows.
    unfinished: BTreeMap<(String, String), String>,
    /// Names that a pod and its successor both have.
    reused_names: BTreeSet<Key>,
}

impl Reader<'_> {
    fn path(&self, within: &str) -> String {
        if self.documents == 0 {
            within.into()
        } else {
            join(&format!("document[{}]", self.documents), within)
        }
    }

    fn item_path(&self, item: Option<usize>) -> String {
        self.path(
            &item
                .map(|item| format!("items[{item}]"))
                .unwrap_or_default(),
        )
    }

    /// False if the rest of the file need not be read.
    fn take(&mut self, piece: Piece<Finding>) -> bool {
        match piece {
            Piece::Item(finding) => self.item(finding),
            Piece::Document {
                rest,
                is_list,
                is_json,
            } => self.document(rest, is_list, is_json),
        }
        self.objects += 1;
        if self.objects > MAX_OBJECTS {
            let cause = format!("it has more than the limit of {MAX_OBJECTS} objects");
            self.problems.error(
                "",
                cause,
                "take only what reseat reads, with `reseat snapshot`",
            );
        } else if self.untyped_bytes > MAX_UNTYPED_BYTES {
            let cause = format!(
                "its items without a `kind` pass the limit of {} GiB",
                MAX_UNTYPED_BYTES >> 30
            );
            self.problems.error("", cause, FIX);
        } else {
            return self.faults < MAX_FAULTS;
        }
        false
    }

    /// Refuses a list that is not all there, or whose objects are under another key than `items`.
    fn check_list(&mut self, kind: &str, rest: &Map<String, Value>) {
        let holds_objects = |value: &Value| {
            value
                .as_array()
                .is_some_and(|all| all.iter().any(Value::is_object))
        };
        if let Some((key, _)) = rest.iter().find(|(_, value)| holds_objects(value)) {
            self.problems.error(
                &self.path(key),
                "a list has its objects under `items`",
                "rename the key",
            );
        }
        let metadata = rest.get("metadata").unwrap_or(&Value::Null);
        let list = (kind.to_owned(), metadata["resourceVersion"].to_string());
        if metadata["continue"]
            .as_str()
            .is_some_and(|token| !token.is_empty())
        {
            self.unfinished.insert(list, self.path("metadata.continue"));
        } else if kind != "List" {
            self.unfinished.remove(&list);
        }
    }

    fn item(&mut self, finding: Finding) {
        self.accept(Some(self.items), finding);
        self.items += 1;
    }

    fn document(&mut self, mut rest: Map<String, Value>, is_list: bool, is_json: bool) {
        let text = |key| rest.get(key).and_then(Value::as_str).unwrap_or_default();
        let api_version = text("apiVersion").to_owned();
        let kind = text("kind").to_owned();
        // kubectl prints `kind` after the items, and YAML that is cut between two of them still parses.
        if is_list && !is_json && !kind.ends_with("List") {
            self.problems.error(
                &self.path("kind"),
                "the list has no `kind: List`, so the file seems to be cut short",
                "take the snapshot again, or if it is whole, add that line",
            );
        }
        if is_list
            || (kind.ends_with("List")
                && rest.get("metadata").is_none_or(|all| all["name"].is_null()))
        {
            self.check_list(&kind, &rest);
        }
        self.untyped_bytes = 0;
        let item_kind = kind.strip_suffix("List").unwrap_or_default();
        for (item, json) in std::mem::take(&mut self.untyped) {
            let finding = self
                .examiner
                .object(Kind::new(&api_version, item_kind), &json);
            self.accept(item, finding);
        }
        if let Some(header) = rest.remove("reseat")
            && is_list
        {
            self.header(header);
        }
        if !is_list && kind != "List" {
            let finding = self.examiner.object(
                Kind::new(&api_version, &kind),
                &Value::Object(rest).to_string(),
            );
            self.accept(None, finding);
        }
        self.documents += 1;
        self.items = 0;
    }

    fn header(&mut self, header: Value) {
        for (path, version, known) in [
            ("reseat.version", header.get("version"), Header::VERSION),
            (
                "reseat.history.version",
                header.pointer("/history/version"),
                History::VERSION,
            ),
            (
                "reseat.chronicle.version",
                header.pointer("/chronicle/version"),
                EvictionLog::VERSION,
            ),
            (
                "reseat.savings.version",
                header.pointer("/savings/version"),
                SavingsLog::VERSION,
            ),
        ] {
            if let Some(version) = version
                .and_then(Value::as_u64)
                .filter(|version| *version > known.into())
            {
                let cause = format!(
                    "format version {version} is newer than {known}, the last that this reseat reads"
                );
                return self.problems.error(
                    path,
                    cause,
                    "use the reseat that wrote it, or a later one",
                );
            }
        }
        match serde_path_to_error::deserialize(header) {
            Ok(_) if self.header.is_some() => {
                self.problems
                    .error("reseat", "two snapshots are joined in one file", "keep one")
            }
            Ok(header) => self.header = Some(header),
            Err(error) => {
                self.problems
                    .error(&format!("reseat.{}", error.path()), error.inner(), FIX)
            }
        }
    }

    /// `item` is its position in `items`, unless it is a document.
    fn accept(&mut self, item: Option<usize>, finding: Finding) {
        match finding {
            Finding::Kept(kind, key, reduced) => self.keep(item, &kind, key, reduced),
            Finding::Unread => {}
            Finding::Untyped(json) => {
                self.untyped_bytes += json.len();
                self.untyped.push((item, json));
            }
            Finding::Faulty(..) if self.faults >= MAX_FAULTS => {}
            Finding::Faulty(FieldFault { path, cause }, fix) => {
                self.faults += 1;
                self.problems
                    .error(&join(&self.item_path(item), &path), cause, fix)
            }
        }
    }

    fn keep(&mut self, item: Option<usize>, kind: &Kind, key: Key, reduced: Reduced) {
        let Some(earlier) = self
            .store
            .insert(kind, key.clone(), reduced.clone())
            .filter(|earlier| *earlier != reduced)
        else {
            return;
        };
        match (&earlier.object, &reduced.object) {
            // A cluster holds one pod of a name at a time, so the older one is gone.
            (Some(Object::Pod(first)), Some(Object::Pod(second)))
                if first.uid != second.uid && !first.uid.is_empty() && !second.uid.is_empty() =>
            {
                if (first.created, &first.uid) > (second.created, &second.uid) {
                    self.store.insert(kind, key.clone(), earlier);
                }
                self.reused_names.insert(key);
            }
            _ => {
                let cause = format!("{} {key} appears twice, with different contents", kind.kind);
                self.accept(
                    item,
                    Finding::Faulty(FieldFault::anywhere(cause), "keep one".into()),
                );
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::testing::{pod, with};

    #[test]
    fn managed_fields_are_there_for_a_plugin_that_reads_them() {
        let managed = json!({"metadata": {"managedFields": [{"manager": "kubectl"}]}});
        let list =
            json!({"kind": "List", "items": [with(pod("web-0", "", 1), managed)]}).to_string();
        for pointer in ["/metadata", "/metadata/managedFields/*/manager"] {
            let needs = Needs {
                pod_fields: [pointer.into()].into(),
                ..Needs::default()
            };
            let (store, _) = read("test", list.as_bytes(), &needs).unwrap();
            assert!(
                store
                    .pods()
                    .next()
                    .unwrap()
                    .fields
                    .find(pointer)
                    .unwrap()
                    .contains("kubectl")
            );
        }
    }
}
