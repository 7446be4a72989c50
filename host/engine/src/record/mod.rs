//! What reseat stores between cycles. This is data only; other layers judge it.
//!
//! Times are seconds since the epoch.

mod departure;
mod history;
mod hold;
mod merge;
mod moves;
mod open_move;

pub use departure::Departure;
pub use history::{History, UnreadableHistory};
pub use hold::{Hold, Miss};
pub use merge::merge;
pub use moves::Move;
pub use open_move::{Ending, Mark, OpenMove, OpenMoves, Phase, Surged};
