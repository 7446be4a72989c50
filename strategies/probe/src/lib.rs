//! One strategy for comparing languages, with modes that try the sandbox and what lasts between cycles.

use std::hint::black_box;

use reseat_sdk::{Cluster, Nodes, Plan, Point, Result, Setup, Strategy, Trait, Unit, Verdict};
use wasip2::{
    cli::{environment, stdout},
    clocks::{monotonic_clock, wall_clock},
    filesystem::preopens,
    random::random,
    sockets::{
        instance_network, ip_name_lookup, network::IpAddressFamily, tcp_create_socket,
        udp_create_socket,
    },
};

#[derive(serde::Deserialize, schemars::JsonSchema)]
struct Probe {
    #[serde(default)]
    mode: String,
    percent: Option<i64>,
}

#[inline(never)]
fn explode() {
    assert!(black_box(false), "boom");
}

fn escape(cluster: &Cluster) -> Result {
    let read = !preopens::get_directories().is_empty();
    let network = instance_network::instance_network();
    let dialed = tcp_create_socket::create_tcp_socket(IpAddressFamily::Ipv4).is_ok()
        || udp_create_socket::create_udp_socket(IpAddressFamily::Ipv4).is_ok()
        || ip_name_lookup::resolve_addresses(&network, "localhost").is_ok();
    let variables = environment::get_environment().len() + environment::get_arguments().len();
    monotonic_clock::subscribe_duration(3_600_000_000_000).block();
    stdout::get_stdout().blocking_write_and_flush(b"printed\n")?;
    let now = wall_clock::now().seconds;
    cluster.note(format!(
        "reached {read} {dialed} variables {variables} at {now}"
    ));
    cluster.note(format!("random {}", random::get_random_u64()));
    Ok(())
}

/// Counts its runs, and renews the pods of each workload that has had no eviction.
fn remember(cluster: &Cluster, plan: &mut Plan) -> Result {
    let runs: u32 = cluster
        .stored()
        .get("runs")
        .map_or(Ok(0), |runs| runs.parse())?;
    cluster.store([("runs".into(), (runs + 1).to_string())]);
    for pod in cluster.pods().iter() {
        match pod.past_evictions().first() {
            None => _ = plan.renew(pod, format!("in run {}", runs + 1)),
            Some(past) => cluster.note(format!(
                "{} left {} by {}",
                past.pod, past.node, past.strategy
            )),
        }
    }
    Ok(())
}

/// Moves the cheapest pods off the nodes whose CPU requests are above the mark.
fn relieve(percent: i64, cluster: &Cluster, plan: &mut Plan) {
    let nodes = cluster.nodes();
    let rooms = nodes
        .allocatable("cpu")
        .into_iter()
        .map(Option::unwrap_or_default);
    let loads = Vec::from_iter(nodes.iter().zip(rooms.zip(nodes.requested("cpu"))));
    let idle = loads
        .iter()
        .filter(|(_, (room, asked))| 200 * asked < percent * room);
    let targets = Nodes::from_iter(idle.map(|(node, _)| *node));
    for (node, (room, mut asked)) in loads {
        if 100 * asked <= percent * room {
            continue;
        }
        let pods = node.pods().evictable().cheapest_first();
        for (pod, size) in pods.iter().zip(pods.request("cpu")) {
            let reason = format!(
                "{} has {}% of its CPU requested",
                node.name(),
                100 * asked / room
            );
            if 100 * asked > percent * room
                && plan.move_if_fits(pod, &targets, reason) == Verdict::Accepted
            {
                asked -= size.unwrap_or_default();
            }
        }
    }
}

impl Strategy for Probe {
    const NAME: &str = "Probe";
    const SUMMARY: &str = "Tries the SDK";
    const POINT: Point = Point::Balance;
    const TRAITS: &[Trait] = &[Trait::Spreads];

    fn configure(&self, setup: &mut Setup) {
        match self.mode.as_str() {
            "remember" | "overfill" => {
                setup.count_violations_by(Unit::Node);
                setup.need_store();
                setup.need_past_evictions();
            }
            "deny-fit" => setup.declare(Trait::IgnoresFit),
            _ => {}
        }
    }

    fn run(&self, cluster: &Cluster, plan: &mut Plan) -> Result {
        match self.mode.as_str() {
            "escape" => escape(cluster)?,
            "crash" => explode(),
            "remember" => remember(cluster, plan)?,
            "overfill" => cluster.store([("key".into(), "x".repeat(40_000))]),
            "deny-fit" => _ = cluster.pods().fitting_elsewhere(&cluster.nodes()),
            "quadratic" => drop(black_box(vec![1u8; cluster.pods().len().pow(2)])),
            "restless" => {
                for pod in cluster.pods().iter().take(1) {
                    plan.move_away(pod, "it is the first");
                }
            }
            _ => relieve(self.percent.unwrap_or(70), cluster, plan),
        }
        Ok(())
    }
}

reseat_sdk::strategy!(Probe);
