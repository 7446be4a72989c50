//! Moves beside a real scheduler and real controllers.

mod changes;
mod chart;
mod groups;
mod kills;
mod steering;
mod yard;
