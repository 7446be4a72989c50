//! What a command has to say to a person, apart from whether a terminal, Markdown or a page shows it.

mod advice;
mod diff;
mod history;
mod model;
mod plan;
mod simulation;
mod tables;
pub mod timings;

pub use advice::advice;
pub use diff::{Difference, diff};
pub use history::history;
pub use model::{Reach, Remark, Report, Section};
pub use plan::plan;
pub use simulation::simulation;
pub use tables::listing;
