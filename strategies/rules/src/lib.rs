//! Rules in CEL: expressions over `pod`, `node`, `namespaceObject` and `now`, with Kubernetes' field names.
//!
//! An expression is searched for the fields that it reads, and the host keeps only those. Pods that
//! look alike in them are judged once.

mod fault;
mod judging;
mod language;
mod library;
mod macros;
mod overloads;
mod prepare;
mod reads;
mod rule;
mod shapes;
mod type_check;
mod types;

pub use judging::{Judge, Verdict};
pub use rule::Rule;
