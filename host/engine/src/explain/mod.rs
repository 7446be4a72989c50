//! Why a pod goes or stays, read from the plan's own record.

mod subject;

use serde::Serialize;
pub use subject::Subject;

use crate::{
    decision::Cause,
    eviction::Story,
    plan::{BetterNode, Entry, Load, Note, Plan},
    policy::evictor::SYSTEM_CRITICAL_PRIORITY,
    snapshot::{NodeId, PodId},
};

/// One check that keeps a pod.
#[derive(Debug, PartialEq, Serialize)]
pub struct Guard<'a> {
    /// Whose check it is.
    pub profile: &'a str,
    /// Which check.
    pub cause: Cause,
    /// The figures behind it.
    pub detail: &'a str,
    /// What would change it.
    pub setting: Option<&'static str>,
    /// For `NoBetterNode`: those that would have been.
    #[serde(rename = "betterNodes", skip_serializing_if = "Option::is_none")]
    pub better_nodes: Option<&'a [BetterNode]>,
}

/// What becomes of one pod.
#[derive(Debug, Serialize)]
pub struct PodAnswer<'a> {
    /// The pod's.
    pub namespace: &'a str,
    /// The pod's.
    pub name: &'a str,
    /// Empty while unscheduled.
    pub node: &'a str,
    /// Whether it is in the plan.
    pub evicted: bool,
    /// Its entry in the plan.
    pub eviction: Option<Entry<'a>>,
    /// The proposals of it that were turned down.
    pub refused: Vec<Entry<'a>>,
    /// Those of strategies that are only observed.
    pub observed: Vec<Entry<'a>>,
    /// Everything that holds it, or would if a strategy proposed it.
    pub guards: Vec<Guard<'a>>,
    /// Whether it is a static pod or a DaemonSet's.
    #[serde(rename = "goesWithItsNode")]
    pub goes_with_its_node: bool,
}

impl PodAnswer<'_> {
    /// Lower for a pod that is closer to moving.
    fn distance(&self) -> impl Ord + use<> {
        let is_proposed = !self.refused.is_empty() || !self.observed.is_empty();
        (
            !self.evicted,
            self.goes_with_its_node,
            !self.guards.is_empty(),
            !is_proposed,
            self.guards.len(),
        )
    }
}

/// The answer of `reseat explain`, and its JSON form.
#[derive(Debug, Serialize)]
pub struct Explanation<'a> {
    /// Of the JSON.
    pub version: u32,
    /// One for each pod asked about.
    pub pods: Vec<PodAnswer<'a>>,
    /// How the strategies judged the node asked about, or the one pod's node.
    pub node: Vec<Note<'a>>,
    /// The plugins that failed.
    pub failures: Vec<Note<'a>>,
    /// Why no strategy ran, if none did.
    pub skipped: Option<&'static str>,
    /// Its earlier evictions, the oldest first.
    pub history: Vec<Story<'a>>,
}

impl<'a> Explanation<'a> {
    /// For a subject of which no pod is left.
    pub fn of_history(history: Vec<Story<'a>>) -> Self {
        Self {
            version: 1,
            pods: Vec::new(),
            node: Vec::new(),
            failures: Vec::new(),
            skipped: None,
            history,
        }
    }
}

impl Plan {
    /// The plan must have been made with the subject's pods in focus.
    pub fn explain<'a>(&'a self, subject: &Subject, history: Vec<Story<'a>>) -> Explanation<'a> {
        let node = subject.node.or(match subject.pods[..] {
            [only] => self.snapshot.row(only).node,
            _ => None,
        });
        let mut pods = Vec::from_iter(subject.pods.iter().map(|pod| self.answer(*pod)));
        if subject.node.is_some() {
            pods.sort_by_key(PodAnswer::distance);
        }
        Explanation {
            pods,
            node: node.map(|node| self.judgements(node)).unwrap_or_default(),
            failures: self.failures(),
            skipped: self.skipped,
            ..Explanation::of_history(history)
        }
    }

    fn answer(&self, id: PodId) -> PodAnswer<'_> {
        let eviction = self
            .evictions
            .iter()
            .find(|eviction| eviction.pod == id)
            .map(|eviction| self.eviction(eviction));
        let refusals: Vec<_> = self
            .refused
            .iter()
            .filter(|refusal| refusal.pod == id)
            .collect();
        let standing_refusals = if eviction.is_none() {
            &refusals[..]
        } else {
            &[]
        };
        let met = standing_refusals
            .iter()
            .map(|refusal| (refusal.slot, refusal.cause, &refusal.detail));
        let pod = self.snapshot.pod(id);
        // Such a pod is often the network plugin, and lifting its guard would lift that of all like it.
        let is_vital = pod.goes_with_its_node()
            || pod.template.traits.priority >= Some(SYSTEM_CRITICAL_PRIORITY);
        let focus = self.focus.get(&id);
        let standing = focus
            .into_iter()
            .flat_map(|focus| &focus.guards)
            .map(|(slot, cause, detail)| (*slot, *cause, detail));
        let mut guards = Vec::<Guard<'_>>::new();
        for (slot, cause, detail) in met.chain(standing) {
            let profile = self.policy.profile(&self.policy.slots[slot]).name.as_str();
            let repeats = |known: &Guard<'_>| {
                (known.profile, known.cause) == (profile, cause)
                    && (cause == Cause::NoFit || *detail == known.detail)
            };
            if !guards.iter().any(repeats) {
                guards.push(Guard {
                    profile,
                    cause,
                    detail,
                    setting: if is_vital { None } else { cause.setting() },
                    better_nodes: match focus {
                        Some(focus) if cause == Cause::NoBetterNode => {
                            focus.better_nodes.get(&slot).map(Vec::as_slice)
                        }
                        _ => None,
                    },
                });
            }
        }
        PodAnswer {
            goes_with_its_node: pod.goes_with_its_node(),
            namespace: &pod.template.namespace,
            name: &pod.name,
            node: &pod.node,
            evicted: eviction.is_some(),
            eviction,
            refused: refusals
                .into_iter()
                .map(|refusal| self.refusal(refusal))
                .collect(),
            observed: self
                .observed
                .iter()
                .filter(|eviction| eviction.pod == id)
                .map(|eviction| self.eviction(eviction))
                .collect(),
            guards,
        }
    }

    fn judgements(&self, node: NodeId) -> Vec<Note<'_>> {
        let judged = self.runs.iter().filter_map(|run| {
            let found = run.utilization.as_ref()?;
            let at = found.nodes.iter().position(|other| *other == node)?;
            let load = match found.loads[at] {
                Load::Under => "underutilized",
                Load::Between => "between the thresholds",
                Load::Over => "overutilized",
            };
            let figures = found.gauges.iter().map(|gauge| {
                format!(
                    "{} {:.0}% (marks {:.0}% and {:.0}%)",
                    gauge.resource, gauge.usage[at], gauge.low, gauge.high
                )
            });
            let figures = Vec::from_iter(figures).join(", ");
            let colon = if figures.is_empty() { "" } else { ": " };
            let name = &self.snapshot.node(node).name;
            Some(self.note(run.slot, format!("{name} is {load}{colon}{figures}")))
        });
        judged.collect()
    }
}
