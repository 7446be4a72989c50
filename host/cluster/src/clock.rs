//! The time of day. Waits and deadlines use tokio's clock, which a test can pause.

use jiff::Timestamp;
use tokio::time::Instant;

/// Where the time of day comes from.
#[derive(Clone, Copy, Debug, Default)]
pub enum Clock {
    /// The machine's.
    #[default]
    System,
    /// It showed this time at that instant, and runs with tokio's clock.
    Set(Timestamp, Instant),
}

impl Clock {
    /// A clock that shows `time` now.
    pub fn starting_at(time: Timestamp) -> Self {
        Self::Set(time, Instant::now())
    }

    /// As exact as the source is.
    pub fn now(self) -> Timestamp {
        match self {
            Self::System => Timestamp::now(),
            Self::Set(time, since) => time.saturating_add(since.elapsed()).unwrap_or(time),
        }
    }

    /// Cut to the API server's own resolution.
    pub fn whole_second(self) -> Timestamp {
        Timestamp::from_second(self.now().as_second()).unwrap_or_default()
    }
}
