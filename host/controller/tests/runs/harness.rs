//! Starts controllers on one scripted cluster.

use std::{
    sync::{Arc, LazyLock},
    time::Duration,
};

use reseat_cluster::{
    Api, Clock, Connection, lease,
    state::{MoveStore, State, StateStore},
    webhook::Address,
};
use reseat_controller::{
    Config, Dependencies, Health, PolicyFollower, RunError,
    server::{ServerConfig, Tls, Webhooks},
};
use reseat_plugins::Loader;
pub use reseat_rig::{
    generate::objects::{self, with},
    scripted::{Action, Call, Objects, ScriptedApi, is_live, is_ready, key_of, text, workload},
};
pub use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::task::JoinHandle;
use tokio_util::sync::CancellationToken;

pub static LOADER: LazyLock<Loader> =
    LazyLock::new(|| Loader::new(Vec::new(), None, None).unwrap());

pub struct World {
    pub server: ScriptedApi,
    pub clock: Clock,
    folder: TempDir,
}

/// One process. Dropping it is a SIGKILL.
pub struct Instance {
    pub stop: CancellationToken,
    pub health: Arc<Health>,
    pub webhooks: Arc<Webhooks>,
    task: JoinHandle<Result<(), RunError>>,
}

impl Drop for Instance {
    fn drop(&mut self) {
        self.task.abort();
    }
}

impl Instance {
    /// The limit only ends a test that would otherwise hang.
    pub async fn end(&mut self) -> Result<(), RunError> {
        tokio::time::timeout(Duration::from_secs(3600), &mut self.task)
            .await
            .unwrap()
            .unwrap()
    }
}

/// Nothing listens, and so the address is never bound.
fn tls() -> Arc<Tls> {
    let config = ServerConfig {
        address: ([127, 0, 0, 1], 0).into(),
        shares_port: false,
        serves_metrics: false,
        serves_http2: false,
        http2_max_streams: 1,
        default_certificate: None,
        named_certificates: Vec::new(),
        profile: Default::default(),
        curves: Vec::new(),
    };
    Arc::new(Tls::new(&config).unwrap())
}

pub fn steering(config: Config) -> Config {
    Config {
        webhook: Some(Address::Url("https://localhost".parse().unwrap())),
        ..config
    }
}

pub fn once() -> Config {
    Config {
        repeats: false,
        interval: None,
        dry_run: false,
        eviction_timeout: Duration::from_secs(20),
        in_background: false,
        history_name: "history".into(),
        is_a_command: false,
        failed_cycle_file: None,
        election: None,
        webhook: None,
    }
}

pub fn every(seconds: u64) -> Config {
    Config {
        repeats: true,
        interval: Some(Duration::from_secs(seconds)),
        ..once()
    }
}

pub fn elected(holder: &str, config: Config) -> Config {
    let [duration, renew_deadline, retry_period] = [15, 10, 2].map(Duration::from_secs);
    let namespace = "kube-system".into();
    let settings = lease::Settings {
        namespace,
        name: "lock".into(),
        holder: holder.into(),
        duration,
        renew_deadline,
        retry_period,
    };
    Config {
        election: Some(settings),
        ..config
    }
}

impl World {
    pub fn new(policy: &Value, objects: impl IntoIterator<Item = Value>) -> Self {
        let clock = Clock::starting_at("2026-01-01T00:00:00Z".parse().unwrap());
        let world = Self {
            server: ScriptedApi::new(objects),
            clock,
            folder: TempDir::new().unwrap(),
        };
        world.set_policy(policy);
        world
    }

    /// The same cluster, for a process with another policy.
    pub fn with_policy(&self, policy: &Value) -> Self {
        Self {
            server: self.server.clone(),
            clock: self.clock,
            ..Self::new(policy, [])
        }
    }

    pub fn set_policy(&self, policy: &Value) {
        std::fs::write(self.folder.path().join("policy"), policy.to_string()).unwrap();
    }

    pub async fn start(&self, config: Config) -> Instance {
        let follower = PolicyFollower::of_file(self.folder.path().join("policy"), LOADER.clone())
            .await
            .unwrap();
        let stop = CancellationToken::new();
        let health = Arc::new(Health::default());
        let api = Api::with_client(self.server.client(), &Connection::default());
        let journal = MoveStore::key_beside("kube-system", &config.history_name);
        let webhooks = Webhooks::new(&api, journal, self.clock, health.clone());
        let dependencies = Dependencies {
            webhooks: webhooks.clone(),
            api,
            own: Default::default(),
            clock: self.clock,
            stop: stop.clone(),
            health: health.clone(),
            tls: config.webhook.is_some().then(tls),
            set_verbosity: drop,
        };
        let instance = Instance {
            stop,
            health,
            webhooks: webhooks.into(),
            task: tokio::task::spawn_local(reseat_controller::run(config, follower, dependencies)),
        };
        self.route_webhook_to(&instance);
        instance
    }

    /// As a Service would. It is the latest instance unless a test says otherwise.
    pub fn route_webhook_to(&self, instance: &Instance) {
        let webhooks = Arc::downgrade(&instance.webhooks);
        self.server.set_webhook(Arc::new(move |url, review| {
            let webhooks = webhooks.upgrade();
            Box::pin(async move {
                match webhooks {
                    Some(webhooks) => webhooks.review(&url, &review).await,
                    None => Value::Null,
                }
            })
        }));
    }

    /// What a new process would find.
    pub async fn stored(&self) -> State {
        let api = Api::with_client(self.server.client(), &Connection::default());
        let mut store = StateStore::new(&api, "kube-system", "history");
        store.load().await.unwrap();
        store.state.lock().clone()
    }

    pub async fn run_once(&self) -> Result<(), RunError> {
        self.start(once()).await.end().await
    }

    /// Kills a run whose write of this number, counted from 0, has taken effect and is unanswered.
    pub async fn run_and_kill_at_write(&self, config: Config, fatal: usize) {
        let mut writes = 0..;
        self.server.script(move |call, _| {
            if call.is_write() && writes.next() == Some(fatal) {
                Action::ServeAndHang
            } else {
                Action::Serve
            }
        });
        let instance = self.start(config).await;
        pass(5).await;
        drop(instance);
        self.server.script(|_, _| Action::Serve);
    }

    /// Scripts the evictions, and serves every other request.
    pub fn on_eviction(
        &self,
        mut script: impl FnMut(&str, &mut Objects) -> Action + Send + 'static,
    ) {
        self.server.script(move |call, objects| {
            if call.is_eviction() {
                script(&call.name, objects)
            } else {
                Action::Serve
            }
        });
    }

    pub fn evicted(&self) -> Vec<String> {
        self.server
            .objects()
            .evicted
            .iter()
            .map(|(pod, _)| text(&pod["metadata"]["name"]).into())
            .collect()
    }

    pub fn eviction_calls(&self) -> Vec<Call> {
        self.server
            .calls()
            .into_iter()
            .filter(Call::is_eviction)
            .collect()
    }
}

pub async fn pass(seconds: u64) {
    tokio::time::sleep(Duration::from_secs(seconds)).await;
}

/// Whether a property test goes on after `tried` seeds. Tasks that are due at the same instant run in
/// any order, so a seed does not always take the same path. The test therefore goes past its `usual`
/// number until nothing is `unreached`, unless the environment asks for fewer.
pub fn tries_another_seed(tried: u64, usual: u64, unreached: &[&str]) -> bool {
    let asked =
        std::env::var("RESEAT_PROPERTY_SEEDS").map_or(usual, |count| count.parse().unwrap());
    if tried < asked || asked < usual || unreached.is_empty() {
        return tried < asked;
    }
    assert!(tried < 5 * asked, "{tried} seeds never reach {unreached:?}");
    true
}

pub fn slowly() -> Action {
    Action::Delay(Duration::from_secs(5))
}

/// Evicts every pod older than a day, in name order.
pub fn renew(evictor: Value, top: Value) -> Value {
    let config = json!([{"name": "DefaultEvictor", "args": evictor}, {"name": "PodLifeTime", "args": {"maxPodLifeTimeSeconds": 86_400}}]);
    let profile = json!({"name": "p", "pluginConfig": config, "plugins": {"deschedule": {"enabled": ["PodLifeTime"]}}});
    with(
        json!({"apiVersion": "descheduler/v1alpha2", "kind": "DeschedulerPolicy", "profiles": [profile]}),
        top,
    )
}

/// `web-0` belongs to `web`.
pub fn pod(namespace: &str, name: &str, node: &str, cores: u32) -> Value {
    let app = name.split('-').next().unwrap();
    with(
        objects::pod(namespace, app, name, node),
        json!({"spec": {"containers": objects::containers(1000 * cores, 1)}}),
    )
}

/// Two large nodes, and on the first this many replicas of `web` in `shop`.
pub fn shop(replicas: usize) -> Vec<Value> {
    let pods = (0..replicas).map(|index| pod("shop", &format!("web-{index}"), "n1", 1));
    [
        objects::namespace("shop"),
        objects::node("n1", "a", 64),
        objects::node("n2", "a", 64),
    ]
    .into_iter()
    .chain(pods)
    .collect()
}
