//! A plan's groups: taints their nodes before the first move, stops each at its first failure, and
//! lifts the taints that have no further use.

use std::time::Duration;

use foldhash::HashSet;
use reseat_cluster::{WriteError, Writer, moving, taints};
use reseat_engine::{
    decision::{Aim, Fate},
    object::Handover,
    record::Ending,
    snapshot::NodeId,
};
use tokio::time::Instant;

use super::round::Round;
use crate::interruption::Interruption;

/// For the scheduler to place the last replacements, before their pods' room is opened.
const SCHEDULING: Duration = Duration::from_secs(1);

/// What has become of the groups in one round.
#[derive(Default)]
pub(super) struct Wave {
    tainted: HashSet<NodeId>,
    /// Positions in the plan's groups.
    stopped: HashSet<usize>,
    /// The positions in the plan of the pods that went without being asked to.
    pub gone: HashSet<usize>,
}

impl Wave {
    pub fn has_stopped(&self, group: Option<usize>) -> bool {
        group.is_some_and(|group| self.stopped.contains(&group))
    }

    pub fn stop(&mut self, group: Option<usize>) {
        self.stopped.extend(group);
    }
}

impl Round<'_> {
    /// Lifts what is due, and taints the nodes of all groups.
    pub(super) async fn begin_wave(&mut self, wave: &mut Wave) -> Result<(), Interruption> {
        let plan = self.assignment.plan.clone();
        let writer = self.assignment.writer.clone();
        for node in &plan.lifts {
            self.lift(&writer, *node).await;
        }
        if plan.groups.is_empty() {
            return Ok(());
        }
        if plan.policy.moves.steer {
            self.confirm_steering().await?;
        }
        for (number, group) in plan.groups.iter().enumerate() {
            let Some(node) = group.aim.node().filter(|node| wave.tainted.insert(*node)) else {
                continue;
            };
            self.beat();
            let name = &plan.snapshot.node(node).name;
            let handover = Handover {
                empties: matches!(group.aim, Aim::Empties(..)),
                since: self.desk.now(),
            };
            match taints::hand_over(&writer, name, Some(handover)).await {
                Ok(()) => tracing::info!(
                    node = name.as_str(),
                    value = handover.value(),
                    "Tainted node"
                ),
                Err(WriteError::Halted(halt)) => return Err(halt.into()),
                Err(error) if error.code() == Some(404) => wave.stop(Some(number)),
                Err(error) => {
                    let mend = if error.code() == Some(403) {
                        format!("; {}", taints::rights_needed())
                    } else {
                        String::new()
                    };
                    return Err(Interruption::CannotMove(format!(
                        "node {name} cannot be tainted: {error}{mend}"
                    )));
                }
            }
        }
        Ok(())
    }

    /// A taint that stays through a failure here is found by the next plan.
    async fn lift(&self, writer: &Writer, node: NodeId) {
        self.beat();
        let node = self.assignment.plan.snapshot.node(node).name.as_str();
        match taints::hand_over(writer, node, None).await {
            Ok(()) => tracing::info!(node, "Lifted the taint"),
            Err(error) if error.code() == Some(404) => {}
            Err(error) => tracing::warn!(node, "the taint was not lifted: {error}"),
        }
    }

    /// Stops the groups of which a move has been undone.
    pub(super) fn note_undone_moves(&self, wave: &mut Wave) {
        let plan = &self.assignment.plan;
        for eviction in plan
            .evictions
            .iter()
            .filter(|eviction| eviction.is_surged())
        {
            let ending = self.mover.endings.get(&plan.snapshot.pod(eviction.pod).uid);
            if ending.is_some_and(|ending| !matches!(ending, Ending::Moved | Ending::Overtaken)) {
                wave.stop(eviction.group);
            }
        }
    }

    /// Waits until the pods that make room for Pending ones have gone, or for as long as a move may take.
    pub(super) async fn await_room(&mut self, wave: &Wave) -> Result<(), Interruption> {
        let plan = self.assignment.plan.clone();
        let makes_room = |group: usize| {
            matches!(plan.groups[group].aim, Aim::RoomFor(..)) && !wave.has_stopped(Some(group))
        };
        let leavers = plan
            .evictions
            .iter()
            .filter(|eviction| eviction.group.is_some_and(makes_room));
        let leavers: Vec<_> = leavers
            .map(|eviction| plan.snapshot.pod(eviction.pod))
            .collect();
        let until = Instant::now() + Duration::from_secs(plan.policy.moves.timeout.unsigned_abs());
        let mut is_freed = leavers.is_empty();
        while !is_freed && Instant::now() < until {
            is_freed = self.assignment.planner.peek(|store| {
                leavers
                    .iter()
                    .all(|pod| store.pod(&pod.key(), &pod.uid).is_none())
            });
            self.drive_moves_for(SCHEDULING).await?;
        }
        Ok(())
    }

    /// A drain that another process began is finished or given up by the plan after its open moves.
    pub(super) async fn follow_up_inherited_drains(&mut self) -> Result<(), Interruption> {
        let snapshot = self.assignment.plan.snapshot.clone();
        let tainted = snapshot
            .node_ids()
            .filter(|node| snapshot.node(*node).handover.is_some());
        let mut pods = tainted
            .flat_map(|node| snapshot.pods_on(node))
            .map(|pod| snapshot.pod(*pod));
        if pods.any(|pod| pod.is_detached() && pod.is_live()) && self.mover.open().is_empty() {
            self.drive_moves_for(SCHEDULING).await?;
            self.fell_short = true;
        }
        Ok(())
    }

    /// Leaves the taint only on the nodes that have been emptied, or whose last moves are under way.
    pub(super) async fn end_wave(&mut self, mut wave: Wave, was_interrupted: bool) {
        let plan = self.assignment.plan.clone();
        let writer = self.assignment.writer.winding_up();
        self.update_fates();
        let sent = self
            .assignment
            .context
            .progress
            .iter()
            .flat_map(|progress| &progress.sent);
        let leaving: HashSet<_> = sent
            .filter(|sent| !(was_interrupted && sent.fate == Fate::Surging))
            .map(|sent| sent.pod.key())
            .collect();
        for (position, eviction) in plan.evictions.iter().enumerate() {
            if !leaving.contains(&plan.snapshot.pod(eviction.pod).key())
                && !wave.gone.contains(&position)
            {
                wave.stop(eviction.group);
            }
        }
        for (number, group) in plan.groups.iter().enumerate() {
            let Some(node) = group.aim.node().filter(|node| wave.tainted.contains(node)) else {
                continue;
            };
            let name = plan.snapshot.node(node).name.as_str();
            match group.aim {
                Aim::Empties(..) if !wave.has_stopped(Some(number)) => {
                    tracing::info!(node = name, "Emptied node");
                    continue;
                }
                // The scheduler drops a nomination that it cannot use, so the taint must go right after.
                Aim::RoomFor(..) if plan.policy.moves.steer => {
                    for (other, group) in plan.groups.iter().enumerate() {
                        if let Aim::RoomFor(pod, there) = group.aim
                            && there == node
                            && !wave.has_stopped(Some(other))
                        {
                            moving::nominate(&writer, plan.snapshot.pod(pod), name).await;
                        }
                    }
                }
                _ => {}
            }
            wave.tainted.remove(&node);
            self.lift(&writer, node).await;
        }
    }
}
