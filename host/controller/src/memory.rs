//! Says that memory runs short, and what limit to set, before the kernel ends the process.

use std::{fs, sync::Arc, time::Duration};

use crate::Health;

/// A list grows by some MiB in this time.
const PACE: Duration = Duration::from_millis(250);
const MIB: u64 = 1 << 20;
/// What a typical cluster takes at most. docs/reference/performance.md has the measurement.
const BASE: u64 = 80 * MIB;
const PER_POD: u64 = 1650;

/// In bytes.
fn resident() -> Option<u64> {
    let status = fs::read_to_string("/proc/self/status").ok()?;
    let line = status
        .lines()
        .find_map(|line| line.strip_prefix("VmRSS:"))?;
    Some(line.split_whitespace().next()?.parse::<u64>().ok()? << 10)
}

/// The limit to set, if `used` is near this one. The pods count too, since they may not all be listed yet.
fn wanted(used: u64, limit: u64, pods: impl FnOnce() -> usize) -> Option<u64> {
    (used > limit / 5 * 4).then(|| {
        let needed = used.max(BASE + PER_POD * pods() as u64);
        (needed / 2 * 3).next_multiple_of(64 * MIB)
    })
}

/// Runs for good, unless the process has no limit.
pub async fn watch_memory(health: Arc<Health>) {
    let Some(limit) = reseat_plugins::memory_limit() else {
        return;
    };
    let mut told = 0;
    while let Some(used) = resident() {
        if let Some(wanted) = wanted(used, limit, || health.expected_pods())
            && wanted > told
        {
            told = wanted;
            health.metrics.memory_wanted.set(wanted as i64);
            tracing::warn!(
                "memory is running short: {} MiB of {} are in use; raise the limit (in the chart, resources.limits.memory) to {}Mi",
                used / MIB,
                limit / MIB,
                wanted / MIB
            );
        }
        tokio::time::sleep(PACE).await;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_figure_has_room_for_what_is_used_and_for_the_pods_to_come() {
        let figure = |used, pods| Some(wanted(used * MIB, 400 * MIB, || pods)? / MIB);
        assert_eq!(figure(320, 500_000), None);
        assert_eq!(figure(321, 0), Some(512));
        assert_eq!(figure(321, 500_000), Some(1344));
    }
}
