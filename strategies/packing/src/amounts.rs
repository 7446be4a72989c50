//! Sums of the few resources that the model counts.

use std::ops::{Add, AddAssign, Sub, SubAssign};

/// CPU, memory, pods, and the three others that most pods ask for. With usage, that is the last.
pub const RESOURCES: usize = 6;

/// One amount for each of the model's resources.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Amounts(pub [i64; RESOURCES]);

impl Amounts {
    /// Whether there is at least `needed` of everything.
    pub fn covers(&self, needed: &Self) -> bool {
        self.0
            .iter()
            .zip(&needed.0)
            .all(|(here, needed)| here >= needed)
    }

    /// With whatever is below zero raised to it.
    pub fn positive(self) -> Self {
        Self(self.0.map(|amount| amount.max(0)))
    }

    /// This share of each.
    pub fn times(self, share: f64) -> Self {
        Self(self.0.map(|amount| (amount as f64 * share) as i64))
    }
}

impl Add for Amounts {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self(std::array::from_fn(|at| self.0[at] + other.0[at]))
    }
}

impl Sub for Amounts {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        Self(std::array::from_fn(|at| self.0[at] - other.0[at]))
    }
}

impl AddAssign for Amounts {
    fn add_assign(&mut self, other: Self) {
        *self = *self + other;
    }
}

impl SubAssign for Amounts {
    fn sub_assign(&mut self, other: Self) {
        *self = *self - other;
    }
}

impl std::iter::Sum for Amounts {
    fn sum<I: Iterator<Item = Self>>(all: I) -> Self {
        all.fold(Self::default(), Add::add)
    }
}
