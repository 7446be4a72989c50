//! Keeps the open moves in a ConfigMap, which exists only while there are some.

use std::time::Duration;

use k8s_openapi::api::core::v1::ConfigMap;
use reseat_engine::{
    object::Key,
    record::{OpenMove, OpenMoves, UnreadableHistory},
};
use serde::de::IgnoredAny;
use serde_json::json;

use crate::{
    Api, Failure, WriteError, Writer,
    api::REQUEST_TIMEOUT,
    journal::MANAGED_BY,
    request::{Endpoint, rule},
};

const KEY: &str = "moves.json";

/// Why no move may start. Only a `Request` may pass by itself.
#[derive(Debug, thiserror::Error)]
pub enum JournalError {
    /// A permission is missing.
    #[error(
        "reseat may not use it; in its namespace {}",
        rule("", "configmaps", "get, create, update, delete")
    )]
    Forbidden,
    /// It is left as it is.
    #[error("{0}; `reseat undo-moves` removes it")]
    Unreadable(#[from] UnreadableHistory),
    /// Its moves are known now, and the write can be tried again.
    #[error("another process has written it")]
    Conflict,
    /// The request was halted, or has failed.
    #[error(transparent)]
    Request(WriteError),
}

impl From<WriteError> for JournalError {
    fn from(error: WriteError) -> Self {
        match error.code() {
            Some(403) => Self::Forbidden,
            _ => Self::Request(error),
        }
    }
}

impl From<Failure> for JournalError {
    fn from(failure: Failure) -> Self {
        WriteError::from(failure).into()
    }
}

/// The open moves, and the ConfigMap that they are stored in.
pub struct MoveJournal {
    /// [`Self::store`] writes them.
    pub moves: Vec<OpenMove>,
    /// The ConfigMap's namespace and name.
    pub key: Key,
    api: Api,
    /// What the ConfigMap held when last read or written.
    stored: Vec<OpenMove>,
    /// `None` while there is no ConfigMap.
    version: Option<String>,
}

impl MoveJournal {
    /// The namespace and name of the journal that goes with a history.
    pub fn key_beside(namespace: &str, history: &str) -> Key {
        Key::new(
            namespace,
            &format!(
                "{}-moves",
                history.strip_suffix("-history").unwrap_or(history)
            ),
        )
    }

    /// Empty until it is loaded.
    pub fn new(api: &Api, key: Key) -> Self {
        Self {
            moves: Vec::new(),
            key,
            api: api.clone(),
            stored: Vec::new(),
            version: None,
        }
    }

    /// Drops all that it knows, as when another process takes over.
    pub fn forget(&mut self) {
        *self = Self::new(&self.api, self.key.clone());
    }

    fn endpoint(&self) -> Endpoint {
        Endpoint::new("v1", "configmaps", Some(&self.key.namespace))
    }

    /// Takes in the moves that others have begun, and drops those that they have ended.
    pub async fn load(&mut self) -> Result<(), JournalError> {
        self.api.wait_for_rate_limit().await;
        self.load_within(REQUEST_TIMEOUT).await
    }

    /// As [`Self::load`], outside the rate limit, for a caller that the API server itself waits for.
    pub async fn load_within(&mut self, limit: Duration) -> Result<(), JournalError> {
        let (theirs, version) = match self
            .api
            .exchange(self.endpoint().get(&self.key.name)?, limit)
            .await
        {
            Err(failure) if failure.code() == Some(404) => (Vec::new(), None),
            reply => {
                let map: ConfigMap =
                    serde_json::from_slice(&reply?).map_err(Failure::unanswered)?;
                let json = map.data.as_ref().and_then(|data| data.get(KEY));
                (
                    OpenMoves::parse(json.map_or("", String::as_str))?.moves,
                    map.metadata.resource_version,
                )
            }
        };
        // What this process has changed since stands. Of all else, the stored state does.
        let is_changed = |uid: &str| {
            self.moves.iter().find(|open| *open.uid == *uid)
                != self.stored.iter().find(|open| *open.uid == *uid)
        };
        let ours = self.moves.iter().filter(|open| is_changed(&open.uid));
        self.moves = theirs
            .iter()
            .filter(|open| !is_changed(&open.uid))
            .chain(ours)
            .cloned()
            .collect();
        self.stored = theirs;
        self.version = version;
        Ok(())
    }

    /// Writes the moves if they have changed. It never writes over another's.
    pub async fn store(&mut self, writer: &Writer) -> Result<(), JournalError> {
        if self.moves == self.stored {
            return Ok(());
        }
        match self.write(writer).await {
            Ok(version) => {
                self.version = version;
                self.stored = self.moves.clone();
                Ok(())
            }
            Err(error)
                if error.code() == Some(409)
                    || (error.code() == Some(404) && self.version.is_some()) =>
            {
                self.load().await?;
                Err(JournalError::Conflict)
            }
            Err(error) => Err(error.into()),
        }
    }

    async fn write(&self, writer: &Writer) -> Result<Option<String>, WriteError> {
        let name = &*self.key.name;
        if self.moves.is_empty() {
            writer
                .write::<IgnoredAny>(self.endpoint().delete(name, self.version.clone())?)
                .await?;
            return Ok(None);
        }
        let moves = OpenMoves {
            version: OpenMoves::VERSION,
            moves: self.moves.clone(),
        };
        let map = json!({
            "metadata": {"name": name, "resourceVersion": self.version, "labels": {MANAGED_BY.0: MANAGED_BY.1}},
            "data": {KEY: serde_json::to_string(&moves).map_err(Failure::unanswered)?},
        });
        let request = match self.version {
            Some(_) => self.endpoint().replace(name, &map),
            None => self.endpoint().create(&map),
        };
        Ok(writer
            .write::<ConfigMap>(request?)
            .await?
            .metadata
            .resource_version)
    }

    /// Removes the ConfigMap, whatever it holds.
    pub async fn remove(&self, writer: &Writer) -> Result<(), WriteError> {
        writer.delete(&self.endpoint(), &self.key.name).await
    }
}
