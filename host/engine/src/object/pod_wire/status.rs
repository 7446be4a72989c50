//! A pod's status on the wire.

use serde::{Deserialize, de::IgnoredAny};

use crate::{
    base::text::Text,
    object::{
        Conditions, ContainerStatus, Qos, Role,
        meta::Time,
        resources::{Quantities, raise},
        sizing::{Lifetime, Requirements, Sizing},
    },
};

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Status {
    pub phase: Text,
    pub reason: Text,
    pub qos_class: Option<Qos>,
    pub start_time: Option<Time>,
    pub conditions: Conditions,
    pub nominated_node_name: Text,
    /// Where Kubernetes 1.32 and older say what `PodResizePending` says now.
    resize: Text,
    resources: Option<Requirements>,
    allocated_resources: Quantities,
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
    resources: Option<Requirements>,
    allocated_resources: Quantities,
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

impl Status {
    pub fn containers(&self) -> Box<[ContainerStatus]> {
        let roles = [
            (Role::App, &self.container_statuses),
            (Role::Init, &self.init_container_statuses),
            (Role::Ephemeral, &self.ephemeral_container_statuses),
        ];
        roles
            .into_iter()
            .flat_map(|(role, all)| all.iter().map(move |one| one.reduce(role)))
            .collect()
    }

    /// What the scheduler counts while a resize is under way. `None` if the status gives no sizes.
    pub fn held(&self, spec: &Sizing) -> Option<Sizing> {
        let mut held = None;
        for status in self
            .container_statuses
            .iter()
            .chain(&self.init_container_statuses)
        {
            let Some(actual) = &status.resources else {
                continue;
            };
            let mut containers = held
                .get_or_insert_with(|| spec.clone())
                .containers
                .iter_mut();
            let Some(container) = containers.find(|container| {
                container.name == status.name && container.lifetime == Lifetime::Whole
            }) else {
                continue;
            };
            container.edit(|asked| self.settle(asked, actual, &status.allocated_resources));
        }
        if let Some(actual) = &self.resources
            && !spec.pod_level.requests.is_empty()
        {
            let asked = &mut held.get_or_insert_with(|| spec.clone()).pod_level;
            self.settle(asked, actual, &self.allocated_resources);
            (asked.requests).retain(|resource, _| spec.pod_level.requests.contains_key(resource));
        }
        held
    }

    /// Makes the requests the largest of those that are asked for, in force and allocated.
    fn settle(&self, asked: &mut Requirements, actual: &Requirements, allocated: &Quantities) {
        if self.is_resize_infeasible() {
            asked.requests.clear();
        }
        raise(&mut asked.requests, &actual.requests);
        raise(&mut asked.requests, allocated);
    }

    /// The kubelet will never grant such a resize.
    fn is_resize_infeasible(&self) -> bool {
        self.resize == "Infeasible"
            || self.conditions.iter().any(|condition| {
                condition.kind == "PodResizePending" && condition.reason == "Infeasible"
            })
    }
}

impl WireStatus {
    fn reduce(&self, role: Role) -> ContainerStatus {
        let State {
            waiting,
            running,
            terminated,
        } = &self.state;
        let (state, detail) = if terminated.is_some() {
            ("terminated", terminated)
        } else if waiting.is_some() {
            ("waiting", waiting)
        } else if running.is_some() {
            ("running", &None)
        } else {
            ("", &None)
        };
        ContainerStatus {
            name: self.name.clone(),
            role,
            restarts: self.restart_count,
            state,
            reason: detail
                .as_ref()
                .map(|detail| detail.reason.clone())
                .unwrap_or_default(),
            exit_code: terminated.as_ref().map(|detail| detail.exit_code),
        }
    }
}
