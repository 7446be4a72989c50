//! Pods and nodes in Kubernetes' own shape.

pub use host::views::Documents;

use crate::{Nodes, Pods, Setup, host, text::owned};

impl Setup {
    /// For [`Pods::view`]. JSON Pointers, in which `*` is every element. A last segment `-` asks
    /// only whether something exists, and for a list's length.
    pub fn need_pod_view(&mut self, pointers: &[impl AsRef<str>]) {
        host::views::need_pods(&owned(pointers));
    }

    /// For [`Nodes::view`].
    pub fn need_node_view(&mut self, pointers: &[impl AsRef<str>]) {
        host::views::need_nodes(&owned(pointers));
    }
}

impl Pods {
    /// Each one as JSON, cut down to the pointers of one request in `configure`.
    pub fn view(&self, pointers: &[impl AsRef<str>]) -> Documents {
        host::views::of_pods(&self.0, &owned(pointers))
    }

    /// The list in parts of at most this many, so that what is read of them need not all be in memory.
    pub fn batches(&self, size: usize) -> impl Iterator<Item = Self> + use<'_> {
        self.0.chunks(size.max(1)).map(|batch| Self(batch.to_vec()))
    }
}

impl Nodes {
    /// Each one as JSON, cut down to the pointers of one request in `configure`.
    pub fn view(&self, pointers: &[impl AsRef<str>]) -> Documents {
        host::views::of_nodes(&self.0, &owned(pointers))
    }
}
