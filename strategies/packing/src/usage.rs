//! Expected usage as room that nodes have left at each time of the coming day.

use std::{
    cell::OnceCell,
    ops::{Add, Sub},
};

use reseat_sdk::{Cluster, Day, Forecast, Node, Nodes, Pod, PodForecasts, Siblings};

/// CPU at this moment and in 25 slots, and then memory.
const TIMES: usize = 27;
const MEMORY: usize = TIMES - 1;
/// Load that is known over time counts as this many hundredths more. So a packed node stays clear of
/// the mark at which it would be relieved, though no day is quite like the last.
const MARGIN: i64 = 7;

/// An amount for each time.
#[derive(Clone, Copy, Default)]
pub struct Curve([i32; TIMES]);

impl Curve {
    /// `lasting` is the part of `day` that takes the margin.
    fn of(day: &Day, lasting: &Day) -> Self {
        let padded = |all: i64, lasting: i64| all + lasting.max(0) * MARGIN / 100;
        Self(std::array::from_fn(|time| {
            let amount = match time {
                0 => day.cpu_now,
                MEMORY => padded(day.memory_peak, lasting.memory_peak),
                _ => padded(day.cpu[time - 1], lasting.cpu[time - 1]),
            };
            amount.clamp(0, 1 << 27) as i32
        }))
    }

    pub fn covers(&self, needed: &Self) -> bool {
        self.0
            .iter()
            .zip(&needed.0)
            .all(|(here, needed)| here >= needed)
    }

    /// By how much it is below zero at worst, in CPU and in memory.
    pub fn shortfall(&self) -> [i32; 2] {
        let cpu = self.0[..MEMORY].iter().copied().fold(0, i32::min);
        [-cpu, -self.0[MEMORY].min(0)]
    }
}

impl Add for Curve {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self(std::array::from_fn(|at| {
            self.0[at].wrapping_add(other.0[at])
        }))
    }
}

impl Sub for Curve {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        Self(std::array::from_fn(|at| {
            self.0[at].wrapping_sub(other.0[at])
        }))
    }
}

/// The forecast, as the plan so far leaves it.
pub struct Usage {
    forecast: Forecast,
    pods: PodForecasts,
    ceilings: Vec<(i64, i64)>,
    /// For each node. `None` for one that is too hot or too little known to take any pod.
    pub room: Vec<Option<Curve>>,
    /// For each node, the owners of its pods. Read when they are first needed.
    residents: Vec<OnceCell<Vec<Siblings>>>,
    /// When the cluster as a whole is busiest.
    busiest: usize,
}

impl Usage {
    /// It has no room until it is refreshed.
    pub fn read(cluster: &Cluster, forecast: Forecast) -> Self {
        let nodes = cluster.all_nodes();
        let all = forecast.of_nodes(&nodes);
        let total = |slot: &usize| all.iter().map(|node| node.expected.cpu[*slot]).sum::<i64>();
        Self {
            pods: forecast.of_pods(&cluster.all_pods()),
            ceilings: forecast.ceilings(&nodes),
            room: Vec::new(),
            residents: Vec::new(),
            busiest: 1 + (0..MEMORY - 1).max_by_key(total).unwrap_or(0),
            forecast,
        }
    }

    pub fn refresh(&mut self, all: &Nodes) {
        self.residents = vec![OnceCell::new(); all.len()];
        let nodes = self.forecast.of_nodes(all).into_iter().zip(&self.ceilings);
        self.room = Vec::from_iter(nodes.map(|(node, (cpu, memory))| {
            let ceiling =
                |time| *(if time == MEMORY { memory } else { cpu }).min(&(1 << 27)) as i32;
            let room =
                Curve(std::array::from_fn(ceiling)) - Curve::of(&node.expected, &node.lasting);
            (!node.is_doubtful && room.shortfall() == [0, 0]).then_some(room)
        }));
    }

    pub fn of(&self, pod: Pod) -> Curve {
        let own = self.pods.get(pod.index());
        let lasting = if own.is_lasting {
            own.day
        } else {
            Day::default()
        };
        Curve::of(&own.day, &lasting)
    }

    /// How many pods of these owners the node has.
    pub fn count_on(&self, node: Node, siblings: Siblings) -> usize {
        let read = || Vec::from_iter(node.pods().iter().filter_map(Pod::siblings));
        let residents = self.residents[node.index()].get_or_init(read);
        residents.iter().filter(|own| **own == siblings).count()
    }

    pub fn is_doubtful(&self, pod: Pod) -> bool {
        self.pods.get(pod.index()).is_doubtful
    }

    /// The CPU that a node may use.
    pub fn ceiling(&self, node: usize) -> i64 {
        self.ceilings[node].0.min(1 << 27)
    }

    /// Its CPU when the cluster is busiest, which is what bounds the number of nodes.
    pub fn at_busiest(&self, curve: &Curve) -> i64 {
        curve.0[self.busiest].into()
    }
}
