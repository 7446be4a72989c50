//! Why a pod goes or stays, read from the plan's own record.

use serde::Serialize;

use crate::{
    base::text::nearest,
    decision::Cause,
    plan::{Entry, Load, Note, Plan},
    snapshot::{NodeId, PodId, Snapshot},
};

/// What was asked about.
#[derive(Debug)]
pub struct Subject {
    /// In order.
    pub pods: Vec<PodId>,
    /// Set if a node was named.
    pub node: Option<NodeId>,
}

impl Subject {
    /// Takes `NAMESPACE/POD`, `NAMESPACE/KIND/NAME` or `node/NAME`; also a bare node or `NAMESPACE/WORKLOAD`.
    pub fn find(snapshot: &Snapshot, target: &str) -> Result<Self, String> {
        let of_node = |name: &str| {
            snapshot.find_node(&name.into()).map(|node| Self {
                pods: snapshot.pods_on(node).to_vec(),
                node: Some(node),
            })
        };
        let of_pod = |namespace, name| {
            snapshot.find_pod(namespace, name).map(|pod| Self {
                pods: vec![pod],
                node: None,
            })
        };
        let of_workload = |namespace, kind: &str, name: &str| {
            let groups = snapshot
                .groups_in(snapshot.find_namespace(namespace)?)
                .filter(|group| {
                    let template = &snapshot.groups[*group].template;
                    let owners = template
                        .owners
                        .iter()
                        .map(|owner| (owner.kind.clone(), owner.name.clone()));
                    owners
                        .chain(
                            template
                                .workload()
                                .map(|workload| (workload.kind, workload.name)),
                        )
                        .any(|owner| owner.1 == name && is_kind(kind, &owner.0))
                });
            let mut pods: Vec<_> = groups
                .flat_map(|group| snapshot.pods_of(group))
                .copied()
                .collect();
            pods.sort_unstable();
            (!pods.is_empty()).then_some(Self { pods, node: None })
        };
        let found = match target.split('/').collect::<Vec<_>>()[..] {
            [name] => of_node(name),
            [first, name] => of_pod(first, name)
                .or_else(|| {
                    if is_kind(first, "Node") {
                        of_node(name)
                    } else {
                        None
                    }
                })
                .or_else(|| of_workload(first, "", name)),
            [namespace, kind, name] if is_kind(kind, "Pod") => of_pod(namespace, name),
            [namespace, kind, name] => {
                of_workload(namespace, kind, name).or_else(|| of_workload(kind, namespace, name))
            }
            _ => None,
        };
        found.ok_or_else(|| {
            let workloads = snapshot
                .groups
                .iter()
                .filter_map(|group| group.template.workload());
            let known: Vec<_> = (snapshot.pods.iter().map(|pod| pod.key().to_string()))
                .chain(
                    snapshot
                        .nodes
                        .iter()
                        .map(|node| format!("node/{}", node.name)),
                )
                .chain(workloads.map(|workload| {
                    format!(
                        "{}/{}/{}",
                        workload.namespace,
                        workload.kind.to_lowercase(),
                        workload.name
                    )
                }))
                .collect();
            let hint = nearest(target, known.iter().map(String::as_str))
                .map(|(meant, _)| format!("; did you mean {meant}?"));
            format!(
                "there is no pod, workload or node {target:?}{}",
                hint.unwrap_or_default()
            )
        })
    }
}

/// Takes kubectl's spellings. The empty word is any kind.
fn is_kind(word: &str, kind: &str) -> bool {
    let short = [
        ("deploy", "Deployment"),
        ("sts", "StatefulSet"),
        ("ds", "DaemonSet"),
        ("rs", "ReplicaSet"),
        ("po", "Pod"),
        ("no", "Node"),
    ];
    word.is_empty()
        || word
            .strip_suffix('s')
            .unwrap_or(word)
            .eq_ignore_ascii_case(kind)
        || short.contains(&(word, kind))
}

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
}

impl Plan {
    /// The plan must have been made with the subject's pods in focus.
    pub fn explain(&self, subject: &Subject) -> Explanation<'_> {
        let node = subject.node.or(match subject.pods[..] {
            [only] => self.snapshot.row(only).node,
            _ => None,
        });
        Explanation {
            version: 1,
            pods: subject.pods.iter().map(|pod| self.answer(*pod)).collect(),
            node: node.map(|node| self.judgements(node)).unwrap_or_default(),
            failures: self.failures(),
            skipped: self.skipped,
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
        let standing = self
            .guards
            .get(&id)
            .into_iter()
            .flatten()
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
                    setting: cause.setting(),
                });
            }
        }
        let pod = self.snapshot.pod(id);
        PodAnswer {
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
            Some(self.note(
                run.slot,
                format!(
                    "{} is {load}: {}",
                    self.snapshot.node(node).name,
                    figures.collect::<Vec<_>>().join(", ")
                ),
            ))
        });
        judged.collect()
    }
}
