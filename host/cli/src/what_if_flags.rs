//! The flags with which `simulate` changes the nodes first.

use clap::Args;
use reseat_engine::{object::Taint, simulate::WhatIf};

/// The most nodes that Kubernetes supports.
const MOST_ADDED: u32 = 5000;

#[derive(Args)]
pub struct WhatIfFlags {
    /// Add nodes like this one, with its DaemonSet pods; may be repeated
    #[arg(long, value_name = "NODE[=COUNT]", value_parser = addition)]
    add_nodes: Vec<(String, u32)>,
    /// Drain and remove a node, and say which pods would block that; may be repeated
    #[arg(long, value_name = "NODE", value_delimiter = ',')]
    remove_node: Vec<String>,
    /// Taint a node; may be repeated
    #[arg(long, value_name = "NODE=KEY[=VALUE]:EFFECT", value_parser = tainting)]
    taint_node: Vec<(String, Taint)>,
}

fn addition(text: &str) -> Result<(String, u32), String> {
    let (node, count) = text.split_once('=').unwrap_or((text, "1"));
    match count.parse() {
        Ok(count @ 1..=MOST_ADDED) => Ok((node.into(), count)),
        _ => Err(format!(
            "write one such as node-1=3, with a count from 1 to {MOST_ADDED}"
        )),
    }
}

fn tainting(text: &str) -> Result<(String, Taint), String> {
    let parts = text
        .split_once('=')
        .and_then(|(node, taint)| Some((node, taint.rsplit_once(':')?)));
    match parts {
        Some((node, (pair, effect @ ("NoSchedule" | "PreferNoSchedule" | "NoExecute")))) if !pair.is_empty() => {
            let (key, value) = pair.split_once('=').unwrap_or((pair, ""));
            Ok((node.into(), Taint { key: key.into(), value: value.into(), effect: effect.into() }))
        }
        _ => Err("write one such as node-1=dedicated=gpu:NoSchedule; the other effects are PreferNoSchedule and NoExecute".into()),
    }
}

impl From<WhatIfFlags> for WhatIf {
    fn from(flags: WhatIfFlags) -> Self {
        Self {
            added: flags.add_nodes,
            removed: flags.remove_node,
            tainted: flags.taint_node,
        }
    }
}
