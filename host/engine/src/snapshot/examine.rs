//! Judges one object of a file by itself, so that several can be at a time.

use std::{borrow::Cow, fmt};

use foldhash::HashMap;
use serde::{
    Deserializer,
    de::{self, IgnoredAny, MapAccess},
};
use serde_json::Value;

use crate::object::{Encoded, FieldFault, Key, Kind, Native, Reduced, Reducer, needs::Needs};

pub(super) const FIX: &str = "fix it, or take a new snapshot with `reseat snapshot`";

/// What an object of a file turns out to be.
pub(super) enum Finding {
    /// With the kind to store it under.
    Kept(Kind, Key, Reduced),
    /// Of a kind that nobody reads.
    Unread,
    /// An item of a typed list such as PodList, whose kind is known once the list ends.
    Untyped(String),
    /// With its fix.
    Faulty(FieldFault, String),
}

fn faulty(cause: impl ToString, fix: impl ToString) -> Finding {
    Finding::Faulty(FieldFault::anywhere(cause), fix.to_string())
}

/// Reads an object only as far as its `apiVersion` and `kind`, which nearly always come first.
#[derive(Default)]
struct Head {
    api_version: Option<String>,
    kind: Option<String>,
}

impl Head {
    fn is_whole(&self) -> bool {
        self.api_version.is_some() && self.kind.is_some()
    }
}

impl<'de> de::Visitor<'de> for &mut Head {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a Kubernetes object")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<(), A::Error> {
        while !self.is_whole()
            && let Some(key) = map.next_key::<Cow<'_, str>>()?
        {
            match &*key {
                "apiVersion" => self.api_version = Some(map.next_value()?),
                "kind" => self.kind = Some(map.next_value()?),
                _ => {
                    map.next_value::<IgnoredAny>()?;
                }
            }
        }
        Ok(())
    }
}

/// Reads only what has `items`.
#[derive(serde::Deserialize)]
struct Nested {
    #[serde(rename = "items", alias = "Items")]
    _items: IgnoredAny,
}

pub(super) struct Examiner<'a> {
    needs: &'a Needs,
    reducers: HashMap<Kind, Option<Reducer>>,
}

impl<'a> Examiner<'a> {
    pub fn new(needs: &'a Needs) -> Self {
        Self {
            needs,
            reducers: HashMap::default(),
        }
    }

    /// For an element of `items`.
    pub fn item(&mut self, json: String) -> Finding {
        let mut head = Head::default();
        // Stopping early is an error to the parser.
        let read = serde_json::Deserializer::from_str(&json).deserialize_map(&mut head);
        if let Err(error) = read
            && !head.is_whole()
        {
            return faulty(format!("not a Kubernetes object: {error}"), FIX);
        }
        match head.kind {
            Some(kind) if !kind.is_empty() => self.object(
                Kind {
                    api_version: head.api_version.unwrap_or_default(),
                    kind,
                },
                &json,
            ),
            _ if json.contains("metadata") => Finding::Untyped(json),
            _ => faulty(
                "not a Kubernetes object: it has no kind and no metadata",
                FIX,
            ),
        }
    }

    /// For an object whose kind is known.
    pub fn object(&mut self, kind: Kind, json: &str) -> Finding {
        if kind.kind.is_empty() || kind.api_version.is_empty() {
            return faulty(
                "has no apiVersion or no kind",
                "give Kubernetes objects, as `kubectl get -o yaml` prints them",
            );
        }
        if kind.kind == "DeschedulerPolicy" {
            return faulty("this is a policy, not a cluster", "pass it as --policy");
        }
        if kind.kind.ends_with("List") && serde_json::from_str::<Nested>(json).is_ok() {
            return faulty(
                "this is a list inside a list",
                "put its items in the outer one, or each list in a document of its own",
            );
        }
        if let Some(meant) = Native::misspelt_as(&kind).map(Native::names) {
            let fix = format!(
                "write `apiVersion: {}` and `kind: {}`",
                meant.api_version, meant.kind
            );
            return faulty(format!("Kubernetes has no kind {kind}"), fix);
        }
        let reducer = self
            .reducers
            .entry(kind.clone())
            .or_insert_with(|| Reducer::new(&kind, self.needs));
        let Some(reducer) = reducer else {
            // A stray quote in it may have swallowed other objects.
            return serde_json::from_str::<IgnoredAny>(json)
                .map_or_else(|error| faulty(error, FIX), |_| Finding::Unread);
        };
        match reducer.reduce(Encoded::Json(json)) {
            Ok((key, reduced)) => match Native::of(&kind) {
                Some(native) if reduced.extract.is_none() => {
                    Finding::Kept(native.kind(), key, reduced)
                }
                _ => Finding::Kept(kind, key, reduced),
            },
            Err(FieldFault { path, cause }) => {
                let whole = serde_json::from_str::<Value>(json).unwrap_or_default();
                let name = whole["metadata"]["name"]
                    .as_str()
                    .unwrap_or("without a name");
                Finding::Faulty(
                    FieldFault {
                        path,
                        cause: format!("{cause} (in {} {name})", kind.kind),
                    },
                    FIX.into(),
                )
            }
        }
    }
}
