//! Rules in CEL: expressions over `pod`, `node` and `now`, with Kubernetes' field names.
//!
//! An expression is searched for the fields that it reads, and the host keeps only those. Pods that
//! look alike in them are judged once.

mod judging;
mod language;
mod reads;
mod shapes;

pub use judging::{Judge, Verdict};
pub use language::Rule;
