//! Memory over many cycles.

use std::path::Path;

use anyhow::Result;
use reseat_rig::{
    control_plane::ControlPlane,
    generate::{Recipe, objects},
};

use crate::{
    cost::reseat,
    running::{CYCLE_DONE, start, wait},
};

/// Before each cycle five new workloads come, which share nothing with earlier ones. Each has one pod,
/// which is evicted, replaced unless `unreplaced`, and deleted.
pub fn measure(cycles: usize, unreplaced: bool, policy: &Path) -> Result<()> {
    // In cycles. Over a second, so that the replacement's timestamp is later.
    const REPLACED_AFTER: usize = 8;
    const GONE_AFTER: usize = 11;
    let plane = ControlPlane::start(Recipe::new(100).objects())?;
    let flags = "--descheduling-interval=200ms";
    let mut process = start(&reseat()?, &plane, &plane.path("kubeconfig"), policy, flags)?;
    let pods = "/api/v1/namespaces/team-0/pods";
    for cycle in 1..=cycles {
        for index in 0..5 {
            let born = |ago: usize| (cycle > ago).then(|| format!("churn-{}-{index}", cycle - ago));
            if let Some(app) = born(0) {
                // On the tainted node, so that reseat evicts it.
                plane
                    .admin
                    .create(pods, &objects::pod("team-0", &app, &app, "node-0004"))?;
            }
            if let Some(app) = born(3) {
                plane.admin.delete(&format!("{pods}/{app}"))?;
            }
            if !unreplaced && let Some(app) = born(REPLACED_AFTER) {
                plane.admin.create(
                    pods,
                    &objects::pod("team-0", &app, &format!("{app}-next"), "node-0020"),
                )?;
            }
            if !unreplaced && let Some(app) = born(GONE_AFTER) {
                plane.admin.delete(&format!("{pods}/{app}-next"))?;
            }
        }
        let done = process.count(CYCLE_DONE);
        wait(&mut process, CYCLE_DONE, done + 1)?;
        if cycle % cycles.div_ceil(10) == 0 {
            println!(
                "after {} cycles and {} evictions: {:.1} MiB",
                done + 1,
                process.count("Evicted pod"),
                process.memory("VmRSS")?
            );
        }
    }
    Ok(())
}
