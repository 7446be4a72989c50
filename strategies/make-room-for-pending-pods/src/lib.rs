//! MakeRoomForPendingPods: moves the fewest pods that open a place for one that only fragmentation holds back.

mod search;
mod waiters;

use std::ops::Range;

use reseat_packing::{Item, Model, eligibility};
use reseat_sdk::{Cluster, Plan, Pod, Point, Result, Setup, Strategy, Trait, span};
use schemars::JsonSchema;
use search::{Bans, Search};
use serde::Deserialize;
use waiters::{Queue, Waiter, waited};

/// How often it searches again after the gate has refused a move.
const ROUNDS: usize = 8;
const MOST_NOTES: usize = 10;

#[derive(Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
struct MakeRoomForPendingPods {
    /// How long a pod must have waited, so that an autoscaler can answer first.
    min_pending_seconds: u32,
    /// The most pods that are moved for one.
    #[schemars(range(min = 1))]
    max_moves_per_pod: u32,
    /// The most Pending pods that are looked at in one cycle.
    #[schemars(range(min = 1))]
    max_pods: u32,
}

impl Default for MakeRoomForPendingPods {
    fn default() -> Self {
        Self {
            min_pending_seconds: 60,
            max_moves_per_pod: 16,
            max_pods: 100,
        }
    }
}

fn name(pod: Pod) -> String {
    format!("{}/{}", pod.namespace().name(), pod.name())
}

/// The pods that may move, and where each node's are among them.
fn residents(cluster: &Cluster, model: &mut Model) -> (Vec<Item>, Vec<Range<usize>>) {
    let movable = eligibility::movable(cluster);
    let mut items = Vec::new();
    let mut ranges = Vec::new();
    for node in model.nodes.clone() {
        let first = items.len();
        let holders = node.holders().cheapest_first();
        items.extend(
            holders
                .iter()
                .filter(|pod| movable.contains(*pod))
                .map(|pod| model.item(pod)),
        );
        ranges.push(first..items.len());
    }
    (items, ranges)
}

impl MakeRoomForPendingPods {
    /// Returns the pods that get no room, each with the cause.
    fn make_room(
        &self,
        cluster: &Cluster,
        plan: &mut Plan,
        model: &mut Model,
        waiters: &[Waiter],
    ) -> Vec<(Pod, String)> {
        let (items, residents) = residents(cluster, model);
        let mut bans = Bans::default();
        let mut unhelped = Vec::new();
        for _ in 0..ROUNDS {
            while plan.revoke_last_group() {}
            unhelped.clear();
            let mut search = Search::new(
                model,
                &items,
                &residents,
                &bans,
                self.max_moves_per_pod as usize,
            );
            let mut openings = Vec::new();
            for waiter in waiters {
                match search.open_for(waiter) {
                    Ok(own) => openings.extend(own),
                    Err(found) => unhelped.push(waiter.unhelped(found)),
                }
            }
            let mut refused = Vec::new();
            for opening in openings {
                let reason = format!(
                    "it is in the way of {}, Pending for {}",
                    name(opening.pending),
                    span(waited(cluster, opening.pending))
                );
                let group = plan
                    .make_room(opening.pending, model.nodes[opening.node])
                    .map_err(|refusal| (None, refusal));
                if let Err((pod, refusal)) =
                    group.and_then(|group| search.packer.propose(group, &opening.leavers, &reason))
                {
                    unhelped.push((opening.pending, refusal.to_string()));
                    refused.push((opening, pod));
                }
            }
            if refused.is_empty() {
                break;
            }
            for (opening, pod) in refused {
                match pod {
                    Some(pod) => bans.pods.insert(pod),
                    None => bans.places.insert((opening.pending, opening.node)),
                };
            }
        }
        unhelped
    }
}

impl Strategy for MakeRoomForPendingPods {
    const NAME: &str = "MakeRoomForPendingPods";
    const SUMMARY: &str = "Moves the fewest pods that open a place for a Pending one";
    const POINT: Point = Point::Balance;
    const TRAITS: &[Trait] = &[Trait::MakesRoom, Trait::ProposesGroups];

    fn configure(&self, setup: &mut Setup) {
        setup.need_forecast();
    }

    fn run(&self, cluster: &Cluster, plan: &mut Plan) -> Result {
        if cluster.pending_pods().is_empty() {
            cluster.note("no pod is Pending");
            return Ok(());
        }
        let mut model = Model::read(cluster, cluster.forecast()?);
        let Queue {
            waiters,
            passed_over: mut unhelped,
        } = Queue::read(
            cluster,
            &mut model,
            self.min_pending_seconds,
            self.max_pods as usize,
        );
        if !waiters.is_empty() {
            unhelped.splice(..0, self.make_room(cluster, plan, &mut model, &waiters));
        }
        for (pod, why) in unhelped.iter().take(MOST_NOTES) {
            cluster.note(format!("no moves for {}: {why}", name(*pod)));
        }
        if unhelped.len() > MOST_NOTES {
            cluster.note(format!(
                "no moves for {} more Pending pods",
                unhelped.len() - MOST_NOTES
            ));
        }
        Ok(())
    }
}

reseat_sdk::strategy!(MakeRoomForPendingPods);
