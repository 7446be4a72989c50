//! The life of a [`Record`](crate::record::Record), as pure functions. The reconciler, the gate,
//! `reseat history` and a simulation all use these.

mod backoff;
mod context;
mod follow;
mod hold;
mod judge;
#[cfg(test)]
mod judge_tests;
mod replacement;
mod step;
#[cfg(test)]
mod step_tests;
mod story;
mod strays;
mod surge;
mod triage;
mod undo;
mod witness;

pub use backoff::back_off_after_move;
pub use context::StepContext;
pub(crate) use follow::TAKES_EFFECT_WITHIN;
pub use follow::{follow_all, has_had_no_effect};
pub use hold::{Pass, hold};
pub(crate) use judge::Judge;
pub use replacement::{Siblings, is_replacement_coming};
pub use step::{Step, advance, begin};
pub use story::{Question, Story};
pub use strays::{Stray, is_idle_placeholder, left_gated, placeholders, strays};
pub use triage::{Asked, Triage, drains_backoff, requests, triage};
pub use undo::Action;
pub use witness::scale_of;
