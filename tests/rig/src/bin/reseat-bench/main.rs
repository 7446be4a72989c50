//! The benchmark. docs/reference/performance.md says what each figure means.

#[path = "../../../../../host/cli/src/allocator.rs"]
mod allocator;
mod availability;
mod cost;
mod drains;
mod file;
mod live;
mod memory;
mod moves;
mod running;
mod shapes;
mod soak;
mod traffic;
mod trial;
mod upgrade;
mod usage;
mod warm;

use std::{
    ffi::OsString,
    fs::File,
    path::{Path, PathBuf},
};

use anyhow::Result;
use clap::{Parser, Subcommand};
use reseat_rig::generate::Recipe;

/// Measures reseat on generated clusters. Without a command: `sizes`, then `shapes`.
#[derive(Parser)]
struct Cli {
    #[command(subcommand)]
    command: Option<Command>,
    /// Default: examples/policy.yaml. `live` takes several.
    #[arg(long, global = true, default_value = "examples/policy.yaml")]
    policy: Vec<PathBuf>,
}

#[derive(Subcommand)]
enum Command {
    /// Loading, each strategy and the gate, at 100, 1,000 and 5,000 nodes
    Sizes,
    /// Whole commands on the hard shapes, each at two sizes
    Shapes(shapes::Options),
    /// The stages for one snapshot, and a whole `plan` of it beside `md5sum`
    File { snapshot: PathBuf },
    /// Cycles on one snapshot, with some pods replaced before each
    Warm(warm::Options),
    /// Steps 500 open moves, as the controller does at each change
    OpenMoves {
        #[arg(long)]
        snapshot: PathBuf,
    },
    /// `reseat run` on a real API server, beside upstream if that is given
    Live(live::Options),
    /// A rebalance beside the real scheduler and controllers: upstream if that is given, and reseat without and with moves
    Trial(trial::Options),
    /// Three nodes drained by kubectl beside the real scheduler and controllers, without reseat and with it
    Upgrade,
    /// The webhook on evictions while cycles run: its answers, and how soon a surge begins
    Drains {
        #[arg(long, default_value_t = 5000)]
        nodes: usize,
    },
    /// The peak memory of `run` with moves, a drain and a second list, beside the real scheduler and controllers
    Memory {
        #[arg(long, default_value_t = 5000)]
        nodes: usize,
    },
    /// The peak memory of `run` without usage, and with each source of it
    Usage {
        #[arg(long, default_value_t = 5000)]
        nodes: usize,
    },
    /// Memory over many short cycles while pods come and go
    Soak {
        #[arg(long, default_value_t = 500)]
        cycles: usize,
        /// Replace no evicted pod, which fills the history to its bound
        #[arg(long)]
        unreplaced: bool,
    },
    #[command(hide = true)]
    Cost { words: Vec<OsString> },
}

/// Each in a process of its own, so that the peak memory is that cluster's alone.
fn sizes(policy: &Path) -> Result<()> {
    for nodes in [100, 1000, 5000] {
        let snapshot = tempfile::NamedTempFile::new()?;
        Recipe::new(nodes).write(File::create(snapshot.path())?)?;
        let mut command = std::process::Command::new(std::env::current_exe()?);
        command
            .arg("file")
            .arg(snapshot.path())
            .arg("--policy")
            .arg(policy);
        println!("{}", reseat_rig::process::output(&mut command)?);
    }
    Ok(())
}

fn main() -> Result<()> {
    allocator::give_back_promptly();
    let cli = Cli::parse();
    let policy = &cli.policy[0];
    match &cli.command {
        None => sizes(policy).and_then(|()| shapes::measure(&shapes::Options::default(), policy)),
        Some(Command::Sizes) => sizes(policy),
        Some(Command::Shapes(options)) => shapes::measure(options, policy),
        Some(Command::File { snapshot }) => file::measure(snapshot, policy),
        Some(Command::Warm(options)) => warm::measure(options, policy),
        Some(Command::OpenMoves { snapshot }) => moves::step(snapshot, policy),
        Some(Command::Live(options)) => live::compare(options, &cli.policy),
        Some(Command::Trial(options)) => trial::compare(options),
        Some(Command::Upgrade) => upgrade::compare(),
        Some(Command::Drains { nodes }) => drains::measure(*nodes, policy),
        Some(Command::Memory { nodes }) => memory::measure(*nodes, policy),
        Some(Command::Usage { nodes }) => usage::measure(*nodes),
        Some(Command::Soak { cycles, unreplaced }) => soak::measure(*cycles, *unreplaced, policy),
        Some(Command::Cost { words }) => cost::run_and_print(words),
    }
}
