//! Everything that decides: snapshots, policies, placement, the gate and the plan.
//!
//! Planning is a pure function of snapshot, policy, clock and history. This crate has no
//! Kubernetes client, async runtime or WebAssembly engine; plugins come in through [`plan::Plugins`].
//!
//! The modules are layers. Each uses only those declared before it.

pub mod base;

pub mod object;

pub mod workload;

pub mod record;

pub mod snapshot;

pub mod policy;

pub mod placement;

pub mod decision;

pub mod eviction;

pub mod gate;

pub mod plan;

pub mod consequences;

pub mod explain;

pub mod simulate;

#[cfg(test)]
mod testing;
