//! The journal: a ConfigMap that has the open moves, and exists only while there are some.

use std::{sync::Arc, time::Duration};

use k8s_openapi::api::core::v1::ConfigMap;
use reseat_engine::{
    object::Key,
    record::{History, OpenMoves, Record, UnreadableHistory},
};
use serde::de::IgnoredAny;
use serde_json::json;

use super::contents::MANAGED_BY;
use crate::{
    Api, Failure, WriteError, Writer,
    request::{Endpoint, rule},
};

const KEY: &str = "moves.json";

/// Why no move may start. Only a `Request` may pass by itself.
#[derive(Clone, Debug, thiserror::Error)]
pub enum JournalError {
    /// A permission is missing.
    #[error(
        "reseat may not use it; in its namespace {}",
        rule("", "configmaps", "get, create, update, delete")
    )]
    Forbidden,
    /// It is left as it is.
    #[error("{0}; `reseat undo-moves` removes it")]
    Unreadable(Arc<UnreadableHistory>),
    /// The request was halted, or has failed.
    #[error(transparent)]
    Request(WriteError),
}

impl<E: Into<WriteError>> From<E> for JournalError {
    fn from(error: E) -> Self {
        match error.into() {
            error if error.code() == Some(403) => Self::Forbidden,
            error => Self::Request(error),
        }
    }
}

/// The moves, and the ConfigMap's version if there is one.
type Contents = (Vec<Record>, Option<String>);

/// One installation's journal.
pub struct MoveStore {
    /// The ConfigMap's namespace and name.
    pub key: Key,
    /// Why it could not be read the last time.
    pub unreadable: Option<JournalError>,
    api: Api,
    /// What it held when last read or written.
    pub(super) stored: Vec<Record>,
    version: Option<String>,
}

fn parse(read: Result<ConfigMap, Failure>) -> Result<Contents, JournalError> {
    if matches!(&read, Err(failure) if failure.code() == Some(404)) {
        return Ok(Contents::default());
    }
    let map = read?;
    let json = map.data.as_ref().and_then(|data| data.get(KEY));
    let moves = OpenMoves::parse(json.map_or("", String::as_str));
    let moves = moves.map_err(|why| JournalError::Unreadable(why.into()))?;
    Ok((moves, map.metadata.resource_version))
}

impl MoveStore {
    /// The namespace and name of the journal that goes with a history.
    pub fn key_beside(namespace: &str, history: &str) -> Key {
        let stem = history.strip_suffix("-history").unwrap_or(history);
        Key::new(namespace, &format!("{stem}-moves"))
    }

    /// Empty until it is loaded.
    pub fn new(api: &Api, key: Key) -> Self {
        Self {
            key,
            unreadable: None,
            api: api.clone(),
            stored: Vec::new(),
            version: None,
        }
    }

    fn endpoint(&self) -> Endpoint {
        Endpoint::new("v1", "configmaps", Some(&self.key.namespace))
    }

    /// The stored moves, outside the rate limit, for a caller that the API server itself waits for.
    pub async fn peek(&self, limit: Duration) -> Result<Vec<Record>, JournalError> {
        let reply = self
            .api
            .exchange(self.endpoint().get(&self.key.name)?, limit)
            .await;
        let read =
            reply.and_then(|bytes| serde_json::from_slice(&bytes).map_err(Failure::unanswered));
        Ok(parse(read)?.0)
    }

    pub(super) async fn fetch(&self) -> Result<Result<Contents, JournalError>, Failure> {
        match parse(self.api.read(self.endpoint().get(&self.key.name)?).await) {
            Err(JournalError::Request(WriteError::Failed(failure))) => Err(failure),
            fetched => Ok(fetched),
        }
    }

    /// Takes what was fetched as stored.
    pub(super) fn accept(&mut self, fetched: Result<Contents, JournalError>) {
        self.unreadable = fetched
            .map(|contents| (self.stored, self.version) = contents)
            .err();
    }

    pub(super) async fn write(
        &mut self,
        writer: &Writer,
        evictions: Vec<Record>,
    ) -> Result<(), JournalError> {
        if evictions == self.stored {
            return Ok(());
        }
        self.unreadable.clone().map_or(Ok(()), Err)?;
        let name = &*self.key.name;
        let moves = OpenMoves {
            version: History::VERSION,
            evictions,
        };
        self.version = if moves.evictions.is_empty() {
            let request = self.endpoint().delete(name, self.version.clone())?;
            writer.write::<IgnoredAny>(request).await?;
            None
        } else {
            let map = json!({
                "metadata": {"name": name, "resourceVersion": self.version, "labels": {MANAGED_BY.0: MANAGED_BY.1}},
                "data": {KEY: serde_json::to_string(&moves).map_err(Failure::unanswered)?},
            });
            let request = match self.version {
                Some(_) => self.endpoint().replace(name, &map),
                None => self.endpoint().create(&map),
            };
            writer
                .write::<ConfigMap>(request?)
                .await?
                .metadata
                .resource_version
        };
        self.stored = moves.evictions;
        Ok(())
    }

    /// Removes the ConfigMap, whatever it holds.
    pub async fn remove(&self, writer: &Writer) -> Result<(), WriteError> {
        writer.delete(&self.endpoint(), &self.key.name).await
    }
}
