//! Finds places for pods in the room that nodes have left.
//!
//! A pod takes the node whose room is most like its own shape. One that fits none overloads the node
//! that it fits best, and a tabu search then shifts and swaps the newcomers until nothing is overloaded.

use fastrand::Rng;

use crate::{Amounts, Item, Model, RESOURCES, usage::Curve};

/// How many fitting nodes are compared for one pod.
const CHOICES: usize = 24;
/// The steps of one search, and how many nodes each looks at.
const STEPS: usize = 120;
const NEIGHBOURS: usize = 40;
/// For how many steps a pod stays where a step has put it.
const TABU: usize = 4;

/// Which node each of some pods is to go to. Pods go by their position in `items`.
#[derive(Clone)]
pub struct Packer<'a> {
    pub(crate) model: &'a Model,
    pub(crate) items: &'a [Item],
    /// What each node has left, with the newcomers counted.
    pub(crate) room: Vec<Amounts>,
    /// The same of usage, at each time. Empty without any.
    curves: Vec<Curve>,
    pub(crate) homes: Vec<Option<usize>>,
    newcomers: Vec<Vec<usize>>,
    /// The nodes that take pods, the first choices first.
    pub(crate) bins: Vec<usize>,
    /// How many of those are expected to stay. The others are used only where these will not do.
    lasting: usize,
    /// The room on all of them.
    slack: Amounts,
    /// Each change of this attempt, as the pod and where it was.
    undo: Vec<(usize, Option<usize>)>,
    dice: Rng,
    /// How many places have been weighed, as a measure of time that is the same on every machine.
    pub effort: usize,
}

/// One step of the search.
struct Shift {
    gain: f64,
    item: usize,
    to: usize,
    in_exchange: Option<usize>,
}

impl<'a> Packer<'a> {
    /// With no pod placed. `room` is for every node, and none of it is negative.
    pub fn new(
        model: &'a Model,
        items: &'a [Item],
        room: Vec<Amounts>,
        bins: Vec<usize>,
        lasting: usize,
    ) -> Self {
        Self {
            slack: bins.iter().map(|bin| room[*bin]).sum(),
            curves: (model.usage.iter().flat_map(|usage| &usage.room))
                .map(|room| room.unwrap_or_default())
                .collect(),
            homes: vec![None; items.len()],
            newcomers: vec![Vec::new(); room.len()],
            undo: Vec::new(),
            dice: Rng::with_seed(0),
            effort: 0,
            model,
            items,
            room,
            bins,
            lasting,
        }
    }

    /// Whether a pod is to go to the node.
    pub fn has_newcomers(&self, node: usize) -> bool {
        !self.newcomers[node].is_empty()
    }

    /// Whether the sums allow [`Self::vacate`] to succeed.
    pub fn may_vacate(&self, node: usize, leavers: &[usize]) -> bool {
        let mut needed: Amounts = leavers.iter().map(|item| self.items[*item].size()).sum();
        if self.bins.contains(&node) {
            needed += self.room[node];
            needed += self.newcomers[node]
                .iter()
                .map(|item| self.items[*item].size())
                .sum();
        }
        self.slack.covers(&needed)
    }

    /// Closes the node, and finds places for `leavers` and for the pods that were to go there.
    /// If it finds none, everything stays as it was.
    pub fn vacate(&mut self, node: usize, leavers: &[usize]) -> bool {
        if !self.may_vacate(node, leavers) {
            return false;
        }
        self.undo.clear();
        let mut homeless = self.newcomers[node].clone();
        for item in &homeless {
            self.send(*item, None);
        }
        homeless.extend(leavers);
        let weight = |item: &usize| self.model.weight(self.items[*item].size());
        homeless.sort_by(|a, b| weight(b).total_cmp(&weight(a)));
        let position = self.bins.iter().position(|bin| *bin == node);
        if let Some(position) = position {
            self.bins.remove(position);
            self.slack -= self.room[node];
        }
        if self.house(&homeless) {
            return true;
        }
        if let Some(position) = position {
            self.bins.insert(position, node);
            self.slack += self.room[node];
        }
        for (item, home) in std::mem::take(&mut self.undo).into_iter().rev() {
            self.send(item, home);
        }
        false
    }

    pub(crate) fn send(&mut self, item: usize, to: Option<usize>) {
        let size = self.items[item].size();
        let from = std::mem::replace(&mut self.homes[item], to);
        self.undo.push((item, from));
        if let Some(curve) = self.curve_of(item) {
            from.inspect(|from| self.curves[*from] = self.curves[*from] + curve);
            to.inspect(|to| self.curves[*to] = self.curves[*to] - curve);
        }
        if let Some(from) = from {
            self.room[from] += size;
            self.slack += size;
            self.newcomers[from].retain(|other| *other != item);
        }
        if let Some(to) = to {
            self.room[to] -= size;
            self.slack -= size;
            self.newcomers[to].push(item);
        }
    }

    fn curve_of(&self, item: usize) -> Option<Curve> {
        Some(*self.items[item].curve(self.model.usage.as_ref()?))
    }

    /// Whether the node takes the pod beside its newcomers.
    pub(crate) fn has_room(&self, bin: usize, item: usize) -> bool {
        self.room[bin].covers(&self.items[item].size())
            && self.items[item].may_run_on(bin)
            && (self.curve_of(item)).is_none_or(|curve| self.curves[bin].covers(&curve))
    }

    fn house(&mut self, homeless: &[usize]) -> bool {
        let mut overloaded = Vec::new();
        for item in homeless.iter().copied() {
            let Some(bin) = self.best_fit(item).or_else(|| self.least_misfit(item)) else {
                return false;
            };
            self.send(item, Some(bin));
            overloaded.push(bin);
        }
        self.relieve(overloaded)
    }

    /// The most preferred, then the cheapest, then the one with the fewest siblings, then the most like the pod.
    fn best_fit(&mut self, item: usize) -> Option<usize> {
        let own = &self.items[item];
        let mut best = None;
        let mut found = 0;
        for (tried, bin) in self.bins.iter().copied().enumerate() {
            if (found >= CHOICES && !own.has_preferences()) || (found > 0 && tried >= self.lasting)
            {
                break;
            }
            self.effort += 1;
            if self.has_room(bin, item) {
                found += 1;
                let likeness = self.likeness(own.size(), self.room[bin]);
                let apart = std::cmp::Reverse(self.siblings_on(bin, own));
                let score = (
                    own.preference(bin),
                    -self.model.dearness(bin),
                    apart,
                    likeness,
                );
                if best.is_none_or(|(most, _)| score > most) {
                    best = Some((score, bin));
                }
            }
        }
        best.map(|(_, bin)| bin)
    }

    /// Siblings spike together, which no forecast shows. Without usage they count for nothing.
    fn siblings_on(&self, bin: usize, item: &Item) -> usize {
        let Some((usage, own)) = self.model.usage.as_ref().zip(item.pod.siblings()) else {
            return 0;
        };
        let is_sibling = |other: &&usize| self.items[**other].pod.siblings() == Some(own);
        self.newcomers[bin].iter().filter(is_sibling).count()
            + usage.count_on(self.model.nodes[bin], own)
    }

    /// Grows with the cosine between the two. The count of pods is left out, as it seldom binds.
    fn likeness(&self, size: Amounts, room: Amounts) -> f64 {
        let mut product = 0.0;
        let mut length = f64::MIN_POSITIVE;
        for at in (0..RESOURCES).filter(|at| *at != 2) {
            let scale = self.model.scale[at];
            let left = room.0[at] as f64 * scale;
            product += size.0[at] as f64 * scale * left;
            length += left * left;
        }
        product * product / length
    }

    /// Among the nodes that could take the pod if they had no other newcomer.
    fn least_misfit(&mut self, item: usize) -> Option<usize> {
        let curve = self.curve_of(item).map(|curve| Curve::default() - curve);
        self.effort += self.bins.len() * if curve.is_some() { 4 } else { 1 };
        let item = &self.items[item];
        let growth = |bin: &usize| {
            self.excess(*bin, Amounts::default() - item.size(), curve)
                - self.excess(*bin, Amounts::default(), None)
        };
        let bins = (self.bins.iter()).filter(|bin| self.model.could_take(**bin, item));
        bins.map(|bin| (growth(bin), *bin))
            .min_by(|a, b| a.0.total_cmp(&b.0))
            .map(|(_, bin)| bin)
    }

    /// By how much the node would be overloaded with this much more room.
    fn excess(&self, bin: usize, freed: Amounts, curve: Option<Curve>) -> f64 {
        let mut lack = (Amounts::default() - self.room[bin] - freed).positive();
        if let Some(room) = self.curves.get(bin) {
            let [cpu, mebibytes] = curve.map_or(*room, |curve| *room + curve).shortfall();
            lack.0[0] += i64::from(cpu);
            lack.0[1] += i64::from(mebibytes) << 20;
        }
        self.model.weight(lack)
    }

    fn relieve(&mut self, mut overloaded: Vec<usize>) -> bool {
        let mut resting = Vec::new();
        for _ in 0..STEPS {
            overloaded.retain(|bin| self.excess(*bin, Amounts::default(), None) > 0.0);
            if overloaded.is_empty() {
                return true;
            }
            let from = overloaded[self.dice.u32(..overloaded.len() as u32) as usize];
            let shift = self.best_shift(from, &resting[resting.len().saturating_sub(TABU)..]);
            let Some(Shift {
                item,
                to,
                in_exchange,
                ..
            }) = shift
            else {
                resting.clear();
                continue;
            };
            self.send(item, Some(to));
            if let Some(other) = in_exchange {
                self.send(other, Some(from));
            }
            resting.push(item);
            if !overloaded.contains(&to) {
                overloaded.push(to);
            }
        }
        false
    }

    /// The move or swap of one of the node's newcomers that leaves the least overload, even if that is more.
    fn best_shift(&mut self, from: usize, resting: &[usize]) -> Option<Shift> {
        let first = self.dice.u32(..self.bins.len() as u32) as usize;
        let neighbours = self.bins[first..]
            .iter()
            .chain(&self.bins[..first])
            .filter(|bin| **bin != from);
        let mut best: Option<Shift> = None;
        let mut effort = 0;
        for to in neighbours.take(NEIGHBOURS).copied() {
            let before = [from, to].map(|bin| self.excess(bin, Amounts::default(), None));
            let before = before[0] + before[1];
            for item in self.newcomers[from].iter().copied() {
                if resting.contains(&item) || !self.items[item].may_run_on(to) {
                    continue;
                }
                let size = self.items[item].size();
                let curve = self.curve_of(item);
                let may_swap = |other: &usize| {
                    !resting.contains(other)
                        && self.items[*other].size() != size
                        && self.items[*other].may_run_on(from)
                };
                let partners = self.newcomers[to]
                    .iter()
                    .copied()
                    .filter(may_swap)
                    .map(Some);
                for in_exchange in [None].into_iter().chain(partners) {
                    effort += if curve.is_some() { 24 } else { 4 };
                    let shifted = in_exchange.map_or(size, |other| size - self.items[other].size());
                    let back = in_exchange.and_then(|other| self.curve_of(other));
                    let curve = curve.map(|curve| curve - back.unwrap_or_default());
                    let gain = before
                        - self.excess(from, shifted, curve)
                        - self.excess(
                            to,
                            Amounts::default() - shifted,
                            curve.map(|curve| Curve::default() - curve),
                        );
                    if best.as_ref().is_none_or(|best| gain > best.gain) {
                        best = Some(Shift {
                            gain,
                            item,
                            to,
                            in_exchange,
                        });
                    }
                }
            }
        }
        self.effort += effort;
        best
    }
}
