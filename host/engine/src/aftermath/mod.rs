//! Keeps the chronicle: what an episode begins with, and what later looks at the cluster add.

mod beginnings;
mod landings;
#[cfg(test)]
mod tests;
mod verdicts;
mod view;

pub use beginnings::{of_eviction, of_surge};
pub use landings::follow;
pub use verdicts::judge;
pub use view::{Question, Story};
