//! What reseat stores between cycles. This is data only; other layers judge it.
//!
//! Times are seconds since the epoch.

mod chronicle;
mod departure;
mod episode;
mod history;
mod hold;
mod last_cycle;
mod merge;
mod moves;
mod open_move;

pub use chronicle::Chronicle;
pub use departure::Departure;
pub use episode::{Episode, Outcome};
pub use history::{History, UnreadableHistory};
pub use hold::{Hold, Miss};
pub use last_cycle::LastCycle;
pub use merge::{merge, merge_chronicles};
pub use moves::Move;
pub use open_move::{Ending, Mark, OpenMove, OpenMoves, Phase, Surged};
