//! The command lines of `drain` and `move`.

use std::{path::PathBuf, time::Duration};

use clap::Args;
use reseat_engine::base::duration;

use crate::shared_flags::{ClusterFlags, Format};

#[derive(Args)]
pub struct DrainArgs {
    /// The nodes to cordon and empty
    #[arg(
        value_name = "NODE",
        required_unless_present = "selector",
        conflicts_with = "selector"
    )]
    pub nodes: Vec<String>,
    /// Take the nodes whose labels match, as in pool=old
    #[arg(short = 'l', long)]
    pub selector: Option<String>,
    #[command(flatten)]
    pub flags: EvacuationFlags,
}

#[derive(Args)]
pub struct MoveArgs {
    /// NAMESPACE/POD; with --namespace, POD
    pub pod: String,
    /// The only node that will do; needs a running instance that steers
    #[arg(long, value_name = "NODE")]
    pub to: Option<String>,
    /// The pod's namespace
    #[arg(short, long)]
    pub namespace: Option<String>,
    #[command(flatten)]
    pub flags: EvacuationFlags,
}

#[derive(Args)]
pub struct EvacuationFlags {
    /// Change nothing, and say what would go and what would stay
    #[arg(long)]
    pub dry_run: bool,
    /// Make the dry run on this file, from `reseat snapshot` or kubectl; - is stdin
    #[arg(long, value_name = "FILE")]
    pub snapshot: Option<PathBuf>,
    /// Give up after this long, and undo the moves that have not finished
    #[arg(long, value_name = "DURATION", default_value = "10m", value_parser = timeout)]
    pub timeout: Duration,
    /// In the end, evict what cannot go without an outage or lost work. Budgets still hold
    #[arg(long)]
    pub force: bool,
    /// Surge the pods of Argo Rollouts and other ReplicaSets too [default: as the instance's policy says]
    #[arg(long)]
    pub surge_replica_sets: bool,
    #[arg(short, long, value_enum, default_value_t = Format::Table)]
    pub output: Format,
    #[command(flatten)]
    pub cluster: ClusterFlags,
}

/// As for kubectl, zero means no limit. A day is as good as none.
fn timeout(text: &str) -> Result<Duration, String> {
    const DAY: Duration = Duration::from_secs(24 * 3600);
    duration::parse(text).map(|time| if time.is_zero() { DAY } else { time.min(DAY) })
}
