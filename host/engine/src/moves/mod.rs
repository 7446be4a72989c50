//! A move as a state machine with a pure step. The controller drives it from the cache's changes,
//! and a simulation from its model.

mod books;
mod scene;
mod step;
mod strays;
#[cfg(test)]
mod tests;

pub use books::{conclude, open};
pub use step::{Action, Circumstances, Next, Step, advance};
pub use strays::strays;
