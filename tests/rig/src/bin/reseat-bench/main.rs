//! The benchmark. docs/performance.md says what each figure means.

mod file;
mod live;

use std::{fs::File, path::PathBuf};

use anyhow::Result;
use clap::{Parser, Subcommand, ValueEnum};
use reseat_rig::generate::{Recipe, Shape};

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
    /// The hard shapes, each at 500 and 5,000 nodes
    Shapes,
    /// The same stages for one snapshot
    File {
        snapshot: PathBuf,
        /// Print only the totals, as JSON
        #[arg(long)]
        json: bool,
    },
    /// `reseat run` on a real API server, beside upstream if that is given
    Live(live::Options),
    /// Memory over many short cycles while pods come and go
    Soak {
        #[arg(long, default_value_t = 500)]
        cycles: usize,
        /// Replace no evicted pod, which fills the history to its bound
        #[arg(long)]
        unreplaced: bool,
    },
    /// Print a generated cluster
    Generate(Recipe),
}

/// Measures in a process of its own, so that the peak memory is this cluster's alone.
fn measure(cli: &Cli, recipe: Recipe, json: bool) -> Result<String> {
    let snapshot = tempfile::NamedTempFile::new()?;
    recipe.write(File::create(snapshot.path())?)?;
    let mut command = std::process::Command::new(std::env::current_exe()?);
    reseat_rig::process::output(
        command
            .arg("file")
            .arg(snapshot.path())
            .arg("--policy")
            .arg(&cli.policy[0])
            .args(json.then_some("--json")),
    )
}

fn sizes(cli: &Cli) -> Result<()> {
    for nodes in [100, 1000, 5000] {
        println!("{}", measure(cli, Recipe::new(nodes), false)?);
    }
    Ok(())
}

fn shapes(cli: &Cli) -> Result<()> {
    println!(
        "{:<15} {:>26} {:>26} {:>26}",
        "500, 5,000 nodes", "cycle CPU ms", "load and cycle CPU ms", "peak MiB"
    );
    for &shape in Shape::value_variants() {
        let totals = |nodes| {
            anyhow::Ok(serde_json::from_str::<[f64; 3]>(&measure(
                cli,
                Recipe {
                    shape,
                    lean: true,
                    ..Recipe::new(nodes)
                },
                true,
            )?)?)
        };
        let small = totals(500)?;
        let large = totals(5000)?;
        let [cycle, all, peak] = [0, 1, 2].map(|at| {
            format!(
                "{:.0} {:.0} (x{:.1})",
                small[at],
                large[at],
                large[at] / small[at]
            )
        });
        println!(
            "{:<15} {cycle:>26} {all:>26} {peak:>26}",
            format!("{shape:?}")
        );
    }
    Ok(())
}

fn main() -> Result<()> {
    let cli = Cli::parse();
    match &cli.command {
        None => sizes(&cli).and_then(|()| shapes(&cli)),
        Some(Command::Sizes) => sizes(&cli),
        Some(Command::Shapes) => shapes(&cli),
        Some(Command::File { snapshot, json }) => file::measure(snapshot, &cli.policy[0], *json),
        Some(Command::Live(options)) => live::compare(options, &cli.policy),
        Some(Command::Soak { cycles, unreplaced }) => {
            live::soak(*cycles, *unreplaced, &cli.policy[0])
        }
        Some(Command::Generate(recipe)) => recipe.write(std::io::stdout().lock()),
    }
}
