//! The command line of `reseat plugin`.

use std::path::PathBuf;

use clap::{Args, Subcommand, ValueEnum};

use crate::shared_flags::{PluginFlags, Syntax, TextFormat};

#[derive(Subcommand)]
pub enum PluginCommand {
    /// Make a project with a small working plugin and a test
    #[command(after_help = "Example:\n  reseat plugin new night-owl")]
    New {
        /// The folder to make, in lower case with hyphens
        name: PathBuf,
        /// Make a filter instead of a strategy
        #[arg(long)]
        filter: bool,
        #[arg(long, value_enum, default_value_t = Language::Rust)]
        language: Language,
    },
    /// Replace a project's copy of the SDK with this reseat's
    #[command(after_help = "Example:\n  reseat plugin update")]
    Update {
        #[arg(default_value = ".")]
        folder: PathBuf,
    },
    /// Check that a component is signed, without running it
    #[command(
        after_help = "Example:\n  reseat plugin verify oci://registry.example.com/team/night-owl:1.0 --plugin-key cosign.pub",
        mut_arg("keys", |keys| keys.required(true))
    )]
    Verify {
        /// A file, or an oci:// reference
        plugin: String,
        #[command(flatten)]
        registry: RegistryFlags,
    },
    /// Build a project into a component
    #[command(after_help = "Example:\n  reseat plugin build")]
    Build {
        #[arg(default_value = ".")]
        folder: PathBuf,
        /// Where to write the component [default: NAME.wasm in the folder]
        #[arg(long, value_name = "FILE")]
        out: Option<PathBuf>,
    },
    /// Run a plugin on generated clusters of rising size, and say where it would pass a limit or loop
    #[command(after_help = "Example:\n  reseat plugin bench night-owl.wasm --nodes 5000")]
    Bench(BenchArgs),
    /// Show a plugin's name, version, digest, arguments and imports
    #[command(after_help = "Example:\n  reseat plugin inspect night-owl.wasm")]
    Inspect {
        /// A file, an oci:// reference, or a built-in's name
        plugin: String,
        #[arg(short, long, value_enum, default_value_t = Syntax::Yaml)]
        output: Syntax,
        #[command(flatten)]
        registry: RegistryFlags,
    },
    /// List the built-in plugins, and those of a policy
    #[command(after_help = "Example:\n  reseat plugin list --policy policy.yaml")]
    List {
        #[arg(long, value_name = "FILE")]
        policy: Option<PathBuf>,
        #[command(flatten)]
        plugins: PluginFlags,
    },
    /// Upload a component to an OCI registry, with Docker's credentials
    #[command(
        after_help = "Example:\n  reseat plugin push night-owl.wasm oci://registry.example.com/team/night-owl:1.0"
    )]
    Push {
        file: PathBuf,
        /// oci://REGISTRY/REPOSITORY:TAG
        reference: String,
        #[command(flatten)]
        registry: RegistryFlags,
    },
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Language {
    Rust,
    #[value(alias = "golang")]
    Go,
    Python,
    #[value(name = "typescript", alias = "ts")]
    TypeScript,
}

fn label(text: &str) -> Result<(String, String), &'static str> {
    let (key, value) = text.split_once('=').ok_or("write one such as tier=batch")?;
    Ok((key.into(), value.into()))
}

#[derive(Args)]
pub struct BenchArgs {
    /// A component
    pub file: PathBuf,
    /// Of the largest cluster, which has 30 pods on each
    #[arg(long, value_name = "N", default_value_t = 1000, value_parser = clap::value_parser!(u32).range(8..=20_000))]
    pub nodes: u32,
    /// The plugin's arguments, as YAML [default: those of the first test case beside it, else none]
    #[arg(long, value_name = "YAML")]
    pub args: Option<String>,
    /// Give half of the workloads this label; may be repeated [default: those in that test case]
    #[arg(long = "label", value_name = "KEY=VALUE", value_parser = label)]
    pub labels: Vec<(String, String)>,
    /// Run it as this policy does, with its arguments, limits and other plugins
    #[arg(long, value_name = "FILE", conflicts_with = "args")]
    pub policy: Option<PathBuf>,
    #[arg(short, long, value_enum, default_value_t = TextFormat::Table)]
    pub output: TextFormat,
    /// Where compiled components are kept
    #[arg(long, env = "RESEAT_CACHE_DIR", value_name = "DIR")]
    pub cache_dir: Option<PathBuf>,
}

#[derive(Args)]
pub struct RegistryFlags {
    /// Take only a component that this cosign public key has signed; may be repeated
    #[arg(long = "plugin-key", value_name = "FILE")]
    pub keys: Vec<String>,
    /// Reach this registry without TLS
    #[arg(long, value_name = "HOST:PORT")]
    pub insecure_registry: Vec<String>,
    /// Where pulled and compiled components are kept
    #[arg(long, env = "RESEAT_CACHE_DIR", value_name = "DIR")]
    pub cache_dir: Option<PathBuf>,
}
