//! Breaks one rule of the sandbox at a time, chosen by the argument `mode`. It uses the raw
//! bindings, because the SDK makes some of these mistakes impossible.

use std::hint::black_box;

use exports::reseat::plugin::{plugin, strategy};
use reseat::plugin::{cluster, evictions, groups, log, needs, pods, traits};

wit_bindgen::generate!({ path: "../../wit", world: "strategy-plugin" });

struct Misbehaving;

fn mode(args: &str) -> String {
    serde_json::from_str::<serde_json::Value>(args).unwrap_or_default()["mode"]
        .as_str()
        .unwrap_or_default()
        .into()
}

fn recurse(depth: u64) -> u64 {
    if black_box(depth) == u64::MAX {
        0
    } else {
        black_box(recurse(depth + 1)) + 1
    }
}

fn forever(mut step: impl FnMut()) {
    while black_box(true) {
        step();
    }
}

impl plugin::Guest for Misbehaving {
    fn describe() -> plugin::Description {
        let name = "Misbehaving".into();
        let version = "1".into();
        let summary = "Breaks the sandbox's rules".into();
        plugin::Description {
            name,
            version,
            summary,
            extension_points: vec!["deschedule".into()],
            args_schema: None,
        }
    }

    fn configure(args: String) -> Vec<plugin::Problem> {
        match mode(&args).as_str() {
            mode if let Some(pointer) = mode.strip_prefix("ask-secret-for ") => {
                needs::objects("v1", "Secret", &[pointer.into()])
            }
            "declare-unknown" => traits::declare("flies"),
            "ask-for-env" => needs::pod_field("/spec/containers/*/env"),
            "loop-in-configure" => forever(|| ()),
            "read-in-configure" => _ = pods::all(),
            _ => {}
        }
        Vec::new()
    }
}

impl strategy::Guest for Misbehaving {
    fn run(args: String) -> Result<(), String> {
        let reason = "<img src=x onerror=alert(1)>\x1b[2J\nsecond line";
        let all = pods::all();
        // First, so that a test can see that a failure withdraws them.
        for pod in &all {
            evictions::propose(*pod, reason);
        }
        let mut hoard = Vec::new();
        match mode(&args).as_str() {
            "loop" => forever(|| ()),
            "allocate" => forever(|| hoard.push(black_box(vec![1u8; 1 << 20]))),
            "recurse" => _ = black_box(recurse(0)),
            "trap" => {
                log::write(log::Level::Error, "the cause of the trap");
                std::process::abort()
            }
            "flood-log" => {
                for _ in 0..100_000 {
                    log::write(log::Level::Info, reason);
                }
            }
            "call-host" => forever(|| drop(pods::get(&all))),
            "propose-for-ever" => forever(|| _ = evictions::propose(0, reason)),
            "propose-with-new-reasons" => {
                for attempt in 0..499_000 {
                    evictions::propose(3, &format!("{attempt:0480}"));
                }
            }
            "commit-no-group" => _ = groups::commit(),
            "propose-in-a-group" => {
                _ = groups::begin(groups::Aim::Together);
                evictions::propose(0, reason);
            }
            "bad-id" => _ = pods::name(u32::MAX),
            "long-list" => _ = pods::get(&vec![0; 1_000_000]),
            "read-annotation" => _ = pods::annotation(&all, "secret"),
            "read-secrets" => _ = cluster::objects("v1", "Secret"),
            "ask-late" => needs::pod_annotation("secret"),
            "ask-for-env" => {
                for env in pods::field(&all, "/spec/containers/*/env").iter().flatten() {
                    log::write(log::Level::Info, env);
                }
            }
            _ => {}
        }
        Ok(())
    }
}

#[cfg(target_arch = "wasm32")]
export!(Misbehaving);
