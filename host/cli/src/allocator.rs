//! The allocator, set to keep a large cluster within a pod's limit. The benchmark shares this file.

use libmimalloc_sys::{mi_option_set_default, mi_option_t};

/// A cluster is millions of small values, and this one adds no header to each.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// `mi_option_purge_delay`, which the crate does not name.
const PURGE_DELAY: mi_option_t = 15;

/// Call it before any other thread starts.
#[expect(unsafe_code, reason = "it stores a number, while there is one thread")]
pub fn give_back_promptly() {
    // A delayed purge waits for the thread's next allocation. The planner's comes a cycle later, while
    // rechecks need as much again on other threads.
    unsafe { mi_option_set_default(PURGE_DELAY, 0) };
    // Where the kernel uses huge pages by default, each 2 MiB would stay for its last live byte.
    #[cfg(target_os = "linux")]
    let _ = nix::sys::prctl::set_thp_disable(true);
}
