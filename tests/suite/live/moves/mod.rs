//! Moves beside a real scheduler and real controllers.

mod admission;
mod changes;
mod chart;
mod drains;
mod groups;
mod kills;
mod steering;
mod yard;
