//! Makes the placeholder that a surge needs, and deletes each once nothing does.

use std::time::Duration;

use reseat_cluster::{WriteError, placeholder};
use reseat_engine::{
    base::text::Text,
    eviction,
    record::{Method, Record},
};

use super::Term;

const BETWEEN_LOOKS: Duration = Duration::from_millis(100);

impl Term {
    /// The UID of the placeholder that is to control the record's pod, if that needs one.
    pub async fn make_placeholder(&self, record: &Record) -> Result<Option<Text>, WriteError> {
        if record.method == Method::Evict || !record.workload.needs_a_placeholder() {
            return Ok(None);
        }
        // First, since it may be made whatever the answer is.
        self.progress().placeholders.insert(record.holder());
        let made = placeholder::create(&self.writer, record, self.pending.journal()).await;
        if made.as_ref().is_err_and(|error| error.code() == Some(403)) {
            self.progress().placeholders.remove(&record.holder());
        }
        made.map(Some)
    }

    /// One that cannot be deleted now is found again by a sweep.
    pub async fn delete_placeholders(self) -> Duration {
        let known = self.progress().placeholders.clone();
        for key in known {
            let is_idle = |store: &_| eviction::is_idle_placeholder(store, &self.records(), &key);
            if !self.is_current() || !self.cache.peek(is_idle) {
                continue;
            }
            if let Err(error) = placeholder::delete(&self.writer, &key).await {
                (self.warnings.lock())
                    .warn_once(format!("cannot delete Deployment {key}: {error}"));
            }
            self.progress().placeholders.remove(&key);
        }
        BETWEEN_LOOKS
    }
}
