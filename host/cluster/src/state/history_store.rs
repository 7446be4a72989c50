//! The history's ConfigMap, key by key.

use k8s_openapi::{ByteString, api::core::v1::ConfigMap};
use reseat_engine::{
    object::Key,
    record::{EvictionLog, History, LastCycle, PluginStores, SavingsLog, UnreadableHistory},
};

use super::contents::{MANAGED_BY, State};
use crate::{
    Api, Failure, WriteError, Writer,
    request::{Endpoint, rule},
};

pub(crate) const HISTORY_KEY: &str = "history.json";
const LAST_CYCLE_KEY: &str = "status.json";
const SAVINGS_KEY: &str = "savings.json";
const PLUGIN_STORES_KEY: &str = "plugins.json";
const LOG_KEY: &str = "evictions.json.gz";
/// For all keys together. A ConfigMap may have 1 MiB.
const MAX_BYTES: usize = 1020 << 10;

/// Why the history lives in memory only. None of these passes by itself.
#[derive(Debug, thiserror::Error)]
pub(super) enum Unusable {
    #[error(
        "reseat may not use it; in that namespace {}",
        rule("", "configmaps", "get, create, update")
    )]
    Forbidden,
    #[error("it has no key {HISTORY_KEY}, and is left as it is; delete it to start a new one")]
    NoKey,
    #[error("{0}, and is left as it is; delete it to start a new one")]
    Unreadable(#[from] UnreadableHistory),
    #[error("it could not be written: {0}")]
    Refused(Failure),
}

pub(super) struct HistoryStore {
    api: Api,
    key: Key,
    /// What the ConfigMap held when last read or written.
    pub stored: State,
    /// False if the stored log cannot be read, and so is left as it is.
    owns_log: bool,
    /// The same for the savings.
    owns_savings: bool,
    /// And for the plugins' stores.
    owns_plugin_stores: bool,
    /// The ConfigMap to write over, which has no name if there is none yet. `None` while unusable.
    config_map: Option<ConfigMap>,
    /// Why the history lives in memory only, until a write succeeds or nothing is left to write.
    pub unusable: Option<String>,
}

impl HistoryStore {
    pub fn new(api: &Api, namespace: &str, name: &str) -> Self {
        Self {
            api: api.clone(),
            key: Key::new(namespace, name),
            stored: State::default(),
            owns_log: true,
            owns_savings: true,
            owns_plugin_stores: true,
            config_map: None,
            unusable: None,
        }
    }

    pub fn exists(&self) -> bool {
        (self.config_map.as_ref()).is_some_and(|map| map.metadata.name.is_some())
    }

    /// One that plugins read, if any is.
    pub fn unreadable_part(&self) -> Option<&'static str> {
        match (self.owns_plugin_stores, self.owns_log) {
            (false, _) => Some("plugins.json is damaged or newer"),
            (_, false) => Some("the log of evictions is damaged or newer"),
            _ => None,
        }
    }

    fn endpoint(&self) -> Endpoint {
        Endpoint::new("v1", "configmaps", Some(&self.key.namespace))
    }

    pub async fn fetch(&self) -> Result<Result<ConfigMap, Unusable>, Failure> {
        match self.api.read(self.endpoint().get(&self.key.name)?).await {
            Err(failure) if failure.code() == Some(404) => Ok(Ok(ConfigMap::default())),
            Err(failure) if failure.code() == Some(403) => Ok(Err(Unusable::Forbidden)),
            read => read.map(Ok),
        }
    }

    /// Takes what was fetched as stored.
    pub fn accept(&mut self, fetched: Result<ConfigMap, Unusable>) {
        if let Err(why) = fetched.and_then(|map| self.parse(map)) {
            self.keep_in_memory(&why);
        }
    }

    /// Whether this part was read. If not, it warns once: when the part `was_owned` until now.
    fn can_own<T>(&self, of: &str, read: &Result<T, UnreadableHistory>, was_owned: bool) -> bool {
        if let Err(why) = read
            && was_owned
        {
            let key = &self.key;
            tracing::warn!("ConfigMap {key}: its {of} is left as it is, since {why}");
        }
        read.is_ok()
    }

    fn parse(&mut self, mut map: ConfigMap) -> Result<(), Unusable> {
        if self.config_map.as_ref() == Some(&map) {
            return Ok(());
        }
        let text = |key: &str| map.data.as_ref()?.get(key);
        let mut history = match (&map.metadata.name, text(HISTORY_KEY)) {
            (None, _) => History::default(),
            (_, json) => History::parse(json.ok_or(Unusable::NoKey)?)?,
        };
        let packed = map.binary_data.as_ref().and_then(|data| data.get(LOG_KEY));
        let log = packed
            .map(|packed| EvictionLog::unpack(&packed.0))
            .transpose();
        self.owns_log = self.can_own("log of evictions", &log, self.owns_log);
        let is_converted = matches!(&log, Ok(Some(log)) if log.version < EvictionLog::VERSION);
        let savings = text(SAVINGS_KEY)
            .map(|json| SavingsLog::parse(json))
            .transpose();
        self.owns_savings = self.can_own("log of savings", &savings, self.owns_savings);
        let stores = text(PLUGIN_STORES_KEY).map(|json| PluginStores::parse(json));
        let stores = stores.transpose();
        self.owns_plugin_stores = self.can_own(PLUGIN_STORES_KEY, &stores, self.owns_plugin_stores);
        self.stored = State {
            plugin_stores: stores.unwrap_or_default().unwrap_or_default(),
            savings: savings.unwrap_or_default().unwrap_or_default(),
            log: history.join_log(log.unwrap_or_default()),
            history,
            // The next cycle writes a new one, so nothing is lost with one that cannot be read.
            last_cycle: text(LAST_CYCLE_KEY).and_then(|json| LastCycle::parse(json).ok()),
        };
        if is_converted {
            // So that the next write packs it again.
            map.binary_data.get_or_insert_default().remove(LOG_KEY);
        }
        self.config_map = Some(map);
        Ok(())
    }

    /// If the log had to be cut to fit, returns the time of its oldest record.
    pub async fn write(
        &mut self,
        writer: &Writer,
        mut wanted: State,
    ) -> Result<Option<i64>, WriteError> {
        let Some(mut map) = self.config_map.clone() else {
            return Ok(None);
        };
        if !self.owns_log {
            wanted.log = self.stored.log.clone();
        }
        if !self.owns_savings {
            wanted.savings = self.stored.savings.clone();
        }
        if !self.owns_plugin_stores {
            wanted.plugin_stores = self.stored.plugin_stores.clone();
        }
        let told = wanted.log.evictions.len();
        if wanted != self.stored {
            let exists = self.exists();
            self.fill(&mut map, &mut wanted)
                .map_err(Failure::unanswered)?;
            let request = if exists {
                self.endpoint().replace(&self.key.name, &map)
            } else {
                self.endpoint().create(&map)
            };
            match writer.write(request?).await {
                Ok(written) => (self.config_map, self.stored) = (Some(written), wanted),
                Err(WriteError::Failed(failure))
                    if !failure.is_passing()
                        && !matches!(
                            (failure.code(), exists),
                            (Some(401 | 409), _) | (Some(404), true)
                        ) =>
                {
                    self.keep_in_memory(&match failure.code() {
                        Some(403) => Unusable::Forbidden,
                        _ => Unusable::Refused(failure),
                    });
                    return Ok(None);
                }
                Err(error) => return Err(error),
            }
        }
        self.unusable = None;
        let kept = &self.stored.log.evictions;
        Ok(kept
            .first()
            .filter(|_| kept.len() < told)
            .map(|oldest| oldest.at))
    }

    /// The log gets as much room as the rest leaves.
    fn fill(&self, map: &mut ConfigMap, wanted: &mut State) -> std::io::Result<()> {
        map.metadata.name = Some(self.key.name.to_string());
        let labels = map.metadata.labels.get_or_insert_default();
        labels.insert(MANAGED_BY.0.into(), MANAGED_BY.1.into());
        let data = map.data.get_or_insert_default();
        data.insert(HISTORY_KEY.into(), serde_json::to_string(&wanted.history)?);
        if let Some(last_cycle) = &wanted.last_cycle {
            data.insert(LAST_CYCLE_KEY.into(), serde_json::to_string(last_cycle)?);
        }
        if self.owns_savings && wanted.savings != self.stored.savings {
            data.insert(SAVINGS_KEY.into(), serde_json::to_string(&wanted.savings)?);
        }
        if wanted.plugin_stores != self.stored.plugin_stores {
            let json = serde_json::to_string(&wanted.plugin_stores)?;
            data.insert(PLUGIN_STORES_KEY.into(), json);
        }
        let room = MAX_BYTES.saturating_sub(data.values().map(String::len).sum());
        let binary = map.binary_data.get_or_insert_default();
        let still_fits = binary
            .get(LOG_KEY)
            .is_some_and(|packed| packed.0.len() <= room);
        if self.owns_log && (!still_fits || wanted.log != self.stored.log) {
            binary.insert(LOG_KEY.into(), ByteString(wanted.log.pack(room)?));
        }
        Ok(())
    }

    fn keep_in_memory(&mut self, why: &Unusable) {
        let why = why.to_string();
        if self.unusable.as_ref() != Some(&why) {
            tracing::warn!(
                "keeping the history in memory only. ConfigMap {}: {why}",
                self.key
            );
        }
        self.unusable = Some(why);
        self.config_map = None;
    }
}
