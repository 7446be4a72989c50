//! Frees the pods that moves have gated or detached, for the reconciler and for `reseat undo-moves`.

use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use reseat_cluster::{
    Api, Clock, WriteError, Writer,
    cache::{Cache, Staleness},
    collections::Collection,
    evict::{self, Reply},
    moving, placeholder,
    state::MoveStore,
    taints,
    webhook::{Configuration, Registration},
};
use reseat_engine::{
    eviction::{self, Action, StepContext, Stray},
    object::{Key, Native, Pod, needs::Needs},
    plan::Entry,
    snapshot::Store,
};
use tokio::time::sleep;

/// For the API servers to stop calling a webhook that has been removed, and for a watch to show a change.
const SETTLING: Duration = Duration::from_secs(1);
const ROUNDS: usize = 20;
const EVICTING: evict::Options = evict::Options {
    grace_period_seconds: None,
    in_background: false,
    timeout: Duration::from_secs(20),
};

/// Whether the API server has the pod and its node as the cache does.
pub(crate) async fn is_witnessed(api: &Api, cache: &Cache, pod: &Pod) -> Result<bool> {
    let (key, node) = (pod.key(), Key::new("", &pod.node));
    let both = futures::try_join!(
        cache.agrees_on(api, Native::Pod, &key),
        cache.agrees_on(api, Native::Node, &node)
    );
    Ok(both? == (true, true))
}

fn entry<'a>(pod: &'a Pod, reason: &'a str) -> Entry<'a> {
    Entry {
        namespace: &pod.template.namespace,
        name: &pod.name,
        profile: "reseat",
        strategy: "moves",
        reason,
        ..Entry::default()
    }
}

/// Carries out any action but [`Action::Finish`]. `is_due` is asked last, after every wait.
/// Returns whether it was done.
pub(crate) async fn perform(
    api: &Api,
    writer: &Writer,
    cache: &Cache,
    action: &Action,
    is_due: impl Fn() -> bool,
) -> Result<bool> {
    let done = async {
        let permit = writer.permit().await?;
        let patched = match action {
            Action::Release { pod, destination } => {
                if let Some(node) = destination {
                    moving::nominate(writer, pod, node).await;
                }
                moving::release(permit, pod).await
            }
            Action::Decline { pod, request } => {
                moving::set_request(permit, pod, Some(request)).await
            }
            Action::KeepOwner { pod, name, uid } => {
                moving::keep_owner(permit, pod, name, uid).await
            }
            Action::GiveBack { pod, surplus } => {
                let second = writer.permit().await?;
                if !is_due() {
                    return Ok(false);
                }
                if let Some(surplus) = surplus {
                    // It is the first choice anyway, unless it becomes Ready just now.
                    let _ = moving::lower_deletion_cost(second, surplus).await;
                }
                moving::give_back(permit, pod).await
            }
            Action::Discard { pod, witness } => {
                if !is_witnessed(api, cache, witness).await? || !is_due() {
                    return Ok(false);
                }
                let entry = entry(pod, "a rollout has replaced it during its move");
                let reply = evict::send(permit, pod, &entry, EVICTING).await?;
                reply
                    .failure()
                    .map_or(Ok(()), |failure| Err(failure.clone().into()))
            }
            Action::EvictSurplus { pod, surplus } => {
                // Both are taken first: the next pod that the ReplicaSet makes must have no time to be Ready.
                let second = writer.permit().await?;
                if !is_witnessed(api, cache, pod).await? || !is_due() {
                    return Ok(false);
                }
                match evict::send(
                    permit,
                    surplus,
                    &entry(surplus, "its move is being undone"),
                    EVICTING,
                )
                .await?
                {
                    Reply::Evicted => {
                        tracing::info!(pod = %pod.key(), replacement = &*surplus.name, "Removed the replacement")
                    }
                    // No budget has refused, so the ReplicaSet may delete it.
                    Reply::Rejected(failure) | Reply::Declined(failure)
                        if !failure.has_cause("DisruptionBudget")
                            && failure.retry_after().is_none() =>
                    {
                        moving::lower_deletion_cost(writer.permit().await?, surplus).await?;
                    }
                    reply => bail!(
                        "its replacement {} stays for now: {}",
                        surplus.name,
                        reply.failure().context("it migrates")?
                    ),
                }
                moving::give_back(second, pod).await
            }
            Action::Finish { .. } => return Ok(false),
        };
        match patched {
            Err(WriteError::Halted(_)) => Ok(false),
            // A pod that has gone needs nothing.
            Err(error) if error.code() == Some(404) => Ok(false),
            Err(WriteError::Failed(failure)) => {
                bail!(moving::missing_right(&failure).unwrap_or(failure.to_string()))
            }
            Ok(()) => Ok(true),
        }
    };
    done.await
        .map_err(|error| anyhow!("cannot free pod {}: {error:#}", action.pod().key()))
}

/// For each pod of the journal's moves, what frees it. `None` while it has to wait.
fn next_actions(store: &Store, journal: &Key) -> Vec<(Key, Option<Action>)> {
    let now = Clock::System.now().as_second();
    let context = StepContext {
        store,
        policy: None,
        home: &journal.namespace,
        now,
    };
    let strays = eviction::strays(store, journal, &[], now).into_iter();
    let actions = strays.map(|stray| match stray {
        Stray::Marked(action) => (action.pod().key(), Some(action)),
        Stray::Detached(record) => {
            let steps = eviction::advance(std::slice::from_ref(&record), |_| true, context);
            let mut actions = steps.into_iter().flat_map(|step| step.actions);
            (
                record.key(),
                actions.find(|action| action.pod().uid == record.uid),
            )
        }
    });
    actions.collect()
}

/// Removes the webhooks and the journal of one installation, and frees all of its pods and every node
/// with reseat's taint. Returns those.
pub async fn undo_moves(api: &Api, journal: Key) -> Result<Vec<Key>> {
    let writer = Writer::without_lease(api);
    let registration = Registration::new(journal.clone());
    let withdrawn = registration
        .withdraw(&writer, Configuration::Mutating)
        .await;
    // An installation without drains has no right to this one.
    let released = match registration
        .withdraw(&writer, Configuration::Validating)
        .await
    {
        Err(error) if error.code() == Some(403) => Ok(()),
        withdrawn => withdrawn,
    };
    let needed = [
        Native::Pod,
        Native::Node,
        Native::Deployment,
        Native::ReplicaSet,
    ];
    let mut kinds = Vec::from(needed.map(|native| Collection::native(native, None)));
    kinds.push(Collection::native(
        Native::Budget,
        Some("only the API server applies budgets"),
    ));
    let cache = Cache::start(api, kinds, Needs::default(), None);
    let mut freed = Vec::new();
    let mut failure = None;
    for _ in 0..ROUNDS {
        sleep(SETTLING).await;
        while let Err(Staleness::Listing(_)) = cache.check() {
            sleep(SETTLING).await;
        }
        let next = || cache.read(|store, _| next_actions(store, &journal));
        let strays = next()?;
        failure =
            (!strays.is_empty()).then(|| anyhow!("pods are still being moved; stop reseat first"));
        for stray in &strays {
            let is_due = || next().is_ok_and(|now| now.contains(stray));
            let done = match stray {
                (_, Some(action)) => perform(api, &writer, &cache, action, is_due).await,
                (pod, None) => Err(anyhow!(
                    "pod {pod} stays beside its replacement, since its workload or its budget can spare neither; try again later"
                )),
            };
            match done {
                Ok(is_done) => freed.extend(is_done.then(|| stray.0.clone())),
                Err(error) => failure = Some(error),
            }
        }
        if failure.is_none() {
            break;
        }
    }
    for asked in cache.peek(|store| eviction::requests(store, &journal)) {
        match moving::set_request(writer.permit().await?, &asked.pod, None).await {
            Err(error) if error.code() != Some(404) => failure = Some(error.into()),
            _ => freed.push(asked.pod.key()),
        }
    }
    for key in cache.peek(|store| eviction::placeholders(store, &journal)) {
        if cache.peek(|store| eviction::is_idle_placeholder(store, &[], &key)) {
            placeholder::delete(&writer, &key).await?;
            freed.push(key);
        }
    }
    let tainted =
        |store: &Store| Vec::from_iter(store.handovers().map(|(node, _)| Key::new("", node)));
    for node in cache.peek(tainted) {
        taints::hand_over(&writer, &node.name, None).await?;
        freed.push(node);
    }
    failure.map_or(Ok(()), Err)?;
    MoveStore::new(api, journal).remove(&writer).await?;
    withdrawn.and(released)?;
    freed.sort();
    freed.dedup();
    Ok(freed)
}
