//! Whole runs of the controller against a scripted API server, with the clock paused.
#![cfg(test)]

mod harness;
mod moves;
mod promises;
mod property;
mod proving;
mod remembering;
mod reporting;
