//! What planning works out from some of a snapshot's objects, kept for as long as those are unchanged.

use std::{
    any::Any,
    sync::{Arc, Mutex, PoisonError},
};

/// At most one value of each type. Its copies share them.
#[derive(Clone, Debug, Default)]
pub struct Memo(Arc<Mutex<Vec<Arc<dyn Any + Send + Sync>>>>);

impl Memo {
    /// The value of this type. `make` must read nothing but what the memo is kept for.
    pub fn get<T: Any + Send + Sync>(&self, make: impl FnOnce() -> T) -> Arc<T> {
        let values = || self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let find = |values: &[Arc<dyn Any + Send + Sync>]| {
            (values.iter()).find_map(|value| value.clone().downcast().ok())
        };
        if let Some(known) = find(&values()) {
            return known;
        }
        // Unlocked, since it may ask for another.
        let made = Arc::new(make());
        let mut values = values();
        find(&values).unwrap_or_else(|| {
            values.push(made.clone());
            made
        })
    }
}
