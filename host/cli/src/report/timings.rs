//! Each plugin's time and memory, against its limits.

use reseat_engine::plan::{Plan, Timing};

use super::model::{Column::One, Reach, Section};

/// The time and the memory, as in `12 ms of 10s`.
pub fn costs(timing: &Timing) -> [String; 2] {
    let mebibytes = |bytes: usize| bytes as f64 / f64::from(1 << 20);
    [
        format!(
            "{:.1} ms of {:?}",
            timing.seconds * 1000.0,
            timing.limits.time
        ),
        format!(
            "{:.1} of {} MiB",
            mebibytes(timing.memory_bytes),
            mebibytes(timing.limits.memory)
        ),
    ]
}

pub fn section(plan: &Plan) -> Section {
    let rows = plan.timings().map(|timing| {
        let [time, memory] = costs(&timing);
        [
            timing.name.to_string(),
            timing.profile.to_string(),
            time,
            memory,
        ]
    });
    let columns = ["Plugin", "Profile", "Time", "Memory"].map(One);
    Section::new("Timings", &columns, rows).reaching(Reach::Pods)
}
