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
        Container, DeviceClaim, HostPort, Limits, Owner, Qos, Role, STEERING_GATE, Template,
        Toleration, Traits,
        resources::Quantities,
        sizing::{Lifetime, Requirements, SizedContainer, Sizing},
    },
};

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Spec {
    pub node_name: Text,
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
    volumes: Vec<WireMount>,
    resource_claims: Box<[DeviceClaim]>,
    service_account_name: Text,
    scheduler_name: Text,
    host_network: bool,
    scheduling_gates: Vec<SchedulingGate>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct SchedulingGate {
    name: Text,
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

    /// `has_changed` if its spec may have been resized in a way that no replacement inherits.
    pub fn traits(&mut self, owners: Box<[Owner]>, status: &Status, has_changed: bool) -> Traits {
        let sizing = self.sizing();
        let requests = Shared::new(sizing.total());
        let held = status
            .held(&sizing)
            .map_or_else(|| requests.clone(), |held| Shared::new(held.total()));
        Traits {
            owners,
            priority: self.priority,
            qos: status.qos_class.unwrap_or_else(|| self.qos()),
            is_resized: has_changed || held != requests,
            requests,
            held,
            limits: self.limits(),
            sizing: Shared::new(sizing),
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
        let sized = |container: &WireContainer, lifetime| SizedContainer {
            name: container.name.clone(),
            lifetime,
            requests: container.resources.requests.clone().into_iter().collect(),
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
            pod_level: self.resources.requests.clone(),
            overhead: self.overhead.clone(),
        }
    }

    fn running(&self) -> impl Iterator<Item = &WireContainer> {
        self.containers
            .iter()
            .chain(self.init_containers.iter().filter(|init| init.is_sidecar()))
    }

    fn limits(&self) -> Limits {
        let sum = |resource: &str| {
            let all = self
                .running()
                .flat_map(|container| &container.resources.limits);
            all.filter(|(name, _)| **name == resource)
                .fold(0i64, |sum, (_, limit)| {
                    sum.saturating_add(limit.amount(resource))
                })
        };
        Limits {
            cpu: sum("cpu"),
            memory: sum("memory"),
        }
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
