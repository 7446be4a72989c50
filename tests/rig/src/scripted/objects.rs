//! The scripted server's store, and its watches.

use std::collections::BTreeMap;

use serde_json::{Value, json};
use tokio::{sync::mpsc, time::Instant};

use super::nodes::{Quirks, is_ready};
use crate::generate::objects::{resource_of, with};

struct Event {
    resource: String,
    version: u64,
    line: String,
}

struct Watch {
    resource: String,
    after: u64,
    lines: mpsc::UnboundedSender<String>,
}

/// Objects by resource and `namespace/name`, or by name alone if they have no namespace.
#[derive(Default)]
pub struct Objects {
    /// Each pod that the Eviction API has taken, as it was, and when.
    pub evicted: Vec<(Value, Instant)>,
    /// Each pod that a ReplicaSet or the garbage collector has deleted, as it was.
    pub deleted: Vec<Value>,
    /// For each `app` that a test has put here, the fewest Ready pods that it has had since.
    pub least_ready: BTreeMap<String, usize>,
    /// For a running cluster.
    pub quirks: Quirks,
    /// While it is set, the watches hold their events back.
    lagging: Option<Vec<(mpsc::UnboundedSender<String>, String)>>,
    /// What the watch cache has, if it no longer follows.
    stalled: Option<Box<Self>>,
    stored: BTreeMap<(String, String), Value>,
    version: u64,
    events: Vec<Event>,
    watches: Vec<Watch>,
}

pub(super) fn key(namespace: Option<&str>, name: &str) -> String {
    namespace.map_or(name.into(), |namespace| format!("{namespace}/{name}"))
}

impl Objects {
    /// One object, such as `get("pods", "shop/web-0")`.
    pub fn get(&self, resource: &str, key: &str) -> Option<&Value> {
        self.stored.get(&(resource.into(), key.into()))
    }

    /// In name order.
    pub fn all<'a>(&'a self, resource: &'a str) -> impl Iterator<Item = &'a Value> {
        self.stored
            .iter()
            .filter(move |((of, _), _)| of == resource)
            .map(|(_, object)| object)
    }

    /// Creates or replaces an object, and returns it with its new version.
    pub fn put(&mut self, object: Value) -> Value {
        self.put_in(&resource_of(&object), object)
    }

    pub(super) fn put_in(&mut self, resource: &str, object: Value) -> Value {
        let object = self.announce(resource, "MODIFIED", object);
        let metadata = &object["metadata"];
        let key = key(
            metadata["namespace"].as_str(),
            metadata["name"].as_str().unwrap_or_default(),
        );
        self.stored.insert((resource.into(), key), object.clone());
        self.count_ready(&object);
        object
    }

    /// The app's Ready pods.
    pub fn ready(&self, app: &str) -> usize {
        self.all("pods")
            .filter(|pod| pod["metadata"]["labels"]["app"] == app && is_ready(pod))
            .count()
    }

    fn count_ready(&mut self, changed: &Value) {
        let app = changed["metadata"]["labels"]["app"]
            .as_str()
            .unwrap_or_default();
        if let Some(least) = self.least_ready.get(app) {
            self.least_ready
                .insert(app.into(), self.ready(app).min(*least));
        }
    }

    /// Has the watches hold back their events, or deliver them all.
    pub fn lag(&mut self, lags: bool) {
        for (watch, line) in std::mem::replace(&mut self.lagging, lags.then(Vec::new))
            .into_iter()
            .flatten()
        {
            // The watch may have ended.
            let _ = watch.send(line);
        }
    }

    /// From now on, a list of any version and a watch from this one show no later change.
    pub fn stall_cache(&mut self) {
        self.stalled = Some(Box::new(Self {
            stored: self.stored.clone(),
            version: self.version,
            ..Self::default()
        }));
    }

    /// Has later requests see every change again.
    pub fn resume_cache(&mut self) {
        self.stalled = None;
    }

    /// What answers a request for this version.
    pub(super) fn as_of(&mut self, version: Option<u64>) -> &mut Self {
        let is_stalled = |cache: &Self| version.is_some_and(|own| own <= cache.version);
        match self.stalled.as_deref().is_some_and(is_stalled) {
            true => self.stalled.get_or_insert_default(),
            false => self,
        }
    }

    /// Applies a merge patch, if the object exists.
    pub fn patch(&mut self, resource: &str, key: &str, patch: Value) -> Option<Value> {
        let patched = with(self.get(resource, key)?.clone(), patch);
        Some(self.put_in(resource, patched))
    }

    /// Deletes an object at once, if it exists.
    pub fn remove(&mut self, resource: &str, key: &str) {
        if let Some(object) = self.stored.remove(&(resource.into(), key.into())) {
            self.count_ready(&object);
            self.announce(resource, "DELETED", object);
        }
    }

    /// Ends every watch, as a server does that shuts down.
    pub fn end_watches(&mut self) {
        self.watches.clear();
    }

    /// Goes back to an earlier version with these objects, as after a restore of etcd.
    pub fn restore(&mut self, objects: impl IntoIterator<Item = Value>) {
        *self = Self::default();
        for object in objects {
            self.put(object);
        }
    }

    pub(super) fn version(&self) -> u64 {
        self.version
    }

    fn announce(&mut self, resource: &str, change: &str, mut object: Value) -> Value {
        self.version += 1;
        object["metadata"]["resourceVersion"] = self.version.to_string().into();
        let line = format!("{}\n", json!({"type": change, "object": object}));
        let version = self.version;
        self.watches.retain(|watch| match &mut self.lagging {
            _ if watch.resource != resource || version <= watch.after => true,
            Some(held) => {
                held.push((watch.lines.clone(), line.clone()));
                true
            }
            None => watch.lines.send(line.clone()).is_ok(),
        });
        self.events.push(Event {
            resource: resource.into(),
            version,
            line,
        });
        object
    }

    /// The events after a version. If that is in the future, there are none until it is reached.
    pub(super) fn watch(&mut self, resource: &str, after: u64) -> mpsc::UnboundedReceiver<String> {
        let (lines, receiver) = mpsc::unbounded_channel();
        for event in self
            .events
            .iter()
            .filter(|event| event.resource == resource && event.version > after)
        {
            // The receiver is still here.
            let _ = lines.send(event.line.clone());
        }
        self.watches.push(Watch {
            resource: resource.into(),
            after,
            lines,
        });
        receiver
    }
}
