//! A reconciler that lives as long as a command, for a cluster without an instance. It has no webhook, and so cannot steer.

use std::{sync::Arc, time::Duration};

use reseat_cluster::Writer;
use reseat_engine::{gate::Identity, object::Key};
use reseat_plugins::LoadedPolicy;
use tokio_util::sync::CancellationToken;

use super::Errand;
use crate::{
    Config, Dependencies, Health,
    follower::PolicyVersion,
    reconciler::{Duty, Ending, Reconciler, Shared},
    server::Webhooks,
    webhooks::Served,
};

/// An instance without surge would undo the moves in its own journal.
const JOURNAL: &str = "reseat-drain-moves";
const EVICTION_TIMEOUT: Duration = Duration::from_secs(20);

pub struct Mover {
    pub journal: Key,
    reconciler: Reconciler,
    stop: CancellationToken,
}

impl Mover {
    pub fn start(errand: &Errand, loaded: LoadedPolicy) -> Self {
        let Errand {
            api,
            history,
            clock,
            ..
        } = errand;
        let journal = Key::new(&history.namespace, JOURNAL);
        let config = Config {
            repeats: true,
            interval: None,
            dry_run: false,
            eviction_timeout: EVICTION_TIMEOUT,
            in_background: true,
            history_name: history.name.to_string(),
            webhook: None,
            is_a_command: true,
            failed_cycle_file: None,
            election: None,
        };
        let (health, stop) = (Arc::new(Health::default()), CancellationToken::new());
        let dependencies = Dependencies {
            api: api.clone(),
            own: Identity {
                namespace: Some(history.namespace.to_string()),
                ..api.identity()
            },
            clock: *clock,
            stop: stop.clone(),
            webhooks: Webhooks::new(api, journal.clone(), *clock, health.clone()),
            health,
            tls: None,
            set_verbosity: drop,
        };
        let served = Arc::new(Served::new(&config, &dependencies));
        let reconciler = Reconciler::start(Arc::new(Shared::new(&config, &dependencies, served)));
        reconciler.assign(Duty {
            cache: errand.cache.clone(),
            writer: Writer::for_this_term(api, None, &stop),
            armed: Some(Arc::new((loaded, PolicyVersion::fixed()))),
        });
        Self {
            journal,
            reconciler,
            stop,
        }
    }

    /// Undoes the moves that are open.
    pub async fn stop(mut self) {
        // The events need the writer that the stop halts.
        self.reconciler.shared.reporter.flush().await;
        self.stop.cancel();
        self.reconciler.wind_up(Ending::Undo).await;
    }
}
