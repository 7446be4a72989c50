//! Plays a drain in turns. Each replacement lands where it was planned, and is Ready by the next turn.

use std::sync::Arc;

use super::replacing;
use crate::{
    base::text::Text,
    gate::Context,
    object::{Native, Node, Pod},
    plan::{Evacuation, Plan, Plugins, plan},
    policy::Policy,
    snapshot::{Header, Snapshot, Store},
};

/// As a drain does first.
pub fn cordon(store: &mut Store, nodes: &[Text]) {
    for name in nodes {
        if let Some(node) = store.node(name) {
            let cordoned = Node {
                unschedulable: true,
                ..Node::clone(node)
            };
            store.put_node(cordoned);
        }
    }
}

/// `policy` is a manual one. If it `may_force`, that comes last, for what nothing else moves.
pub fn drain(
    store: &mut Store,
    header: &Header,
    policy: &Arc<Policy>,
    may_force: bool,
    context: &Context,
    plugins: &dyn Plugins,
) -> Result<Evacuation, String> {
    let start = Arc::new(Snapshot::new(store, header.clone()));
    let (mut snapshot, mut lost) = (start.clone(), Vec::new());
    let mut evacuation = Evacuation::default();
    for turn in 1.. {
        let mut made = plan(&snapshot, policy, context, plugins);
        if made.evictions.is_empty() && may_force {
            made = plan(&snapshot, &Arc::new(policy.forced()), context, plugins);
        }
        if let Some(failure) = made.failures().first() {
            return Err(failure.to_string());
        }
        if made.evictions.is_empty() {
            evacuation.blockers = made.blockers();
            break;
        }
        let departures = made.evictions.iter().map(|one| made.departure(one, turn));
        evacuation.evictions.extend(departures);
        lost.extend(replace(store, &made, turn));
        replacing::release_devices(store, &made);
        replacing::reduce_budgets(store, &start, &lost);
        snapshot = Arc::new(Snapshot::new(store, header.clone()));
    }
    Ok(evacuation)
}

/// Returns a stand-in for each pod that no Ready one replaces.
fn replace(store: &mut Store, plan: &Plan, turn: u32) -> Vec<Arc<Pod>> {
    let mut lost = Vec::new();
    for (index, eviction) in plan.evictions.iter().enumerate() {
        let pod = plan.snapshot.pod(eviction.pod);
        store.remove(&Native::Pod.kind(), &pod.key());
        let name = match pod.workload_or_self().keeps_names() {
            true => pod.name.clone(),
            false => format!("{}-turn{turn}-{index}", pod.name).into(),
        };
        let successor = Pod {
            name,
            uid: format!("{}-turn{turn}", pod.uid).into(),
            ..(plan.snapshot).successor(eviction.pod, eviction.destination, plan.now.as_second())
        };
        if eviction.destination.is_none() {
            lost.push(Arc::new(successor.clone()));
        }
        if let Some(usage) = (plan.snapshot).usage_carried_by(eviction.pod, plan.now.as_second()) {
            store.carry_usage(usage, pod, &successor);
        }
        if pod.replacer().is_some() {
            store.put_pod(successor);
        }
    }
    lost
}
