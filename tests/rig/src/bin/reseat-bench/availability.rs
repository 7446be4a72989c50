//! How many Ready pods each workload keeps, under a kubelet whose pods take time to start.

use std::{
    collections::BTreeMap,
    sync::Arc,
    time::{Duration, Instant},
};

use anyhow::Result;
use parking_lot::Mutex;
use reseat_rig::{
    control_plane::ControlPlane,
    kubelet::{Kubelet, is_serving},
    scripted::{is_live, text},
    wait_within,
};
use serde_json::Value;

/// How long a pod takes to become Ready. No gap in a workload is shorter, so the kubelet's rounds see each.
const STARTUP: Duration = Duration::from_secs(2);
const PACE: Duration = Duration::from_millis(500);

pub fn app(pod: &Value) -> String {
    text(&pod["metadata"]["labels"]["app"]).into()
}

pub fn tally<K: Ord>(keys: impl IntoIterator<Item = K>) -> BTreeMap<K, usize> {
    let mut counts = BTreeMap::new();
    for key in keys {
        *counts.entry(key).or_default() += 1;
    }
    counts
}

fn serving(pods: &[Value]) -> BTreeMap<String, usize> {
    tally(pods.iter().filter(|pod| is_serving(pod)).map(app))
}

/// The pods, once none has come, gone or changed its node or phase for longer than a start takes.
pub fn settled(plane: &ControlPlane) -> Result<Vec<Value>> {
    let mut last = None;
    wait_within(Duration::from_secs(600), "the cluster to settle", || {
        std::thread::sleep(STARTUP + 2 * PACE);
        let pods = plane.admin.list("/api/v1/pods").ok()?;
        let versions = Vec::from_iter(
            pods.iter()
                .map(|pod| pod["metadata"]["resourceVersion"].clone()),
        );
        (last.replace(versions.clone()) == Some(versions) && pods.iter().all(is_live))
            .then_some(pods)
    })
}

pub struct Availability {
    /// For each app, its Ready pods at the start and the fewest since.
    counts: Arc<Mutex<BTreeMap<String, [usize; 2]>>>,
    _kubelet: Kubelet,
}

impl Availability {
    /// Starts the kubelet, and counts from when the cluster has settled. Also returns the pods at that time.
    pub fn follow(plane: &ControlPlane) -> Result<(Self, Vec<Value>)> {
        let counts = Arc::new(Mutex::new(BTreeMap::<String, [usize; 2]>::new()));
        let (observed, bound) = (counts.clone(), Mutex::new(BTreeMap::new()));
        let observe = move |pods: &[Value]| {
            let now = serving(pods);
            for (app, [_, least]) in observed.lock().iter_mut() {
                *least = now.get(app).copied().unwrap_or(0).min(*least);
            }
        };
        let kubelet = Kubelet::start_choosy(&plane.admin, PACE, observe, move |pod| {
            let uid = pod["metadata"]["uid"].to_string();
            bound
                .lock()
                .entry(uid)
                .or_insert_with(Instant::now)
                .elapsed()
                >= STARTUP
        });
        let first = settled(plane)?;
        let wanted = serving(&first).into_iter();
        counts
            .lock()
            .extend(wanted.map(|(app, ready)| (app, [ready; 2])));
        Ok((
            Self {
                counts,
                _kubelet: kubelet,
            },
            first,
        ))
    }

    /// The apps that have had no Ready pod, each with how many it had at the start.
    pub fn down(&self) -> Vec<(String, usize)> {
        let counts = self.counts.lock();
        let down = counts.iter().filter(|(_, [_, least])| *least == 0);
        down.map(|(app, [wanted, _])| (app.clone(), *wanted))
            .collect()
    }

    /// Those that have had fewer than at the start.
    pub fn short(&self) -> Vec<String> {
        let counts = self.counts.lock();
        let short = counts.iter().filter(|(_, [wanted, least])| least < wanted);
        short.map(|(app, _)| app.clone()).collect()
    }
}
