//! The fields of a pod that are read from JSON, and how they become a [`Pod`].

use serde::{Deserialize, de::IgnoredAny};

use super::{
    AffinityTerm, Condition, Container, ContainerStatus, HostPort, NodeRules, NodeTerm, Owner, Pod,
    PodRules, Qos, Resources, Role, Spread, Template, Toleration,
    meta::{Meta, Time, below, kept_of_conditions},
    resources::{Quantities, add, raise},
    rules::NodeSelector,
};
use crate::base::{
    selector::{Labels, Operator, Selector},
    text::{Shared, Text},
};

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct WirePod<'a> {
    #[serde(borrow)]
    metadata: Meta<'a>,
    spec: Spec,
    status: Status,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Spec {
    node_name: Text,
    priority: Option<i32>,
    containers: Vec<WireContainer>,
    init_containers: Vec<WireContainer>,
    ephemeral_containers: Vec<WireContainer>,
    overhead: Quantities,
    resources: Requirements,
    node_selector: Labels,
    affinity: Affinity,
    tolerations: Box<[Toleration]>,
    topology_spread_constraints: Vec<WireSpread>,
    volumes: Vec<Volume>,
    resource_claims: Vec<IgnoredAny>,
    service_account_name: Text,
    scheduler_name: Text,
    host_network: bool,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct WireContainer {
    name: Text,
    image: Text,
    resources: Requirements,
    ports: Vec<Port>,
    restart_policy: Text,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Requirements {
    requests: Quantities,
    limits: Quantities,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Port {
    container_port: u16,
    host_port: u16,
    #[serde(rename = "hostIP")]
    host_ip: Text,
    protocol: Text,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Volume {
    host_path: Option<IgnoredAny>,
    empty_dir: Option<IgnoredAny>,
    persistent_volume_claim: Option<ClaimSource>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct ClaimSource {
    claim_name: Text,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Affinity {
    node_affinity: NodeAffinity,
    pod_affinity: PodAffinity,
    pod_anti_affinity: PodAffinity,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct NodeAffinity {
    required_during_scheduling_ignored_during_execution: Option<NodeSelector>,
    preferred_during_scheduling_ignored_during_execution: Vec<Weighted<NodeTerm>>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct PodAffinity {
    required_during_scheduling_ignored_during_execution: Vec<WireTerm>,
    preferred_during_scheduling_ignored_during_execution: Vec<Weighted<WireTerm>>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Weighted<T: Default> {
    weight: i32,
    #[serde(rename = "preference", alias = "podAffinityTerm")]
    term: T,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct WireTerm {
    topology_key: Text,
    label_selector: Option<Selector>,
    namespaces: Box<[Text]>,
    namespace_selector: Option<Selector>,
    match_label_keys: Vec<Text>,
    mismatch_label_keys: Vec<Text>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct WireSpread {
    topology_key: Text,
    max_skew: u32,
    min_domains: Option<u32>,
    when_unsatisfiable: Text,
    label_selector: Option<Selector>,
    match_label_keys: Vec<Text>,
    node_affinity_policy: Text,
    node_taints_policy: Text,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Status {
    phase: Text,
    reason: Text,
    qos_class: Option<Qos>,
    start_time: Option<Time>,
    conditions: Box<[Condition]>,
    container_statuses: Vec<WireStatus>,
    init_container_statuses: Vec<WireStatus>,
    ephemeral_container_statuses: Vec<WireStatus>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct WireStatus {
    name: Text,
    restart_count: u32,
    state: State,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct State {
    waiting: Option<StateDetail>,
    running: Option<IgnoredAny>,
    terminated: Option<StateDetail>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct StateDetail {
    reason: Text,
    exit_code: i32,
}

pub(super) fn kept() -> Vec<String> {
    let containers = [
        "/spec/containers/*",
        "/spec/initContainers/*",
        "/spec/ephemeralContainers/*",
    ];
    let statuses = [
        "/status/containerStatuses/*",
        "/status/initContainerStatuses/*",
        "/status/ephemeralContainerStatuses/*",
    ];
    [
        below(
            &["/metadata"],
            "labels ownerReferences creationTimestamp deletionTimestamp",
        ),
        below(
            &["/spec"],
            "nodeName priority overhead resources nodeSelector affinity tolerations",
        ),
        below(
            &["/spec"],
            "topologySpreadConstraints resourceClaims/*/name serviceAccountName",
        ),
        below(&["/spec"], "schedulerName hostNetwork"),
        below(
            &["/spec/volumes/*"],
            "name hostPath/type emptyDir persistentVolumeClaim",
        ),
        below(&containers, "name image resources ports restartPolicy"),
        below(&["/status"], "phase reason qosClass startTime"),
        below(
            &statuses,
            "name restartCount state/waiting/reason state/running",
        ),
        below(
            &statuses,
            "state/terminated/reason state/terminated/exitCode",
        ),
        kept_of_conditions(),
    ]
    .concat()
}

impl WirePod<'_> {
    pub(super) fn reduce(self, annotations: &[String], fields: Labels) -> Pod {
        let Self {
            metadata,
            spec,
            status,
        } = self;
        let kept = annotations.iter().filter_map(|key| {
            metadata
                .annotation(key)
                .map(|value| (key.as_str().into(), value))
        });
        let annotations = kept.collect();
        let namespace = if metadata.namespace.is_empty() {
            "default".into()
        } else {
            metadata.namespace
        };
        let node = spec.node_name.clone();
        let template = spec.template(
            namespace,
            metadata.labels,
            metadata.owner_references,
            status.qos_class,
        );
        let statuses = [
            (Role::App, status.container_statuses),
            (Role::Init, status.init_container_statuses),
            (Role::Ephemeral, status.ephemeral_container_statuses),
        ];
        let statuses = statuses
            .into_iter()
            .flat_map(|(role, all)| all.into_iter().map(move |one| one.reduce(role)));
        Pod {
            name: (*metadata.name).into(),
            uid: metadata.uid,
            node,
            template: Shared::new(template),
            created: metadata.creation_timestamp.map_or(i64::MAX, |time| time.0),
            started: status.start_time.map(|time| time.0),
            finished: status.phase == "Succeeded" || status.phase == "Failed",
            phase: status.phase,
            reason: status.reason,
            ready: status
                .conditions
                .iter()
                .any(|condition| condition.kind() == "Ready" && condition.is_true()),
            terminating: metadata.deletion_timestamp.is_some(),
            conditions: status.conditions,
            statuses: Shared::new(statuses.collect()),
            annotations,
            fields,
        }
    }
}

impl WireStatus {
    fn reduce(self, role: Role) -> ContainerStatus {
        let (state, reason, exit_code) = match self.state {
            State {
                terminated: Some(detail),
                ..
            } => ("terminated", detail.reason, Some(detail.exit_code)),
            State {
                waiting: Some(detail),
                ..
            } => ("waiting", detail.reason, None),
            State {
                running: Some(_), ..
            } => ("running", Text::default(), None),
            _ => ("", Text::default(), None),
        };
        ContainerStatus {
            name: self.name,
            role,
            restarts: self.restart_count,
            state,
            reason,
            exit_code,
        }
    }
}

impl WireContainer {
    fn is_sidecar(&self) -> bool {
        self.restart_policy == "Always"
    }
}

impl Spec {
    fn template(
        self,
        namespace: Text,
        labels: Labels,
        owners: Box<[Owner]>,
        qos: Option<Qos>,
    ) -> Template {
        let roles = [
            (Role::App, &self.containers),
            (Role::Init, &self.init_containers),
            (Role::Ephemeral, &self.ephemeral_containers),
        ];
        let containers = roles.into_iter().flat_map(|(role, all)| {
            all.iter().map(move |one| Container {
                name: one.name.clone(),
                role,
                image: one.image.clone(),
            })
        });
        let containers = containers.collect();
        let requests = Shared::new(self.requests());
        let host_ports = self.host_ports();
        let qos = qos.unwrap_or_else(|| self.qos());
        let Affinity {
            node_affinity,
            pod_affinity,
            pod_anti_affinity,
        } = self.affinity;
        let preferred = node_affinity.preferred_during_scheduling_ignored_during_execution;
        let node_rules = NodeRules {
            selector: self.node_selector,
            required: node_affinity
                .required_during_scheduling_ignored_during_execution
                .map(|all| all.node_selector_terms),
            preferred: preferred
                .into_iter()
                .map(|weighted| (weighted.weight, weighted.term))
                .collect(),
            tolerations: self.tolerations,
        };
        let terms = pod_affinity
            .terms(false, &namespace, &labels)
            .chain(pod_anti_affinity.terms(true, &namespace, &labels));
        let pod_rules = PodRules {
            terms: terms.collect(),
            spread: self
                .topology_spread_constraints
                .into_iter()
                .map(|spread| spread.reduce(&labels))
                .collect(),
        };
        Template {
            namespace,
            labels,
            owners,
            priority: self.priority,
            qos,
            requests,
            containers,
            node_rules: Shared::new(node_rules),
            pod_rules: Shared::new(pod_rules),
            host_ports,
            local_storage: self
                .volumes
                .iter()
                .any(|volume| volume.host_path.is_some() || volume.empty_dir.is_some()),
            claims: self
                .volumes
                .into_iter()
                .filter_map(|volume| Some(volume.persistent_volume_claim?.claim_name))
                .collect(),
            resource_claims: !self.resource_claims.is_empty(),
            service_account: self.service_account_name,
            scheduler: self.scheduler_name,
        }
    }

    /// The most that the pod needs at once: an init container beside the sidecars started
    /// before it, or all containers and sidecars. Pod-level requests override; overhead adds.
    fn requests(&self) -> Resources {
        let mut running = Quantities::new();
        let mut peak = Quantities::new();
        for container in &self.init_containers {
            let mut during = running.clone();
            add(&mut during, &container.resources.requests);
            raise(&mut peak, &during);
            if container.is_sidecar() {
                running = during;
            }
        }
        for container in &self.containers {
            add(&mut running, &container.resources.requests);
        }
        raise(&mut peak, &running);
        let pod_level =
            |name: &Text| *name == "cpu" || *name == "memory" || name.starts_with("hugepages-");
        peak.extend(
            self.resources
                .requests
                .iter()
                .filter(|(name, _)| pod_level(name))
                .map(|(name, q)| (name.clone(), *q)),
        );
        add(&mut peak, &self.overhead);
        (&peak).into()
    }

    fn host_ports(&self) -> Box<[HostPort]> {
        let running = self
            .containers
            .iter()
            .chain(self.init_containers.iter().filter(|init| init.is_sidecar()));
        let ports = running
            .flat_map(|container| &container.ports)
            .filter_map(|port| {
                let number = if self.host_network {
                    port.container_port
                } else {
                    port.host_port
                };
                (number != 0).then(|| HostPort {
                    port: number,
                    protocol: if port.protocol.is_empty() {
                        "TCP".into()
                    } else {
                        port.protocol.clone()
                    },
                    address: if port.host_ip == "0.0.0.0" {
                        Text::default()
                    } else {
                        port.host_ip.clone()
                    },
                })
            });
        ports.collect()
    }

    /// For a pod whose status does not say.
    fn qos(&self) -> Qos {
        let all = self
            .containers
            .iter()
            .chain(&self.init_containers)
            .map(|container| &container.resources);
        let positive = |list: &Quantities, name: &Text| {
            list.get(name).copied().filter(|quantity| quantity.0 > 0)
        };
        let names: [Text; 2] = ["cpu".into(), "memory".into()];
        let mut pairs = all.flat_map(|r| {
            names
                .iter()
                .map(move |name| (positive(&r.requests, name), positive(&r.limits, name)))
        });
        if pairs.clone().all(|pair| pair == (None, None)) {
            Qos::BestEffort
        } else if pairs.all(|(request, limit)| limit.is_some() && request == limit) {
            Qos::Guaranteed
        } else {
            Qos::Burstable
        }
    }
}

impl PodAffinity {
    fn terms(
        self,
        repels: bool,
        namespace: &Text,
        labels: &Labels,
    ) -> impl Iterator<Item = AffinityTerm> {
        let required = self
            .required_during_scheduling_ignored_during_execution
            .into_iter()
            .map(|term| (None, term));
        let preferred = self
            .preferred_during_scheduling_ignored_during_execution
            .into_iter();
        required
            .chain(preferred.map(|weighted| (Some(weighted.weight), weighted.term)))
            .map(move |(weight, mut term)| {
                if let Some(selector) = &mut term.label_selector {
                    selector.narrow(&term.match_label_keys, Operator::In, labels);
                    selector.narrow(&term.mismatch_label_keys, Operator::NotIn, labels);
                }
                let own = term.namespaces.is_empty() && term.namespace_selector.is_none();
                AffinityTerm {
                    repels,
                    weight,
                    topology_key: term.topology_key,
                    namespaces: if own {
                        [namespace.clone()].into()
                    } else {
                        term.namespaces
                    },
                    namespace_selector: term.namespace_selector,
                    selector: term.label_selector,
                }
            })
    }
}

impl WireSpread {
    fn reduce(mut self, labels: &Labels) -> Spread {
        if let Some(selector) = &mut self.label_selector {
            selector.narrow(&self.match_label_keys, Operator::In, labels);
        }
        Spread {
            topology_key: self.topology_key,
            max_skew: self.max_skew.max(1),
            min_domains: self.min_domains,
            when_unsatisfiable: self.when_unsatisfiable,
            selector: self.label_selector,
            honors_affinity: self.node_affinity_policy != "Ignore",
            honors_taints: self.node_taints_policy == "Honor",
        }
    }
}
