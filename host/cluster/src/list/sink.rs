//! Where listed objects go.

use std::sync::Arc;

use reseat_engine::{
    base::protobuf::Message,
    object::{Encoded, Reducer},
};

use crate::{collections::Located, format::Format};

/// Takes the objects of one list.
#[derive(Clone)]
pub struct Sink {
    pub(super) take: Arc<dyn Fn(Encoded<'_>) + Send + Sync>,
    /// Is told how many there are beyond the first page.
    pub(crate) expect: Arc<dyn Fn(usize) + Send + Sync>,
    /// Whether a list may start over, so that an object comes twice.
    pub(super) takes_repeats: bool,
    message: Option<Message>,
}

impl Sink {
    /// For objects that are stored by name, in any form that `reducer` takes.
    pub(crate) fn storing(
        reducer: &Reducer,
        take: impl Fn(Encoded<'_>) + Send + Sync + 'static,
    ) -> Self {
        Self {
            take: Arc::new(take),
            expect: Arc::new(drop),
            takes_repeats: true,
            message: reducer.message(),
        }
    }

    /// For each object once, as JSON.
    pub fn copying(take: impl Fn(Encoded<'_>) + Send + Sync + 'static) -> Self {
        Self {
            take: Arc::new(take),
            expect: Arc::new(drop),
            takes_repeats: false,
            message: None,
        }
    }

    pub(super) fn format(&self, located: &Located) -> Format {
        Format {
            message: self.message,
            only_metadata: located.only_metadata,
        }
    }
}
