//! Cycle after cycle on one store, with some pods replaced in between. No server is involved.

use std::{
    fs::File,
    io::Read,
    path::{Path, PathBuf},
    sync::Arc,
};

use anyhow::{Context as _, Result};
use fastrand::Rng;
use reseat_engine::{
    gate::Context,
    object::{Native, Pod},
    plan::{self, Plan},
    policy::{Draft, Policy},
    snapshot::{self, Header, Snapshot, Store},
};
use reseat_sandbox::Sandbox;

use crate::file::costed;

#[derive(clap::Args)]
pub struct Options {
    snapshot: PathBuf,
    /// How many pods are replaced before each cycle
    #[arg(long, default_value_t = 100)]
    changed: usize,
    #[arg(long, default_value_t = 25)]
    cycles: usize,
    /// First delete the pods that plans evict, until none does
    #[arg(long)]
    settled: bool,
}

/// A store, and what it takes to plan on it.
pub struct Cluster {
    pub store: Store,
    header: Header,
    sandbox: Sandbox,
    policy: Arc<Policy>,
    context: Context,
}

impl Cluster {
    pub fn read(file: impl Read + Send, policy: &Path) -> Result<Self> {
        let sandbox = Sandbox::new(None)?;
        let policy = Arc::new(Draft::read("the policy", File::open(policy)?)?.compile(&sandbox)?);
        let (store, header) = snapshot::read("the snapshot", file, &policy.needs)?;
        let context = Context {
            now: header.taken_at.unwrap_or_else(jiff::Timestamp::now),
            ..Context::default()
        };
        Ok(Self {
            store,
            header,
            sandbox,
            policy,
            context,
        })
    }

    fn snapshot(&self) -> Arc<Snapshot> {
        Arc::new(Snapshot::new(&self.store, self.header.clone()))
    }

    fn plan(&self, snapshot: Arc<Snapshot>) -> Plan {
        plan::plan(&snapshot, &self.policy, &self.context, &self.sandbox)
    }

    /// Deletes the pods that plans evict, until none does.
    pub fn settle(&mut self) {
        loop {
            let plan = self.plan(self.snapshot());
            if plan.evictions.is_empty() {
                return;
            }
            for eviction in &plan.evictions {
                let key = plan.snapshot.pod(eviction.pod).key();
                self.store.remove(&Native::Pod.kind(), &key);
            }
        }
    }

    /// Each successor has the node of its pod, and a new name unless it is a StatefulSet's.
    fn replace_pods(&mut self, count: usize, rng: &mut Rng) {
        for pod in rng.choose_multiple(self.store.pods().cloned(), count) {
            let suffix = String::from_iter((0..5).map(|_| rng.lowercase()));
            let name = match pod.name.rsplit_once('-') {
                Some((stem, _)) if pod.ordinal().is_none() => format!("{stem}-{suffix}").into(),
                _ => pod.name.clone(),
            };
            self.store.remove(&Native::Pod.kind(), &pod.key());
            self.store.put_pod(Pod {
                name,
                uid: suffix.into(),
                ..Pod::clone(&pod)
            });
        }
    }
}

pub fn measure(options: &Options, policy: &Path) -> Result<()> {
    let mut cluster = Cluster::read(File::open(&options.snapshot)?, policy)?;
    if options.settled {
        cluster.settle();
    }
    cluster.snapshot();
    let mut rng = Rng::with_seed(1);
    let mut cycles = Vec::from_iter((0..options.cycles).map(|_| {
        cluster.replace_pods(options.changed, &mut rng);
        let (snapshot, indexing) = costed(|| cluster.snapshot());
        let (evictions, planning) = costed(|| cluster.plan(snapshot).evictions.len());
        (indexing.cpu + planning.cpu, indexing.cpu, evictions)
    }));
    cycles.sort_unstable();
    let (whole, indexing, evictions) = cycles.get(cycles.len() / 2).context("no cycle ran")?;
    println!(
        "the median cycle has {evictions} evictions, and takes {whole:.1?} of CPU, {indexing:.1?} of it for the snapshot"
    );
    Ok(())
}
