//! Keeps the history in a ConfigMap, so that it outlives a kill, a leader and a CronJob's pod.

use k8s_openapi::api::core::v1::ConfigMap;
use reseat_engine::record::{self, History, UnreadableHistory};

use crate::{
    Api, Failure, WriteError, Writer,
    request::{Endpoint, rule},
};

/// Of the ConfigMap.
pub const DEFAULT_NAME: &str = "reseat-history";
const KEY: &str = "history.json";
/// Each one merges what another writer has stored meanwhile.
const MAX_CONFLICTS: usize = 5;

/// Why the history lives in memory only. None of these passes by itself.
#[derive(Debug, thiserror::Error)]
enum Unusable {
    #[error(
        "reseat may not use it; in that namespace {}",
        rule("", "configmaps", "get, create, update")
    )]
    Forbidden,
    #[error("it has no key {KEY}, and is left as it is; delete it to start a new one")]
    NoKey,
    #[error("{0}, and is left as it is; delete it to start a new one")]
    Unreadable(UnreadableHistory),
    #[error("it could not be written: {0}")]
    Refused(Failure),
}

/// The history, and the ConfigMap that it is stored in.
pub struct Journal {
    /// All that this process knows. [`Self::store`] writes it.
    pub history: History,
    api: Api,
    namespace: String,
    name: String,
    /// What the ConfigMap held when last read or written. Changes on either side are merged against it.
    base: History,
    /// The ConfigMap to write over, which has no name if there is none yet. `None` while unusable.
    config_map: Option<ConfigMap>,
    /// What the last warning said, until a write succeeds or nothing is left to write.
    warning: Option<String>,
}

impl Journal {
    /// Empty until it is loaded.
    pub fn new(api: &Api, namespace: &str, name: &str) -> Self {
        Self {
            history: History::default(),
            api: api.clone(),
            namespace: namespace.into(),
            name: name.into(),
            base: History::default(),
            config_map: None,
            warning: None,
        }
    }

    /// False while the history lives only in memory.
    pub fn is_stored(&self) -> bool {
        self.warning.is_none()
    }

    fn endpoint(&self) -> Endpoint {
        Endpoint::new("v1", "configmaps", Some(&self.namespace))
    }

    /// Takes in what others have stored. An error means that the server could not say just now, and
    /// nothing should be evicted without knowing.
    pub async fn load(&mut self) -> Result<(), Failure> {
        let found = match self
            .api
            .read::<ConfigMap>(self.endpoint().get(&self.name)?)
            .await
        {
            Ok(map) => parse(&map).map(|history| (map, history)),
            Err(failure) if failure.code() == Some(404) => {
                Ok((ConfigMap::default(), History::default()))
            }
            Err(failure) if failure.code() == Some(403) => Err(Unusable::Forbidden),
            Err(failure) => return Err(failure),
        };
        match found {
            Ok((map, stored)) => {
                self.history = record::merge(&self.base, &self.history, &stored);
                if self.history == stored {
                    self.warning = None;
                }
                self.base = stored;
                self.config_map = Some(map);
            }
            Err(why) => self.keep_in_memory(&why),
        }
        Ok(())
    }

    /// Writes the history, with whatever `intend` adds to the stored copy alone. It never writes over
    /// another's entries. If the ConfigMap is unusable it warns and succeeds; an error is one that may pass.
    pub async fn store(
        &mut self,
        writer: &Writer,
        now: i64,
        intend: impl Fn(&mut History),
    ) -> Result<(), WriteError> {
        let mut conflicts = 0;
        while let Some(map) = self.config_map.clone() {
            let exists = map.metadata.name.is_some();
            let mut history = self.history.clone();
            intend(&mut history);
            history.shrink_to_fit(now);
            match self.write(writer, map, history).await {
                Err(error)
                    if error.code() == Some(409) || (exists && error.code() == Some(404)) =>
                {
                    conflicts += 1;
                    if conflicts > MAX_CONFLICTS {
                        return Err(error);
                    }
                    self.load().await?;
                }
                Err(error) if error.code() == Some(403) => {
                    self.keep_in_memory(&Unusable::Forbidden)
                }
                Err(WriteError::Failed(failure))
                    if !failure.is_passing() && failure.code() != Some(401) =>
                {
                    self.keep_in_memory(&Unusable::Refused(failure));
                }
                result => return result,
            }
        }
        Ok(())
    }

    async fn write(
        &mut self,
        writer: &Writer,
        mut map: ConfigMap,
        history: History,
    ) -> Result<(), WriteError> {
        if history != self.base {
            let exists = map.metadata.name.replace(self.name.clone()).is_some();
            let json = serde_json::to_string(&history).map_err(Failure::unanswered)?;
            map.metadata
                .labels
                .get_or_insert_default()
                .insert("app.kubernetes.io/managed-by".into(), "reseat".into());
            map.data.get_or_insert_default().insert(KEY.into(), json);
            let request = if exists {
                self.endpoint().replace(&self.name, &map)
            } else {
                self.endpoint().create(&map)
            };
            self.config_map = Some(writer.write(request?).await?);
            self.base = history;
        }
        self.warning = None;
        Ok(())
    }

    fn keep_in_memory(&mut self, why: &Unusable) {
        let warning = format!(
            "keeping the history in memory only. ConfigMap {}/{}: {why}",
            self.namespace, self.name
        );
        if self.warning.as_ref() != Some(&warning) {
            tracing::warn!("{warning}");
        }
        self.warning = Some(warning);
        self.config_map = None;
    }
}

fn parse(map: &ConfigMap) -> Result<History, Unusable> {
    let json = map
        .data
        .as_ref()
        .and_then(|data| data.get(KEY))
        .ok_or(Unusable::NoKey)?;
    History::parse(json).map_err(Unusable::Unreadable)
}
