//! ConsolidateNodes: empties whole nodes into the others, so that an autoscaler can remove them.

mod args;
mod pins;
mod search;

use std::collections::BTreeSet;

use args::{Cost, Measure, Share};
use pins::Pins;
use reseat_packing::{Amounts, Item, Model, eligibility};
use reseat_sdk::{
    Cluster, Departure, Node, Plan, Pod, PodSet, Point, Result, Selector, Setup, Strategy, Trait,
    parse_duration,
};
use schemars::JsonSchema;
use search::{Candidate, Problem};
use serde::Deserialize;

/// It searches again after the gate has refused some of its nodes: so often, and within this effort in all.
const ROUNDS: usize = 32;
const ALLOWANCE: usize = 200_000_000;
const REASON: &str = "its node can be emptied into the others";

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct ConsolidateNodes {
    /// What is to be saved: `Count`, `Size`, `{label: KEY}` or `{annotation: KEY}`. Default: `reseat.prices`, or else `Size`.
    cost: Option<Cost>,
    /// The most nodes to empty in one cycle: a number, or a percentage. Default: 10%.
    max_nodes: Option<Share>,
    /// Only matching nodes are emptied, as in `pool=blue`.
    #[serde(default)]
    node_selector: String,
    /// Younger nodes are not emptied, as in `15m`, since their pods may be yet to come.
    min_node_age: Option<String>,
    /// No move takes a node's requests past this percentage of any resource. Default: 100.
    #[schemars(range(min = 1, max = 100))]
    max_utilization: Option<f64>,
    /// The percentage of the remaining nodes' CPU and memory that stays unrequested. Default: 0.
    #[serde(default)]
    #[schemars(range(min = 0, max = 99))]
    headroom: f64,
}

/// One run, over its rounds.
struct Run<'a> {
    args: &'a ConsolidateNodes,
    model: Model,
    movable: PodSet,
    /// For each node.
    worth: Vec<Option<f64>>,
    is_price: bool,
    pins: Pins,
    /// The nodes that may be emptied, as far as the nodes themselves go.
    eligible: BTreeSet<Node>,
    /// Those that the gate has refused once.
    doubtful: BTreeSet<Node>,
    /// Those that a replacement is on its way to. The gate would refuse them, and each refusal costs a search.
    awaiting: BTreeSet<Node>,
    most: usize,
    emptied: usize,
    effort: usize,
}

/// Each move counts as one, and a priority tips the scale.
fn disruption(pod: Pod) -> f64 {
    1.0 + 0.01 * f64::from(pod.priority().unwrap_or(0).max(0)).ln_1p()
}

fn cpu_and_memory(amounts: Amounts) -> Amounts {
    Amounts(std::array::from_fn(
        |at| if at < 2 { amounts.0[at] } else { 0 },
    ))
}

impl Run<'_> {
    /// The eligible nodes whose pods may all move, and the empty ones.
    fn candidates(&mut self) -> (Vec<Candidate>, Vec<Item>) {
        let mut candidates = Vec::new();
        let mut items = Vec::new();
        for node in self.eligible.iter().copied() {
            let index = node.index();
            let holders: Vec<_> = node.holders().iter().collect();
            if let Some(pod) = holders.iter().find(|pod| !self.movable.contains(**pod)) {
                self.pins.guarded(node, *pod);
                continue;
            }
            if self.awaiting.contains(&node) {
                self.pins.kept(node, "a replacement is on its way there");
                continue;
            }
            if holders.is_empty() && !self.model.takes_pods[index] {
                continue;
            }
            let first = items.len();
            items.extend(holders.iter().map(|pod| self.model.item(*pod)));
            let has_a_place = |item: &Item| {
                let takes =
                    |other| self.model.takes_pods[other] && self.model.could_take(other, item);
                !self.model.lacks_usage_of(item.pod)
                    && (0..self.model.nodes.len()).any(|other| other != index && takes(other))
            };
            // A node that can never be emptied would distort the prices.
            if let Some(item) = items[first..].iter().find(|item| !has_a_place(item)) {
                self.pins.homeless(node, item, &self.model);
                items.truncate(first);
                continue;
            }
            let moved: Amounts = items[first..].iter().map(Item::size).sum();
            let spare = if self.model.takes_pods[index] {
                self.beyond_headroom(index) + moved
            } else {
                moved
            };
            candidates.push(Candidate {
                node: index,
                worth: self.worth[index].unwrap_or(0.0),
                holders: (first..items.len()).collect(),
                disruption: holders.iter().copied().map(disruption).sum(),
                spare: cpu_and_memory(spare),
            });
        }
        (candidates, items)
    }

    fn beyond_headroom(&self, node: usize) -> Amounts {
        self.model.free[node] - self.model.capacity[node].times(self.args.headroom / 100.0)
    }

    fn problem<'a>(&'a self, candidates: &'a [Candidate], items: &'a [Item]) -> Problem<'a> {
        let model = &self.model;
        let reserved = 1.0 - self.args.max_utilization.unwrap_or(100.0) / 100.0;
        let nodes = 0..model.nodes.len();
        let spare = nodes
            .clone()
            .filter(|node| model.takes_pods[*node])
            .map(|node| self.beyond_headroom(node));
        Problem {
            model,
            items,
            candidates,
            room: nodes.map(|node| model.room(node, reserved)).collect(),
            spare: (self.args.headroom > 0.0).then(|| cpu_and_memory(spare.sum())),
            most: self.most - self.emptied,
        }
    }

    /// Searches, and proposes what it finds. False if another round would find no more.
    fn round(&mut self, plan: &mut Plan) -> bool {
        let (candidates, items) = self.candidates();
        if candidates.is_empty() {
            return false;
        }
        let problem = self.problem(&candidates, &items);
        let Some(mut solution) = problem.solve(self.effort == 0) else {
            return false;
        };
        let effort = solution.effort;
        let mut admitted = Vec::new();
        let mut refused = Vec::new();
        for candidate in solution.emptied.iter().copied() {
            let node = self.model.nodes[candidate.node];
            let price = self.is_price.then_some(candidate.worth);
            let proposed = match plan.empty_node(node, price) {
                Ok(group) => solution
                    .packer
                    .propose(group.in_turns(), &candidate.holders, REASON),
                Err(refusal) => {
                    solution.packer.give_up(&candidate.holders);
                    Err((None, refusal))
                }
            };
            match proposed {
                Ok(()) => admitted.push(candidate),
                Err(refusal) => refused.push((node, refusal)),
            }
        }
        let mut in_use = Vec::from_iter(
            self.eligible
                .iter()
                .copied()
                .filter(|node| solution.packer.has_newcomers(node.index())),
        );
        // Without the refused nodes, the empty ones that were taken into use may outweigh the rest.
        if problem.gain(&admitted, &solution.packer) <= 0.0 {
            for _ in admitted.drain(..) {
                plan.revoke_last_group();
            }
            in_use.clear();
        }
        self.emptied += admitted.len();
        self.effort += effort;
        for node in in_use {
            self.eligible.remove(&node);
        }
        for (node, (pod, refusal)) in &refused {
            self.pins.refused(*node, *pod, refusal);
            // With other neighbours, a pod that found no place may find one.
            if refusal.cause != "NoBetterNode" || !self.doubtful.insert(*node) {
                self.eligible.remove(node);
            }
        }
        self.model.refresh();
        !refused.is_empty()
    }
}

impl ConsolidateNodes {
    fn eligible(
        &self,
        cluster: &Cluster,
        worth: &[Option<f64>],
        pins: &mut Pins,
    ) -> Result<BTreeSet<Node>> {
        let selected = cluster
            .nodes()
            .matching(&self.node_selector.parse::<Selector>()?);
        let unpriced = Vec::from_iter(selected.iter().filter(|node| worth[node.index()].is_none()));
        if let Some(first) = unpriced.first() {
            cluster.note(format!(
                "left {} of {} nodes alone that have no price, such as {}",
                unpriced.len(),
                selected.len(),
                first.name()
            ));
        }
        let least_age =
            parse_duration(self.min_node_age.as_deref().unwrap_or("0s"))?.as_secs() as i64;
        let is_young = |node: Node| least_age > 0 && cluster.now() - node.created() < least_age;
        let mut eligible = BTreeSet::new();
        let mut kept = Vec::new();
        for (node, why) in selected.iter().zip(selected.why_kept()) {
            match why.or_else(|| is_young(node).then(|| "it is younger than minNodeAge".into())) {
                Some(why) => {
                    pins.kept(node, &why);
                    kept.push((node, why));
                }
                None if eligibility::is_an_autoscalers(node) => {}
                None if worth[node.index()].is_none() => pins.kept(node, "it has no price"),
                None => eligible.extend([node]),
            }
        }
        if let Some((first, why)) = kept.first() {
            cluster.note(format!(
                "{} of {} nodes are not emptied, such as {}: {why}",
                kept.len(),
                selected.len(),
                first.name()
            ));
        }
        Ok(eligible)
    }
}

impl Strategy for ConsolidateNodes {
    const NAME: &str = "ConsolidateNodes";
    const SUMMARY: &str = "Empties whole nodes into the others";
    const POINT: Point = Point::Balance;
    const TRAITS: &[Trait] = &[Trait::Packs, Trait::ProposesGroups];

    fn configure(&self, setup: &mut Setup) {
        if let Err(cause) = self.node_selector.parse::<Selector>() {
            setup.refuse("nodeSelector", cause, "write one such as pool=blue");
        }
        setup.need_forecast();
        if let Some(cost) = &self.cost {
            cost.configure(setup);
        }
        if let Some(Err(cause)) = self.min_node_age.as_deref().map(parse_duration) {
            setup.refuse("minNodeAge", cause, "write one such as 15m");
        }
    }

    fn run(&self, cluster: &Cluster, plan: &mut Plan) -> Result {
        let all = cluster.all_nodes();
        let prices = match &self.cost {
            Some(cost) if cost.is_price() => Some(cost.of(&all)?),
            // They only choose among destinations then, which it can do without.
            Some(_) => all.prices().unwrap_or_default(),
            None => all.prices()?,
        };
        let mut model = Model::read(cluster, cluster.forecast()?);
        model.keep_to_preferences(cluster);
        if let Some(prices) = &prices {
            cluster.report_prices(prices);
            model.prefer_cheap(prices);
        }
        let (is_price, worth) = match (&self.cost, prices) {
            (Some(cost), _) if !cost.is_price() => (false, cost.of(&all)?),
            (_, Some(prices)) => (true, prices),
            (_, None) => (false, Cost::Measure(Measure::Size).of(&all)?),
        };
        let mut pins = Pins::default();
        let eligible = self.eligible(cluster, &worth, &mut pins)?;
        let departures = plan.departures();
        let awaiting = (departures.iter())
            .filter_map(|Departure { pod, origin, .. }| pod.node().filter(|node| node != origin));
        let own = departures.iter().filter(|departure| departure.is_own);
        let left: BTreeSet<_> = own.map(|departure| departure.origin).collect();
        let mut run = Run {
            args: self,
            model,
            is_price,
            pins,
            movable: eligibility::movable(cluster),
            eligible: BTreeSet::new(),
            doubtful: BTreeSet::new(),
            awaiting: awaiting.collect(),
            effort: 0,
            worth,
            most: self
                .max_nodes
                .as_ref()
                .unwrap_or(&Share::Percent("10%".into()))
                .of(cluster.nodes().len()),
            emptied: left.iter().filter(|node| node.holders().is_empty()).count(),
        };
        // The gate holds room for the pods of cordoned nodes, so those come first.
        let (cordoned, others) = eligible.iter().partition(|node| node.is_cordoned());
        for nodes in [cordoned, others] {
            run.eligible = nodes;
            for _ in 0..ROUNDS {
                if run.emptied >= run.most || run.effort > ALLOWANCE || !run.round(plan) {
                    break;
                }
            }
        }
        run.pins.report(&eligible, run.emptied >= run.most);
        if run.emptied == 0 {
            cluster.note("no node can be emptied: each has opted out, has a pod that must stay, or has pods that the others cannot take");
        }
        Ok(())
    }
}

reseat_sdk::strategy!(ConsolidateNodes);
