//! A moving average of each node's measured usage, so that one spike moves no pod.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use parking_lot::Mutex;
use reseat_engine::{
    object::{Key, Native, Usage, needs::Needs},
    snapshot::Store,
};
use tokio::{task::JoinSet, time::Instant};

use crate::{Api, collections, measure};

/// metrics-server has no news sooner than this.
const SAMPLE_EVERY: Duration = Duration::from_secs(15);
/// Upstream's pace: the average keeps nine tenths of itself every five seconds.
const KEPT: f64 = 0.9;
const KEPT_OVER: Duration = Duration::from_secs(5);

#[derive(Default)]
struct Averages(BTreeMap<Key, (Instant, Usage)>);

impl Averages {
    /// Takes in the nodes' usage in `store`, and puts the averages in its place.
    fn blend(&mut self, store: &mut Store, now: Instant) {
        let mut fresh = BTreeMap::new();
        for (node, usage) in store.node_usage_mut() {
            if let Some((since, average)) = self.0.get(node) {
                let kept = KEPT.powf(
                    now.saturating_duration_since(*since)
                        .div_duration_f64(KEPT_OVER),
                );
                let blend = |before: Option<i64>, sample: Option<i64>| {
                    let (before, sample) = (before.or(sample)? as f64, sample? as f64);
                    Some((kept * before + (1.0 - kept) * sample).round() as i64)
                };
                *usage = Usage::new(
                    blend(average.cpu(), usage.cpu()),
                    blend(average.memory(), usage.memory()),
                    usage.at(),
                );
            }
            fresh.insert(node.clone(), (now, *usage));
        }
        self.0 = fresh;
    }
}

/// Samples between cycles, until it is dropped.
pub struct Smoother {
    averages: Arc<Mutex<Averages>>,
    _sampling: JoinSet<()>,
}

impl Smoother {
    /// Begins to sample the nodes.
    pub fn start(api: &Api) -> Self {
        let averages = Arc::new(Mutex::new(Averages::default()));
        let mut sampling = JoinSet::new();
        let api = api.clone();
        let shared = averages.clone();
        sampling.spawn(async move {
            let nodes = [collections::measured(Native::NodeMetrics, false)];
            let needs = Needs::default();
            loop {
                tokio::time::sleep(SAMPLE_EVERY).await;
                // A cycle reads the same, and reports any failure.
                if let Ok((mut store, _)) =
                    measure::load(&api, &nodes, &needs, false, Arc::new(drop)).await
                {
                    shared.lock().blend(&mut store, Instant::now());
                }
            }
        });
        Self {
            averages,
            _sampling: sampling,
        }
    }

    /// Replaces the nodes' usage in `store` with its average. A node without a fresh sample gets none.
    pub fn smooth(&self, store: &mut Store) {
        self.averages.lock().blend(store, Instant::now());
    }
}

#[cfg(test)]
mod tests {
    use reseat_engine::object::Object;

    use super::*;

    #[test]
    fn a_spike_counts_by_how_long_it_has_lasted_and_a_silent_node_is_forgotten() {
        let mut averages = Averages::default();
        let start = Instant::now();
        let node = Key::new("", "n1");
        let mut smoothed = |seconds: u64, millicores: Option<i64>| {
            let mut store = Store::default();
            if let Some(millicores) = millicores {
                let usage = Object::Usage(Usage::new(Some(millicores), None, None));
                store.put(Native::NodeMetrics, node.clone(), usage);
            }
            averages.blend(&mut store, start + Duration::from_secs(seconds));
            let Some(Object::Usage(usage)) = &store.get(&Native::NodeMetrics.kind(), &node)?.object
            else {
                return None;
            };
            usage.cpu()
        };
        assert_eq!(smoothed(0, Some(1000)), Some(1000));
        assert_eq!(smoothed(5, Some(4000)), Some(1300));
        assert_eq!(smoothed(605, Some(4000)), Some(4000));
        assert_eq!(smoothed(610, None), None);
        assert_eq!(smoothed(615, Some(500)), Some(500));
    }
}
