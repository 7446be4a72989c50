//! Reads a snapshot file: what kubectl prints, or what `reseat snapshot` wrote.

use std::{borrow::Cow, collections::BTreeSet, io::Read};

use foldhash::HashMap;
use serde::Deserialize;
use serde_json::{Map, Value, value::RawValue};

use super::{
    Header, Store,
    stream::{self, Piece},
};
use crate::{
    base::{
        document::MAX_DEPTH,
        problem::{Problems, join},
        text::count,
    },
    object::{FieldFault, Key, Kind, Native, Object, Reduced, Reducer, needs::Needs},
    record::History,
};

const FIX: &str = "mend it, or take a new snapshot with `reseat snapshot`";

/// Reads every object, keeping what the host and `needs` call for.
pub fn read(
    file: &str,
    input: impl Read + Send,
    needs: &Needs,
) -> Result<(Store, Header), Problems> {
    let mut reader = Reader {
        needs,
        store: Store::default(),
        header: None,
        reducers: HashMap::default(),
        problems: Problems::new(file),
        documents: 0,
        items: 0,
        untyped: Vec::new(),
        reused_names: BTreeSet::new(),
    };
    let parsed = stream::split(input, |piece| match piece {
        Piece::Item(json) => reader.item(json),
        Piece::Document {
            rest,
            is_list,
            is_json,
        } => reader.document(rest, is_list, is_json),
    });
    let Reader {
        store,
        header,
        mut problems,
        documents,
        reused_names,
        ..
    } = reader;
    match parsed {
        Err(cause) => problems.error("", cause, FIX),
        Ok(()) if documents == 0 => {
            problems.error("", "the file is empty", "fill it with `reseat snapshot`")
        }
        Ok(()) => {}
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
    needs: &'a Needs,
    store: Store,
    header: Option<Header>,
    reducers: HashMap<Kind, Option<Reducer>>,
    problems: Problems,
    documents: usize,
    items: usize,
    /// Items of a typed list such as PodList, whose kind is known once the list ends.
    untyped: Vec<(String, Box<RawValue>)>,
    /// Names that a pod and its successor both have.
    reused_names: BTreeSet<Key>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Head<'a> {
    #[serde(borrow)]
    api_version: Cow<'a, str>,
    #[serde(borrow)]
    kind: Cow<'a, str>,
}

impl Reader<'_> {
    fn path(&self, within: &str) -> String {
        if self.documents == 0 {
            within.into()
        } else {
            join(&format!("document[{}]", self.documents), within)
        }
    }

    fn item(&mut self, json: Box<RawValue>) {
        let path = self.path(&format!("items[{}]", self.items));
        self.items += 1;
        match serde_json::from_str::<Head>(json.get()) {
            Ok(head) if head.kind.is_empty() => self.untyped.push((path, json)),
            Ok(head) => self.object(&path, Kind::new(&head.api_version, &head.kind), json.get()),
            Err(_) => self.problems.error(&path, "not a Kubernetes object", FIX),
        }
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
        let item_kind = kind.strip_suffix("List").unwrap_or_default();
        for (path, json) in std::mem::take(&mut self.untyped) {
            self.object(&path, Kind::new(&api_version, item_kind), json.get());
        }
        if let Some(header) = rest.remove("reseat")
            && is_list
        {
            self.header(header);
        }
        if !is_list && kind != "List" {
            self.object(
                &self.path(""),
                Kind::new(&api_version, &kind),
                &Value::Object(rest).to_string(),
            );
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

    fn object(&mut self, path: &str, kind: Kind, json: &str) {
        if kind.kind.is_empty() || kind.api_version.is_empty() {
            return self.problems.error(
                path,
                "has no apiVersion or no kind",
                "give Kubernetes objects, as `kubectl get -o yaml` prints them",
            );
        }
        if kind.kind == "DeschedulerPolicy" {
            return self.problems.error(
                path,
                "this is a policy, not a cluster",
                "pass it as --policy",
            );
        }
        if let Some(meant) = Native::misspelt_as(&kind).map(Native::names) {
            let fix = format!(
                "write `apiVersion: {}` and `kind: {}`",
                meant.api_version, meant.kind
            );
            return self
                .problems
                .error(path, format!("Kubernetes has no kind {kind}"), fix);
        }
        if stream::too_deep(json) {
            return self.problems.error(
                path,
                format!("nested deeper than the limit of {MAX_DEPTH} levels"),
                FIX,
            );
        }
        let Some(reducer) = self
            .reducers
            .entry(kind.clone())
            .or_insert_with(|| Reducer::new(&kind, self.needs))
        else {
            return;
        };
        match reducer.reduce(json) {
            Ok((key, reduced)) => {
                let kind = match Native::of(&kind) {
                    Some(native) if reduced.extract.is_none() => native.kind(),
                    _ => kind,
                };
                self.keep(path, &kind, key, reduced);
            }
            Err(FieldFault { path: field, cause }) => {
                let whole = serde_json::from_str::<Value>(json).unwrap_or_default();
                let name = whole["metadata"]["name"]
                    .as_str()
                    .unwrap_or("without a name");
                self.problems.error(
                    &join(path, &field),
                    format!("{cause} (in {} {name})", kind.kind),
                    FIX,
                );
            }
        }
    }

    fn keep(&mut self, path: &str, kind: &Kind, key: Key, reduced: Reduced) {
        let objects = self.store.kind_mut(kind);
        let Some(earlier) = objects
            .insert(key.clone(), reduced.clone())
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
                    objects.insert(key.clone(), earlier);
                }
                self.reused_names.insert(key);
            }
            _ => {
                let cause = format!("{} {key} appears twice, with different contents", kind.kind);
                self.problems.error(path, cause, "keep one");
            }
        }
    }
}
