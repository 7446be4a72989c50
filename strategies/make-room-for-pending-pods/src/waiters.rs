//! Which Pending pods are due room: each by itself, or with its gang.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, BTreeSet},
    rc::Rc,
};

use reseat_packing::{Item, Model};
use reseat_sdk::{Cluster, Gang, Nodes, Pod, span};

/// Since the scheduler first turned it down, or else since its creation.
pub fn waited(cluster: &Cluster, pod: Pod) -> i64 {
    let scheduled = pod
        .conditions()
        .into_iter()
        .find(|condition| condition.kind == "PodScheduled");
    let since = scheduled.and_then(|condition| condition.last_transition);
    since.map_or(pod.age(), |since| cluster.now().saturating_sub(since))
}

/// A Pending pod, or those of one gang.
pub struct Waiter {
    /// Each with the nodes that would take it if they had the room. The largest first, and never none.
    pub pods: Vec<(Item, Rc<Nodes>)>,
    /// How many must get room for any to be helped.
    pub needed: usize,
    gang: Option<String>,
}

impl Waiter {
    /// One of its pods and the cause, when only so many could be given room.
    pub fn unhelped(&self, found: usize) -> (Pod, String) {
        let why = match &self.gang {
            Some(gang) => format!(
                "its gang {gang} needs room for {} pods, and moves could open it for {found}",
                self.needed
            ),
            None => {
                "on every node the pods in its way must stay, are too many, or fit nowhere else"
                    .into()
            }
        };
        (self.pods[0].0.pod, why)
    }
}

/// The Pending pods, by priority and then age.
#[derive(Default)]
pub struct Queue {
    pub waiters: Vec<Waiter>,
    /// Those that need no moves or are not due any, each with the cause.
    pub passed_over: Vec<(Pod, String)>,
}

impl Queue {
    /// It ends once the waiters have `most` pods.
    pub fn read(cluster: &Cluster, model: &mut Model, least_wait: u32, most: usize) -> Self {
        let mut pending: Vec<_> = cluster.pending_pods().iter().collect();
        pending.sort_by_key(|pod| (Reverse(pod.priority().unwrap_or(0)), Reverse(pod.age())));
        let all = cluster.nodes();
        let (mut queue, mut seen, mut taken) = (Self::default(), BTreeSet::new(), 0);
        for pod in pending {
            if taken >= most {
                break;
            }
            if seen.contains(&pod) {
                continue;
            }
            let gang = pod.gang().filter(|gang| gang.needed > 1);
            seen.extend(gang.iter().flat_map(|gang| gang.waiting.iter()));
            let waited = waited(cluster, pod);
            let waiter = match gang {
                _ if waited < least_wait.into() => {
                    Err(format!("it has waited only {}", span(waited.max(0))))
                }
                Some(gang) => of_gang(gang, &all, model, most),
                None => alone(pod, &all, model),
            };
            match waiter {
                Ok(waiter) => {
                    taken += waiter.pods.len();
                    queue.waiters.push(waiter);
                }
                Err(why) => queue.passed_over.push((pod, why)),
            }
        }
        queue
    }
}

/// Pods that nothing can help must not use up the places of those behind them.
fn can_be_helped((item, nodes): &(Item, Rc<Nodes>), model: &Model) -> bool {
    (nodes.iter()).any(|node| model.capacity[node.index()].covers(&item.size()))
}

fn alone(pod: Pod, all: &Nodes, model: &mut Model) -> Result<Waiter, String> {
    if pod.fits_elsewhere(all) {
        return Err("it fits a node as it is".into());
    }
    let own = (model.item(pod), Rc::new(pod.fits_with_its_gang(all)));
    if !can_be_helped(&own, model) {
        return Err(
            "no node would take it even if it had the room, or it waits for more than a node"
                .into(),
        );
    }
    Ok(Waiter {
        pods: vec![own],
        needed: 1,
        gang: None,
    })
}

fn of_gang(gang: Gang, all: &Nodes, model: &mut Model, most: usize) -> Result<Waiter, String> {
    let Gang {
        name,
        waiting,
        needed,
    } = gang;
    let needs = format!("its gang {name} needs room for {needed} pods");
    if needed > most {
        return Err(format!("{needs}, which is more than maxPods"));
    }
    let mut by_group = BTreeMap::new();
    let mut pods = Vec::from_iter(waiting.iter().take(most).map(|pod| {
        let nodes = by_group.entry(pod.group());
        let nodes = nodes.or_insert_with(|| Rc::new(pod.fits_with_its_gang(all)));
        (model.item(pod), nodes.clone())
    }));
    pods.retain(|own| can_be_helped(own, model));
    if pods.len() < needed {
        return Err(format!(
            "{needs}, and only {} wait for nothing but room",
            pods.len()
        ));
    }
    pods.sort_by(|a, b| {
        model
            .weight(b.0.size())
            .total_cmp(&model.weight(a.0.size()))
    });
    Ok(Waiter {
        pods,
        needed,
        gang: Some(name),
    })
}
