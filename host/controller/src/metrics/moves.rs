//! The metrics of moves.

use prometheus_client::{
    metrics::{counter::Counter, family::Family, gauge::Gauge},
    registry::Registry,
};
use reseat_engine::record::{Ending, OpenMove, Phase};

use super::series::{Labels, labels};

#[derive(Default)]
pub struct MoveMetrics {
    open: Family<Labels, Gauge>,
    ended: Family<Labels, Counter>,
    landings: Family<Labels, Counter>,
    gated_for: Gauge,
}

impl MoveMetrics {
    pub(super) fn register(registry: &mut Registry) -> Self {
        let this = Self::default();
        registry.register(
            "reseat_moves_open",
            "Moves under way, by phase",
            this.open.clone(),
        );
        registry.register(
            "reseat_moves",
            "Moves that have ended, by outcome",
            this.ended.clone(),
        );
        registry.register(
            "reseat_move_landings",
            "Replacements that got a node, by whether it was the planned one",
            this.landings.clone(),
        );
        registry.register(
            "reseat_gated_pod_age_seconds",
            "How long the oldest pod with reseat's gate has waited",
            this.gated_for.clone(),
        );
        this
    }

    pub fn open(&self, moves: &[OpenMove]) {
        let name = <&str>::from;
        for phase in [
            Phase::Intended,
            Phase::Expecting,
            Phase::Starting,
            Phase::Undoing(Ending::Stopped),
        ]
        .map(name)
        {
            let count = moves
                .iter()
                .filter(|open| name(open.phase) == phase)
                .count();
            self.open
                .get_or_create(&labels([("phase", phase)]))
                .set(count as i64);
        }
    }

    pub fn ended(&self, open: &OpenMove, ending: Ending, landed_on: Option<&str>) {
        self.ended
            .get_or_create(&labels([("outcome", ending.into())]))
            .inc();
        if let Some(node) = landed_on {
            let landed = if open.destination == node {
                "planned"
            } else {
                "elsewhere"
            };
            self.landings
                .get_or_create(&labels([("landed", landed)]))
                .inc();
        }
    }

    pub fn gated_for(&self, seconds: i64) {
        self.gated_for.set(seconds);
    }
}
