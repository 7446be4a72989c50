//! What a command is to do, and what it tells meanwhile.

use std::{sync::Arc, time::Duration};

use reseat_cluster::{
    Api, Clock,
    cache::{Cache, Staleness},
    collections,
};
use reseat_engine::{
    base::text::Text,
    object::{Key, Pod},
    plan::Departure,
    policy::Policy,
};
use reseat_plugins::LoadedPolicy;
use tokio::time::{Instant, sleep};
use tokio_util::sync::CancellationToken;

/// For an API server that fails before the first list.
const PATIENCE: Duration = Duration::from_secs(10);

/// One run of `reseat drain` or `reseat move`.
pub struct Errand {
    /// The cluster.
    pub api: Api,
    /// From [`watch`].
    pub cache: Arc<Cache>,
    /// A manual one.
    pub loaded: LoadedPolicy,
    /// Those that it evacuates, or the one that the pod is on.
    pub nodes: Vec<Text>,
    /// Whether what nothing else moves is evicted in the end.
    pub may_force: bool,
    /// For all of it.
    pub timeout: Duration,
    /// The namespace and name of the history that the evictions go to.
    pub history: Key,
    /// Whether an instance with that history is thought to take requests.
    pub has_instance: bool,
    /// Who is asking.
    pub user: String,
    /// The time of day.
    pub clock: Clock,
    /// Takes back what has not finished.
    pub stop: CancellationToken,
}

impl Errand {
    /// For `reseat move`, the pod's name and UID.
    pub(super) fn only_pod(&self) -> Option<&(Key, Box<str>)> {
        self.loaded.policy.manual.as_ref()?.pod.as_ref()
    }

    /// The pods that are to go, terminating ones too.
    pub(super) fn remaining(&self) -> Vec<Arc<Pod>> {
        self.cache.peek(|store| match self.only_pod() {
            Some((key, uid)) => Vec::from_iter(store.pod(key, uid).cloned()),
            None => {
                let on_nodes = store.pods().filter(|pod| self.nodes.contains(&pod.node));
                let holding = on_nodes.filter(|pod| !pod.finished && !pod.goes_with_its_node());
                holding.cloned().collect()
            }
        })
    }
}

/// Something that has just happened.
pub enum Progress<'a> {
    /// This node.
    Cordoned(&'a str),
    /// The instance has not answered, so the command makes the moves itself.
    TakingOver,
    /// The pod's move has been asked for.
    Asked(&'a Departure),
    /// The pod is terminating, or has gone.
    Left(&'a Departure),
    /// The pod stays, for this reason.
    Failed(&'a Departure, &'a str),
}

/// Lists and watches all that the policy needs.
pub async fn watch(api: &Api, policy: &Policy) -> Result<Arc<Cache>, Staleness> {
    let kinds = collections::watched_to_act(policy);
    let cache = Cache::start(api, kinds, policy.needs.clone(), None);
    let mut last_unbroken = Instant::now();
    loop {
        match cache.check() {
            Ok(()) => return Ok(Arc::new(cache)),
            Err(Staleness::Listing(_)) => last_unbroken = Instant::now(),
            Err(staleness) if last_unbroken.elapsed() > PATIENCE => return Err(staleness),
            Err(_) => {}
        }
        sleep(Duration::from_millis(20)).await;
    }
}
