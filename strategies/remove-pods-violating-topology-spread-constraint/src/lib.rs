//! RemovePodsViolatingTopologySpreadConstraint: restores spread with the fewest moves.
//!
//! Each move takes a pod from the fullest domain to the emptiest one that it can reach, and is
//! judged against all of the pod's constraints together.

mod skew;

use std::{
    cmp::Reverse,
    collections::{BTreeMap, BTreeSet},
    hash::{BuildHasher, BuildHasherDefault, DefaultHasher},
};

use reseat_sdk::{
    Cluster, Domain, Group, Node, Nodes, Plan, Pod, PodSet, Pods, Point, Result, Rule, Strategy,
    Trait, Verdict,
};
use schemars::JsonSchema;
use serde::Deserialize;
use skew::{Fields, Skew};

const HARD: &str = "DoNotSchedule";
/// After this many pods of one template have found no place, its other pods are not tried.
const PATIENCE: u32 = 8;

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
struct TopologySpread {
    /// The kinds of constraint to restore. Default: DoNotSchedule.
    #[schemars(extend("items" = {"enum": [HARD, "ScheduleAnyway"]}))]
    constraints: Vec<String>,
    /// Evict a pod only if it fits a node in an emptier domain. Default: true.
    topology_balance_node_fit: Option<bool>,
}

struct Balancer<'a> {
    plan: &'a mut Plan,
    in_scope: PodSet,
    must_fit: bool,
    assumed: BTreeMap<Pod, Node>,
    /// Searches start where the last one ended, so that no node is offered every time.
    cursor: usize,
}

impl Balancer<'_> {
    /// The pods of each overfull domain, the first to go last.
    fn candidates(
        &self,
        skews: &[Skew<'_>],
        at: usize,
        carrier: Group,
    ) -> BTreeMap<Domain, Vec<Pod>> {
        let skew = &skews[at];
        let is_overfull = |pod: &Pod| {
            pod.node()
                .and_then(|node| skew.count_at(node))
                .is_some_and(|count| count > skew.least() + skew.constraint.max_skew)
        };
        // Nothing steers the replacement of a pod that the constraint only counts.
        let mut carriers = BTreeMap::from([(carrier, true)]);
        let mut is_steered = |pod: &Pod| {
            *carriers
                .entry(pod.group())
                .or_insert_with(|| skew.steers(*pod))
        };
        let pods = Pods::from_iter(
            skew.pods
                .iter()
                .copied()
                .filter(|pod| self.in_scope.contains(*pod) && is_overfull(pod) && is_steered(pod)),
        );
        let subset = |pods: Pods| BTreeSet::from_iter(pods.iter());
        let evictable = subset(pods.evictable());
        let bound = [
            Rule::NodeSelector,
            Rule::RequiredNodeAffinity,
            Rule::PreferredNodeAffinity,
        ]
        .map(|rule| subset(pods.with_rule(rule)));
        let mut ordered: Vec<_> = pods.iter().filter(|pod| !pod.is_planned()).collect();
        // Pods free to go anywhere come first, then, as upstream has it, the highest priority. Among equals
        // the youngest goes, so the loop breaker meets a replacement that landed no better.
        ordered.sort_by_cached_key(|pod| {
            (
                !evictable.contains(pod),
                bound.iter().any(|set| set.contains(pod)),
                Reverse(pod.priority()),
                pod.group() != carrier,
                pod.age(),
            )
        });
        let mut ranked = Vec::new();
        let mut taken = BTreeMap::<_, u32>::new();
        for pod in ordered {
            let Some((node, domain)) = pod.node().and_then(|node| Some((node, skew.domain(node)?)))
            else {
                continue;
            };
            // Pods from crowded places of the other constraints go first, so one move serves several.
            let mut crowding = 0;
            for (other, place) in skews
                .iter()
                .enumerate()
                .filter(|(other, _)| *other != at)
                .filter_map(|(other, skew)| Some((other, skew.domain(node)?)))
            {
                let gone = taken.entry((other, place)).or_default();
                crowding += skews[other].count(place).saturating_sub(*gone);
                *gone += 1;
            }
            ranked.push((!evictable.contains(&pod), Reverse(crowding), domain, pod));
        }
        ranked.sort_by_key(|(protected, crowding, ..)| (*protected, *crowding));
        let mut by_domain = BTreeMap::<_, Vec<_>>::new();
        for (_, _, domain, pod) in ranked.into_iter().rev() {
            by_domain.entry(domain).or_default().push(pod);
        }
        by_domain
    }

    /// Nodes in the emptiest domains that the pod can reach, and whether it fits one.
    fn targets(&mut self, skews: &[Skew<'_>], at: usize, pod: Pod, from: Node) -> (Nodes, bool) {
        let skew = &skews[at];
        let source = skew.count_at(from).unwrap_or(0);
        let others: Vec<_> = skews
            .iter()
            .enumerate()
            .filter(|(other, skew)| *other != at && skew.counts(pod))
            .map(|(_, skew)| skew)
            .collect();
        // A hard constraint may be restored at the cost of a soft one. Between two soft ones that
        // would only trade one violation for another, and back.
        let spares_soft = skew.constraint.when_unsatisfiable != HARD && self.plan.checks_fit();
        let is_safe = |to: &Node| {
            others.iter().all(|other| {
                (other.constraint.when_unsatisfiable != HARD && !spares_soft)
                    || other.permits(from, *to)
            })
        };
        let (before, after) = skew
            .field
            .targets
            .split_at(self.cursor % skew.field.targets.len().max(1));
        let mut scanned = 0;
        let better = |node: &Node| {
            skew.count_at(*node)
                .is_some_and(|count| count + skew.constraint.max_skew < source)
        };
        // Nearly always there is a node that is in an emptiest domain of every constraint.
        let is_ideal = |node: &Node| {
            skew.count_at(*node) == Some(skew.least())
                && others
                    .iter()
                    .all(|other| other.count_at(*node) == Some(other.least()))
        };
        let ideal: Nodes = after
            .iter()
            .chain(before)
            .copied()
            .inspect(|_| scanned += 1)
            .filter(|node| is_ideal(node) && better(node) && is_safe(node))
            .take(8)
            .collect();
        if !ideal.is_empty() && (!self.must_fit || pod.fits_elsewhere(&ideal)) {
            self.cursor += scanned;
            return (ideal, true);
        }
        let mut tiers = BTreeMap::<_, Vec<Node>>::new();
        for node in after
            .iter()
            .chain(before)
            .copied()
            .filter(better)
            .filter(is_safe)
        {
            tiers
                .entry((
                    skew.count_at(node),
                    others
                        .iter()
                        .filter_map(|other| other.count_at(node))
                        .sum::<u32>(),
                ))
                .or_default()
                .push(node);
        }
        let mut tried = Vec::new();
        for tier in tiers.into_values().map(Nodes::from_iter) {
            if !self.must_fit || pod.fits_elsewhere(&tier) {
                return (tier, true);
            }
            tried.extend(tier.iter());
        }
        (tried.into_iter().collect(), false)
    }

    fn restore(&mut self, skews: &mut [Skew<'_>], at: usize, carrier: Group) {
        let mut candidates = self.candidates(skews, at, carrier);
        let mut sources = BTreeSet::from_iter(
            candidates
                .keys()
                .map(|domain| (skews[at].count(*domain), *domain)),
        );
        let mut failures = BTreeMap::<Group, u32>::new();
        while let Some((count, domain)) = sources.pop_last() {
            let skew = &skews[at];
            if self.plan.is_full() || count <= skew.least() + skew.constraint.max_skew {
                return;
            }
            let Some((pod, from)) = candidates
                .get_mut(&domain)
                .and_then(Vec::pop)
                .and_then(|pod| Some((pod, pod.node()?)))
            else {
                continue;
            };
            let failed = failures.entry(pod.group()).or_default();
            let mut is_stuck = false;
            if *failed < PATIENCE {
                let (targets, reachable) = self.targets(skews, at, pod, from);
                *failed += u32::from(!reachable);
                is_stuck =
                    !reachable && candidates[&domain].is_empty() && !skew.can_settle_beside(count);
                let key = &skew.constraint.topology_key;
                let name = skew.field.topology.name(domain);
                let reason = format!(
                    "{key} {name} has {count} of its pods and the emptiest {}, maxSkew {}",
                    skew.least(),
                    skew.constraint.max_skew
                );
                let verdict = if self.must_fit || !reachable {
                    self.plan.move_if_fits(pod, &targets, reason)
                } else {
                    self.plan.move_away(pod, reason)
                };
                if verdict == Verdict::Accepted
                    && let Some(first) = targets.iter().next()
                {
                    let to = if self.must_fit {
                        pod.refreshed().node().unwrap_or(first)
                    } else {
                        first
                    };
                    self.assumed.insert(pod, to);
                    for skew in skews.iter_mut().filter(|skew| skew.counts(pod)) {
                        skew.add(from, -1);
                        skew.add(to, 1);
                    }
                }
            }
            // Its pods have nowhere to go, and moving others cannot restore the constraint.
            if is_stuck {
                return;
            }
            sources.insert((skews[at].count(domain), domain));
        }
    }
}

impl Strategy for TopologySpread {
    const NAME: &str = "RemovePodsViolatingTopologySpreadConstraint";
    const SUMMARY: &str = "Restores topology spread with the fewest moves";
    const POINT: Point = Point::Balance;
    const TRAITS: &[Trait] = &[Trait::Spreads, Trait::JudgesEachWorkloadAlone];

    fn run(&self, cluster: &Cluster, plan: &mut Plan) -> Result {
        let pods = cluster.pods();
        let must_fit = self.topology_balance_node_fit.unwrap_or(true);
        let mut balancer = Balancer {
            plan,
            in_scope: pods.to_set(),
            must_fit,
            assumed: BTreeMap::new(),
            cursor: 0,
        };
        let carriers = match &self.constraints[..] {
            [] => pods.skewed(&[HARD]),
            kinds => pods.skewed(kinds),
        };
        let mut groups = BTreeSet::new();
        let mut fields = Fields::default();
        let mut done = BTreeSet::new();
        let restores = |kind: &String| {
            if self.constraints.is_empty() {
                kind == HARD
            } else {
                self.constraints.contains(kind)
            }
        };
        for pod in carriers
            .iter()
            .filter(|pod| pod.is_live() && groups.insert(pod.group()))
        {
            let mut constraints = pod.spread_constraints();
            if !constraints
                .iter()
                .any(|constraint| restores(&constraint.when_unsatisfiable))
            {
                continue;
            }
            constraints.retain(|constraint| {
                constraint.when_unsatisfiable == HARD || restores(&constraint.when_unsatisfiable)
            });
            constraints.sort_by_key(|constraint| constraint.when_unsatisfiable != HARD);
            // Only a hash is kept, since every pod of a cluster can have constraints of its own.
            if !done.insert(
                BuildHasherDefault::<DefaultHasher>::new()
                    .hash_one((&constraints, pod.node_class())),
            ) {
                continue;
            }
            let skew = |constraint| {
                Skew::new(
                    constraint,
                    fields.of(cluster, pod, constraint, &constraints),
                    &balancer.assumed,
                )
            };
            let mut skews: Vec<_> = constraints.iter().map(skew).collect();
            for at in 0..skews.len() {
                if skews[at].is_violated() && restores(&skews[at].constraint.when_unsatisfiable) {
                    balancer.restore(&mut skews, at, pod.group());
                }
            }
        }
        Ok(())
    }
}

reseat_sdk::strategy!(TopologySpread);
