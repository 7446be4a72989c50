//! The command line, apart from the flags of `run`, `advise`, `drain`, `move` and `plugin`.

use std::{ffi::OsString, path::PathBuf, time::Duration};

use clap::{Args, CommandFactory, FromArgMatches, Parser, Subcommand, ValueEnum};

use reseat_engine::base::duration;
use reseat_generator::Recipe;

use crate::{
    advise_flags::AdviseArgs,
    drain_flags::{DrainArgs, MoveArgs},
    input_flags::{Inputs, Whereabouts},
    plugin_flags::PluginCommand,
    run_flags::RunFlags,
    shared_flags::{ClusterFlags, Display, PluginFlags, Syntax, TextFormat},
    what_if_flags::WhatIfFlags,
};

/// A Kubernetes descheduler whose strategies are WebAssembly components.
#[derive(Parser)]
#[command(
    name = "reseat",
    version,
    after_help = "Example:\n  reseat advise\n  reseat plan --policy policy.yaml\n\nFlags without a command mean `reseat run`."
)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Command,
    /// Log more: 1 adds what plugins print, 4 every refusal and debug lines; alone it means 4
    #[arg(
        short = 'v',
        long = "v",
        global = true,
        default_value_t = 0,
        hide_default_value = true,
        value_name = "LEVEL",
        display_order = 900
    )]
    pub verbosity: u8,
}

#[derive(Subcommand)]
pub enum Command {
    /// Say what is at risk, what is hot or misplaced, and what could be saved; needs no policy
    #[command(after_help = "Example:\n  reseat advise --price-annotation example.com/hourly-usd")]
    Advise(AdviseArgs),
    /// Cordon nodes and move their pods away, each replacement first where that is possible
    #[command(after_help = "Example:\n  reseat drain node-1 --dry-run")]
    Drain(DrainArgs),
    /// Move one pod to another node
    #[command(after_help = "Example:\n  reseat move shop/web-7d4b9c6f8-x2k9p --to node-2")]
    Move(MoveArgs),
    /// Show what would be evicted, and why
    #[command(
        after_help = "Example:\n  reseat plan --policy policy.yaml --snapshot cluster.json -o json"
    )]
    Plan(PlanArgs),
    /// Say why a pod would go or stay
    #[command(after_help = "Example:\n  reseat explain shop/web-0 --policy policy.yaml")]
    Explain(ExplainArgs),
    /// Play several cycles against a model of the scheduler
    #[command(
        after_help = "Example:\n  reseat simulate --cycles 10 --policy policy.yaml --fail-on-loop"
    )]
    Simulate(SimulateArgs),
    /// Show what a change of policy adds to the plan, and takes from it
    #[command(
        after_help = "Example:\n  reseat diff old.yaml new.yaml --fail-on-outage -o markdown"
    )]
    Diff(DiffArgs),
    /// Show past evictions: why, where each pod went, whether it helped, and what it has saved
    #[command(after_help = "Example:\n  reseat history shop/deployment/web --since 24h")]
    History(HistoryArgs),
    /// Show the running instance: its leader, policy, pause, last cycle, holds, drains and open moves
    #[command(after_help = "Example:\n  reseat status -n reseat")]
    Status(StatusArgs),
    /// Check a policy, and list all of its errors
    #[command(after_help = "Example:\n  reseat validate --policy policy.yaml")]
    Validate(ValidateArgs),
    /// Print the v1alpha2 policy that a file stands for
    #[command(after_help = "Example:\n  reseat render --policy kubedescheduler.yaml")]
    Render(RenderArgs),
    /// Save what planning needs of a cluster, and nothing else
    #[command(after_help = "Example:\n  reseat snapshot --policy policy.yaml > cluster.json")]
    Snapshot(SnapshotArgs),
    /// Evict, once or in cycles; takes upstream's flags
    #[command(
        after_help = "Example:\n  reseat run --policy-config-file policy.yaml --descheduling-interval 5m --dry-run"
    )]
    Run(Box<RunFlags>),
    /// Undo the moves that a stopped reseat has left, and remove its webhooks and taints
    #[command(after_help = "Example:\n  reseat undo-moves --own-namespace reseat")]
    UndoMoves(ClusterFlags),
    /// Run test cases in the sandbox, without a cluster
    #[command(after_help = "Example:\n  reseat test . --junit report.xml")]
    Test(TestArgs),
    /// Write, inspect and ship plugins
    #[command(subcommand, after_help = "Example:\n  reseat plugin new night-owl")]
    Plugin(PluginCommand),
    /// Print a generated cluster as a snapshot, for trying policies and plugins at any size
    #[command(after_help = "Example:\n  reseat generate --nodes 1000 --seed 7 > cluster.json")]
    Generate(Recipe),
    /// Print the JSON Schema of a policy, for editors
    #[command(after_help = "Example:\n  reseat schema > policy.schema.json")]
    Schema(PluginFlags),
    /// Print a shell's completion script
    #[command(after_help = "Example:\n  source <(reseat completions bash)")]
    Completions { shell: clap_complete::Shell },
    /// Print the version
    #[command(after_help = "Example:\n  reseat version")]
    Version,
}

#[derive(Args)]
pub struct PlanArgs {
    #[command(flatten)]
    pub inputs: Inputs,
    /// Plan as of this time [default: the snapshot's, else the present]
    #[arg(long, value_name = "RFC3339")]
    pub now: Option<jiff::Timestamp>,
    #[command(flatten)]
    pub display: Display,
    /// List every refusal, not only their causes
    #[arg(long)]
    pub refused: bool,
    /// Show each plugin's time and memory against its limits
    #[arg(long)]
    pub timings: bool,
    /// Pool the nodes by this label [default: by their taints]
    #[arg(long, value_name = "LABEL")]
    pub group_by: Option<String>,
    /// Exit 1 if there are more evictions
    #[arg(long, value_name = "N")]
    pub max_evictions: Option<usize>,
    /// Exit 1 if a workload drops to no Ready pod
    #[arg(long)]
    pub fail_on_outage: bool,
}

#[derive(Args)]
pub struct ExplainArgs {
    /// NAMESPACE/POD, NAMESPACE/KIND/NAME for a workload, or node/NAME; with --namespace, POD or KIND/NAME
    pub target: String,
    #[command(flatten)]
    pub inputs: Inputs,
    /// Plan as of this time [default: the snapshot's, else the present]
    #[arg(long, value_name = "RFC3339")]
    pub now: Option<jiff::Timestamp>,
    #[arg(short, long, value_enum, default_value_t = TextFormat::Table)]
    pub output: TextFormat,
}

#[derive(Args)]
#[command(mut_arg("policy", |arg| arg.hide(true).conflicts_with("new_policy")))]
pub struct DiffArgs {
    /// The policy as it is
    pub old_policy: PathBuf,
    /// The policy as it would be. --max-evictions and --fail-on-outage judge its whole plan
    pub new_policy: PathBuf,
    #[command(flatten)]
    pub plan: PlanArgs,
}

#[derive(Args)]
pub struct HistoryArgs {
    /// NAMESPACE, NAMESPACE/POD, NAMESPACE/KIND/NAME for a workload, or node/NAME
    pub target: Option<String>,
    /// Only the evictions and savings within this time, such as 24h or 30d
    #[arg(long, value_name = "DURATION", value_parser = hours_or_days)]
    pub since: Option<Duration>,
    #[command(flatten)]
    pub display: Display,
    #[command(flatten)]
    pub whereabouts: Whereabouts,
}

#[derive(Args)]
pub struct StatusArgs {
    /// Where the instance runs
    #[arg(short, long, conflicts_with = "own_namespace")]
    pub namespace: Option<String>,
    #[arg(short, long, value_enum, default_value_t = TextFormat::Table)]
    pub output: TextFormat,
    #[command(flatten)]
    pub cluster: ClusterFlags,
    #[command(flatten)]
    pub plugins: PluginFlags,
}

#[derive(Args)]
pub struct SimulateArgs {
    /// How many cycles to play
    #[arg(long, default_value_t = 10, value_parser = clap::value_parser!(u32).range(1..=1000))]
    pub cycles: u32,
    /// How the model places pods [default: as OpenShift's Scheduler object says, else spreading]
    #[arg(long, value_enum)]
    pub scheduler: Option<SchedulerModel>,
    /// The time between cycles [default: a KubeDescheduler's own, else 5m]
    #[arg(long, value_name = "DURATION", value_parser = duration::parse)]
    pub interval: Option<Duration>,
    /// Let observed strategies evict too
    #[arg(long)]
    pub armed: bool,
    /// Exit 1 if the verdict is a loop, or if something keeps the policy from being judged
    #[arg(long)]
    pub fail_on_loop: bool,
    #[command(flatten)]
    pub plan: PlanArgs,
    #[command(flatten, next_help_heading = "What if")]
    pub what_if: WhatIfFlags,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum SchedulerModel {
    Spreading,
    Packing,
}

#[derive(Args)]
pub struct ValidateArgs {
    /// Exit 2 on a warning too
    #[arg(long)]
    pub strict: bool,
    #[command(flatten)]
    pub inputs: Inputs,
}

#[derive(Args)]
pub struct RenderArgs {
    #[command(flatten)]
    pub inputs: Inputs,
    #[arg(short, long, value_enum, default_value_t = Syntax::Yaml)]
    pub output: Syntax,
}

#[derive(Args)]
pub struct SnapshotArgs {
    /// Also capture what this policy's plugins need
    #[arg(long, value_name = "FILE")]
    pub policy: Option<PathBuf>,
    #[command(flatten)]
    pub cluster: ClusterFlags,
    #[command(flatten)]
    pub plugins: PluginFlags,
}

#[derive(Args)]
pub struct TestArgs {
    /// Case files, or folders to search for *.case.yaml
    #[arg(required = true, value_name = "PATH")]
    pub paths: Vec<PathBuf>,
    /// Also write the results as JUnit XML
    #[arg(long, value_name = "FILE")]
    pub junit: Option<PathBuf>,
    #[command(flatten)]
    pub plugins: PluginFlags,
}

/// Go's durations have no days, and people look back by them.
fn hours_or_days(text: &str) -> Result<Duration, String> {
    match text.strip_suffix('d').map(str::parse::<u32>) {
        Some(Ok(days)) => duration::parse(&format!("{}h", 24 * u64::from(days))),
        _ => duration::parse(text),
    }
}

/// klog's `-v` takes a level, and people also type it alone, before a path.
fn give_levels(words: &mut [OsString]) {
    for at in 1..words.len() {
        let next = words.get(at + 1).and_then(|word| word.to_str());
        let has_level = next.is_some_and(|word| word.parse::<i64>().is_ok());
        if (words[at] == "-v" && !has_level) || words[at] == "--verbose" {
            words[at] = "-v=4".into();
        }
    }
}

/// Upstream has no `run` command, so flags alone mean that.
pub fn parse() -> Cli {
    let mut words: Vec<OsString> = std::env::args_os().collect();
    let mut cli = Cli::command();
    if words
        .first()
        .is_some_and(|program| program.to_string_lossy().ends_with("kubectl-reseat"))
    {
        cli = cli.bin_name("kubectl reseat");
    }
    give_levels(&mut words);
    let is_of_verbosity = |word: &&str| {
        let level = word.trim_start_matches("--v").trim_start_matches("-v");
        level.chars().all(|c| c == '=' || c.is_ascii_digit())
    };
    let mut given = words.iter().skip(1).filter_map(|word| word.to_str());
    let means_run = match given.find(|word| !is_of_verbosity(word)) {
        Some(word) => word.starts_with('-') && !["-h", "--help", "-V", "--version"].contains(&word),
        None => words.len() > 1,
    };
    if means_run {
        words.insert(1, "run".into());
    }
    Cli::from_arg_matches(&cli.get_matches_from(words)).unwrap_or_else(|error| error.exit())
}
