//! A pod's spec on the wire, and how it becomes a [`Template`].

use serde::Deserialize;

use super::{
    affinity::{Affinity, WireSpread},
    mounts::{self, WireMount},
    status::Status,
};
use crate::{
    base::{
        selector::Labels,
        text::{Shared, Text},
    },
    object::{
        Container, DeviceClaim, HostPort, NodeRules, Owner, PodTemplate, Qos, Role, STEERING_GATE,
        Template, Toleration, Traits,
        resources::Quantities,
        sizing::{Lifetime, Requirements, SizedContainer, Sizing},
    },
};

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Spec {
    pub node_name: Text,
    priority: Option<i32>,
    priority_class_name: Text,
    restart_policy: Text,
    active_deadline_seconds: Option<i64>,
    scheduling_group: SchedulingGroup,
    os: Named,
    host_users: Option<bool>,
    containers: Vec<WireContainer>,
    init_containers: Vec<WireContainer>,
    ephemeral_containers: Vec<WireContainer>,
    overhead: Quantities,
    resources: Requirements,
    node_selector: Labels,
    affinity: Affinity,
    tolerations: Box<[Toleration]>,
    topology_spread_constraints: Vec<WireSpread>,
    volumes: Vec<WireMount>,
    resource_claims: Box<[DeviceClaim]>,
    service_account_name: Text,
    scheduler_name: Text,
    host_network: bool,
    scheduling_gates: Vec<Named>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Named {
    name: Text,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct SchedulingGroup {
    pod_group_name: Text,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct WireContainer {
    name: Text,
    image: Text,
    resources: Requirements,
    ports: Vec<Port>,
    restart_policy: Text,
    restart_policy_rules: Vec<RestartRule>,
    volume_mounts: Vec<VolumeMount>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct RestartRule {
    action: Text,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct VolumeMount {
    /// Not interned, as each pod's token volume has a name of its own.
    name: String,
    read_only: bool,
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

impl WireContainer {
    fn is_sidecar(&self) -> bool {
        self.restart_policy == "Always"
    }
}

impl Spec {
    pub fn awaits_steering(&self) -> bool {
        self.scheduling_gates
            .iter()
            .any(|gate| gate.name == STEERING_GATE)
    }

    pub fn traits(&mut self, owners: Box<[Owner]>, status: &Status) -> Traits {
        let sizing = self.sizing();
        let requests = Shared::new(sizing.requests());
        let resizing = status.held(&sizing);
        let held = (resizing.as_ref())
            .map_or_else(|| requests.clone(), |held| Shared::new(held.requests()));
        Traits {
            owners,
            priority: self.priority,
            priority_class: std::mem::take(&mut self.priority_class_name),
            restarts_always: (!self.restart_policy.is_empty())
                .then(|| self.restart_policy == "Always"),
            has_deadline: self.active_deadline_seconds.is_some(),
            pod_group: std::mem::take(&mut self.scheduling_group.pod_group_name),
            os: std::mem::take(&mut self.os.name),
            node_features: self.node_features(),
            qos: status.qos_class.unwrap_or_else(|| self.qos()),
            sizing: Shared::new(resizing.filter(|_| held != requests).unwrap_or(sizing)),
            requests,
            held,
            writes_host_path: self.writes_host_path(),
            containers: self.containers(),
            host_ports: self.host_ports(),
            local_storage: self.volumes.iter().any(WireMount::is_local),
            device_claims: std::mem::take(&mut self.resource_claims),
            service_account: std::mem::take(&mut self.service_account_name),
            scheduler: std::mem::take(&mut self.scheduler_name),
        }
    }

    pub fn template(mut self, namespace: Text, labels: Labels, traits: Traits) -> Template {
        Template {
            node_rules: Shared::new(
                self.affinity
                    .node_rules(self.node_selector, self.tolerations),
            ),
            pod_rules: Shared::new(self.affinity.pod_rules(
                self.topology_spread_constraints,
                &namespace,
                &labels,
            )),
            mounts: Shared::new(mounts::reduce(self.volumes)),
            traits: Shared::new(traits),
            namespace,
            labels,
        }
    }

    pub fn pod_template(mut self, namespace: &Text, labels: &Labels) -> PodTemplate {
        for container in self.containers.iter_mut().chain(&mut self.init_containers) {
            container.resources.fill_in_requests();
        }
        PodTemplate {
            sizing: Shared::new(self.sizing()),
            host_ports: self.host_ports(),
            // The API server fills it in.
            is_whole: !self.restart_policy.is_empty(),
            node_rules: Shared::new(NodeRules {
                node_name: self.node_name,
                ..self
                    .affinity
                    .node_rules(self.node_selector, self.tolerations)
            }),
            pod_rules: Shared::new(self.affinity.pod_rules(
                self.topology_spread_constraints,
                namespace,
                labels,
            )),
        }
    }

    fn containers(&self) -> Box<[Container]> {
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
        containers.collect()
    }

    fn sizing(&self) -> Sizing {
        let sized = |container: &WireContainer, lifetime| {
            SizedContainer::new(container.name.clone(), lifetime, &container.resources)
        };
        let init = self.init_containers.iter().map(|container| {
            sized(
                container,
                if container.is_sidecar() {
                    Lifetime::Whole
                } else {
                    Lifetime::Start
                },
            )
        });
        let app = self
            .containers
            .iter()
            .map(|container| sized(container, Lifetime::Whole));
        Sizing {
            containers: init.chain(app).collect(),
            pod_level: self.resources.clone(),
            overhead: self.overhead.clone(),
        }
    }

    fn running(&self) -> impl Iterator<Item = &WireContainer> {
        self.containers
            .iter()
            .chain(self.init_containers.iter().filter(|init| init.is_sidecar()))
    }

    fn all_containers(&self) -> impl Iterator<Item = &WireContainer> {
        (self.containers.iter())
            .chain(&self.init_containers)
            .chain(&self.ephemeral_containers)
    }

    /// A volume that no mount is known for may be written to.
    fn writes_host_path(&self) -> bool {
        let mut host_paths = self.volumes.iter().filter_map(WireMount::host_path_name);
        host_paths.any(|volume| {
            let mut mounts = (self.all_containers())
                .flat_map(|container| &container.volume_mounts)
                .filter(|mount| mount.name == volume)
                .peekable();
            mounts.peek().is_none() || mounts.any(|mount| !mount.read_only)
        })
    }

    fn node_features(&self) -> Box<[Text]> {
        let mut rules =
            (self.all_containers()).flat_map(|container| &container.restart_policy_rules);
        let needs = [
            (
                rules.any(|rule| rule.action == "RestartAllContainers"),
                "RestartAllContainersOnContainerExits",
            ),
            (
                self.host_network && self.host_users == Some(false),
                "UserNamespacesHostNetworkSupport",
            ),
        ];
        (needs.into_iter())
            .filter(|(is_needed, _)| *is_needed)
            .map(|(_, feature)| feature.into())
            .collect()
    }

    fn host_ports(&self) -> Box<[HostPort]> {
        let ports = self
            .running()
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
