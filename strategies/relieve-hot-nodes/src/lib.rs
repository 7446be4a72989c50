//! RelieveHotNodes: moves few pods off the nodes whose real load is too high, or is about to be.

mod heat;

use std::collections::BTreeSet;

use heat::Heat;
use reseat_packing::{Item, Model, eligibility};
use reseat_sdk::{
    Cluster, Forecast, Load, Node, Plan, Pod, PodForecast, PodSet, Pods, Point, Result, Setup,
    Strategy, Trait, Verdict,
};
use schemars::JsonSchema;
use serde::Deserialize;

/// How many of the coolest nodes that could take a pod are compared, and how many are tried to find them.
const TARGETS: usize = 48;
const TARGETS_TRIED: usize = 600;
/// A move must take away this share of the node's excess, and this much to be preferred to using an empty node.
const WORTH_A_MOVE: f64 = 0.1;
const SPARES_A_NODE: f64 = 0.3;
/// After so many refusals of a destination, a pod is left.
const REFUSALS: usize = 3;

#[derive(Deserialize, JsonSchema)]
struct RelieveHotNodes {}

struct Mover {
    item: Item,
    usage: PodForecast,
    refusals: usize,
}

struct Choice {
    mover: usize,
    target: usize,
    gain: f64,
    /// Of the hotter of the two nodes afterwards.
    peak: f64,
}

struct Run {
    forecast: Forecast,
    model: Model,
    in_scope: PodSet,
    /// For each node.
    heat: Vec<Heat>,
    /// The nodes that take pods, the coolest first: those in use, and the empty ones.
    targets: [BTreeSet<(u32, usize)>; 2],
    /// Those that reseat has emptied, and still keeps pods off.
    emptied: BTreeSet<usize>,
}

impl Run {
    fn new(cluster: &Cluster, forecast: Forecast, heat: Vec<Heat>) -> Self {
        let mut run = Self {
            forecast,
            model: Model::read(cluster, None),
            in_scope: cluster.pods().to_set(),
            heat,
            targets: Default::default(),
            emptied: (cluster.nodes().emptied().iter())
                .filter(|node| !node.is_cordoned() && !eligibility::is_an_autoscalers(*node))
                .map(Node::index)
                .collect(),
        };
        for node in run.model.nodes.clone() {
            let index = node.index();
            let is_open = run.model.takes_pods[index] || run.emptied.contains(&index);
            if is_open && !run.heat[index].usage.is_doubtful {
                let rank = run.rank(index);
                run.targets[usize::from(node.holders().is_empty())].insert(rank);
            }
        }
        run
    }

    fn rank(&self, node: usize) -> (u32, usize) {
        ((self.heat[node].peak() * 1e6) as u32, node)
    }

    fn movers(&mut self, node: Node) -> Vec<Mover> {
        let holders = node.holders().evictable().cheapest_first();
        let pods = Pods::from_iter(holders.iter().filter(|pod| self.in_scope.contains(*pod)));
        let usage = self.forecast.of_pods(&pods);
        let movers = pods.iter().enumerate().map(|(at, pod)| Mover {
            item: self.model.item(pod),
            usage: usage.get(at),
            refusals: 0,
        });
        Vec::from_iter(movers.filter(|mover| mover.usage.is_lasting && !mover.usage.is_doubtful))
    }

    fn could_take(&self, node: usize, item: &Item) -> bool {
        if !self.emptied.contains(&node) {
            return self.model.could_take(node, item);
        }
        self.model.free[node].covers(&item.size())
            && eligibility::may_reopen(item.pod, self.model.nodes[node])
    }

    /// The moves that help and leave their destination cool all day, the best first.
    fn choices(
        &self,
        node: usize,
        movers: &[Mover],
        targets: &BTreeSet<(u32, usize)>,
    ) -> Vec<Choice> {
        let before = self.heat[node].excess();
        let mut choices = Vec::new();
        for (at, Mover { item, usage, .. }) in movers.iter().enumerate() {
            let source = self.heat[node].without(usage);
            let relief = before - source.excess();
            if relief <= WORTH_A_MOVE * before {
                continue;
            }
            let fitting = (targets.iter().map(|(_, target)| *target))
                .filter(|target| *target != node && self.could_take(*target, item))
                .take(TARGETS_TRIED)
                .map(|target| (target, self.heat[target].with(usage)))
                .filter(|(_, after)| after.peak() <= 1.0 && !after.is_hot());
            choices.extend(fitting.take(TARGETS).map(|(target, after)| Choice {
                mover: at,
                target,
                gain: relief + self.heat[target].excess() - after.excess(),
                peak: after.peak().max(source.peak()),
            }));
        }
        choices.retain(|choice| choice.gain > WORTH_A_MOVE * before);
        choices.sort_by(|a, b| b.gain.total_cmp(&a.gain).then(a.peak.total_cmp(&b.peak)));
        choices
    }

    /// Proposes choices until the gate takes one. Those that would bring a workload's replicas together come last.
    fn propose(
        &self,
        plan: &mut Plan,
        node: usize,
        movers: &mut [Mover],
        choices: Vec<Choice>,
    ) -> Option<Choice> {
        let reason = format!(
            "its node {}",
            self.heat[node].describe(self.forecast.max_usage)
        );
        let mut gathering = Vec::new();
        let mut in_order = choices.into_iter();
        loop {
            let (choice, is_last_resort) = match in_order.next() {
                Some(choice) => (choice, false),
                None => (gathering.pop()?, true),
            };
            let mover = &mut movers[choice.mover];
            let (pod, target) = (mover.item.pod, self.model.nodes[choice.target]);
            let is_barred =
                || !self.emptied.contains(&choice.target) && pod.misfit(target).is_some();
            if mover.refusals == REFUSALS || is_barred() {
                continue;
            }
            if !is_last_resort && pod.gathers_on(target) {
                gathering.insert(0, choice);
                continue;
            }
            match plan.move_reopening(pod, target, &reason) {
                Verdict::Accepted => return Some(choice),
                Verdict::SkipPod if is_about_the_target(plan, pod) => mover.refusals += 1,
                Verdict::SkipPod => mover.refusals = REFUSALS,
                Verdict::SkipNode | Verdict::Stop => return None,
            }
        }
    }

    /// An empty node costs money, so it is used only where those in use will not do.
    fn next_move(&self, plan: &mut Plan, node: usize, movers: &mut [Mover]) -> Option<Choice> {
        let [in_use, empty] = &self.targets;
        let mut good = self.choices(node, movers, in_use);
        let enough = SPARES_A_NODE * self.heat[node].excess();
        let poor = good.split_off(good.partition_point(|choice| choice.gain > enough));
        self.propose(plan, node, movers, good)
            .or_else(|| self.propose(plan, node, movers, self.choices(node, movers, empty)))
            .or_else(|| self.propose(plan, node, movers, poor))
    }

    fn set_heat(&mut self, node: usize, heat: Heat) {
        let rank = self.rank(node);
        self.heat[node] = heat;
        if self.targets.iter_mut().any(|targets| targets.remove(&rank)) {
            let rank = self.rank(node);
            self.targets[0].insert(rank);
        }
    }

    /// Once a node has to lose a pod, it loses enough to be cool all day.
    fn relieve(&mut self, plan: &mut Plan, node: usize) {
        let mut movers = self.movers(self.model.nodes[node]);
        while self.heat[node].turns_hot()
            && let Some(Choice { mover, target, .. }) = self.next_move(plan, node, &mut movers)
        {
            let Mover { item, usage, .. } = movers.remove(mover);
            self.set_heat(node, self.heat[node].without(&usage));
            self.set_heat(target, self.heat[target].with(&usage));
            self.model.free[target] -= item.size();
        }
    }
}

fn is_about_the_target(plan: &Plan, pod: Pod) -> bool {
    let cause = plan.refusal(pod).map(|refusal| refusal.cause);
    matches!(cause.as_deref(), Some("NoBetterNode" | "WouldBeUndone"))
}

impl Strategy for RelieveHotNodes {
    const NAME: &str = "RelieveHotNodes";
    const SUMMARY: &str = "Moves few pods off nodes whose real load is too high, or is about to be";
    const POINT: Point = Point::Balance;
    const TRAITS: &[Trait] = &[Trait::RelievesHotNodes, Trait::NeedsFit];

    fn configure(&self, setup: &mut Setup) {
        setup.need_forecast();
    }

    fn run(&self, cluster: &Cluster, plan: &mut Plan) -> Result {
        let Some(forecast) = cluster.forecast()? else {
            cluster.note("reseat has no usage; let it list metrics.k8s.io, or name a Prometheus under metricsProviders");
            return Ok(());
        };
        let all = cluster.all_nodes();
        let nodes = forecast
            .of_nodes(&all)
            .into_iter()
            .zip(forecast.ceilings(&all));
        let heat = Vec::from_iter(nodes.map(|(usage, (cpu, memory))| Heat {
            usage,
            cpu: cpu.max(1) as f64,
            memory: memory.max(1) as f64,
        }));
        let (mut hot, cool): (Vec<_>, Vec<_>) =
            (cluster.nodes().iter()).partition(|node| heat[node.index()].is_hot());
        // From this the host tells whether an earlier move was enough.
        let loads = vec![Load::Over; hot.len()];
        cluster.report_utilization(&hot.iter().copied().collect(), &loads, &[], false);
        let spiking = Vec::from_iter(cool.iter().filter(|node| heat[node.index()].spikes()));
        if let Some(first) = spiking.first() {
            cluster.note(format!(
                "{} of {} nodes pass maxUsage, such as {}, and that is not known to last; it takes 15 minutes of usage from Prometheus or a repeating `run` to tell",
                spiking.len(),
                all.len(),
                first.name()
            ));
        } else if hot.is_empty() {
            cluster.note("no node is hot, or about to be");
        }
        if hot.is_empty() {
            return Ok(());
        }
        hot.sort_by(|a, b| {
            heat[b.index()]
                .excess()
                .total_cmp(&heat[a.index()].excess())
        });
        let mut run = Run::new(cluster, forecast, heat);
        for node in &hot {
            if !plan.is_full() {
                run.relieve(plan, node.index());
            }
        }
        let still = Vec::from_iter(hot.iter().filter(|node| run.heat[node.index()].is_hot()));
        if let Some(first) = still.first() {
            cluster.note(format!(
                "{} of {} hot nodes stay so, such as {}, which {}: the pods that would help must stay, or no other node has room for them all day",
                still.len(),
                hot.len(),
                first.name(),
                run.heat[first.index()].describe(forecast.max_usage)
            ));
        }
        Ok(())
    }
}

reseat_sdk::strategy!(RelieveHotNodes);
