//! The flags that several commands have.

use std::path::PathBuf;

use clap::{Args, ValueEnum};
use reseat_cluster::{Api, Connection, state};
use reseat_engine::gate::Identity;
use reseat_plugins::Loader;

/// How a result is shown.
#[derive(Args)]
pub struct Display {
    #[arg(short, long, value_enum, default_value_t = Format::Table)]
    pub output: Format,
    /// Do not cut the tables of workloads and nodes short
    #[arg(long)]
    pub all_rows: bool,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Format {
    Table,
    Json,
    Html,
    #[value(alias = "md")]
    Markdown,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum TextFormat {
    Table,
    Json,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Syntax {
    Yaml,
    Json,
}

#[derive(Args, Clone, Default)]
pub struct PluginFlags {
    /// Add a component; may be repeated
    #[arg(long = "plugin", value_name = "FILE_OR_OCI_REF")]
    pub plugins: Vec<String>,
    /// Load only components that this cosign public key has signed; env://NAME reads a variable; may be repeated
    #[arg(long = "plugin-key", value_name = "FILE")]
    pub keys: Vec<String>,
    /// Where pulled and compiled components are kept [default: reseat in the user's cache folder]
    #[arg(long, env = "RESEAT_CACHE_DIR", value_name = "DIR")]
    pub cache_dir: Option<PathBuf>,
}

#[derive(Args, Clone, Default)]
pub struct ClusterFlags {
    /// The kubeconfig file [default: as kubectl finds it]
    #[arg(long, value_name = "FILE")]
    pub kubeconfig: Option<PathBuf>,
    /// The kubeconfig context
    #[arg(long, value_name = "NAME")]
    pub context: Option<String>,
    /// Where reseat runs, for its history and its pause [default: the instance's namespace, else kube-system]
    #[arg(long, value_name = "NAMESPACE")]
    pub own_namespace: Option<String>,
    /// The ConfigMap that holds the history [default: the instance's, else reseat-history]
    #[arg(long, value_name = "NAME")]
    pub history_name: Option<String>,
}

impl ClusterFlags {
    pub fn history_name(&self) -> &str {
        self.history_name.as_deref().unwrap_or(state::DEFAULT_NAME)
    }

    /// Who this process is.
    pub fn identity(&self, api: &Api) -> Identity {
        let own = api.identity();
        Identity {
            namespace: self.own_namespace.clone().or(own.namespace),
            ..own
        }
    }

    pub fn connection(&self) -> Connection {
        Connection {
            kubeconfig: self
                .kubeconfig
                .clone()
                .filter(|path| !path.as_os_str().is_empty()),
            context: self.context.clone(),
            ..Connection::default()
        }
    }
}

impl PluginFlags {
    /// `connection` is for pull secrets.
    pub fn loader(&self, connection: Option<Connection>) -> anyhow::Result<Loader> {
        let home = || {
            std::env::var_os("XDG_CACHE_HOME")
                .map(PathBuf::from)
                .or_else(|| Some(std::env::home_dir()?.join(".cache")))
        };
        let cache = self
            .cache_dir
            .clone()
            .or_else(|| Some(home()?.join("reseat")));
        Ok(Loader::new(self.plugins.clone(), cache, connection)?.requiring(self.keys.clone())?)
    }
}
