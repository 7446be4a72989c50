//! The `pods` interface.

use reseat_engine::{
    base::text::Text,
    gate::GateView,
    object::{Pod, Qos, Role, needs::Need},
    snapshot::{PodId, Snapshot},
};
use wasmtime::Result;

use super::convert::{pairs, read_selector, words, write_conditions};
use crate::{
    bindings::reseat::plugin::{pods, types},
    state::{State, write_ids},
};

impl State {
    pub(super) fn pod(&self, pod: u32) -> Result<&Pod> {
        Ok(self.snapshot()?.pod(self.pod_id(pod)?))
    }

    pub(super) fn those(
        &self,
        pods: Vec<u32>,
        keep: impl Fn(&Snapshot, PodId) -> bool,
    ) -> Result<Vec<u32>> {
        let snapshot = self.snapshot()?;
        let mut pods = self.pod_ids(pods)?;
        pods.retain(|pod| keep(snapshot, *pod));
        Ok(write_ids(pods))
    }

    fn each_pod(&self, pods: Vec<u32>) -> Result<impl Iterator<Item = &Pod> + Clone> {
        let snapshot = self.snapshot()?;
        Ok(self.pod_ids(pods)?.into_iter().map(|pod| snapshot.pod(pod)))
    }
}

fn write_role(role: Role) -> pods::Role {
    match role {
        Role::App => pods::Role::App,
        Role::Init => pods::Role::Init,
        Role::Ephemeral => pods::Role::Ephemeral,
    }
}

#[inline(always)]
pub(super) fn write_pod(gate: &GateView, id: PodId) -> pods::Pod {
    let row = gate.snapshot().row(id);
    let group = gate.snapshot().group(id);
    let planned = gate.is_planned(id);
    let node = if planned {
        gate.occupancy().location(id)
    } else {
        row.node
    };
    pods::Pod {
        id: id.0,
        namespace: group.namespace.0,
        node: node.map(|node| node.0),
        created: row.created,
        priority: group.priority,
        qos: match group.qos {
            Qos::BestEffort => pods::Qos::BestEffort,
            Qos::Burstable => pods::Qos::Burstable,
            Qos::Guaranteed => pods::Qos::Guaranteed,
        },
        ready: row.ready,
        finished: row.finished,
        terminating: row.terminating,
        planned,
        group: row.group.0,
        family: group.family,
    }
}

impl pods::Host for State {
    fn all(&mut self) -> Result<Vec<u32>> {
        Ok(write_ids(self.snapshot()?.pod_ids()))
    }

    fn in_scope(&mut self) -> Result<Vec<u32>> {
        Ok(write_ids(self.gate()?.pods_in_scope()))
    }

    fn on_node(&mut self, node: u32) -> Result<Vec<u32>> {
        let gate = self.gate()?;
        let bound = gate.snapshot().pods_on(self.node_id(node)?);
        Ok(write_ids(
            bound.iter().copied().filter(|pod| !gate.is_planned(*pod)),
        ))
    }

    fn select(&mut self, namespaces: Vec<u32>, selector: types::Selector) -> Result<Vec<u32>> {
        let snapshot = self.snapshot()?;
        let selector = read_selector(selector)?;
        let mut namespaces = self.namespace_ids(namespaces)?;
        namespaces.sort_unstable();
        namespaces.dedup();
        let groups = namespaces
            .into_iter()
            .flat_map(|namespace| snapshot.select(namespace, &selector));
        Ok(write_ids(
            groups.flat_map(|group| snapshot.pods_of(group)).copied(),
        ))
    }

    fn in_phase(&mut self, pods: Vec<u32>, phases: Vec<String>) -> Result<Vec<u32>> {
        let phases = words(phases)?;
        let are_final = (phases.iter()).all(|phase| *phase == "Succeeded" || *phase == "Failed");
        self.those(pods, |snapshot, pod| {
            (snapshot.row(pod).finished || !are_final) && phases.contains(&snapshot.pod(pod).phase)
        })
    }

    fn with_reason(&mut self, pods: Vec<u32>, reasons: Vec<String>) -> Result<Vec<u32>> {
        let reasons = words(reasons)?;
        self.those(pods, |snapshot, pod| {
            let pod = snapshot.pod(pod);
            reasons.contains(&pod.reason)
                || (pod.statuses.iter()).any(|status| reasons.contains(&status.reason))
        })
    }

    fn get(&mut self, pods: Vec<u32>) -> Result<Vec<pods::Pod>> {
        let gate = self.gate()?;
        let pods = self.pod_ids(pods)?.into_iter();
        Ok(pods.map(|pod| write_pod(gate, pod)).collect())
    }

    fn request(&mut self, pods: Vec<u32>, resource: String) -> Result<Vec<Option<i64>>> {
        let resource = Text::from(resource);
        Ok(self
            .each_pod(pods)?
            .map(|pod| pod.template.traits.requests.get(&resource))
            .collect())
    }

    fn restarts(&mut self, pods: Vec<u32>, mut roles: Vec<pods::Role>) -> Result<Vec<u32>> {
        roles.sort_unstable_by_key(|role| *role as u8);
        roles.dedup();
        let snapshot = self.snapshot()?;
        let sum = |pod: PodId| {
            if !snapshot.row(pod).has_restarted {
                return 0;
            }
            (snapshot.pod(pod).statuses.iter())
                .filter(|status| roles.contains(&write_role(status.role)))
                .fold(0u32, |sum, status| sum.saturating_add(status.restarts))
        };
        Ok(self.pod_ids(pods)?.into_iter().map(sum).collect())
    }

    fn label(&mut self, pods: Vec<u32>, key: String) -> Result<Vec<Option<String>>> {
        let key = Text::from(key);
        self.reply(
            self.each_pod(pods)?
                .map(|pod| pod.template.labels.get(&key).map(Text::as_str)),
        )
    }

    fn annotation(&mut self, pods: Vec<u32>, key: String) -> Result<Vec<Option<String>>> {
        self.asked(
            |needs| needs.pod_annotations.contains(&key),
            Need::PodAnnotation(&key),
        )?;
        self.reply(
            self.each_pod(pods)?
                .map(|pod| pod.annotations.find(&key).map(Text::as_str)),
        )
    }

    fn field(&mut self, pods: Vec<u32>, pointer: String) -> Result<Vec<Option<String>>> {
        self.asked(
            |needs| needs.pod_fields.contains(&pointer),
            Need::PodField(&pointer),
        )?;
        self.reply(
            self.each_pod(pods)?
                .map(|pod| pod.fields.find(&pointer).map(Text::as_str)),
        )
    }

    fn name(&mut self, pod: u32) -> Result<String> {
        Ok(self.pod(pod)?.name.to_string())
    }

    fn phase(&mut self, pod: u32) -> Result<String> {
        Ok(self.pod(pod)?.phase.to_string())
    }

    fn reason(&mut self, pod: u32) -> Result<String> {
        Ok(self.pod(pod)?.reason.to_string())
    }

    fn labels(&mut self, pod: u32) -> Result<Vec<(String, String)>> {
        Ok(pairs(&self.pod(pod)?.template.labels))
    }

    fn requests(&mut self, pod: u32) -> Result<Vec<(String, i64)>> {
        Ok(self
            .pod(pod)?
            .template
            .traits
            .requests
            .0
            .iter()
            .map(|(resource, amount)| (resource.to_string(), *amount))
            .collect())
    }

    fn owners(&mut self, pod: u32) -> Result<Vec<pods::Owner>> {
        Ok(Vec::from_iter(
            self.pod(pod)?
                .template
                .traits
                .owners
                .iter()
                .map(|owner| pods::Owner {
                    api_version: owner.api_version.to_string(),
                    kind: owner.kind.to_string(),
                    name: owner.name.to_string(),
                    uid: owner.uid.to_string(),
                    controller: owner.controller,
                }),
        ))
    }

    fn containers(&mut self, pod: u32) -> Result<Vec<pods::Container>> {
        let pod = self.pod(pod)?;
        let spec = |role, name: &Text| {
            pod.template
                .traits
                .containers
                .iter()
                .find(|container| (container.role, &container.name) == (role, name))
        };
        let image = |role, name| {
            spec(role, name)
                .map(|container| container.image.to_string())
                .unwrap_or_default()
        };
        let reported = pod.statuses.iter().map(|status| pods::Container {
            name: status.name.to_string(),
            role: write_role(status.role),
            image: image(status.role, &status.name),
            restarts: status.restarts,
            state: status.state.into(),
            reason: status.reason.to_string(),
            exit_code: status.exit_code,
        });
        let unreported = pod.template.traits.containers.iter().filter(|container| {
            !pod.statuses
                .iter()
                .any(|status| (status.role, &status.name) == (container.role, &container.name))
        });
        let unreported = unreported.map(|container| pods::Container {
            name: container.name.to_string(),
            role: write_role(container.role),
            image: container.image.to_string(),
            restarts: 0,
            state: String::new(),
            reason: String::new(),
            exit_code: None,
        });
        Ok(reported.chain(unreported).collect())
    }

    fn conditions(&mut self, pod: u32) -> Result<Vec<types::Condition>> {
        Ok(write_conditions(&self.pod(pod)?.conditions))
    }
}
