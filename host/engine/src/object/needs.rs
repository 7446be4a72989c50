//! What a snapshot must hold beyond the basics, and what a policy lets a plugin read.

use std::{collections::BTreeSet, fmt};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Kind;
use crate::base::pointer;

/// Data beyond the basics.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Needs {
    /// JSON Pointers into every pod.
    pub pod_fields: BTreeSet<String>,
    /// JSON Pointers into every node.
    pub node_fields: BTreeSet<String>,
    /// Cuts of every pod.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub pod_views: BTreeSet<View>,
    /// Cuts of every node.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub node_views: BTreeSet<View>,
    /// Keys of pod annotations.
    pub pod_annotations: BTreeSet<String>,
    /// Parts of other kinds.
    pub objects: BTreeSet<ObjectNeed>,
    /// Whether metrics.k8s.io is read.
    pub measured_usage: bool,
    /// Whether usage is read from whatever source there is, for a forecast.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub expected_usage: bool,
    /// Instant queries for Prometheus.
    pub queries: BTreeSet<String>,
    /// Whether a plugin keeps a store. Every snapshot has those, and the evictions.
    #[serde(skip)]
    pub store: bool,
    /// Whether a plugin reads a workload's past evictions.
    #[serde(skip)]
    pub past_evictions: bool,
}

/// All that a plugin can see of a Secret. kubectl copies its data into an annotation.
pub const SECRET_METADATA: [&str; 8] = [
    "/metadata/name",
    "/metadata/namespace",
    "/metadata/uid",
    "/metadata/resourceVersion",
    "/metadata/creationTimestamp",
    "/metadata/deletionTimestamp",
    "/metadata/labels",
    "/metadata/ownerReferences",
];

/// An object in its own shape, cut down to these JSON Pointers.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct View(pub BTreeSet<String>);

impl View {
    /// What it is kept under among an object's fields. No pointer starts so.
    pub fn key(&self) -> String {
        format!("{:?}", self.0)
    }
}

impl fmt::Display for View {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&Vec::from_iter(self.0.iter().map(String::as_str)).join(", "))
    }
}

/// Parts of every object of one kind.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct ObjectNeed {
    /// Whose objects are wanted.
    #[serde(flatten)]
    pub kind: Kind,
    /// The parts, as JSON Pointers.
    pub pointers: BTreeSet<String>,
}

impl ObjectNeed {
    fn is_of_secrets(&self) -> bool {
        self.kind.kind.eq_ignore_ascii_case("Secret")
    }

    /// Whether it asks for more of a Secret than [`SECRET_METADATA`].
    pub fn reaches_into_secrets(&self) -> bool {
        let is_open = |wanted: &String| {
            SECRET_METADATA.iter().any(|open| {
                let below = wanted.strip_prefix(open);
                below.is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
            })
        };
        self.is_of_secrets() && !self.pointers.iter().all(is_open)
    }
}

/// One request of a plugin.
#[derive(Clone, Copy, Debug)]
pub enum Need<'a> {
    /// A JSON Pointer into every pod.
    PodField(&'a str),
    /// A JSON Pointer into every node.
    NodeField(&'a str),
    /// A cut of every pod.
    PodView(&'a View),
    /// A cut of every node.
    NodeView(&'a View),
    /// The key of a pod annotation.
    PodAnnotation(&'a str),
    /// Parts of another kind.
    Objects(&'a ObjectNeed),
    /// Usage from metrics.k8s.io.
    MeasuredUsage,
    /// A forecast of usage, if there is a source for one.
    ExpectedUsage,
    /// An instant query for Prometheus.
    Query(&'a str),
    /// The plugin's own store.
    Store,
    /// The past evictions of workloads.
    PastEvictions,
}

impl fmt::Display for Need<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::PodField(pointer) => write!(f, "the pod field {pointer}"),
            Self::NodeField(pointer) => write!(f, "the node field {pointer}"),
            Self::PodView(view) => write!(f, "the pod fields {view}"),
            Self::NodeView(view) => write!(f, "the node fields {view}"),
            Self::PodAnnotation(key) => write!(f, "the pod annotation {key}"),
            Self::Objects(need) => write!(f, "{} objects", need.kind),
            Self::MeasuredUsage => write!(f, "usage from metrics.k8s.io"),
            Self::ExpectedUsage => write!(f, "expected usage"),
            Self::Query(query) => write!(f, "the Prometheus query {query:?}"),
            Self::Store => write!(f, "a store"),
            Self::PastEvictions => write!(f, "the past evictions of workloads"),
        }
    }
}

impl Needs {
    /// Each need on its own.
    pub fn iter(&self) -> impl Iterator<Item = Need<'_>> {
        // Destructured, so that a new kind of need cannot escape grants and snapshot checks.
        let Self {
            pod_fields,
            node_fields,
            pod_views,
            node_views,
            pod_annotations,
            objects,
            measured_usage,
            expected_usage,
            queries,
            store,
            past_evictions,
        } = self;
        (pod_fields.iter().map(|pointer| Need::PodField(pointer)))
            .chain(node_fields.iter().map(|pointer| Need::NodeField(pointer)))
            .chain(pod_views.iter().map(Need::PodView))
            .chain(node_views.iter().map(Need::NodeView))
            .chain(pod_annotations.iter().map(|key| Need::PodAnnotation(key)))
            .chain(objects.iter().map(Need::Objects))
            .chain(measured_usage.then_some(Need::MeasuredUsage))
            .chain(expected_usage.then_some(Need::ExpectedUsage))
            .chain(queries.iter().map(|query| Need::Query(query)))
            .chain(store.then_some(Need::Store))
            .chain(past_evictions.then_some(Need::PastEvictions))
    }

    /// Adding one twice changes nothing.
    pub fn add(&mut self, need: Need<'_>) {
        match need {
            Need::PodField(pointer) => self.pod_fields.insert(pointer.into()),
            Need::NodeField(pointer) => self.node_fields.insert(pointer.into()),
            Need::PodView(view) => self.pod_views.insert(view.clone()),
            Need::NodeView(view) => self.node_views.insert(view.clone()),
            Need::PodAnnotation(key) => self.pod_annotations.insert(key.into()),
            Need::Objects(need) => self.objects.insert(need.clone()),
            Need::MeasuredUsage => std::mem::replace(&mut self.measured_usage, true),
            Need::ExpectedUsage => std::mem::replace(&mut self.expected_usage, true),
            Need::Query(query) => self.queries.insert(query.into()),
            Need::Store => std::mem::replace(&mut self.store, true),
            Need::PastEvictions => std::mem::replace(&mut self.past_evictions, true),
        };
    }

    /// Whether objects are reduced alike for both, so that one cache serves them.
    pub fn can_share_a_cache_with(&self, other: &Self) -> bool {
        let watched = |needs: &Self| Self {
            measured_usage: false,
            expected_usage: false,
            queries: BTreeSet::new(),
            store: false,
            past_evictions: false,
            ..needs.clone()
        };
        watched(self) == watched(other)
    }

    /// Whether a snapshot taken for these needs can answer `need`.
    pub fn covers(&self, need: Need<'_>) -> bool {
        match need {
            Need::PodField(wanted) => any_covers(self.pod_pointers(), wanted),
            Need::NodeField(wanted) => any_covers(self.node_pointers(), wanted),
            Need::PodView(view) => view
                .0
                .iter()
                .all(|wanted| self.covers(Need::PodField(wanted))),
            Need::NodeView(view) => view
                .0
                .iter()
                .all(|wanted| self.covers(Need::NodeField(wanted))),
            Need::PodAnnotation(key) => self.pod_annotations.contains(key),
            Need::Objects(need) => {
                let kept = self.pointers(&need.kind);
                kept.is_some_and(|kept| {
                    need.pointers.iter().all(|wanted| any_covers(&kept, wanted))
                })
            }
            Need::MeasuredUsage => self.measured_usage,
            // A plan does without it, and says so.
            Need::ExpectedUsage => true,
            Need::Query(query) => self.queries.contains(query),
            Need::Store | Need::PastEvictions => true,
        }
    }

    /// Every pointer into pods.
    pub fn pod_pointers(&self) -> impl Iterator<Item = &String> {
        self.pod_fields
            .iter()
            .chain(self.pod_views.iter().flat_map(|view| &view.0))
    }

    /// Every pointer into nodes.
    pub fn node_pointers(&self) -> impl Iterator<Item = &String> {
        self.node_fields
            .iter()
            .chain(self.node_views.iter().flat_map(|view| &view.0))
    }

    /// Whether any pointer may take in this field of an object's `metadata`, `spec` or `status`.
    pub fn reach_into(&self, field: &str) -> bool {
        let of_objects = self.objects.iter().flat_map(|need| &need.pointers);
        let mut pointers = self
            .pod_pointers()
            .chain(self.node_pointers())
            .chain(of_objects);
        pointers.any(|pointer| {
            pointer
                .split('/')
                .nth(2)
                .is_none_or(|second| second == field || second == "*")
        })
    }

    /// Whether nothing of a kind is wanted outside its metadata, so that the rest need not leave the API server.
    pub fn is_only_metadata(&self, kind: &Kind) -> bool {
        let mut wanted = self.pointers(kind).into_iter().flatten();
        wanted.all(|pointer| pointer.starts_with("/metadata/"))
    }

    /// All that is wanted of a kind, its identity included. `None` if nothing is.
    pub fn pointers(&self, kind: &Kind) -> Option<Vec<String>> {
        let mut wanted = self
            .objects
            .iter()
            .filter(|need| need.kind == *kind)
            .peekable();
        wanted.peek()?;
        let identity = ["/metadata/name", "/metadata/namespace"].map(String::from);
        Some(
            wanted
                .flat_map(|need| need.pointers.iter().cloned())
                .chain(identity)
                .collect(),
        )
    }
}

fn any_covers<'a>(pointers: impl IntoIterator<Item = &'a String>, wanted: &str) -> bool {
    pointers
        .into_iter()
        .any(|outer| pointer::covers(outer, wanted))
}

/// What an external plugin may read beyond the basics.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Grants {
    /// JSON Pointers into pods. Each covers everything below it.
    pub pod_fields: Vec<String>,
    /// JSON Pointers into nodes.
    pub node_fields: Vec<String>,
    /// Keys of pod annotations.
    pub pod_annotations: Vec<String>,
    /// Other kinds than Secrets.
    pub objects: Vec<Kind>,
    /// Prometheus queries, to the letter.
    pub queries: Vec<String>,
    /// The names, versions, labels and owners of Secrets, and never their data or annotations.
    pub secret_metadata: bool,
    /// A store of 32 KiB that lasts between cycles.
    pub store: bool,
    /// What reseat has evicted of each workload.
    pub past_evictions: bool,
}

impl Grants {
    /// The line under `grants` that would allow `need`, if it is not allowed yet.
    pub fn missing(&self, need: Need<'_>) -> Option<String> {
        let switch = |is_on: bool, key: &str| (!is_on).then(|| format!("{key}: true"));
        let (granted, key, entry) = match need {
            Need::Store => return switch(self.store, "store"),
            Need::PastEvictions => return switch(self.past_evictions, "pastEvictions"),
            Need::Objects(objects) if objects.is_of_secrets() => {
                return switch(self.secret_metadata, "secretMetadata");
            }
            Need::PodField(wanted) => (
                any_covers(&self.pod_fields, wanted),
                "podFields",
                format!("{wanted:?}"),
            ),
            Need::NodeField(wanted) => (
                any_covers(&self.node_fields, wanted),
                "nodeFields",
                format!("{wanted:?}"),
            ),
            Need::PodAnnotation(key) => (
                self.pod_annotations.iter().any(|k| k == key),
                "podAnnotations",
                format!("{key:?}"),
            ),
            Need::Objects(ObjectNeed { kind, .. }) => (
                self.objects.contains(kind),
                "objects",
                format!("{{apiVersion: {}, kind: {}}}", kind.api_version, kind.kind),
            ),
            Need::PodView(view) => {
                return view
                    .0
                    .iter()
                    .find_map(|wanted| self.missing(Need::PodField(wanted)));
            }
            Need::NodeView(view) => {
                return view
                    .0
                    .iter()
                    .find_map(|wanted| self.missing(Need::NodeField(wanted)));
            }
            Need::MeasuredUsage | Need::ExpectedUsage => return None,
            Need::Query(query) => (
                self.queries.iter().any(|q| q == query),
                "queries",
                format!("{query:?}"),
            ),
        };
        (!granted).then(|| format!("{key}: [{entry}]"))
    }
}
