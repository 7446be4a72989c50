//! The flags that name a policy and a cluster.

use std::path::PathBuf;

use clap::Args;

use crate::shared_flags::{ClusterFlags, PluginFlags};

/// Which cluster, and which part of it.
#[derive(Args)]
pub struct Whereabouts {
    /// The cluster as a file, from `reseat snapshot` or kubectl; - is stdin
    #[arg(long, value_name = "FILE")]
    pub snapshot: Option<PathBuf>,
    /// Show only this namespace's pods, and look for names there
    #[arg(short, long)]
    pub namespace: Option<String>,
    /// Show every namespace, as without --namespace
    #[arg(short = 'A', long = "all-namespaces", conflicts_with = "namespace")]
    _all_namespaces: bool,
    #[command(flatten)]
    pub cluster: ClusterFlags,
}

impl Whereabouts {
    pub fn new(
        snapshot: Option<PathBuf>,
        namespace: Option<String>,
        cluster: ClusterFlags,
    ) -> Self {
        Self {
            snapshot,
            namespace,
            _all_namespaces: false,
            cluster,
        }
    }
}

/// A policy, and the cluster to hold it against.
#[derive(Args)]
pub struct Inputs {
    /// A DeschedulerPolicy, a KubeDescheduler, or a ConfigMap that holds one; - is stdin [default: the running instance's]
    #[arg(long, value_name = "FILE")]
    pub policy: Option<PathBuf>,
    #[command(flatten)]
    pub whereabouts: Whereabouts,
    #[command(flatten)]
    pub plugins: PluginFlags,
}
