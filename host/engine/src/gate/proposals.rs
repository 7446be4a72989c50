//! Accepts and refuses proposals.

use super::{Gate, checks::Candidate, conditions::Conditions, ledger::Leaving, surge::SurgeCheck};
use crate::{
    base::text::Text,
    decision::{Cause, Eviction, Intent, Purpose, Refusal, Stage, Surge, Verdict},
    snapshot::{NodeId, PodId},
    workload::Controller,
};

/// One request to the gate.
#[derive(Clone, Copy)]
pub(crate) struct Proposal<'a> {
    pub slot: usize,
    pub pod: PodId,
    /// Where the replacement may go, which the gate may have narrowed.
    pub intent: Intent<'a>,
    /// What the strategy asked for.
    pub purpose: Purpose,
    /// Whether a lone target may be a node that has been emptied.
    pub reopens: bool,
    pub reason: &'a str,
}

impl<'a> Proposal<'a> {
    /// To judge an accepted eviction again, on any node that would do.
    pub fn repeating(eviction: &'a Eviction) -> Self {
        let intent = if eviction.purpose == Purpose::Renew {
            Intent::Renew
        } else {
            Intent::Leave
        };
        Self {
            slot: eviction.slot,
            pod: eviction.pod,
            intent,
            purpose: eviction.purpose,
            reopens: eviction.reopens,
            reason: &eviction.reason,
        }
    }

    /// The same, if one of these nodes takes the replacement.
    pub fn to(self, targets: &'a [NodeId]) -> Self {
        Self {
            intent: Intent::to(targets),
            ..self
        }
    }
}

/// What a search for a node is for.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Wanted {
    /// Only whether there is one.
    AnyPlace,
    /// A good one, for a replacement that comes once the pod is evicted.
    Place,
    /// A good one, for a replacement that comes while the pod runs.
    PlaceBeside,
}

impl Gate {
    pub(super) fn checks_fit(&self, slot: usize) -> bool {
        let policy = &self.conditions.policy;
        self.open_group.is_some() || policy.checks_fit_for(&policy.slots[slot])
    }

    fn candidate(&self, slot: usize, pod: PodId) -> Candidate<'_> {
        Candidate {
            conditions: &self.conditions,
            ledger: &self.ledger,
            judge: &self.judge,
            slot,
            pod,
            purpose: None,
            surge: None,
        }
    }

    pub(super) fn passes(&self, stage: Stage, slot: usize, pod: PodId) -> bool {
        self.candidate(slot, pod).passes(stage)
    }

    pub fn fits_elsewhere(&mut self, slot: usize, pod: PodId) -> bool {
        self.weigh_doubt(pod, -1);
        let fits = self
            .place(slot, pod, Intent::Leave, Wanted::AnyPlace)
            .is_ok();
        self.weigh_doubt(pod, 1);
        fits
    }

    /// Runs every check in order. An accepted pod is in the plan at once, with its replacement's room
    /// and its share of each limit, so later proposals are judged with it gone.
    pub fn propose(
        &mut self,
        slot: usize,
        pod: PodId,
        intent: Intent<'_>,
        reopens: bool,
        reason: &str,
    ) -> Verdict {
        if self.is_planned(pod) {
            return Verdict::SkipPod;
        }
        let Conditions {
            snapshot,
            policy,
            census,
            ..
        } = &self.conditions;
        let plugin = policy.slots[slot].plugin.clone();
        if self.focus.contains(&pod) {
            let asked = self
                .asked_in_focus
                .entry((slot, pod))
                .or_insert((Purpose::Leave, Vec::new()));
            asked.0 = intent.purpose();
            if let Intent::Move { targets, .. } = intent {
                asked.1 = targets.to_vec();
            }
        }
        // A group may only be trying the pod, and its aim is not the pod's own place.
        if intent.purpose() != Purpose::Renew
            && self.open_group.is_none()
            && !self.judge.is_idle()
            && let Some((_, replicas)) = census.workload(pod)
        {
            self.judge
                .moving_again(&replicas.workload, &plugin, &snapshot.pod(pod).node);
        }
        match self.admit_if_lasting(Proposal {
            slot,
            pod,
            intent,
            purpose: intent.purpose(),
            reopens,
            reason,
        }) {
            Ok(()) => {
                self.refused.remove(&pod);
                Verdict::Accepted
            }
            Err(refusal) => {
                let verdict = refusal.cause.verdict();
                if verdict != Verdict::SkipPod {
                    self.cut_short.insert(plugin);
                }
                self.refused.insert(pod, refusal);
                verdict
            }
        }
    }

    pub(super) fn detail(&self, slot: usize, pod: PodId, cause: Cause) -> Text {
        self.candidate(slot, pod).detail(cause)
    }

    pub(super) fn surge_check(&self, pod: PodId) -> SurgeCheck<'_> {
        SurgeCheck {
            conditions: &self.conditions,
            ledger: &self.ledger,
            departures: &self.departures,
            pod,
        }
    }

    /// The causes that keep the pod, fit aside: the first so many.
    pub(super) fn first_guards(
        &self,
        slot: usize,
        pod: PodId,
        purpose: Option<Purpose>,
        surge: &Surge,
        most: usize,
    ) -> Vec<(Cause, Text)> {
        let surge_check = self.surge_check(pod);
        let candidate = Candidate {
            purpose,
            surge: (*surge == Surge::On).then_some(&surge_check),
            ..self.candidate(slot, pod)
        };
        candidate.guards().take(most).collect()
    }

    /// As [`Self::propose`], for a pod that is not planned, and keeping no record of a refusal.
    pub fn admit(&mut self, proposal: Proposal<'_>) -> Result<(), Refusal> {
        let Proposal {
            slot, pod, purpose, ..
        } = proposal;
        let surge = self.surge_check(pod).surge();
        // A move that is only for a better place is not worth a gap in its workload.
        let may_go_first = surge == Surge::On && !self.is_balancing(slot, purpose);
        match self.admit_as(proposal, surge) {
            Err(refusal) if may_go_first && refusal.cause.stage() == Stage::Fit => {
                self.weigh_doubt(pod, -1);
                let place = self.place(slot, pod, proposal.intent, Wanted::AnyPlace);
                self.weigh_doubt(pod, 1);
                place.map_err(|_| refusal)?;
                let why = "its replacement fits only once it has gone";
                self.admit_as(proposal, Surge::Impossible(why.into()))
            }
            admitted => admitted,
        }
    }

    /// As [`Self::admit`], with or without surge as has been decided.
    pub fn admit_as(&mut self, proposal: Proposal<'_>, surge: Surge) -> Result<(), Refusal> {
        let Proposal {
            slot,
            pod,
            intent,
            purpose,
            reopens,
            reason,
        } = proposal;
        self.weigh_doubt(pod, -1);
        let mut guard = self.first_guards(slot, pod, Some(purpose), &surge, 1).pop();
        let mut is_in_turn = false;
        if guard
            .as_ref()
            .is_some_and(|(cause, _)| cause.is_lifted_by_turns())
        {
            guard = self.guard_in_turn(proposal, &surge);
            is_in_turn = guard.is_none();
        }
        let reopened = match intent {
            Intent::Move {
                targets: [node], ..
            } if reopens && self.is_emptied(*node) => Some(*node),
            _ => None,
        };
        reopened.inspect(|node| self.placement.close(*node, -1));
        let judged = match guard {
            Some(guard) => Err(guard),
            None if surge == Surge::On => self.place(slot, pod, intent, Wanted::PlaceBeside),
            None => self.place(slot, pod, intent, Wanted::Place),
        };
        reopened.inspect(|node| self.placement.close(*node, 1));
        let place = match judged {
            Ok(place) => place,
            Err((cause, detail)) => {
                self.weigh_doubt(pod, 1);
                let objection = self
                    .candidate(slot, pod)
                    .objection(cause)
                    .cloned()
                    .map(Box::new);
                return Err(Refusal {
                    pod,
                    slot,
                    reason: reason.into(),
                    cause,
                    detail,
                    objection,
                });
            }
        };
        let destination = if self.is_replaced(pod) { place } else { None };
        let mut unmodelled = place.map_or(Vec::new(), |node| self.placement.unmodelled(pod, node));
        if self.candidate(slot, pod).availability().may_be_held_up() {
            unmodelled.push("whether its StatefulSet waits for a lower ordinal".into());
        }
        let is_steered = destination.is_some() && self.can_steer(pod);
        let eviction = Eviction {
            pod,
            slot,
            reason: reason.into(),
            destination,
            purpose,
            unmodelled,
            is_steered,
            is_in_turn,
            reopens: reopened.is_some(),
            surge,
            group: self.open_group.map(|start| start.groups),
        };
        self.depart(pod, Leaving::of(&eviction), destination);
        self.accepted.push(eviction);
        Ok(())
    }

    /// A DaemonSet's replacement has one node only, as has one with a `nodeName`, and a migration makes its own.
    pub fn can_steer(&self, id: PodId) -> bool {
        let pod = self.snapshot().pod(id);
        self.conditions.policy.moves.steer
            && !pod.migrates()
            && pod
                .template
                .controller()
                .is_some_and(|owner| owner.controller)
            && pod.template.controller_kind() != Some(Controller::DaemonSet)
            && !self.snapshot().is_pinned(id)
    }

    /// What keeps a pod whose replacement is Ready, if anything does.
    pub fn guard_of_detached(&self, slot: usize, pod: PodId) -> Option<(Cause, Text)> {
        self.candidate(slot, pod).guard_of_detached()
    }
}
