//! The metrics of moves.

use prometheus_client::{
    metrics::{counter::Counter, family::Family, gauge::Gauge},
    registry::Registry,
};
use reseat_engine::record::{EndReason, Phase, Record};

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

    pub fn open(&self, records: &[Record]) {
        for phase in [
            Phase::Intended,
            Phase::Expecting,
            Phase::Starting,
            Phase::Undoing,
        ] {
            let open = records
                .iter()
                .filter(|record| record.is_move() && record.phase == phase);
            self.open
                .get_or_create(&labels([("phase", &phase.to_string())]))
                .set(open.count() as i64);
        }
    }

    pub fn ended(&self, record: &Record, reason: EndReason) {
        self.ended
            .get_or_create(&labels([("outcome", reason.into())]))
            .inc();
        if !record.landed_on.is_empty() {
            let landed = if record.destination == record.landed_on {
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
