//! The one rule for which pod has replaced an evicted one.

use std::{collections::VecDeque, sync::Arc};

use foldhash::{HashMap, HashSet};

use crate::{
    base::text::Text,
    object::Pod,
    record::{Mark, Phase, Record},
    snapshot::Store,
};

/// How many seconds the API server's clock may differ from reseat's before a replacement can be missed.
pub(super) const CLOCK_SKEW: i64 = 5;

/// The live pods of some controllers, the oldest first.
pub struct Siblings<'a>(HashMap<(Text, Text), Vec<&'a Arc<Pod>>>);

/// The pods of one record.
pub(super) struct Pods<'a> {
    pub old: Option<&'a Arc<Pod>>,
    /// The controller's live pods.
    pub siblings: &'a [&'a Arc<Pod>],
    pub replacement: Option<&'a Arc<Pod>>,
    /// The controller's open moves, this record's too.
    pub moves: &'a [OpenMove<'a>],
}

pub(super) struct OpenMove<'a> {
    pub record: &'a Record,
    pub old: Option<&'a Arc<Pod>>,
    pub replacement: Option<&'a Arc<Pod>>,
}

impl Pods<'_> {
    /// Whether the pod is the replacement in another of the controller's moves.
    pub fn is_anothers(&self, pod: &Arc<Pod>) -> bool {
        let is_it = |other: Option<&Arc<Pod>>| other.is_some_and(|other| Arc::ptr_eq(pod, other));
        !is_it(self.replacement) && self.moves.iter().any(|open| is_it(open.replacement))
    }
}

pub(super) fn owner(record: &Record) -> (Text, Text) {
    (record.workload.namespace.clone(), record.controller.clone())
}

/// Whether the pod, which has the record's controller, has come since the record began.
pub(super) fn is_new(record: &Record, pod: &Pod) -> bool {
    let uids = &record.newest_uids;
    let is_later = pod.created > record.newest
        || (pod.created == record.newest && !uids.is_empty() && !uids.contains(&pod.uid));
    is_later && (*pod.name != *record.name || pod.uid != record.uid)
}

/// Whether the record's pod has yet to make way for one of the same name, or a new sibling is starting.
pub fn is_replacement_coming(record: &Record, store: &Store) -> bool {
    let is_starting = |pod: &Arc<Pod>| {
        (pod.template.controller()).is_some_and(|owner| owner.name == record.controller)
            && is_new(record, pod)
            && pod.is_live()
            && !pod.ready
            && !pod.fails_to_start()
    };
    (record.workload.keeps_names() && store.pod(&record.key(), &record.uid).is_some())
        || store.pods_in(&record.workload.namespace).any(is_starting)
}

impl<'a> Siblings<'a> {
    /// Takes one pass over each namespace that has one of the records.
    pub fn new<'r, P: IntoIterator<Item = &'a Arc<Pod>>>(
        records: impl IntoIterator<Item = &'r Record>,
        pods_in: impl Fn(&Text) -> P,
    ) -> Self {
        let owned = records
            .into_iter()
            .filter(|record| !record.controller.is_empty());
        let mut all: HashMap<_, Vec<_>> = owned.map(|record| (owner(record), Vec::new())).collect();
        let namespaces: HashSet<_> = all.keys().map(|(namespace, _)| namespace.clone()).collect();
        for namespace in namespaces {
            for pod in pods_in(&namespace).into_iter().filter(|pod| pod.is_live()) {
                if let Some(controller) = pod.template.controller()
                    && let Some(pods) = all.get_mut(&(namespace.clone(), controller.name.clone()))
                    && !pod.is_detached()
                {
                    pods.push(pod);
                }
            }
        }
        for pods in all.values_mut() {
            pods.sort_by_key(|pod| pod.created);
        }
        Self(all)
    }

    /// Those of the record's controller.
    pub fn of(&self, record: &Record) -> &[&'a Arc<Pod>] {
        self.0.get(&owner(record)).map_or(&[], Vec::as_slice)
    }

    /// Notes which pods there are, so that a later one can be told from them.
    pub fn note_newest(&self, record: &mut Record, now: i64) {
        let latest_first = self.of(record).iter().rev();
        let mut dated = latest_first
            .filter(|pod| pod.created != i64::MAX)
            .peekable();
        let newest = dated.peek().map_or(record.newest, |pod| pod.created);
        let is_recent = newest >= now - CLOCK_SKEW;
        let of_newest = dated.take_while(|pod| is_recent && pod.created == newest);
        record.newest_uids = of_newest.map(|pod| pod.uid.clone()).collect();
        record.newest = newest;
    }

    /// For each record, its replacement. No pod replaces two.
    pub fn replacements(&self, records: &[Record]) -> Vec<Option<&'a Arc<Pod>>> {
        let mut by_owner = HashMap::<_, Vec<usize>>::default();
        for (at, record) in records.iter().enumerate() {
            if record.phase != Phase::Planned && self.0.contains_key(&owner(record)) {
                by_owner.entry(owner(record)).or_default().push(at);
            }
        }
        let mut found = vec![None; records.len()];
        for members in by_owner.into_values() {
            let earliest = members.iter().map(|at| records[*at].newest).min();
            let siblings = self.of(&records[members[0]]);
            let recent = &siblings[siblings.partition_point(|pod| Some(pod.created) < earliest)..];
            let is_anyones = |pod: &&Arc<Pod>| members.iter().any(|at| is_new(&records[*at], pod));
            let mut unclaimed = Vec::from_iter(recent.iter().copied().filter(is_anyones));
            let mut unmatched = members;
            for rule in RULES {
                let asking = unmatched.iter().map(|at| &records[*at]);
                let paired = rule.pair(asking, &mut unclaimed);
                for (at, pod) in unmatched.iter().zip(paired) {
                    found[*at] = pod;
                }
                unmatched.retain(|at| found[*at].is_none() && !is_settled(&records[*at]));
            }
        }
        found
    }
}

/// Until its replacement has been Ready, a record may still find a likelier one.
fn is_settled(record: &Record) -> bool {
    record.phase == Phase::Done || (record.phase == Phase::Landed && !record.replacement.is_empty())
}

/// Replicas are interchangeable, so each record takes the oldest pod of the first rule that gives it one.
#[derive(Clone, Copy)]
enum Rule {
    /// The pod that it has seen Ready.
    Known,
    /// A pod on, or nominated for, the node where it expects one.
    Heading,
    /// A pod that the webhook has gated for its destination.
    GatedForIt,
    Gated,
    CameBack,
    Any,
}

const RULES: [Rule; 6] = [
    Rule::Known,
    Rule::Heading,
    Rule::GatedForIt,
    Rule::Gated,
    Rule::CameBack,
    Rule::Any,
];

/// A pod's name and a node's, of which a rule leaves empty what it does not compare.
type Key<'a> = (&'a str, &'a str);

fn first_node(nodes: [&str; 2]) -> Option<Key<'_>> {
    Some(("", nodes.into_iter().find(|node| !node.is_empty())?))
}

impl Rule {
    /// Gives each record the oldest pod with its key, and takes that out of `unclaimed`.
    /// Keys spare a workload of thousands a search for each record.
    fn pair<'a, 'r>(
        self,
        records: impl ExactSizeIterator<Item = &'r Record>,
        unclaimed: &mut Vec<&'a Arc<Pod>>,
    ) -> Vec<Option<&'a Arc<Pod>>> {
        let mut by_key = HashMap::<_, VecDeque<_>>::default();
        for (age, pod) in unclaimed.iter().copied().enumerate() {
            if let Some(key) = self.key_of_pod(pod, age < records.len()) {
                by_key.entry(key).or_default().push_back(pod);
            }
        }
        let paired = Vec::from_iter(records.map(|record| {
            let pods = by_key.get_mut(&self.key_of_record(record)?)?;
            let oldest = pods.iter().position(|pod| {
                is_new(record, pod)
                    && record.may_be_replaced_by(&pod.name)
                    && self.accepts(record, pod)
            })?;
            pods.remove(oldest)
        }));
        let claimed: HashSet<_> = paired.iter().flatten().map(|pod| &pod.name).collect();
        unclaimed.retain(|pod| !claimed.contains(&pod.name));
        paired
    }

    fn accepts(self, record: &Record, pod: &Pod) -> bool {
        !matches!(self, Self::GatedForIt)
            || Mark::of(pod).is_some_and(|mark| mark.destination == record.destination)
    }

    fn key_of_record(self, record: &Record) -> Option<Key<'_>> {
        match self {
            Self::Known => is_settled(record).then_some((&record.replacement, &record.landed_on)),
            Self::Heading => first_node([&record.landed_on, &record.destination]),
            Self::GatedForIt | Self::Gated => record.is_steered.then_some(("", "")),
            Self::CameBack => Some(("", &record.node)),
            Self::Any => Some(("", "")),
        }
    }

    /// A pod beyond those expected may come from scaling up.
    fn key_of_pod(self, pod: &Pod, is_expected: bool) -> Option<Key<'_>> {
        match self {
            Self::Known => Some((&pod.name, &pod.node)),
            Self::Heading => first_node([&pod.node, &pod.nominated]),
            Self::GatedForIt | Self::Gated => pod.awaits_steering.then_some(("", "")),
            Self::CameBack => is_expected.then_some(("", &pod.node)),
            Self::Any => Some(("", "")),
        }
    }
}
