//! The `survey` interface.

use reseat_engine::base::{duration, selector::Selector};
use wasmtime::{Result, ensure};

use super::{
    convert::{words, write_selector},
    pods::write_pod,
};
use crate::{
    bindings::reseat::plugin::{survey, types},
    state::{State, write_ids},
};

const MAX_SELECTOR_BYTES: usize = 64 << 10;
const MAX_DURATION_BYTES: usize = 256;

impl survey::Host for State {
    fn columns(&mut self, pods: Vec<u32>) -> Result<survey::PodColumns> {
        let gate = self.gate()?;
        let pods = self.pod_ids(pods)?;
        let mut columns = survey::PodColumns {
            namespaces: vec![0; pods.len()],
            nodes: vec![0; pods.len()],
            created: vec![0; pods.len()],
            priorities: vec![0; pods.len()],
            qos: vec![0; pods.len()],
            states: vec![0; pods.len()],
            groups: vec![0; pods.len()],
            families: vec![0; pods.len()],
        };
        for (at, pod) in pods.into_iter().enumerate() {
            let row = write_pod(gate, pod);
            columns.namespaces[at] = row.namespace;
            columns.nodes[at] = row.node.unwrap_or(u32::MAX);
            columns.created[at] = row.created;
            columns.priorities[at] = row.priority.map_or(i64::MAX, i64::from);
            columns.qos[at] = row.qos as u8;
            columns.states[at] = u8::from(row.ready)
                | u8::from(row.finished) << 1
                | u8::from(row.terminating) << 2
                | u8::from(row.planned) << 3;
            columns.groups[at] = row.group;
            columns.families[at] = row.family.unwrap_or(u32::MAX);
        }
        Ok(columns)
    }

    fn created_before(&mut self, pods: Vec<u32>, time: i64) -> Result<Vec<u32>> {
        self.those(pods, |snapshot, pod| snapshot.row(pod).created < time)
    }

    fn terminating(&mut self, pods: Vec<u32>) -> Result<Vec<u32>> {
        self.those(pods, |snapshot, pod| snapshot.row(pod).terminating)
    }

    fn skewed(&mut self, pods: Vec<u32>, kinds: Vec<String>) -> Result<Vec<u32>> {
        let kinds = words(kinds)?;
        let mut skewed = Vec::new();
        for batch in self.pod_ids(pods)?.chunks(4096) {
            self.check_time()?;
            let mut batch = batch.to_vec();
            self.gate_mut()?.keep_skewed(&mut batch, &kinds);
            skewed.extend(batch);
        }
        Ok(write_ids(skewed))
    }

    fn workload_replicas(&mut self, pods: Vec<u32>) -> Result<Vec<Option<survey::Replicas>>> {
        let gate = self.gate()?;
        let replicas = self
            .pod_ids(pods)?
            .into_iter()
            .map(|pod| gate.replicas(pod));
        Ok(replicas
            .map(|replicas| replicas.map(|(wanted, ready)| survey::Replicas { wanted, ready }))
            .collect())
    }

    fn pending(&mut self) -> Result<Vec<u32>> {
        Ok(write_ids(self.gate()?.pending()))
    }

    fn holders(&mut self, node: u32) -> Result<Vec<u32>> {
        Ok(write_ids(self.gate()?.holders(self.node_id(node)?)))
    }

    fn why_kept(&mut self, nodes: Vec<u32>) -> Result<Vec<Option<String>>> {
        let why = |node| {
            self.check_time()?;
            Ok(self.gate()?.why_kept(node))
        };
        self.node_ids(nodes)?.into_iter().map(why).collect()
    }

    fn gathers(&mut self, pod: u32, node: u32) -> Result<bool> {
        Ok(self.gate()?.gathers(self.pod_id(pod)?, self.node_id(node)?))
    }

    fn open_nodes(&mut self, nodes: Vec<u32>) -> Result<Vec<u32>> {
        let occupancy = self.gate()?.occupancy();
        Ok(write_ids(self.node_ids(nodes)?.into_iter().filter(
            |node| !occupancy.is_closed(*node) && !occupancy.is_starting(*node),
        )))
    }

    fn emptied_nodes(&mut self, nodes: Vec<u32>) -> Result<Vec<u32>> {
        let gate = self.gate()?;
        let nodes = self.node_ids(nodes)?.into_iter();
        Ok(write_ids(nodes.filter(|node| gate.is_emptied(*node))))
    }

    fn gang_of(&mut self, pod: u32) -> Result<Option<survey::Gang>> {
        let shortage = self.gate()?.shortage(self.pod_id(pod)?);
        Ok(shortage.map(|shortage| survey::Gang {
            name: shortage.gang.key.name.to_string(),
            waiting: write_ids(shortage.waiting),
            needed: shortage.needed as u32,
        }))
    }

    fn fit_but_for_room(&mut self, pod: u32, nodes: Vec<u32>) -> Result<Vec<u32>> {
        let own = self.snapshot()?.pod(self.pod_id(pod)?);
        if own.node.is_empty() && own.gang().is_some_and(|gang| gang.kind.is_some()) {
            return Ok(Vec::new());
        }
        self.fit_with_its_gang(pod, nodes)
    }

    fn fit_with_its_gang(&mut self, pod: u32, nodes: Vec<u32>) -> Result<Vec<u32>> {
        self.check_may_ask_about_fit()?;
        let pod = self.pod_id(pod)?;
        let mut nodes = self.node_ids(nodes)?;
        self.gate_mut()?.keep_fitting_but_for_room(pod, &mut nodes);
        Ok(write_ids(nodes))
    }

    fn rivals(&mut self, pods: Vec<u32>) -> Result<Vec<Option<survey::Rival>>> {
        let mut rivals = Vec::new();
        for batch in self.pod_ids(pods)?.chunks(4096) {
            self.check_time()?;
            rivals.extend(self.gate_mut()?.rivals(batch).into_iter().map(|rival| {
                rival.map(|rival| survey::Rival {
                    pod: rival.pod.0,
                    topology_key: rival.topology_key.to_string(),
                })
            }));
        }
        Ok(rivals)
    }

    fn parse_duration(&mut self, text: String) -> Result<Result<u64, String>> {
        if text.len() > MAX_DURATION_BYTES {
            return Ok(Err(format!(
                "a duration has at most {MAX_DURATION_BYTES} bytes"
            )));
        }
        Ok(duration::parse(&text).map(|duration| duration.as_nanos() as u64))
    }

    fn parse_selector(&mut self, text: String) -> Result<Result<types::Selector, String>> {
        ensure!(
            text.len() <= MAX_SELECTOR_BYTES,
            "it passed a selector of more than {MAX_SELECTOR_BYTES} bytes"
        );
        Ok(text
            .parse::<Selector>()
            .map(|selector| write_selector(&selector)))
    }
}
