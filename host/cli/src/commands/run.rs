//! The commands that change the cluster: `run`, and `undo-moves`.

use std::{sync::Arc, time::Duration};

use anyhow::Result;
use reseat_cluster::{Api, Clock, state::MoveStore};
use reseat_controller::{
    Config, Dependencies, Health, PolicyFollower, RunError,
    server::{self, Tls, Webhooks},
};
use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;

use crate::{
    exit::Exit,
    output,
    run_flags::{RunFlags, bad_flag},
    shared_flags::ClusterFlags,
    telemetry,
};

/// After a stop signal and the last eviction's answer, for the open moves, the history and the lease.
const WINDING_UP: Duration = Duration::from_secs(8);

pub async fn run(flags: RunFlags, verbosity: u8) -> Result<Exit> {
    let _telemetry = telemetry::start(&flags, verbosity)?;
    let stop = stop_on_signal(flags.eviction_timeout.saturating_add(WINDING_UP))?;
    flags.warn_of_go_flags();
    let in_background = flags.evicts_in_background()?;
    let serving = flags.serving.config()?;
    let webhook = flags.serving.webhook()?;
    let tls = serving
        .as_ref()
        .map(Tls::new)
        .transpose()
        .map_err(|error| bad_flag("TLS", format!("{error:#}")))?
        .map(Arc::new);
    let loader = flags.plugins.loader(Some(flags.connection()))?;
    let from_file = match flags.policy_config_file.clone() {
        Some(path) => Some(PolicyFollower::of_file(path, loader.clone()).await?),
        None => None,
    };
    let repeats = match (flags.descheduling_interval, &from_file) {
        (Some(interval), _) => !interval.is_zero(),
        (None, Some(follower)) => follower.interval().is_some(),
        (None, None) => true,
    };
    if flags.check {
        flags.lease("", repeats)?;
        tracing::info!("the flags and the policy are valid");
        return Ok(Exit::Done);
    }
    let api = Api::connect(&flags.connection()).await?;
    let own = flags.cluster.identity(&api);
    let instance = own.pod_names.first().cloned().unwrap_or_default();
    let holder = format!(
        "{instance}_{:x}-{:x}",
        jiff::Timestamp::now().as_nanosecond(),
        std::process::id()
    );
    let config = Config {
        repeats,
        interval: flags.descheduling_interval,
        dry_run: flags.dry_run,
        eviction_timeout: flags.eviction_timeout,
        in_background,
        history_name: flags.cluster.history_name().into(),
        webhook,
        is_a_command: false,
        failed_cycle_file: flags.keep_failed_cycle.clone(),
        election: flags.lease(&holder, repeats)?,
    };
    let health = Arc::new(Health::default());
    tokio::spawn(reseat_controller::watch_memory(health.clone()));
    let journal = MoveStore::key_beside(own.home(), &config.history_name);
    let webhooks = Webhooks::new(&api, journal, Clock::System, health.clone());
    if let Some((serving, tls)) = serving.zip(tls.clone()) {
        let is_called = config.webhook.is_some() && !config.dry_run;
        let webhooks = is_called.then(|| webhooks.clone());
        server::start(&serving, tls, health.clone(), webhooks)?;
    }
    let follower = from_file.unwrap_or_else(|| {
        let namespace = flags.resource_namespace.as_deref().unwrap_or(own.home());
        PolicyFollower::of_resources(&api, namespace, own.clone(), loader)
    });
    let set_verbosity = telemetry::set_policy_verbosity;
    let dependencies = Dependencies {
        api,
        own,
        clock: Clock::System,
        stop,
        health,
        tls,
        webhooks,
        set_verbosity,
    };
    match reseat_controller::run(config, follower, dependencies).await {
        Ok(()) => Ok(Exit::Done),
        Err(RunError::Refused(problems)) => Err(problems.into()),
        // Through the log, so that it is JSON where that is asked for.
        Err(error) => {
            tracing::error!("{error}");
            Ok(Exit::Failed)
        }
    }
}

pub async fn undo_moves(flags: ClusterFlags) -> Result<Exit> {
    let api = Api::connect(&flags.connection()).await?;
    let journal = MoveStore::key_beside(flags.identity(&api).home(), flags.history_name());
    let freed = reseat_controller::undo_moves(&api, journal.clone()).await?;
    output::print(|out| {
        for pod in &freed {
            output::line(out, format!("freed {pod}"))?;
        }
        output::line(out, format!("no move of the journal {journal} is left"))
    })?;
    Ok(Exit::Done)
}

/// Ends the process outright if it is still there after `patience`, as it is when the loop is stuck.
pub(super) fn stop_on_signal(patience: Duration) -> Result<CancellationToken> {
    let stop = CancellationToken::new();
    for kind in [SignalKind::terminate(), SignalKind::interrupt()] {
        let mut signals = signal(kind)?;
        let stop = stop.clone();
        tokio::spawn(async move {
            signals.recv().await;
            stop.cancel();
            tokio::time::sleep(patience).await;
            tracing::error!(
                "the control loop has not stopped within {patience:?}; exiting without it"
            );
            std::process::exit(1);
        });
    }
    Ok(stop)
}
