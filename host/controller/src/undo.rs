//! Frees the pods that moves have gated or detached, for the executor and for `reseat undo-moves`.

use std::time::Duration;

use anyhow::{Result, anyhow, bail};
use reseat_cluster::{
    Api, Clock, WriteError, Writer,
    cache::{Cache, Staleness},
    collections::Collection,
    evict,
    move_journal::MoveJournal,
    moving, taints,
    webhook::Registration,
};
use reseat_engine::{
    moves::{self, Action},
    object::{Key, Native, Object, needs::Needs},
    plan::Entry,
    snapshot::Store,
};
use tokio::time::sleep;
use tokio_util::sync::CancellationToken;

/// For the API servers to stop calling a webhook that has been removed, and for a watch to show a change.
const SETTLING: Duration = Duration::from_secs(1);
const ROUNDS: usize = 20;
const DISCARDING: evict::Options = evict::Options {
    grace_period_seconds: None,
    in_background: false,
    timeout: Duration::from_secs(20),
};

/// Does nothing for [`Action::Evict`], which needs its move checked first.
pub(crate) async fn free(writer: &Writer, action: &Action) -> Result<()> {
    let pod = action.pod();
    let done = match action {
        Action::Release(_, destination) => {
            moving::release(writer, pod, destination.as_deref()).await
        }
        Action::GiveBack(_) => moving::give_back(writer, pod).await,
        Action::Discard(_) => {
            let entry = Entry {
                namespace: &pod.template.namespace,
                name: &pod.name,
                profile: "reseat",
                strategy: "moves",
                reason: "a rollout has replaced it during its move",
                ..Entry::default()
            };
            let reply = evict::send(writer.permit().await?, pod, &entry, DISCARDING).await?;
            reply
                .failure()
                .map_or(Ok(()), |failure| Err(failure.clone().into()))
        }
        Action::Evict(_) => Ok(()),
    };
    done.map_err(|error: WriteError| match error.code() {
        Some(403) => anyhow!(
            "cannot free pod {}: {error}; {}",
            pod.key(),
            moving::rights_needed()
        ),
        _ => anyhow!("cannot free pod {}: {error}", pod.key()),
    })
}

fn tainted_nodes(store: &Store) -> Vec<Key> {
    let nodes = store
        .all(&Native::Node.kind())
        .filter_map(|reduced| match &reduced.object {
            Some(Object::Node(node)) if node.handover.is_some() => Some(Key::new("", &node.name)),
            _ => None,
        });
    nodes.collect()
}

/// Removes the webhook and the journal of one installation, and frees all of its pods and every node
/// with reseat's taint. Returns those.
pub async fn undo_moves(api: &Api, journal: Key) -> Result<Vec<Key>> {
    let writer = Writer::for_this_term(api, None, &CancellationToken::new())
        .ok_or_else(|| anyhow!("may not write"))?;
    let withdrawn = Registration::new(journal.clone()).withdraw(&writer).await;
    let kinds = [
        Native::Pod,
        Native::Node,
        Native::Deployment,
        Native::ReplicaSet,
    ]
    .map(|native| Collection::native(native, None));
    let cache = Cache::start(api, kinds.into(), Needs::default(), None);
    let mut freed = Vec::new();
    let mut failure = anyhow!("pods are still being moved; stop reseat first");
    for _ in 0..ROUNDS {
        sleep(SETTLING).await;
        while let Err(Staleness::Listing(_)) = cache.check() {
            sleep(SETTLING).await;
        }
        let strays = cache.read(|store, _| {
            moves::strays(store, &journal, &[], Clock::System.now().as_second())
        })?;
        if strays.is_empty() {
            for node in cache.peek(tainted_nodes) {
                taints::hand_over(&writer, &node.name, None).await?;
                freed.push(node);
            }
            MoveJournal::new(api, journal).remove(&writer).await?;
            withdrawn?;
            freed.sort();
            freed.dedup();
            return Ok(freed);
        }
        for action in strays {
            match free(&writer, &action).await {
                Ok(()) => freed.push(action.pod().key()),
                Err(error) => failure = error,
            }
        }
    }
    bail!(failure)
}
