//! What a person has asked for with `reseat drain` or `reseat move`.

use crate::{base::text::Text, object::Key};

/// No pause and no window applies to it.
#[derive(Clone, Debug, Default)]
pub struct Manual {
    /// If set, the name and UID of the only pod that moves.
    pub pod: Option<(Key, Box<str>)>,
    /// If set, the only node that will do.
    pub destination: Option<Text>,
    /// Whether nothing but a budget keeps a pod.
    pub is_forced: bool,
}
