//! Chooses the nodes to empty.
//!
//! Emptying a node uses up room: what it had left, and what its pods need elsewhere. So this is a
//! knapsack with one bound for each resource. The bounds are given prices until the scarce ones are
//! dear, and nodes are tried by what they save for that price. No one order wins everywhere, so the
//! search starts again from other prices for as long as its allowance lasts.

use fastrand::Rng;
use reseat_packing::{Amounts, Item, Model, Packer, RESOURCES};

/// The room of each resource, and the number of nodes that may be emptied.
const BOUNDS: usize = RESOURCES + 1;
const PRICING_ROUNDS: usize = 40;
/// For one start, orders are drawn until they have this many nodes in all.
const NODES_DRAWN: usize = 6_000;
/// The share of the room that a start leaves unused by its sums, since no packing is perfect.
const MARGINS: [f64; 5] = [0.03, 0.015, 0.05, 0.0, 0.08];
const MOST_STARTS: usize = 30;
/// In [`Packer::effort`]. No further start is made past it.
const ALLOWANCE: usize = 40_000_000;
/// The same for a search that only follows the gate's refusals, of which there may be many.
const LATER_ALLOWANCE: usize = 10_000_000;
/// One start ends after so many nodes whose pods fitted by their sums, and found no places.
const MOST_FAILURES: usize = 8;
/// A node counts as this much dearer for each pod on it, so that among equals fewer pods move.
const COST_OF_A_MOVE: f64 = 0.004;

/// A node that may be emptied, or that is empty and may stay so.
pub struct Candidate {
    pub node: usize,
    pub worth: f64,
    /// Positions in the problem's items.
    pub holders: Vec<usize>,
    /// Their number, with a little more for high priorities.
    pub disruption: f64,
    /// What the headroom loses with it.
    pub spare: Amounts,
}

pub struct Problem<'a> {
    pub model: &'a Model,
    pub items: &'a [Item],
    pub candidates: &'a [Candidate],
    /// What each node may still be given.
    pub room: Vec<Amounts>,
    /// The CPU and memory that may go before the headroom is touched. `None` if none is asked for.
    pub spare: Option<Amounts>,
    /// How many nodes with pods may be emptied.
    pub most: usize,
}

pub struct Solution<'a> {
    pub packer: Packer<'a>,
    /// Those with pods, in the order chosen.
    pub emptied: Vec<&'a Candidate>,
    /// Their worth, less that of the empty nodes that get pods.
    gain: f64,
    disruption: f64,
    /// Of the whole search for it.
    pub effort: usize,
}

type Shares = [f64; BOUNDS];

impl<'a> Problem<'a> {
    /// `None` if nothing is to be gained.
    pub fn solve(&self, is_first: bool) -> Option<Solution<'a>> {
        let allowance = if is_first { ALLOWANCE } else { LATER_ALLOWANCE };
        let shares = self.shares();
        let mut best: Option<Solution<'a>> = None;
        let mut effort = 0;
        for (start, order) in self.orders(&shares).enumerate() {
            let solution = self.attempt(&order, &shares);
            effort += solution.effort;
            if solution.gain > 1e-9 && best.as_ref().is_none_or(|best| solution.beats(best)) {
                best = Some(solution);
            }
            if effort > allowance && (start > 0 || best.is_some()) {
                break;
            }
        }
        best.map(|best| Solution { effort, ..best })
    }

    /// The orders to start from. All but the first two are each the most promising of many drawn at random.
    fn orders(&self, shares: &[Shares]) -> impl Iterator<Item = Vec<usize>> {
        let prices = self.prices(shares);
        let plain = self.order(shares, &prices, || 1.0);
        // This one takes no empty node into use, so that a gain is found if there is any.
        let mut empty_first = plain.clone();
        empty_first.sort_by_key(|at| !self.candidates[*at].holders.is_empty());
        let mut dice = Rng::with_seed(0);
        let mut draw = move |margin: f64| {
            let spread = dice.f64();
            let prices = prices.map(|price| {
                (price + 0.1 * spread * dice.f64()) * (1.0 + spread * (dice.f64() - 0.5))
            });
            let mixing = 0.3 * dice.f64();
            self.by_sums(
                self.order(shares, &prices, || 1.0 + mixing * dice.f64()),
                shares,
                margin,
            )
        };
        let draws = (NODES_DRAWN / shares.len().max(100)).max(1);
        let promising = MARGINS.into_iter().cycle().filter_map(move |margin| {
            (0..draws)
                .map(|_| draw(margin))
                .max_by(|a, b| a.0.total_cmp(&b.0))
        });
        [plain, empty_first]
            .into_iter()
            .chain(promising.map(|(_, order)| order))
            .take(MOST_STARTS)
    }

    /// What an order would save if only the sums of room counted, and the order with those nodes first.
    fn by_sums(&self, order: Vec<usize>, shares: &[Shares], margin: f64) -> (f64, Vec<usize>) {
        let mut used = [0.0; BOUNDS];
        let mut worth = 0.0;
        let (taken, others): (Vec<_>, Vec<_>) = order.into_iter().partition(|at| {
            let with_it: Shares = std::array::from_fn(|bound| used[bound] + shares[*at][bound]);
            let fits = with_it.iter().all(|used| *used <= 1.0 + 1e-9)
                && with_it[..RESOURCES]
                    .iter()
                    .all(|used| *used <= 1.0 - margin + 1e-9);
            if fits {
                used = with_it;
                let candidate = &self.candidates[*at];
                worth += candidate.worth * (1.0 - 0.1 * COST_OF_A_MOVE * candidate.disruption);
            }
            fits
        });
        (worth, [taken, others].concat())
    }

    fn bins(&self) -> impl Iterator<Item = usize> {
        (0..self.room.len()).filter(|node| self.model.takes_pods[*node])
    }

    /// For each candidate, the share of each bound that emptying it uses up.
    fn shares(&self) -> Vec<Shares> {
        let slack: Amounts = self.bins().map(|node| self.room[node]).sum();
        let of = |candidate: &Candidate| {
            let mut used: Amounts = candidate
                .holders
                .iter()
                .map(|item| self.items[*item].size())
                .sum();
            if self.model.takes_pods[candidate.node] {
                used += self.room[candidate.node];
            }
            std::array::from_fn(|at| match used.0.get(at) {
                Some(used) => *used as f64 / slack.0[at].max(1) as f64,
                None if candidate.holders.is_empty() => 0.0,
                None => 1.0 / self.most as f64,
            })
        };
        self.candidates.iter().map(of).collect()
    }

    /// The best first.
    fn order(
        &self,
        shares: &[Shares],
        prices: &Shares,
        mut noise: impl FnMut() -> f64,
    ) -> Vec<usize> {
        let rank = |(candidate, shares): (&Candidate, &Shares)| {
            (price_of(shares, prices) + 1e-12)
                * (1.0 + COST_OF_A_MOVE * candidate.disruption)
                * noise()
                / candidate.worth.max(1e-9)
        };
        let ranks: Vec<_> = self.candidates.iter().zip(shares).map(rank).collect();
        let mut order = Vec::from_iter(0..ranks.len());
        order.sort_by(|a, b| ranks[*a].total_cmp(&ranks[*b]));
        order
    }

    /// Raises the price of each bound that the best nodes at the present prices would pass.
    fn prices(&self, shares: &[Shares]) -> Shares {
        let mut prices = [1.0 / BOUNDS as f64; BOUNDS];
        for round in 1..=PRICING_ROUNDS {
            let mut used = [0.0; BOUNDS];
            for at in self.order(shares, &prices, || 1.0) {
                if price_of(&used, &prices) >= 1.0 {
                    break;
                }
                used = std::array::from_fn(|bound| used[bound] + shares[at][bound]);
            }
            let pace = 2.0 / (round as f64).sqrt();
            prices = std::array::from_fn(|bound| {
                prices[bound] * (pace * (used[bound] - 1.0).min(1.0)).exp()
            });
            let sum: f64 = prices.iter().sum();
            prices = prices.map(|price| price / sum);
        }
        prices
    }

    /// Tries the candidates in this order. Pods go first to the nodes that come last.
    fn attempt(&self, order: &[usize], shares: &[Shares]) -> Solution<'a> {
        let mut rank = vec![usize::MAX; self.room.len()];
        let mut used = [0.0; BOUNDS];
        let mut lasting = self.bins().count();
        for (position, at) in order.iter().enumerate() {
            let node = self.candidates[*at].node;
            rank[node] = position;
            used = std::array::from_fn(|bound| used[bound] + shares[*at][bound]);
            lasting -=
                usize::from(self.model.takes_pods[node] && used.iter().all(|used| *used <= 1.0));
        }
        let mut bins: Vec<_> = self.bins().collect();
        bins.sort_by_key(|node| std::cmp::Reverse(rank[*node]));
        bins[..lasting].sort_by(|a, b| self.model.dearness(*a).total_cmp(&self.model.dearness(*b)));
        let mut packer = Packer::new(self.model, self.items, self.room.clone(), bins, lasting);
        let mut spare = self.spare;
        let mut emptied = Vec::new();
        let mut failures = 0;
        for candidate in order.iter().map(|at| &self.candidates[*at]) {
            let has_pods = !candidate.holders.is_empty();
            if failures == MOST_FAILURES {
                break;
            }
            if (has_pods && emptied.len() == self.most)
                || spare.is_some_and(|spare| !spare.covers(&candidate.spare))
                || !packer.may_vacate(candidate.node, &candidate.holders)
            {
                continue;
            }
            if packer.vacate(candidate.node, &candidate.holders) {
                spare = spare.map(|spare| spare - candidate.spare);
                emptied.extend(has_pods.then_some(candidate));
            } else {
                failures += 1;
            }
        }
        Solution {
            gain: self.gain(&emptied, &packer),
            disruption: emptied.iter().map(|candidate| candidate.disruption).sum(),
            effort: packer.effort + 1000 * self.room.len(),
            packer,
            emptied,
        }
    }

    /// What emptying these nodes saves, less the empty nodes that the packer takes into use.
    pub fn gain(&self, emptied: &[&Candidate], packer: &Packer<'_>) -> f64 {
        let taken = self.candidates.iter().filter(|candidate| {
            candidate.holders.is_empty() && packer.has_newcomers(candidate.node)
        });
        emptied.iter().map(|candidate| candidate.worth).sum::<f64>()
            - taken.map(|candidate| candidate.worth).sum::<f64>()
    }
}

fn price_of(shares: &Shares, prices: &Shares) -> f64 {
    shares
        .iter()
        .zip(prices)
        .map(|(share, price)| share * price)
        .sum()
}

impl Solution<'_> {
    fn beats(&self, other: &Self) -> bool {
        let lead = self.gain - other.gain;
        lead > 1e-9 || (lead > -1e-9 && self.disruption < other.disruption)
    }
}
