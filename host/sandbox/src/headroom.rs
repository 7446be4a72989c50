//! Refuses a component whose compilation would get the process killed for want of memory.

use std::{env, fs};

use anyhow::{Result, ensure};

/// The compiler's peak for each byte of a component's code. docs/reference/performance.md has the measurement.
const BYTES_PER_BYTE: u64 = 46;
/// What each of its threads adds to that.
const BYTES_PER_BYTE_AND_THREAD: u64 = 3;

/// The most that this process may use, in bytes. The chart sets the variable, for nodes whose cgroups a container cannot see.
pub fn memory_limit() -> Option<u64> {
    let files = [
        "/sys/fs/cgroup/memory.max",
        "/sys/fs/cgroup/memory/memory.limit_in_bytes",
    ];
    let limits = files
        .iter()
        .filter_map(|path| fs::read_to_string(path).ok())
        .chain(env::var("RESEAT_MEMORY_LIMIT"));
    limits.filter_map(|text| text.trim().parse().ok()).min()
}

/// `code` is the bytes of its functions.
pub(crate) fn check(wasm: &[u8], code: u64) -> Result<()> {
    let Some(limit) = memory_limit() else {
        return Ok(());
    };
    let threads = std::thread::available_parallelism().map_or(1, |threads| threads.get() as u64);
    let needed =
        code * (BYTES_PER_BYTE + threads * BYTES_PER_BYTE_AND_THREAD) + 3 * wasm.len() as u64;
    ensure!(
        needed <= limit,
        "compiling it takes about {} MiB, and this process may use {} MiB; raise the limit (in the chart, plugins.compileMemory or resources.limits.memory) to {}Mi",
        needed >> 20,
        limit >> 20,
        (needed + limit.min(256 << 20)).next_multiple_of(64 << 20) >> 20
    );
    Ok(())
}
