//! What the strategies that rearrange whole nodes share: a model of room, a search for places in
//! it, and the opt-outs of node autoscalers. The model only guides; the gate judges every move.

mod amounts;
pub mod eligibility;
mod model;
mod packer;
mod proposing;
mod usage;

pub use amounts::{Amounts, RESOURCES};
pub use model::{Item, Model};
pub use packer::Packer;
