//! What the controller does for its open moves at each change of the cache.

use std::{fs::File, path::Path, sync::Arc, time::Instant};

use anyhow::{Result, ensure};
use reseat_engine::{
    eviction::{self, StepContext},
    gate::Context,
    plan,
    policy::Draft,
    record::{Phase, Record},
    snapshot::{self, Snapshot},
};
use reseat_sandbox::Sandbox;

const MOVES: usize = 500;
const CHANGES: u32 = 100;

/// Opens the plan's first moves, and steps them all many times.
pub fn step(snapshot: &Path, policy: &Path) -> Result<()> {
    let sandbox = Sandbox::new(None)?;
    let mut policy = Draft::read("the policy", File::open(policy)?)?.compile(&sandbox)?;
    policy.total_limit = Some(MOVES as u64);
    let policy = Arc::new(policy);
    let (store, header) = snapshot::read("the snapshot", File::open(snapshot)?, &policy.needs)?;
    let context = Context {
        now: header.taken_at.unwrap_or_else(jiff::Timestamp::now),
        ..Context::default()
    };
    let now = context.now.as_second();
    let plan = plan::plan(
        &Arc::new(Snapshot::new(&store, header)),
        &policy,
        &context,
        &sandbox,
    );
    let mut open = plan.records();
    for record in &mut open {
        record.phase = Phase::Intended;
        eviction::begin(record, &[], &store, policy.moves.timeout, now);
    }
    open.retain(Record::is_move);
    ensure!(
        open.len() == MOVES,
        "the plan has only {} moves",
        open.len()
    );
    let started = Instant::now();
    for _ in 0..CHANGES {
        let context = StepContext {
            store: &store,
            policy: Some(&policy),
            home: "kube-system",
            now,
        };
        std::hint::black_box(eviction::advance(&open, |_| true, context));
    }
    println!(
        "{MOVES} open moves take {:.1?} at each change",
        started.elapsed() / CHANGES
    );
    Ok(())
}
