//! What an upgrade of the nodes with stock kubectl does to the workloads, without reseat and with its drains.

use std::{process::Command, time::Instant};

use anyhow::Result;
use reseat_rig::{
    control_plane::ControlPlane,
    free_port,
    generate::objects::{self, with},
    process::Process,
};
use serde_json::{Value, json};

use crate::{
    availability::{Availability, settled},
    cost::reseat,
};

/// Each with its kind, its replicas, and the `minAvailable` of its budget if it has one.
const WORKLOADS: [(&str, &str, u32, Option<u32>); 10] = [
    ("admin", "Deployment", 1, None),
    ("cron", "Deployment", 1, None),
    ("docs", "Deployment", 1, None),
    ("license", "Deployment", 1, Some(1)),
    ("cart", "Deployment", 2, None),
    ("login", "Deployment", 2, Some(1)),
    ("search", "Deployment", 3, None),
    ("api", "Deployment", 4, Some(3)),
    ("web", "Deployment", 6, None),
    ("db", "StatefulSet", 3, Some(2)),
];

fn manifests() -> Value {
    let all = WORKLOADS.iter().flat_map(|(app, kind, replicas, least)| {
        let selector = json!({"matchLabels": {"app": app}});
        let template = json!({"metadata": {"labels": {"app": app}}, "spec": {"containers": objects::containers(200, 200)}});
        let spec = json!({"spec": {"replicas": replicas, "selector": selector, "template": template}});
        let budget = least.map(|least| {
            let budget = objects::object("policy/v1", "PodDisruptionBudget", "shop", app);
            with(budget, json!({"spec": {"minAvailable": least, "selector": selector}}))
        });
        [with(objects::object("apps/v1", kind, "shop", app), spec)].into_iter().chain(budget)
    });
    json!({"apiVersion": "v1", "kind": "List", "items": Vec::from_iter(all)})
}

fn start_reseat(plane: &ControlPlane) -> Result<Process> {
    let settings = json!({"moves": {"steer": true, "surge": true}, "drains": {"enabled": true}});
    let policy = json!({"apiVersion": "descheduler/v1alpha2", "kind": "DeschedulerPolicy", "reseat": settings});
    plane.write("policy.json", &policy.to_string())?;
    let port = free_port();
    let flags = format!(
        "run --kubeconfig=admin.kubeconfig --policy-config-file=policy.json --descheduling-interval=5m \
         --bind-address=127.0.0.1 --secure-port={port} --webhook-url=https://127.0.0.1:{port}"
    );
    let mut command = Command::new(reseat()?);
    command
        .current_dir(plane.path(""))
        .args(flags.split_whitespace());
    let mut process = Process::start(&mut command, &plane.path("reseat.log"))?;
    process.wait_for("drains now wait for replacements", 1)?;
    Ok(process)
}

fn try_one(has_reseat: bool) -> Result<String> {
    let nodes = ["old", "new"].into_iter().flat_map(|pool| {
        (1..=3).map(move |number| {
            let node = objects::node(&format!("{pool}-{number}"), "a", 4);
            with(node, json!({"metadata": {"labels": {"pool": pool}}}))
        })
    });
    let mut plane = ControlPlane::start(nodes.chain([objects::namespace("shop")]))?;
    plane.start_scheduler(&json!([]))?;
    plane.start_controllers_and(",garbagecollector")?;
    plane.kubectl("cordon -l pool=new")?;
    plane.apply(&manifests().to_string())?;
    let (availability, _) = Availability::follow(&plane)?;
    let _reseat = has_reseat.then(|| start_reseat(&plane)).transpose()?;
    plane.kubectl("uncordon -l pool=new")?;
    plane.kubectl("cordon -l pool=old")?;
    let began = Instant::now();
    let drain = |number: &u32| {
        let words = format!("drain old-{number} --timeout=60s --warnings-as-errors=false");
        plane.kubectl(&words).is_ok()
    };
    let finished = (1..=3).filter(drain).count();
    let seconds = began.elapsed().as_secs();
    settled(&plane)?;
    Ok(format!(
        "| {} | {finished} of 3 | {} | {} | {seconds} |",
        if has_reseat {
            "With reseat"
        } else {
            "Without reseat"
        },
        availability.down().len(),
        availability.short().join(", "),
    ))
}

pub fn compare() -> Result<()> {
    println!("| Run | Drains finished | Workloads down | Workloads short | Seconds |");
    println!("|---|--:|--:|---|--:|");
    for has_reseat in [false, true] {
        println!("{}", try_one(has_reseat)?);
    }
    Ok(())
}
