//! The extension points.

/// Where a plugin runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, strum::VariantArray)]
pub enum Point {
    /// A strategy that judges pods one by one.
    Deschedule,
    /// A strategy that judges how pods are spread. These run after all of the former.
    Balance,
    /// A filter whose objections strategies can see.
    Filter,
    /// A filter that is asked when a pod is proposed.
    PreEvictionFilter,
}

impl Point {
    /// As a policy spells it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Deschedule => "deschedule",
            Self::Balance => "balance",
            Self::Filter => "filter",
            Self::PreEvictionFilter => "preEvictionFilter",
        }
    }

    /// Whether plugins here protect pods rather than propose them.
    pub fn is_filter(self) -> bool {
        matches!(self, Self::Filter | Self::PreEvictionFilter)
    }
}
