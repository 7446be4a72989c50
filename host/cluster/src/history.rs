//! Keeps the history in a ConfigMap, so that it outlives a restart, a leader and a CronJob's pod.

use http::Method;
use k8s_openapi::api::core::v1::ConfigMap;
use reseat_engine::history::History;

use crate::{
    Api, Failure,
    api::{rule, segment},
};

pub const DEFAULT_NAME: &str = "reseat-history";
const KEY: &str = "history.json";

pub struct Keeper {
    api: Api,
    namespace: String,
    name: String,
    current: History,
    /// The ConfigMap as last read, with its history. `None` unless it was read whole or found absent.
    stored: Option<(ConfigMap, History)>,
    /// Whether `current` is ahead of the ConfigMap.
    unsaved: bool,
    trouble: Option<String>,
}

impl Keeper {
    pub fn new(api: &Api, namespace: &str, name: &str) -> Self {
        Self {
            api: api.clone(),
            namespace: namespace.into(),
            name: name.into(),
            current: History::default(),
            stored: None,
            unsaved: false,
            trouble: None,
        }
    }

    /// Whether the history lives only in memory just now.
    pub fn is_troubled(&self) -> bool {
        self.trouble.is_some()
    }

    fn collection(&self) -> String {
        format!("/api/v1/namespaces/{}/configmaps", segment(&self.namespace))
    }

    /// The stored history, or the one in memory if that is all there is. An error means that the
    /// server could not say just now, and no cycle should run without knowing.
    pub async fn load(&mut self) -> Result<History, Failure> {
        self.stored = None;
        match self.api.get::<ConfigMap>(&format!("{}/{}", self.collection(), segment(&self.name))).await {
            Ok(map) => match map
                .data
                .as_ref()
                .and_then(|data| data.get(KEY))
                .ok_or(format!("it has no key {KEY}"))
                .and_then(|json| History::parse(json))
            {
                Ok(history) => self.stored = Some((map, history)),
                Err(why) => self.report(format!("{why}, and is left as it is; delete it to start a new one")),
            },
            Err(failure) if failure.code() == Some(404) => self.stored = Some(Default::default()),
            Err(failure) if failure.code() == Some(403) => self.forbidden(),
            Err(failure) => return Err(failure),
        }
        if let Some((_, history)) = self.stored.as_ref().filter(|_| !self.unsaved) {
            (self.current, self.trouble) = (history.clone(), None);
        }
        Ok(self.current.clone())
    }

    /// Writes only over the very version that `load` has read, and only if something has changed.
    pub async fn save(&mut self, history: History) {
        self.current = history;
        let Some((mut map, stored)) = self.stored.take() else { return };
        if stored == self.current {
            (self.unsaved, self.trouble) = (false, None);
            return;
        }
        let (method, path) = match map.metadata.name.replace(self.name.clone()) {
            Some(_) => (Method::PUT, format!("{}/{}", self.collection(), segment(&self.name))),
            None => (Method::POST, self.collection()),
        };
        map.metadata.labels.get_or_insert_default().insert("app.kubernetes.io/managed-by".into(), "reseat".into());
        map.data
            .get_or_insert_default()
            .extend(serde_json::to_string(&self.current).map(|json| (KEY.to_owned(), json)));
        let written = self.api.write::<serde::de::IgnoredAny>(method, &path, &map).await;
        self.unsaved = written.is_err();
        match written {
            Ok(_) => self.trouble = None,
            Err(failure) if failure.code() == Some(403) => self.forbidden(),
            Err(failure) => self.report(format!("it could not be written: {failure}")),
        }
    }

    fn forbidden(&mut self) {
        self.report(format!(
            "reseat may not use it; in that namespace {}",
            rule("", "configmaps", "get, create, update")
        ));
    }

    fn report(&mut self, why: String) {
        if self.trouble.as_ref() != Some(&why) {
            tracing::warn!("keeping the history in memory only. ConfigMap {}/{}: {why}", self.namespace, self.name);
        }
        self.trouble = Some(why);
    }
}
