//! Everything that decides: snapshots, policies, placement, the gate and the plan.
//!
//! Planning is a pure function of snapshot, policy, clock and history. This crate has no
//! Kubernetes client, async runtime or WebAssembly engine; plugins come in through [`plan::Plugins`].

pub mod document;
pub mod duration;
pub mod explain;
pub mod gate;
pub mod history;
pub mod needs;
pub mod object;
pub mod placement;
pub mod plan;
pub mod pointer;
pub mod policy;
pub mod problem;
pub mod quantity;
pub mod schema;
pub mod selector;
pub mod simulate;
pub mod snapshot;
pub mod text;
