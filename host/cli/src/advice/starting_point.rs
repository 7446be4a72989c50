//! The policy that advice ends with, as a file and as the chart's values.

use serde_json::{Map, Value};

use reseat_engine::{
    base::problem::Problems,
    policy::{API_VERSION, Catalog, Draft, Policy},
};

/// One thing that a starting point may do.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, strum::VariantArray)]
pub(super) enum Part {
    Taints,
    RequiredAffinity,
    PreferredAffinity,
    AntiAffinity,
    MakeRoom,
    Relieve,
    Duplicates,
    Spread,
    Consolidate,
}

impl Part {
    pub fn plugin(self) -> &'static str {
        match self {
            Self::Taints => "RemovePodsViolatingNodeTaints",
            Self::RequiredAffinity | Self::PreferredAffinity => "RemovePodsViolatingNodeAffinity",
            Self::AntiAffinity => "RemovePodsViolatingInterPodAntiAffinity",
            Self::MakeRoom => "MakeRoomForPendingPods",
            Self::Relieve => "RelieveHotNodes",
            Self::Duplicates => "RemoveDuplicates",
            Self::Spread => "RemovePodsViolatingTopologySpreadConstraint",
            Self::Consolidate => "ConsolidateNodes",
        }
    }

    fn purpose(self) -> &'static str {
        match self {
            Self::Taints => "Some pods run on nodes whose taints they do not tolerate.",
            Self::RequiredAffinity | Self::PreferredAffinity => {
                "Some pods are not where their node affinity would have them."
            }
            Self::AntiAffinity => "Some pods run beside others that they must avoid.",
            Self::MakeRoom => "Some pods are Pending only because the free room is scattered.",
            Self::Relieve => {
                "Moves a few pods off a node whose real load is too high, or is about to be."
            }
            Self::Duplicates => "Some workloads have all replicas on one node.",
            Self::Spread => "Some pods break their topology spread.",
            Self::Consolidate => {
                "Empties nodes for an autoscaler to remove. A strategy that spreads pods would undo that."
            }
        }
    }
}

/// What the user has said of prices and metrics.
#[derive(Clone, Debug, Default)]
pub struct Sources {
    /// The value of `metricsProviders`.
    pub providers: Option<Value>,
    /// Keys of `reseat`.
    pub settings: Map<String, Value>,
}

impl Sources {
    /// Those of a policy that the user has.
    pub fn of(policy: &Policy) -> Self {
        let document = &policy.document;
        let given = |value: &Value| Some(value.clone()).filter(|value| !value.is_null());
        let keys = ["maxUsage", "usage", "prometheus", "prices"].into_iter();
        let mut settings = Map::from_iter(
            keys.filter_map(|key| Some((key.into(), given(&document["reseat"][key])?))),
        );
        let mut costs = policy
            .slots
            .iter()
            .filter(|slot| slot.has(reseat_engine::policy::Trait::Packs))
            .filter_map(|slot| {
                let args: Value = serde_json::from_str(&slot.args).ok()?;
                given(&args["cost"]).filter(Value::is_object)
            });
        if let Some(cost) = costs.next() {
            settings.entry("prices").or_insert(cost);
        }
        Self {
            providers: given(&document["metricsProviders"]),
            settings,
        }
    }
}

/// A policy for one cluster.
#[derive(Clone, Debug)]
pub struct StartingPoint {
    /// In order.
    pub(super) parts: Vec<Part>,
    pub(super) sources: Sources,
}

fn indented(lines: Vec<String>) -> impl Iterator<Item = String> {
    lines.into_iter().map(|line| format!("  {line}"))
}

impl StartingPoint {
    /// One with every part, which needs all that advice reads of a cluster.
    pub fn widest(sources: Sources) -> Self {
        let parts = <Part as strum::VariantArray>::VARIANTS.into();
        Self { parts, sources }
    }

    fn args(&self, part: Part) -> Option<String> {
        let affinities = [
            (
                Part::RequiredAffinity,
                "requiredDuringSchedulingIgnoredDuringExecution",
            ),
            (
                Part::PreferredAffinity,
                "preferredDuringSchedulingIgnoredDuringExecution",
            ),
        ];
        let kinds = affinities
            .iter()
            .filter(|(part, _)| self.parts.contains(part));
        match part {
            Part::RequiredAffinity | Part::PreferredAffinity => {
                let kinds = Vec::from_iter(kinds.map(|(_, kind)| *kind));
                Some(format!("{{nodeAffinityType: [{}]}}", kinds.join(", ")))
            }
            Part::Consolidate => {
                Some("{maxNodes: 20%, minNodeAge: 15m, maxUtilization: 90, headroom: 10}".into())
            }
            _ => None,
        }
    }

    fn profiles(&self) -> Vec<String> {
        let mut parts = self.parts.clone();
        parts.dedup_by_key(|part| part.plugin());
        if parts.is_empty() {
            return vec!["# No strategy is called for.".into(), "profiles: []".into()];
        }
        let mut lines =
            Vec::from(["profiles:", "  - name: advised", "    pluginConfig:"].map(String::from));
        for part in &parts {
            lines.push(format!("      # {}", part.purpose()));
            lines.push(format!("      - name: {}", part.plugin()));
            lines.extend(self.args(*part).map(|args| format!("        args: {args}")));
        }
        lines.push("    plugins:".into());
        let (deschedule, balance): (Vec<_>, Vec<_>) =
            parts.into_iter().partition(|part| *part < Part::MakeRoom);
        for (point, parts) in [("deschedule", deschedule), ("balance", balance)] {
            let names = Vec::from_iter(parts.into_iter().map(Part::plugin)).join(", ");
            if !names.is_empty() {
                lines.extend([
                    format!("      {point}:"),
                    format!("        enabled: [{names}]"),
                ]);
            }
        }
        lines
    }

    /// What the user gave is written as JSON, which keeps any text in it text.
    fn body(&self) -> Vec<String> {
        let Sources {
            providers,
            settings,
        } = &self.sources;
        let mut lines = self.profiles();
        lines.extend(
            providers
                .iter()
                .map(|all| format!("metricsProviders: {all}")),
        );
        let own = [
            "reseat:",
            "  # Each replacement goes to its planned node, and is Ready before the old pod goes.",
            "  moves: {steer: true, surge: true}",
            "  # The same for the pods of any node that is drained.",
            "  drains: {enabled: true}",
            "  maxUnavailable: 25%",
        ];
        lines.extend(own.map(String::from));
        lines.extend(
            settings
                .iter()
                .map(|(key, value)| format!("  {key}: {value}")),
        );
        if !settings.contains_key("prices") {
            lines
                .push("  # To see savings in money, say where each node's hourly price is:".into());
            lines.push("  # prices: {currency: USD, annotation: example.com/hourly-price}".into());
        }
        lines
    }

    /// As a policy file.
    pub fn policy(&self) -> String {
        let head = [
            "# A starting point from `reseat advise`. See what it would do with `reseat simulate --policy FILE`.".into(),
            format!("apiVersion: {API_VERSION}"),
            "kind: DeschedulerPolicy".into(),
        ];
        Vec::from_iter(head.into_iter().chain(self.body())).join("\n") + "\n"
    }

    /// As values for the chart.
    pub fn values(&self) -> String {
        let head = [
            "# A starting point from `reseat advise`, for `helm upgrade --install -f FILE`.",
            "# Drains need a Deployment, which also samples usage between its cycles.",
            "kind: Deployment",
            "drains:",
            "  enabled: true",
            "deschedulerPolicy:",
        ];
        let lines = head
            .map(String::from)
            .into_iter()
            .chain(indented(self.body()));
        Vec::from_iter(lines).join("\n") + "\n"
    }

    /// Fails only for what the user has said of prices and metrics.
    pub fn compile(&self, catalog: &dyn Catalog) -> Result<Policy, Problems> {
        Draft::read("the advised policy", self.policy().as_bytes())?.compile(catalog)
    }
}
