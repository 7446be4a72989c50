//! What a command has to say to a person, apart from whether a terminal, Markdown or a page shows it.

mod advice;
mod diff;
mod drain;
mod history;
mod model;
mod nodes;
mod plan;
mod pods;
mod simulation;
pub mod timings;
mod words;
mod workloads;

pub use advice::advice;
pub use diff::{Difference, diff};
pub use drain::drain;
pub use history::history;
pub use model::{Fact, Reach, Report, Row, Section};
pub use plan::plan;
pub use simulation::simulation;
pub use words::listing;
