//! Plans the moves that somebody else has asked for. No plugin runs, so that they begin at once.

use std::sync::Arc;

use crate::{
    eviction::{Asked, drains_backoff},
    gate::{Context, Gate, Room},
    object::Resources,
    policy::Policy,
    record::{Method, Record},
    snapshot::Snapshot,
};

/// For each request, its planned record or the reason to decline it. One that has to wait is left out.
pub fn plan_requests(
    snapshot: &Arc<Snapshot>,
    policy: &Arc<Policy>,
    context: &Context,
    due: Vec<Asked>,
) -> Vec<(Asked, Result<Record, String>)> {
    let mut gate = Gate::of_sent(snapshot.clone(), policy.clone(), context);
    gate.count_surges();
    let planned = due.into_iter().filter_map(|asked| {
        let planned = plan_request(&mut gate, context, &asked)?;
        Some((asked, planned))
    });
    planned.collect()
}

fn plan_request(
    gate: &mut Gate,
    context: &Context,
    Asked { pod, request }: &Asked,
) -> Option<Result<Record, String>> {
    let (snapshot, now) = (gate.snapshot().clone(), context.now.as_second());
    let id = snapshot.find_same(pod).filter(|id| !gate.is_planned(*id))?;
    let only = snapshot.find_node(&request.destination);
    if only.is_none() && !request.destination.is_empty() {
        return Some(Err(format!("there is no node {}", request.destination)));
    }
    let surges = !request.evicts_first;
    let destination = match gate.room_for(id, only, surges) {
        _ if !gate.is_replaced(id) => None,
        Room::Lacking(_) | Room::Never(_) if request.is_forced => None,
        Room::On(node) => Some(node),
        Room::Later => return None,
        Room::Never(why) => return Some(Err(why)),
        Room::Lacking(why) if !request.trigger.holds_an_eviction() => {
            return Some(Err(format!("it fits no other node: {why}")));
        }
        // The pod goes in any case, and a replacement that waits makes an autoscaler add a node.
        Room::Lacking(_) => {
            match drains_backoff(&context.history.backoffs, &pod.workload_or_self(), now) {
                Some(backoff) => return Some(Err(backoff.to_string())),
                None => None,
            }
        }
    };
    gate.begin_move(id, destination, surges);
    let requests = &snapshot.group(id).successor.traits.requests;
    Some(Ok(Record {
        profile: "reseat".into(),
        strategy: request.trigger.strategy().into(),
        reason: request.reason().into(),
        request: Some(Box::new(request.clone())),
        destination: (destination.map(|node| snapshot.node(node).name.clone())).unwrap_or_default(),
        requests: (destination.map(|_| Resources::clone(requests))).unwrap_or_default(),
        method: if surges {
            Method::surge()
        } else {
            Method::Evict
        },
        is_renewal: !surges,
        is_steered: destination.is_some() && gate.can_steer(id),
        ..Record::planned(pod, now)
    }))
}
