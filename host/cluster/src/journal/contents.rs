//! What the history's ConfigMap holds, key by key.

use k8s_openapi::{ByteString, api::core::v1::ConfigMap};
use reseat_engine::record::{self, Chronicle, History, LastCycle, UnreadableHistory};

pub(crate) const HISTORY_KEY: &str = "history.json";
const LAST_CYCLE_KEY: &str = "status.json";
const CHRONICLE_KEY: &str = "evictions.json.gz";
/// For all keys together. A ConfigMap may have 1 MiB.
const MAX_BYTES: usize = 1020 << 10;

/// Everything that an instance remembers, apart from its open moves.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Records {
    /// What later plans depend on.
    pub history: History,
    /// What people look back on.
    pub chronicle: Chronicle,
    /// `None` until a cycle has ended.
    pub last_cycle: Option<LastCycle>,
}

/// The records in a ConfigMap.
pub(super) struct Found {
    pub records: Records,
    /// Why its chronicle is to be left as it is, if it is. Nothing else depends on that.
    pub unreadable_chronicle: Option<UnreadableHistory>,
}

fn text<'a>(map: &'a ConfigMap, key: &str) -> Option<&'a str> {
    Some(map.data.as_ref()?.get(key)?)
}

/// `None` if it has no history.
pub(super) fn read(map: &ConfigMap) -> Option<Result<Found, UnreadableHistory>> {
    let found = History::parse(text(map, HISTORY_KEY)?).map(|history| {
        let packed = map
            .binary_data
            .as_ref()
            .and_then(|data| data.get(CHRONICLE_KEY));
        let (chronicle, unreadable_chronicle) =
            match packed.map(|packed| Chronicle::unpack(&packed.0)) {
                Some(Ok(chronicle)) => (chronicle, None),
                Some(Err(why)) => (Chronicle::default(), Some(why)),
                None => (Chronicle::from_history(&history), None),
            };
        // The next cycle writes a new one, so nothing is lost with one that cannot be read.
        let last_cycle = text(map, LAST_CYCLE_KEY).and_then(|json| LastCycle::parse(json).ok());
        Found {
            records: Records {
                history,
                chronicle,
                last_cycle,
            },
            unreadable_chronicle,
        }
    });
    Some(found)
}

impl Records {
    /// Takes in what others have changed between `base` and `stored`.
    pub(super) fn merge(&mut self, base: &Self, stored: &Self) {
        self.history = record::merge(&base.history, &self.history, &stored.history);
        self.chronicle =
            record::merge_chronicles(&base.chronicle, &self.chronicle, &stored.chronicle);
        if self.last_cycle == base.last_cycle {
            self.last_cycle = stored.last_cycle.clone();
        }
    }

    /// Puts all but the chronicle in the ConfigMap.
    pub(super) fn write_history(&self, map: &mut ConfigMap) -> serde_json::Result<()> {
        let data = map.data.get_or_insert_default();
        data.insert(HISTORY_KEY.into(), serde_json::to_string(&self.history)?);
        if let Some(last_cycle) = &self.last_cycle {
            data.insert(LAST_CYCLE_KEY.into(), serde_json::to_string(last_cycle)?);
        }
        Ok(())
    }

    /// Puts as much of the chronicle there as the rest leaves room for. `stored` is the one that it has.
    pub(super) fn write_chronicle(
        &mut self,
        map: &mut ConfigMap,
        stored: &Chronicle,
    ) -> std::io::Result<()> {
        let used: usize = map.data.iter().flatten().map(|(_, text)| text.len()).sum();
        let room = MAX_BYTES.saturating_sub(used);
        let data = map.binary_data.get_or_insert_default();
        let still_fits = data
            .get(CHRONICLE_KEY)
            .is_some_and(|packed| packed.0.len() <= room);
        if !still_fits || self.chronicle != *stored {
            data.insert(CHRONICLE_KEY.into(), ByteString(self.chronicle.pack(room)?));
        }
        Ok(())
    }
}
