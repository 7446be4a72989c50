//! `reseat status`.

use std::sync::Arc;

use anyhow::Result;
use reseat_cluster::{Clock, collections::Collection, lease, measure};
use reseat_engine::{
    base::problem::Problems,
    eviction,
    object::{Native, needs::Needs},
    policy::{Policy, window::Schedule},
    record::LastCycle,
    snapshot::Snapshot,
};

use crate::{
    args::StatusArgs,
    attachment::Attachment,
    exit::Exit,
    output::{
        self,
        status::{Closure, Drains, Leader, MoveRequest, OpenMove, PolicyState, Status},
    },
    shared_flags::TextFormat,
};

pub async fn status(mut args: StatusArgs) -> Result<Exit> {
    args.cluster.own_namespace = args.namespace.take().or(args.cluster.own_namespace);
    let attachment = Attachment::find(&args.cluster, None).await?;
    attachment.check_is_the_only_one()?;
    let Attachment {
        api,
        instance,
        store,
        ..
    } = &attachment;
    if instance.installation.is_none() && !store.exists() && store.unusable().is_none() {
        return Err(Problems::one(
            "",
            "",
            "found no instance of reseat",
            "name it with --own-namespace and --history-name",
        )
        .into());
    }
    let now = Clock::System.whole_second();
    let (state, policy) = policy(&attachment, &args).await;
    let namespaces = [Collection::native(Native::Namespace, None)];
    let (objects, header) =
        measure::load(api, &namespaces, &Needs::default(), false, Arc::new(drop)).await?;
    let namespaces = Snapshot::new(&objects, header);
    let home = &instance.history.namespace;
    if let Some(error) = &store.moves.unreadable {
        tracing::warn!(
            "the open moves are unknown. ConfigMap {}: {error}",
            store.moves.key
        );
    }
    let records = store.state.lock().clone();
    let installation = instance.installation.as_ref();
    let paused_by = if policy.as_ref().is_some_and(|policy| policy.paused) {
        Some("the policy".into())
    } else {
        namespaces
            .paused_namespaces()
            .find(|name| *name == home)
            .map(|name| format!("the annotation on namespace {name}"))
    };
    let status = Status {
        version: 1,
        now,
        workload: installation.map(|found| &found.workload),
        stopped: installation.is_some_and(|found| found.is_stopped),
        dry_run: installation.is_some_and(|found| found.is_on("dry-run")),
        history: instance.history.to_string(),
        leader: leader(&attachment).await,
        policy: state,
        paused: paused_by.is_some(),
        paused_by,
        paused_namespaces: namespaces
            .paused_namespaces()
            .filter(|name| *name != home)
            .collect(),
        closed_windows: policy
            .as_deref()
            .map(|policy| closures(policy, now))
            .unwrap_or_default(),
        closed_namespaces: Vec::from_iter(policy.iter().flat_map(|policy| {
            let all = namespaces.namespaces.iter();
            all.filter_map(|(name, namespace)| policy.schedule.closed_in(name, namespace, now))
        })),
        drains: policy
            .as_ref()
            .and_then(|policy| policy.drains)
            .map(|drains| Drains {
                timeout_seconds: drains.timeout,
                all_evictions: drains.holds_all,
            }),
        requests: requests(&attachment, policy.as_deref()).await,
        last_cycle: records.last_cycle.clone().map(|cycle| LastCycle {
            policy: serde_json::Value::Null,
            ..cycle
        }),
        holds: records
            .history
            .backoffs
            .iter()
            .filter(|backoff| backoff.until > now.as_second())
            .collect(),
        open_moves: records
            .history
            .evictions
            .iter()
            .filter(|record| record.is_open_move())
            .map(OpenMove::from)
            .collect(),
    };
    output::print(|out| match args.output {
        TextFormat::Json => output::json(out, &status),
        TextFormat::Table => status.write(out),
    })?;
    Ok(Exit::Done)
}

/// It takes a list of all pods, so only for an instance that can have any.
async fn requests(attachment: &Attachment, policy: Option<&Policy>) -> Vec<MoveRequest> {
    if policy.is_none_or(|policy| policy.drains.is_none()) {
        return Vec::new();
    }
    let pods = [Collection::native(Native::Pod, None)];
    match measure::load(
        &attachment.api,
        &pods,
        &Needs::default(),
        false,
        Arc::new(drop),
    )
    .await
    {
        Ok((store, _)) => {
            let all = eviction::requests(&store, &attachment.store.moves.key);
            all.into_iter().map(MoveRequest::from).collect()
        }
        Err(error) => {
            tracing::warn!("the pods that drains wait for are unknown: {error:#}");
            Vec::new()
        }
    }
}

async fn policy(attachment: &Attachment, args: &StatusArgs) -> (PolicyState, Option<Arc<Policy>>) {
    let mut state = PolicyState::default();
    let loaded = async {
        let files = attachment.policy_files().await?;
        state.origin = Some(files.origin.clone());
        attachment.load_policy(&files, &args.plugins).await
    };
    match loaded.await {
        Ok(loaded) => {
            let strategies = loaded
                .policy
                .slots
                .iter()
                .filter(|slot| !slot.point.is_filter());
            state.strategies = strategies.map(|slot| slot.plugin.clone()).collect();
            (state, Some(loaded.policy))
        }
        Err(error) => (
            PolicyState {
                error: Some(format!("{error:#}")),
                ..state
            },
            None,
        ),
    }
}

/// The holder of the Lease that the last cycle was run under, or else whoever ran that.
async fn leader(attachment: &Attachment) -> Option<Leader> {
    let cycle = attachment.store.state.lock().last_cycle.clone()?;
    let Some((namespace, name)) = cycle
        .lease
        .as_deref()
        .and_then(|lease| lease.split_once('/'))
    else {
        return Some(Leader {
            name: cycle.instance.clone(),
            lease: None,
            renewed: None,
        });
    };
    match lease::holder(&attachment.api, namespace, name).await {
        Ok(holder) => holder.map(|(name, renewed)| Leader {
            name,
            lease: cycle.lease.clone(),
            renewed,
        }),
        Err(failure) => {
            tracing::warn!("cannot read Lease {namespace}/{name}: {failure}");
            None
        }
    }
}

fn closures(policy: &Policy, now: jiff::Timestamp) -> Vec<Closure> {
    let closure = |profile| {
        let schedules = policy.schedules(profile);
        let why = schedules.iter().find_map(|schedule| schedule.closed(now))?;
        Some(Closure {
            profile: profile.name.clone(),
            why,
            opens: Schedule::next_opening(&schedules, now),
        })
    };
    policy.profiles.iter().filter_map(closure).collect()
}
