//! Where a cost that was measured at doubling sizes would reach a limit.

use serde::Serialize;

/// How one cost grows with the cluster.
#[derive(Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Growth {
    /// 1 for linear, and 2 for quadratic.
    pub exponent: f64,
    /// The number of nodes at which it would pass its limit. `None` if it does not grow.
    pub passes_limit_at: Option<u64>,
}

impl Growth {
    /// From the costs at a quarter of `nodes`, at half, and at all. It goes by their differences, in which
    /// the fixed cost of a start drops out. One below `noise` says nothing of the exponent.
    pub fn of([quarter, half, all]: [f64; 3], nodes: usize, limit: f64, noise: f64) -> Self {
        let (earlier, last) = (half - quarter, all - half);
        let exponent = match earlier > noise {
            true => (last.max(earlier) / earlier).log2().clamp(1.0, 3.0),
            false => 1.0,
        };
        let growing_part = (all - quarter) / (1.0 - 0.25f64.powf(exponent));
        let factor = (1.0 + (limit - all).max(0.0) / growing_part).powf(1.0 / exponent);
        Self {
            exponent: (exponent * 10.0).round() / 10.0,
            passes_limit_at: (all > quarter).then(|| (factor * nodes as f64).round() as u64),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_fixed_cost_hides_no_growth() {
        let growth = |cost: fn(f64) -> f64| {
            let found = Growth::of([250.0, 500.0, 1000.0].map(cost), 1000, 10.0, 0.001);
            (found.exponent, found.passes_limit_at)
        };
        assert_eq!(growth(|n| 1.0 + n * n / 1e6), (2.0, Some(3000)));
        assert_eq!(growth(|n| 1.0 + n / 1e4), (1.0, Some(90_000)));
        assert_eq!(growth(|n| n.min(500.0) / 250.0), (1.0, Some(7000)));
        assert_eq!(growth(|_| 1.0), (1.0, None));
    }
}
