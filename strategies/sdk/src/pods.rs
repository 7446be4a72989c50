//! Lists of pods. Narrow a list here before reading pods one by one: that is what keeps a
//! strategy quick on 150,000 pods.

use crate::{Nodes, Pod, Qos, Refusal, Result, Role, host, text::owned};

/// A kind of placement rule.
#[derive(Clone, Copy, Debug, PartialEq)]
#[expect(missing_docs, reason = "the names are Kubernetes' own")]
#[non_exhaustive]
pub enum Rule {
    NodeSelector,
    RequiredNodeAffinity,
    PreferredNodeAffinity,
    RequiredPodAffinity,
    PreferredPodAffinity,
    RequiredPodAntiAffinity,
    PreferredPodAntiAffinity,
    TopologySpread,
}

/// A list of pods. Its methods make one host call for all of them, and keep its order.
#[derive(Clone, Debug, Default)]
pub struct Pods(pub(crate) Vec<u32>);

/// A set of pods, from [`Pods::to_set`].
#[derive(Clone, Debug)]
pub struct PodSet(Vec<bool>);

impl PodSet {
    /// Whether the pod is in it.
    pub fn contains(&self, pod: Pod) -> bool {
        self.0.get(pod.0.id as usize) == Some(&true)
    }
}

/// For fewer pods, making the columns takes longer than it saves.
const FEWEST_FOR_COLUMNS: usize = 8;

fn rows(pods: &[u32]) -> Vec<host::pods::Pod> {
    if pods.len() < FEWEST_FOR_COLUMNS {
        return host::pods::get(pods);
    }
    let columns = host::survey::columns(pods);
    let optional = |number: u32| (number != u32::MAX).then_some(number);
    Vec::from_iter(pods.iter().enumerate().map(|(at, id)| {
        let state = |bit: u8| columns.states[at] >> bit & 1 == 1;
        host::pods::Pod {
            id: *id,
            namespace: columns.namespaces[at],
            node: optional(columns.nodes[at]),
            created: columns.created[at],
            priority: columns.priorities[at].try_into().ok(),
            qos: [Qos::BestEffort, Qos::Burstable, Qos::Guaranteed][usize::from(columns.qos[at])],
            ready: state(0),
            finished: state(1),
            terminating: state(2),
            planned: state(3),
            group: columns.groups[at],
            family: optional(columns.families[at]),
        }
    }))
}

impl FromIterator<Pod> for Pods {
    fn from_iter<I: IntoIterator<Item = Pod>>(pods: I) -> Self {
        Self(pods.into_iter().map(|pod| pod.0.id).collect())
    }
}

impl FromIterator<Pods> for Pods {
    fn from_iter<I: IntoIterator<Item = Pods>>(lists: I) -> Self {
        Self(lists.into_iter().flat_map(|pods| pods.0).collect())
    }
}

impl Pods {
    /// Each pod, as the plan leaves it when it is fetched, which happens some hundreds at a time.
    pub fn iter(&self) -> impl Iterator<Item = Pod> + use<'_> {
        self.0.chunks(512).flat_map(rows).map(Pod)
    }

    /// How many there are.
    pub fn len(&self) -> usize {
        self.0.len()
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The list as a set, to ask quickly whether a pod is in it.
    pub fn to_set(&self) -> PodSet {
        let mut members = vec![false; self.0.iter().max().map_or(0, |last| *last as usize + 1)];
        for pod in self.0.iter() {
            members[*pod as usize] = true;
        }
        PodSet(members)
    }

    /// Those in one of these phases.
    pub fn in_phase(&self, phases: &[impl AsRef<str>]) -> Self {
        Self(host::pods::in_phase(&self.0, &owned(phases)))
    }

    /// Those with one of these reasons, in `status.reason` or any container's state.
    pub fn with_reason(&self, reasons: &[impl AsRef<str>]) -> Self {
        Self(host::pods::with_reason(&self.0, &owned(reasons)))
    }

    /// Those that were created before this time, in seconds since the Unix epoch.
    pub fn created_before(&self, time: i64) -> Self {
        Self(host::survey::created_before(&self.0, time))
    }

    /// Those whose deletion has begun.
    pub fn terminating(&self) -> Self {
        Self(host::survey::terminating(&self.0))
    }

    /// Those that exceed the `maxSkew` of a spread constraint of one of these kinds, such as `DoNotSchedule`.
    pub fn skewed(&self, kinds: &[impl AsRef<str>]) -> Self {
        Self(host::survey::skewed(&self.0, &owned(kinds)))
    }

    /// Those that are in the set. It asks the host nothing.
    pub fn within(&self, set: &PodSet) -> Self {
        let is_member = |pod: &u32| set.0.get(*pod as usize) == Some(&true);
        Self(self.0.iter().copied().filter(is_member).collect())
    }

    /// Those that have a rule of this kind.
    pub fn with_rule(&self, rule: Rule) -> Self {
        let mut name = format!("{rule:?}");
        name[..1].make_ascii_lowercase();
        Self(host::placement::with_rule(&self.0, &name))
    }

    /// Those that run beside a pod of [`Cluster::pods`](crate::Cluster::pods) which their required anti-affinity forbids.
    pub fn with_rival(&self) -> Self {
        let rivals = self.0.chunks(4096).flat_map(host::survey::rivals);
        Self(
            self.0
                .iter()
                .zip(rivals)
                .filter_map(|(pod, rival)| rival.and(Some(*pod)))
                .collect(),
        )
    }

    /// Those that fit one of `nodes` other than their own, as the scheduler would judge.
    pub fn fitting_elsewhere(&self, nodes: &Nodes) -> Self {
        Self(host::placement::fit_elsewhere(&self.0, &nodes.0))
    }

    /// Those that the profile does not protect. Only for strategies.
    pub fn evictable(&self) -> Self {
        Self(host::evictions::evictable(&self.0))
    }

    /// Those that pass the profile's last checks, such as `nodeFit`. Only for strategies.
    pub fn movable(&self) -> Self {
        Self(host::evictions::movable(&self.0))
    }

    /// Those that a check other than fit would refuse now, such as a budget, each with the first. Only for strategies.
    pub fn guarded(&self) -> impl Iterator<Item = (Pod, Refusal)> + use<'_> {
        let guards = self.0.chunks(4096).flat_map(host::groups::guards);
        self.iter()
            .zip(guards)
            .filter_map(|(pod, guard)| Some((pod, guard?.into())))
    }

    /// Lowest priority first, then QoS, then pods that do not ask to stay. Only for strategies.
    pub fn cheapest_first(&self) -> Self {
        Self(host::evictions::cheapest_first(&self.0))
    }

    /// Those that have an annotation asked for in `configure`, each with its value.
    pub fn annotated(&self, key: &str) -> Vec<(Pod, String)> {
        self.having(host::pods::annotation(&self.0, key))
    }

    /// Those that have a label, each with its value.
    pub fn labelled(&self, key: &str) -> Vec<(Pod, String)> {
        self.having(host::pods::label(&self.0, key))
    }

    /// Those whose containers in these roles have restarted at least `least` times, each with its count.
    pub fn restarted(&self, least: u32, roles: &[Role]) -> Vec<(Pod, u32)> {
        self.having(
            host::pods::restarts(&self.0, roles)
                .into_iter()
                .map(|restarts| (restarts >= least).then_some(restarts)),
        )
    }

    fn having<T>(&self, values: impl IntoIterator<Item = Option<T>>) -> Vec<(Pod, T)> {
        let (pods, values): (Vec<_>, Vec<_>) = self
            .0
            .iter()
            .zip(values)
            .filter_map(|(pod, value)| Some((*pod, value?)))
            .unzip();
        Self(pods).iter().zip(values).collect()
    }

    /// Each one's effective request: millicores for `cpu`, whole units otherwise.
    pub fn request(&self, resource: &str) -> Vec<Option<i64>> {
        host::pods::request(&self.0, resource)
    }

    /// Each one's usage from metrics.k8s.io, if asked for in `configure`.
    pub fn usage(&self, resource: &str) -> Result<Vec<Option<i64>>> {
        Ok(host::metrics::pod_usage(&self.0, resource)?)
    }

    /// Each one's value of a field that was asked for in `configure`.
    pub fn field<T: serde::de::DeserializeOwned>(&self, pointer: &str) -> Result<Vec<Option<T>>> {
        crate::text::decode(host::pods::field(&self.0, pointer))
    }
}
