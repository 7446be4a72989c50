//! What a plugin may do while its policy loads.

use crate::{export::Problem, host::needs};

/// Collects faults in the arguments, and requests for data beyond the basics.
///
/// An external plugin's request must be granted in the policy, which is refused otherwise.
#[derive(Default)]
pub struct Setup {
    pub(crate) problems: Vec<Problem>,
}

impl Setup {
    /// Refuses the policy. `path` leads from `args` to the field; `fix` says what to write.
    pub fn refuse(
        &mut self,
        path: impl Into<String>,
        cause: impl Into<String>,
        fix: impl Into<String>,
    ) {
        self.problems.push(Problem {
            path: path.into(),
            cause: cause.into(),
            mend: fix.into(),
        });
    }

    /// For [`Pods::field`](crate::Pods::field). A JSON Pointer, in which `*` is every element.
    pub fn need_pod_field(&mut self, pointer: &str) {
        needs::pod_field(pointer);
    }

    /// For [`Nodes::field`](crate::Nodes::field).
    pub fn need_node_field(&mut self, pointer: &str) {
        needs::node_field(pointer);
    }

    /// For [`Pods::annotated`](crate::Pods::annotated).
    pub fn need_pod_annotation(&mut self, key: &str) {
        needs::pod_annotation(key);
    }

    /// For [`Cluster::objects`](crate::Cluster::objects).
    pub fn need_objects(&mut self, api_version: &str, kind: &str, pointers: &[&str]) {
        needs::objects(api_version, kind, &crate::text::owned(pointers));
    }

    /// For [`Nodes::usage`](crate::Nodes::usage) and [`Pods::usage`](crate::Pods::usage).
    pub fn need_measured_usage(&mut self) {
        needs::measured_usage();
    }

    /// For [`Cluster::forecast`](crate::Cluster::forecast) and [`Pod::usage_history`](crate::Pod::usage_history). It takes no grant.
    pub fn need_forecast(&mut self) {
        crate::host::usage::need();
    }

    /// For [`Cluster::prometheus`](crate::Cluster::prometheus).
    pub fn need_prometheus(&mut self, query: &str) {
        needs::prometheus(query);
    }
}
