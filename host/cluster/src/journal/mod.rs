//! Keeps the history in a ConfigMap, so that it outlives a kill, a leader and a CronJob's pod.

mod contents;

use contents::Found;
pub(crate) use contents::HISTORY_KEY;
pub use contents::Records;
use k8s_openapi::api::core::v1::ConfigMap;
use reseat_engine::record::UnreadableHistory;

use crate::{
    Api, Failure, WriteError, Writer,
    request::{Endpoint, rule},
};

/// Of the ConfigMap.
pub const DEFAULT_NAME: &str = "reseat-history";
/// The label of every object that reseat creates, and its value.
pub(crate) const MANAGED_BY: (&str, &str) = ("app.kubernetes.io/managed-by", "reseat");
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
    #[error("it has no key {HISTORY_KEY}, and is left as it is; delete it to start a new one")]
    NoKey,
    #[error("{0}, and is left as it is; delete it to start a new one")]
    Unreadable(UnreadableHistory),
    #[error("it could not be written: {0}")]
    Refused(Failure),
}

/// The history, and the ConfigMap that it is stored in.
pub struct Journal {
    /// All that this process knows. [`Self::store`] writes it.
    pub records: Records,
    api: Api,
    namespace: String,
    name: String,
    /// What the ConfigMap held when last read or written. Changes on either side are merged against it.
    base: Records,
    /// False if the stored chronicle cannot be read, and so is left as it is.
    owns_chronicle: bool,
    /// The ConfigMap to write over, which has no name if there is none yet. `None` while unusable.
    config_map: Option<ConfigMap>,
    /// Why the history lives in memory only, until a write succeeds or nothing is left to write.
    unusable: Option<String>,
}

impl Journal {
    /// Empty until it is loaded.
    pub fn new(api: &Api, namespace: &str, name: &str) -> Self {
        Self {
            records: Records::default(),
            owns_chronicle: true,
            api: api.clone(),
            namespace: namespace.into(),
            name: name.into(),
            base: Records::default(),
            config_map: None,
            unusable: None,
        }
    }

    /// False while the history lives only in memory.
    pub fn is_stored(&self) -> bool {
        self.unusable.is_none()
    }

    /// Why that is, if it is.
    pub fn unusable(&self) -> Option<&str> {
        self.unusable.as_deref()
    }

    /// Whether the ConfigMap was there, and could be used, when last read or written.
    pub fn exists(&self) -> bool {
        self.config_map
            .as_ref()
            .is_some_and(|map| map.metadata.name.is_some())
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
            Ok(map) if self.config_map.as_ref() == Some(&map) => return Ok(()),
            Ok(map) => self.parse(&map).map(|records| (map, records)),
            Err(failure) if failure.code() == Some(404) => {
                self.owns_chronicle = true;
                Ok((ConfigMap::default(), Records::default()))
            }
            Err(failure) if failure.code() == Some(403) => Err(Unusable::Forbidden),
            Err(failure) => return Err(failure),
        };
        match found {
            Ok((map, stored)) => {
                self.records.merge(&self.base, &stored);
                if self.records == stored {
                    self.unusable = None;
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
        intend: impl Fn(&mut Records),
    ) -> Result<(), WriteError> {
        let mut conflicts = 0;
        while let Some(map) = self.config_map.clone() {
            let exists = map.metadata.name.is_some();
            let mut records = self.records.clone();
            intend(&mut records);
            records.history.shrink_to_fit(now);
            match self.write(writer, map, records).await {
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
        mut records: Records,
    ) -> Result<(), WriteError> {
        if !self.owns_chronicle {
            records.chronicle = self.base.chronicle.clone();
        }
        if records != self.base {
            let exists = map.metadata.name.replace(self.name.clone()).is_some();
            map.metadata
                .labels
                .get_or_insert_default()
                .insert(MANAGED_BY.0.into(), MANAGED_BY.1.into());
            records
                .write_history(&mut map)
                .map_err(Failure::unanswered)?;
            let episodes = records.chronicle.episodes.len();
            if self.owns_chronicle {
                records
                    .write_chronicle(&mut map, &self.base.chronicle)
                    .map_err(Failure::unanswered)?;
            }
            let request = if exists {
                self.endpoint().replace(&self.name, &map)
            } else {
                self.endpoint().create(&map)
            };
            self.config_map = Some(writer.write(request?).await?);
            self.records
                .chronicle
                .drop_oldest(episodes - records.chronicle.episodes.len());
            self.base = records;
        }
        self.unusable = None;
        Ok(())
    }

    fn parse(&mut self, map: &ConfigMap) -> Result<Records, Unusable> {
        let Found {
            records,
            unreadable_chronicle,
        } = contents::read(map)
            .ok_or(Unusable::NoKey)?
            .map_err(Unusable::Unreadable)?;
        if let Some(why) = &unreadable_chronicle
            && self.owns_chronicle
        {
            tracing::warn!(
                "ConfigMap {}/{}: its chronicle of evictions is left as it is, since {why}",
                self.namespace,
                self.name
            );
        }
        self.owns_chronicle = unreadable_chronicle.is_none();
        Ok(records)
    }

    fn keep_in_memory(&mut self, why: &Unusable) {
        let why = why.to_string();
        if self.unusable.as_ref() != Some(&why) {
            tracing::warn!(
                "keeping the history in memory only. ConfigMap {}/{}: {why}",
                self.namespace,
                self.name
            );
        }
        self.unusable = Some(why);
        self.config_map = None;
    }
}
