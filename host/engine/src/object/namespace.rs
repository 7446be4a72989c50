//! What is kept of a namespace.

use serde::Deserialize;

use super::{
    annotation,
    meta::{Meta, Wire},
};
use crate::base::{pointer, selector::Labels, text::Text};

/// What selectors, the pause and the windows read of a namespace.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Namespace {
    /// What a `namespaceSelector` matches.
    pub labels: Labels,
    /// Whether it has the annotation [`annotation::PAUSED`].
    pub paused: bool,
    /// The value of [`annotation::WINDOWS`]. Mostly empty.
    pub windows: Text,
    /// Whether its deletion has begun. The API server then refuses every eviction in it.
    pub terminating: bool,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct WireNamespace<'a> {
    #[serde(borrow)]
    metadata: Meta<'a>,
    status: Status,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Status {
    phase: Text,
}

pub(super) fn kept() -> Vec<String> {
    vec![
        "/metadata/labels".into(),
        "/metadata/deletionTimestamp".into(),
        "/status/phase".into(),
        pointer::annotation(annotation::PAUSED),
        pointer::annotation(annotation::WINDOWS),
    ]
}

impl Wire for WireNamespace<'_> {
    type Reduced = Namespace;

    fn metadata(&self) -> &Meta<'_> {
        &self.metadata
    }

    fn reduce(self) -> Namespace {
        // When in doubt, evict nothing: any value but "false" pauses.
        let pause = self.metadata.annotation(annotation::PAUSED);
        let paused = pause.is_some_and(|value| !value.eq_ignore_ascii_case("false"));
        Namespace {
            windows: self
                .metadata
                .annotation(annotation::WINDOWS)
                .unwrap_or_default(),
            labels: self.metadata.labels,
            paused,
            terminating: self.metadata.deletion_timestamp.is_some()
                || self.status.phase == "Terminating",
        }
    }
}
