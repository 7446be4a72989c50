//! Write a strategy or a filter for reseat.
//!
//! The type that holds a plugin's arguments is the plugin. Implement [`Strategy`] for it and call
//! [`strategy!`], or [`Filter`] and [`filter!`].
//!
//! ```
//! use reseat_sdk::{Cluster, Plan, Result, Strategy};
//!
//! #[derive(serde::Deserialize, schemars::JsonSchema)]
//! struct Elders {
//!     days: i64,
//! }
//!
//! impl Strategy for Elders {
//!     const NAME: &str = "Elders";
//!     const SUMMARY: &str = "Renews old pods";
//!
//!     fn run(&self, cluster: &Cluster, plan: &mut Plan) -> Result {
//!         for pod in cluster.pods().iter().filter(|pod| pod.age() > self.days * 86_400) {
//!             plan.renew(pod, format!("older than {} days", self.days));
//!         }
//!         Ok(())
//!     }
//! }
//!
//! reseat_sdk::strategy!(Elders);
//! ```

mod cluster;
#[doc(hidden)]
pub mod export;
mod group;
mod node;
mod past;
mod plan;
mod pod;
mod pods;
mod selector;
mod setup;
mod text;
mod topology;
mod traits;
mod usage;
mod view;

#[expect(
    missing_docs,
    reason = "the fields of these records are Kubernetes' own"
)]
mod bindings {
    wit_bindgen::generate!({
        path: "wit",
        inline: "package reseat:sdk; world imports { include reseat:plugin/reader@1.1.0; import reseat:plugin/evictions@1.1.0; import reseat:plugin/groups@1.1.0; }",
        world: "reseat:sdk/imports",
        additional_derives: [PartialEq],
        generate_all,
    });
}

use bindings::reseat::plugin as host;
pub use cluster::{Cluster, Gauge, Load, Sample};
pub use group::{MoveGroup, Refusal};
pub use host::{
    devices::Count,
    pods::{Container, Owner, Qos, Role},
    survey::Replicas,
    types::{Condition, Requirement, Taint},
};
pub use node::{Node, Nodes};
pub use past::PastEviction;
pub use plan::{Departure, Objections, Plan, Verdict};
pub use pod::{AffinityTerm, Gang, Group, Namespace, NodeClass, Pod, Siblings, SpreadConstraint};
pub use pods::{PodSet, Pods, Rule};
pub use selector::{Operator, Selector};
pub use setup::Setup;
pub use text::{amount, parse_duration, parse_quantity, span};
pub use topology::{Domain, Topology};
pub use traits::{Trait, Unit};
pub use usage::{Day, Forecast, Hours, MaxUsage, NodeForecast, PodForecast, PodForecasts};
pub use view::Documents;

/// A run's outcome. An error withdraws all of its proposals.
pub type Result<T = ()> = std::result::Result<T, Box<dyn std::error::Error>>;

/// Where a policy enables a strategy. Every deschedule strategy runs before any balance strategy.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Point {
    /// Judges pods one by one.
    Deschedule,
    /// Judges how pods are distributed.
    Balance,
}

/// Where a policy enables a filter.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Stage {
    /// Strategies see these pods as protected.
    Filter,
    /// Checked last, just before a pod is accepted.
    PreEviction,
}

/// Chooses pods to evict. Doc comments on the type's fields become its argument schema.
pub trait Strategy: serde::de::DeserializeOwned + schemars::JsonSchema {
    /// As written in a policy.
    const NAME: &str;
    /// One line for `reseat plugin list`.
    const SUMMARY: &str;
    /// Where a policy may enable it.
    const POINT: Point = Point::Deschedule;
    /// Which of the arguments that the host applies to [`Cluster::pods`] a policy may set.
    const SCOPE: &[&str] = &["namespaces", "labelSelector"];
    /// What the host may assume of it.
    const TRAITS: &[Trait] = &[];

    /// Checks the arguments beyond their types, and asks for data beyond the basics.
    fn configure(&self, _setup: &mut Setup) {}

    /// Proposes evictions, once a cycle. Only [`Cluster::store`] lasts between runs.
    fn run(&self, cluster: &Cluster, plan: &mut Plan) -> Result;
}

/// Protects pods from every strategy of its profile.
pub trait Filter: serde::de::DeserializeOwned + schemars::JsonSchema {
    /// As written in a policy.
    const NAME: &str;
    /// One line for `reseat plugin list`.
    const SUMMARY: &str;
    /// As [`Strategy::SCOPE`]. The filter is asked only about pods within them.
    const SCOPE: &[&str] = &["namespaces", "labelSelector"];
    /// What the host may assume of it.
    const TRAITS: &[Trait] = &[];

    /// Checks the arguments beyond their types, and asks for data beyond the basics.
    fn configure(&self, _setup: &mut Setup) {}

    /// Names those of `pods` that must stay. An error stops the whole profile's evictions.
    fn screen(
        &self,
        cluster: &Cluster,
        stage: Stage,
        pods: &Pods,
        objections: &mut Objections,
    ) -> Result;
}

/// Lines for reseat's log and for a failed test's output. `println!` goes nowhere on this target.
pub mod log {
    use crate::host::log::{Level, write};

    /// Shown from `-v 4`.
    pub fn debug(message: impl AsRef<str>) {
        write(Level::Debug, message.as_ref());
    }

    /// Shown by `reseat run`, and with `-v`.
    pub fn info(message: impl AsRef<str>) {
        write(Level::Info, message.as_ref());
    }

    /// Always shown.
    pub fn warn(message: impl AsRef<str>) {
        write(Level::Warn, message.as_ref());
    }
}
