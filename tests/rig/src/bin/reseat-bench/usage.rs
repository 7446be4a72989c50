//! The memory that usage adds to a repeating `run`. Stand-ins answer for metrics-server and Prometheus.

use std::{collections::BTreeMap, fs::File};

use anyhow::Result;
use reseat_engine::base::document;
use reseat_rig::{
    control_plane::ControlPlane,
    generate::{
        Recipe, Shape,
        objects::with,
        usage::{Rhythm, STEP, sample},
    },
    proxy::Proxy,
    server::{Server, reply},
};
use serde_json::{Value, json};

use crate::{
    cost::reseat,
    running::{CYCLE_DONE, start, wait},
};

const POLICY: &str = "examples/pack-by-load.yaml";
const CYCLES: usize = 4;

/// By namespace, and by the pods' name without its last part.
type Rhythms = BTreeMap<(String, String), Rhythm>;

fn prometheus(rhythms: Rhythms) -> Result<Server> {
    Server::start(None, move |request| {
        let form = BTreeMap::from_iter(url::form_urlencoded::parse(request.body()));
        let time = |key: &str| form.get(key)?.parse::<i64>().ok();
        let times = time("start").unwrap_or(0)..=time("end").unwrap_or(0);
        let is_cpu = form.get("query").is_some_and(|query| query.contains("cpu"));
        let series = rhythms.iter().map(|((namespace, stem), rhythm)| {
            let point = |time| match is_cpu {
                true => format!(r#"[{time},"{}"]"#, f64::from(rhythm.cpu(time)) / 1e3),
                false => format!(r#"[{time},"{}"]"#, u64::from(rhythm.mebibytes) << 20),
            };
            let points = Vec::from_iter(times.clone().step_by(STEP as usize).map(point)).join(",");
            format!(
                r#"{{"metric":{{"namespace":"{namespace}","stem":"{stem}"}},"values":[{points}]}}"#
            )
        });
        let result = Vec::from_iter(series).join(",");
        std::future::ready(reply(
            200,
            format!(
                r#"{{"status":"success","data":{{"resultType":"matrix","result":[{result}]}}}}"#
            ),
        ))
    })
}

pub fn measure(nodes: usize) -> Result<()> {
    let recipe = Recipe {
        shape: Shape::Deployments,
        lean: true,
        ..Recipe::new(nodes)
    };
    let (mut rhythms, mut of_pods) = (Rhythms::new(), Vec::new());
    let mut by_node = BTreeMap::<String, [u32; 2]>::new();
    let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
    let plane = ControlPlane::start(recipe.objects().inspect(|pod| {
        if pod["kind"] == "Pod" {
            let (rhythm, name) = (Rhythm::of(pod), text(&pod["metadata"]["name"]));
            let stem = name.rsplit_once('-').unwrap_or_default().0;
            rhythms.insert((text(&pod["metadata"]["namespace"]), stem.into()), rhythm);
            let cpu = rhythm.cpu(recipe.now.as_second());
            of_pods.push(sample(pod, cpu, rhythm.mebibytes));
            let sum = by_node.entry(text(&pod["spec"]["nodeName"])).or_default();
            *sum = [sum[0] + cpu, sum[1] + rhythm.mebibytes];
        }
    }))?;
    let of_nodes = Vec::from_iter(by_node.iter().map(|(name, [cpu, memory])| {
        let node = json!({"kind": "Node", "metadata": {"name": name}});
        sample(&node, *cpu, *memory)
    }));
    let proxy = Proxy::start(&plane)?;
    proxy.set_rule(move |request| {
        let (_, resource) = request.split_once("/metrics.k8s.io/v1beta1/")?;
        let items = [&of_nodes, &of_pods][usize::from(resource.starts_with("pods"))];
        Some((200, json!({"metadata": {}, "items": items})))
    });
    let kubeconfig =
        plane.kubeconfig_as("proxied", &proxy.server.url, &json!({"token": "reseat"}))?;
    let server = prometheus(rhythms)?;
    let providers = json!([{"source": "Prometheus", "prometheus": {"url": server.url}}]);
    let written = document::read(POLICY, File::open(POLICY)?)?.remove(0);
    println!("{nodes} nodes, {CYCLES} cycles");
    for source in ["None", "KubernetesMetrics", "Prometheus"] {
        let settings = json!({"usage": {"source": source}, "prices": null});
        let policy = with(
            written.clone(),
            json!({"metricsProviders": providers, "reseat": settings}),
        );
        let policy = plane.write("usage.json", &policy.to_string())?;
        let began = std::time::Instant::now();
        let flags = "--descheduling-interval=1s --dry-run";
        let mut process = start(&reseat()?, &plane, &kubeconfig, &policy, flags)?;
        wait(&mut process, CYCLE_DONE, CYCLES)?;
        let (peak, time) = (process.memory("VmHWM")?, began.elapsed());
        let log = process.log();
        let last = log.lines().rfind(|line| line.contains(CYCLE_DONE));
        let outcome = last
            .and_then(|line| line.split_once(CYCLE_DONE))
            .unwrap_or_default()
            .1;
        println!("  usage from {source}: a peak of {peak:.0} MiB, in {time:.0?};{outcome}");
    }
    Ok(())
}
