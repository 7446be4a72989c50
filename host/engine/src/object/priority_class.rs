//! Of a PriorityClass only the value is kept.

use serde::Deserialize;

use super::meta::{Meta, Wire, below};

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct WirePriorityClass<'a> {
    #[serde(borrow)]
    metadata: Meta<'a>,
    value: i32,
}

pub(super) fn kept() -> Vec<String> {
    below(&[""], "value")
}

impl Wire for WirePriorityClass<'_> {
    type Reduced = i32;

    fn metadata(&self) -> &Meta<'_> {
        &self.metadata
    }

    fn reduce(self) -> i32 {
        self.value
    }
}
