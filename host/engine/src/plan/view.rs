//! A plan with names in place of ids: its JSON form, and what every other output is made from.

use std::collections::BTreeMap;

use serde::Serialize;

use super::Plan;
use crate::{
    base::text::{Text, count},
    decision::{Cause, Eviction, Refusal, Surge},
    policy::{Moves, Reliance, UsageSource},
    record::Record,
    snapshot::PodId,
};

/// One eviction, refusal or observed proposal.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Entry<'a> {
    /// The pod's.
    pub namespace: &'a str,
    /// The pod's.
    pub name: &'a str,
    /// Where the pod is.
    pub node: &'a str,
    /// The strategy's.
    pub profile: &'a str,
    /// The plugin that proposed it.
    pub strategy: &'a str,
    /// The strategy's.
    pub reason: &'a str,
    /// As `Kind/name`, if the pod has an owner.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub workload: Option<String>,
    /// Where the replacement is expected, if fit was checked.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub destination: Option<&'a str>,
    /// How it goes, if the policy has moves on.
    #[serde(flatten)]
    pub manner: Option<Manner>,
    /// Its position in the plan's groups, if it belongs to one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub group: Option<usize>,
    /// Whether it waits until the group's earlier pods have been replaced.
    #[serde(rename = "inTurn", skip_serializing_if = "std::ops::Not::not")]
    pub is_in_turn: bool,
    /// What the fit check could not weigh.
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    pub unmodelled: &'a [String],
    /// Only for a refusal.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cause: Option<Cause>,
    /// The figures behind the cause.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub detail: Option<&'a str>,
}

impl<'a> Entry<'a> {
    /// For a record, which may have outlasted its plan.
    pub fn of(record: &'a Record) -> Self {
        let workload = &record.workload;
        Self {
            namespace: &workload.namespace,
            name: &record.name,
            node: &record.node,
            profile: &record.profile,
            strategy: &record.strategy,
            reason: record
                .basis
                .as_ref()
                .map_or(&record.reason, |basis| &basis.reason),
            workload: (workload.kind != "Pod").then(|| workload.kind_and_name()),
            destination: Some(record.destination.as_str()).filter(|node| !node.is_empty()),
            ..Self::default()
        }
    }
}

/// How one pod goes under a policy with moves.
#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Manner {
    /// Whether its replacement is sent to the destination.
    pub steered: bool,
    /// Whether that is Ready before the pod goes.
    pub surged: bool,
    /// Why not, if the policy asks for it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub not_surged: Option<Text>,
}

impl std::fmt::Display for Manner {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(match (self.steered, self.surged) {
            (true, true) => "steered and surged",
            (true, false) => "steered, not surged",
            (false, true) => "surged, not steered",
            (false, false) => "only evicted",
        })?;
        self.not_surged
            .iter()
            .try_for_each(|why| write!(f, ": {why}"))
    }
}

/// A sentence about one plugin's run, or about the whole plan.
#[derive(Clone, Debug, Serialize)]
pub struct Note<'a> {
    /// Empty for the whole plan.
    pub profile: &'a str,
    /// Empty for the whole plan.
    pub plugin: &'a str,
    /// The sentence.
    pub message: String,
}

impl std::fmt::Display for Note<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self.plugin {
            "" => f.write_str(&self.message),
            plugin => write!(f, "{plugin} (profile {}): {}", self.profile, self.message),
        }
    }
}

impl Plan {
    fn entry<'a>(&'a self, pod: PodId, slot: usize, reason: &'a Text) -> Entry<'a> {
        let pod = self.snapshot.pod(pod);
        let slot = &self.policy.slots[slot];
        Entry {
            namespace: &pod.template.namespace,
            name: &pod.name,
            node: &pod.node,
            profile: &self.policy.profile(slot).name,
            strategy: &slot.plugin,
            reason,
            workload: pod
                .template
                .workload()
                .map(|workload| workload.kind_and_name()),
            destination: None,
            manner: None,
            group: None,
            is_in_turn: false,
            unmodelled: &[],
            cause: None,
            detail: None,
        }
    }

    /// An eviction or observed proposal of this plan, by name.
    pub fn eviction<'a>(&'a self, eviction: &'a Eviction) -> Entry<'a> {
        let destination = eviction
            .destination
            .map(|node| self.snapshot.node(node).name.as_str());
        Entry {
            destination,
            manner: self.policy.moves.are_on().then(|| Manner {
                steered: eviction.is_steered,
                surged: eviction.is_surged(),
                not_surged: match &eviction.surge {
                    Surge::Impossible(why) => Some(why.clone()),
                    Surge::On | Surge::Off => None,
                },
            }),
            group: eviction.group,
            is_in_turn: eviction.is_in_turn,
            unmodelled: &eviction.unmodelled,
            ..self.entry(eviction.pod, eviction.slot, &eviction.reason)
        }
    }

    /// A refusal of this plan, by name.
    pub fn refusal<'a>(&'a self, refusal: &'a Refusal) -> Entry<'a> {
        Entry {
            cause: Some(refusal.cause),
            detail: Some(&refusal.detail),
            ..self.entry(refusal.pod, refusal.slot, &refusal.reason)
        }
    }

    /// A note about the plugin in a slot.
    pub fn note(&self, slot: usize, message: String) -> Note<'_> {
        let slot = &self.policy.slots[slot];
        Note {
            profile: &self.policy.profile(slot).name,
            plugin: &slot.plugin,
            message,
        }
    }

    /// One for each plugin that failed.
    pub fn failures(&self) -> Vec<Note<'_>> {
        self.runs
            .iter()
            .filter_map(|run| Some(self.note(run.slot, run.failure.clone()?)))
            .collect()
    }

    /// Why the policy's prices give nothing, if they do not.
    pub fn gap_in_prices(&self) -> Option<String> {
        match self.policy.prices.as_ref()?.of_nodes(&self.snapshot) {
            Err(why) => Some(format!("no price is known: {why}")),
            Ok(prices) => (prices.iter().all(Option::is_none))
                .then(|| "reseat.prices gives no node a price".into()),
        }
    }

    /// What the plan has had to do without, if its policy wants usage.
    pub fn gaps_in_usage(&self) -> Option<String> {
        const FIX: &str = "let it list metrics.k8s.io, or name a Prometheus under metricsProviders";
        let (snapshot, policy) = (&self.snapshot, &self.policy);
        let packs = policy.packs() && policy.checks_fit();
        let is_required = policy.usage.reliance == Reliance::Required;
        if let Some(why) = snapshot.usage_failure().filter(|_| is_required) {
            return Some(format!(
                "no pod is moved for a better place while usage cannot be read: {why}"
            ));
        } else if !is_required {
            return (packs && policy.usage.source == UsageSource::None)
                .then(|| "it packs by requests alone, as reseat.usage.source is None".into());
        }
        let Some(forecast) = snapshot.forecast(self.now.as_second()) else {
            return match packs {
                true => Some(format!(
                    "it packs by requests alone, as reseat has no usage; {FIX}"
                )),
                false => (policy.usage.is_limited)
                    .then(|| format!("maxUsage guards nothing, as reseat has no usage; {FIX}")),
            };
        };
        let nodes = snapshot
            .node_ids()
            .filter(|node| snapshot.node(*node).ready);
        let mut doubtful = nodes.filter(|node| forecast.nodes[*node].is_doubtful);
        if let Some(first) = doubtful.next() {
            return Some(format!(
                "usage is missing, or reaches back too little, for pods on {}, such as {}; those pods stay, and their nodes take no others",
                count(doubtful.count() + 1, "node"),
                snapshot.node(first).name
            ));
        }
        (packs && !forecast.has_series())
            .then(|| "it packs by the usage of the moment, since it has none over time".into())
    }

    /// What the plugins said, why a strategy evicts nothing, and what fit could not weigh.
    pub fn notes(&self) -> Vec<Note<'_>> {
        let general = |message: String| Note {
            profile: "",
            plugin: "",
            message,
        };
        let mut notes = Vec::from_iter(self.skipped.map(|why| general(why.into())));
        if self.policy.slots.iter().all(|slot| slot.point.is_filter()) {
            notes.push(general("the policy enables no strategy".into()));
        }
        for run in self.runs.iter().filter(|run| run.failure.is_none()) {
            let slot = &self.policy.slots[run.slot];
            notes.extend(
                run.notes
                    .iter()
                    .map(|text| self.note(run.slot, text.clone())),
            );
            if let Some(observed) = slot.observed {
                notes.push(self.note(
                    run.slot,
                    format!("only observed; {}", observed.how_to_lift(&slot.plugin)),
                ));
            }
            if slot.point.is_filter()
                || self
                    .evictions
                    .iter()
                    .chain(&self.observed)
                    .any(|eviction| eviction.slot == run.slot)
            {
                continue;
            }
            let causes = by_frequency(
                self.refused
                    .iter()
                    .filter(|refusal| refusal.slot == run.slot)
                    .map(|refusal| refusal.cause),
            );
            if !causes.is_empty() {
                let causes: Vec<_> = causes
                    .iter()
                    .map(|(cause, pods)| format!("{pods} {cause}"))
                    .collect();
                notes.push(self.note(
                    run.slot,
                    format!("every candidate was refused: {}", causes.join(", ")),
                ));
            } else if run.notes.is_empty() {
                notes.push(self.note(run.slot, "found no pod to propose".into()));
            }
        }
        if !self.groups.is_empty() && !self.policy.moves.steer {
            notes.push(general(Moves::LOST_UNSTEERED.into()));
        }
        notes.extend(self.gaps_in_usage().map(general));
        notes.extend(self.gap_in_prices().map(general));
        if let Some(first) = self.lifts.first() {
            let nodes = count(self.lifts.len(), "node");
            notes.push(general(format!(
                "reseat's taint is due to be lifted from {nodes}, such as {}",
                self.snapshot.node(*first).name
            )));
        }
        if !self.evictions.is_empty() {
            notes.extend(self.snapshot.blind_spots().map(general));
        }
        let mut unweighed = self
            .evictions
            .iter()
            .filter(|eviction| !eviction.unmodelled.is_empty());
        if let Some(first) = unweighed.next() {
            let pods = count(unweighed.count() + 1, "eviction");
            let example = self.snapshot.pod(first.pod).key();
            notes.push(general(format!(
                "for {pods} the checks could not weigh everything, such as {} of {example}",
                first.unmodelled[0]
            )));
        }
        notes
    }
}

/// How often each key occurs, the most frequent first.
pub fn by_frequency<K: Ord>(keys: impl Iterator<Item = K>) -> Vec<(K, usize)> {
    let mut counts = BTreeMap::<K, usize>::new();
    for key in keys {
        *counts.entry(key).or_default() += 1;
    }
    let mut counts: Vec<_> = counts.into_iter().collect();
    counts.sort_by_key(|(_, pods)| std::cmp::Reverse(*pods));
    counts
}
