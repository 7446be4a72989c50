//! `reseat drain` and `reseat move`: plan a turn, ask for its moves, and wait. The running instance
//! makes the moves, or without one a reconciler of the command's own.

mod errand;
mod mover;
mod requests;
mod turns;

pub use errand::{Errand, Progress, watch};
pub use turns::carry_out;
