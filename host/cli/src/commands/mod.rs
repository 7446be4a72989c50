//! The commands that take a policy or a cluster. Only those in `run` and `drain` change anything.

mod advise;
mod drain;
mod drain_policy;
mod explain;
mod history;
mod plan;
mod policy;
mod presenting;
mod run;
mod simulate;
mod snapshot;
mod status;
mod target;

pub use advise::advise;
pub use drain::{drain, move_pod};
pub use explain::explain;
pub use history::history;
pub use plan::{diff, plan};
pub use policy::{completions, render, schema, validate};
pub use presenting::exit_for;
pub use run::{run, undo_moves};
pub use simulate::simulate;
pub use snapshot::snapshot;
pub use status::status;
