//! What the strategies that rearrange whole nodes share: a model of room, a search for places in
//! it, and the opt-outs of node autoscalers. The model only guides; the gate judges every move.

pub mod eligibility;
mod model;
mod packer;
mod proposing;

pub use model::{Amounts, Item, Model, RESOURCES};
pub use packer::Packer;
