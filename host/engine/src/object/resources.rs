//! Amounts of CPU, memory and other resources.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::base::{quantity::Quantity, text::Text};

/// Amounts by resource name: millicores for `cpu`, whole units otherwise.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Resources(pub Box<[(Text, i64)]>);

impl Resources {
    /// Whether it names no resource.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// `None` if the resource is not named.
    pub fn get(&self, resource: &Text) -> Option<i64> {
        self.0
            .iter()
            .find(|(name, _)| name == resource)
            .map(|(_, amount)| *amount)
    }
}

pub(super) type Quantities = BTreeMap<Text, Quantity>;

impl From<&Quantities> for Resources {
    fn from(quantities: &Quantities) -> Self {
        Self(
            quantities
                .iter()
                .map(|(name, quantity)| (name.clone(), quantity.amount(name)))
                .collect(),
        )
    }
}

pub(super) fn add(sum: &mut Quantities, more: &Quantities) {
    for (name, quantity) in more {
        sum.entry(name.clone()).or_default().0 += quantity.0;
    }
}

/// Lifts each amount of `peak` to that of `other`, where that is higher.
pub(super) fn raise(peak: &mut Quantities, other: &Quantities) {
    for (name, quantity) in other {
        let highest = peak.entry(name.clone()).or_default();
        *highest = (*highest).max(*quantity);
    }
}
