//! The clocks, random numbers and handles that one call gets through WASI.

use std::collections::BTreeMap;

/// The one type behind all of WASI's resources.
#[derive(Clone, Copy)]
pub enum Handle {
    Stdout,
    Stderr,
    /// Ready once the monotonic clock shows this.
    Pollable(u64),
    /// Any other. All that can fail with it does.
    Inert,
}

/// What one call has seen of WASI.
pub struct Wasi {
    pub now: u64,
    pub monotonic: u64,
    pub random: fastrand::Rng,
    pub handles: BTreeMap<u32, Handle>,
    pub last_handle: u32,
}

impl Wasi {
    /// `now` is in seconds since the epoch.
    pub fn new(now: i64) -> Self {
        let now = u64::try_from(now).unwrap_or_default();
        Self {
            now,
            monotonic: 0,
            random: fastrand::Rng::with_seed(now),
            handles: BTreeMap::new(),
            last_handle: 0,
        }
    }
}
