//! Seeded runs under random refusals, lost answers, changes to the cluster and kills.
//!
//! The server's side keeps its own books, and judges each eviction at the moment that it serves it.
//! `RESEAT_PROPERTY_SEEDS` sets how many clusters are tried.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
    time::Duration,
};

use fastrand::Rng;
use parking_lot::Mutex;
use tokio::time::Instant;

use crate::harness::*;

const NODES: usize = 5;
const CORES: i64 = 6;
const RUNS: usize = 6;
const GONE: &str = "2026-01-01T00:00:00Z";

#[derive(Clone, Copy, Debug)]
struct Limits {
    total: usize,
    node: usize,
    per_minute: usize,
    cap: usize,
}

struct Books {
    rng: Rng,
    limits: Limits,
    replicas: BTreeMap<String, usize>,
    /// The position among the evicted at which this cycle began.
    cycle_start: usize,
    /// The cores of evicted pods whose replacements have no node yet. None ever gets one.
    homeless: Vec<i64>,
    /// Whether room has been taken away since the last eviction, which no plan can answer for.
    lost_room: bool,
    faults: Vec<String>,
    /// Which kinds of trouble have come up.
    seen: BTreeSet<&'static str>,
}

fn cores(pod: &Value) -> i64 {
    text(&pod["spec"]["containers"][0]["resources"]["requests"]["cpu"])
        .trim_end_matches('m')
        .parse::<i64>()
        .unwrap()
        / 1000
}

/// By trying every way.
fn all_fit(pods: &[i64], free: &mut [i64]) -> bool {
    let Some((first, rest)) = pods.split_first() else {
        return true;
    };
    (0..free.len()).any(|node| {
        free[node] -= first;
        let fits = free[node] >= 0 && all_fit(rest, free);
        free[node] += first;
        fits
    })
}

fn random_world(rng: &mut Rng) -> (World, Limits, BTreeMap<String, usize>) {
    let mut cluster = Vec::from_iter(
        (0..NODES).map(|node| objects::node(&format!("n{node}"), "a", CORES as u32)),
    );
    let mut free = [CORES; NODES];
    let mut replicas = BTreeMap::new();
    for app in ["a", "b", "c", "d", "e"] {
        let size = rng.i64(1..4);
        for index in 0..rng.usize(2..5) {
            let node = rng.usize(..NODES);
            if free[node] >= size {
                free[node] -= size;
                cluster.push(pod(
                    "shop",
                    &format!("{app}-{index}"),
                    &format!("n{node}"),
                    size as u32,
                ));
                *replicas.entry(app.to_owned()).or_default() += 1;
            }
        }
        if let Some(count) = replicas.get(app) {
            cluster.push(with(
                objects::object("apps/v1", "StatefulSet", "shop", app),
                json!({"spec": {"replicas": count}}),
            ));
            if rng.u8(..3) == 0 {
                cluster.push(objects::budget("shop", app, *count));
            }
        }
    }
    for pod in cluster.iter_mut().filter(|object| object["kind"] == "Pod") {
        pod["metadata"]["ownerReferences"][0]["kind"] = "StatefulSet".into();
    }
    let limits = Limits {
        total: rng.usize(2..6),
        node: rng.usize(1..3),
        per_minute: rng.usize(2..6),
        cap: rng.usize(1..3),
    };
    let top = json!({
        "maxNoOfPodsToEvictTotal": limits.total,
        "maxNoOfPodsToEvictPerNode": limits.node,
        "reseat": {"maxEvictionsPerMinute": limits.per_minute, "maxUnavailable": limits.cap},
    });
    (
        World::new(&renew(json!({"nodeFit": true}), top), cluster),
        limits,
        replicas,
    )
}

impl Books {
    fn script(&mut self, call: &Call, objects: &mut Objects) -> Action {
        if call.resource == "configmaps" && call.is_write() {
            return [Action::Fail(409), Action::ServeAndFail]
                .get(self.rng.usize(..16))
                .cloned()
                .unwrap_or(Action::Serve);
        }
        if !call.is_eviction() {
            return Action::Serve;
        }
        let key = format!("shop/{}", call.name);
        let (trouble, action) = match self.rng.u8(..16) {
            0 => ("refusal", Action::Fail(429)),
            1 => ("denial", Action::Fail(403)),
            2 => ("error", Action::Fail(500)),
            3 => ("throttling", Action::Throttle(429, 2)),
            4 => ("lost answer", Action::ServeAndFail),
            5 | 6 => ("hang", Action::ServeAndHang),
            7 => {
                objects.remove("pods", &key);
                ("gone", Action::Fail(404))
            }
            _ => ("success", Action::Serve),
        };
        self.seen.insert(trouble);
        if matches!(
            action,
            Action::Serve | Action::ServeAndFail | Action::ServeAndHang
        ) {
            self.judge(&key, objects);
        }
        if matches!(action, Action::Serve) && self.rng.u8(..2) == 0 {
            // The wait lets the watches deliver the change before the next eviction is judged.
            self.disturb(objects, &key);
            return Action::Delay(Duration::from_millis(100));
        }
        action
    }

    fn disturb(&mut self, objects: &mut Objects, spared: &str) {
        let pods = Vec::from_iter(objects.all("pods").map(key_of).filter(|pod| pod != spared));
        let Some(pod) = self.rng.choice(&pods) else {
            return;
        };
        match self.rng.u8(..5) {
            0 => {
                objects.patch(
                    "nodes",
                    &format!("n{}", self.rng.usize(..NODES)),
                    json!({"spec": {"unschedulable": true}}),
                );
                self.lost_room = true;
            }
            1 => objects.remove("pods", pod),
            2 => {
                objects.patch(
                    "pods",
                    pod,
                    json!({"metadata": {"deletionTimestamp": GONE}}),
                );
            }
            _ => {
                objects.patch("pods", pod, json!({"status": {"conditions": []}}));
            }
        }
    }

    fn judge(&mut self, key: &str, objects: &Objects) {
        let Some(pod) = objects.get("pods", key).filter(|pod| is_live(pod)) else {
            return;
        };
        let app = text(&pod["metadata"]["labels"]["app"]);
        let budget = objects.get("poddisruptionbudgets", &format!("shop/{app}"));
        if budget.is_some_and(|budget| budget["status"]["disruptionsAllowed"] == 0) {
            if is_ready(pod) {
                self.faults
                    .push(format!("{key} was sent against a spent budget"));
            }
            return;
        }
        let this_cycle = &objects.evicted[self.cycle_start..];
        let from_node = this_cycle
            .iter()
            .filter(|(other, _)| other["spec"]["nodeName"] == pod["spec"]["nodeName"]);
        let this_minute = objects
            .evicted
            .iter()
            .filter(|(_, at)| Instant::now() - *at < Duration::from_secs(60));
        let ready = objects
            .all("pods")
            .filter(|other| other["metadata"]["labels"]["app"] == app && is_ready(other));
        let down = if is_ready(pod) {
            self.replicas[app] - ready.count()
        } else {
            0
        };
        let limits = self.limits;
        for (what, used, limit) in [
            ("total", this_cycle.len(), limits.total),
            ("node limit", from_node.count(), limits.node),
            ("rate", this_minute.count(), limits.per_minute),
            ("cap", down, limits.cap),
        ] {
            if used >= limit {
                self.faults
                    .push(format!("{key} passed the {what} of {limit}"));
            } else if used + 1 == limit {
                self.seen.insert(what);
            }
        }
        // The room that it leaves counts for the earlier ones, and not for its own replacement.
        let free = |with_its_own: bool| {
            let open = objects
                .all("nodes")
                .filter(|node| node["spec"]["unschedulable"] != true);
            Vec::from_iter(open.map(|node| {
                let staying = objects.all("pods").filter(|other| {
                    other["spec"]["nodeName"] == node["metadata"]["name"] && is_live(other)
                });
                CORES
                    - staying
                        .filter(|other| !with_its_own || *other != pod)
                        .map(cores)
                        .sum::<i64>()
            }))
        };
        self.homeless.push(cores(pod));
        if !all_fit(&[cores(pod)], &mut free(false))
            || (!self.lost_room && !all_fit(&self.homeless, &mut free(true)))
        {
            self.faults.push(format!(
                "{key} has no room: {:?} are homeless, and {:?} is free",
                self.homeless,
                free(true)
            ));
        }
    }
}

const SEEDS: u64 = 60;
const LIMITS_AND_TROUBLES: [&str; 13] = [
    "cap",
    "denial",
    "error",
    "gone",
    "hang",
    "kill",
    "lost answer",
    "node limit",
    "rate",
    "refusal",
    "success",
    "throttling",
    "total",
];

#[tokio::test(flavor = "local", start_paused = true)]
async fn no_run_passes_a_limit_a_budget_or_a_cap_and_every_evicted_pod_has_room() {
    let mut unreached = Vec::from(LIMITS_AND_TROUBLES);
    for seed in 0.. {
        if !tries_another_seed(seed, SEEDS, &unreached) {
            break;
        }
        let mut rng = Rng::with_seed(seed);
        let (world, limits, replicas) = random_world(&mut rng);
        let books = Books {
            rng: rng.fork(),
            limits,
            replicas,
            cycle_start: 0,
            homeless: Vec::new(),
            lost_room: false,
            faults: Vec::new(),
            seen: BTreeSet::new(),
        };
        let books = Arc::new(Mutex::new(books));
        let scripted = books.clone();
        world
            .server
            .script(move |call, objects| scripted.lock().script(call, objects));
        for _ in 0..RUNS {
            books.lock().cycle_start = world.evicted().len();
            let mut instance = world.start(once()).await;
            if tokio::time::timeout(Duration::from_secs(rng.u64(1..30)), instance.end())
                .await
                .is_err()
            {
                books.lock().seen.insert("kill");
            }
            drop(instance);
            pass(rng.u64(1..15)).await;
        }
        let books = books.lock();
        assert_eq!(
            books.faults,
            [""; 0],
            "seed {seed}, {limits:?}, evicted {:?}",
            world.evicted()
        );
        unreached.retain(|what| !books.seen.contains(what));
    }
}
