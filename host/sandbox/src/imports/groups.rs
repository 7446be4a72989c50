//! The `groups` interface: moves that stand or fall together.

use std::time::Instant;

use reseat_engine::{
    base::text::{Text, one_line},
    decision::{Aim, Cause, Intent, Verdict},
};
use wasmtime::{Result, ensure};

use crate::{
    bindings::reseat::plugin::groups::{self, Refusal},
    output::MAX_LINE_BYTES,
    state::State,
};

fn of_group(detail: Text) -> Refusal {
    Refusal {
        cause: Cause::GroupRefused.to_string(),
        detail: detail.to_string(),
    }
}

impl State {
    pub(super) fn check_turn(&self, needs_open_group: bool) -> Result<()> {
        self.check_is_strategy()?;
        let has_one = self.gate()?.has_open_group();
        ensure!(
            has_one || !needs_open_group,
            "it used a group without beginning one"
        );
        ensure!(
            !has_one || needs_open_group,
            "it must commit or abandon its open group first"
        );
        Ok(())
    }
}

impl groups::Host for State {
    fn begin(&mut self, aim: groups::Aim) -> Result<Result<(), Refusal>> {
        self.check_turn(false)?;
        self.check_may_ask_about_fit()?;
        self.count_proposal()?;
        let aim = match aim {
            groups::Aim::Together => Aim::Together,
            groups::Aim::EmptyNode(emptying) => Aim::Empties(
                self.node_id(emptying.node)?,
                emptying.price.filter(|price| price.is_finite()),
            ),
            groups::Aim::RoomFor(room) => {
                Aim::RoomFor(self.pod_id(room.pod)?, self.node_id(room.node)?)
            }
        };
        Ok(self.gate_mut()?.begin_group(aim).map_err(of_group))
    }

    fn place(
        &mut self,
        number: u32,
        targets: Vec<u32>,
        reason: String,
    ) -> Result<Result<Option<u32>, Refusal>> {
        self.check_turn(true)?;
        self.count_proposal()?;
        let pod = self.pod_id(number)?;
        let targets = self.node_ids(targets)?;
        let started = Instant::now();
        let gate = self.gate_mut()?;
        let verdict = gate.propose(
            pod,
            Intent::to(&targets),
            &one_line(&reason, MAX_LINE_BYTES),
        );
        let destination = gate.occupancy().location(pod);
        self.run.gate_time += started.elapsed();
        if verdict == Verdict::Accepted {
            return Ok(Ok(destination.map(|node| node.0)));
        }
        let refusal = self.last_refusal(number)?;
        Ok(Err(refusal.unwrap_or_else(|| {
            of_group("the pod is in the plan already".into())
        })))
    }

    fn take_turns(&mut self) -> Result<()> {
        self.check_turn(true)?;
        self.gate_mut()?.take_turns();
        Ok(())
    }

    fn take_back(&mut self) -> Result<bool> {
        self.check_turn(true)?;
        Ok(self.gate_mut()?.take_back_last())
    }

    fn commit(&mut self) -> Result<Result<(), Refusal>> {
        self.check_turn(true)?;
        Ok(self.gate_mut()?.commit_group().map_err(of_group))
    }

    fn abandon(&mut self) -> Result<()> {
        self.check_turn(true)?;
        self.gate_mut()?.abandon_group();
        Ok(())
    }

    fn revoke(&mut self) -> Result<bool> {
        self.check_turn(false)?;
        Ok(self.gate_mut()?.revoke_group())
    }

    fn guards(&mut self, pods: Vec<u32>) -> Result<Vec<Option<Refusal>>> {
        self.check_is_strategy()?;
        let guard = |pod| {
            self.check_time()?;
            let guard = self.gate()?.first_guard(pod);
            Ok(guard.map(|(cause, detail)| Refusal {
                cause: cause.to_string(),
                detail: detail.to_string(),
            }))
        };
        self.pod_ids(pods)?.into_iter().map(guard).collect()
    }

    fn last_refusal(&mut self, pod: u32) -> Result<Option<Refusal>> {
        self.check_is_strategy()?;
        let refusal = self.gate()?.refusal_of(self.pod_id(pod)?);
        Ok(refusal.map(|refusal| Refusal {
            cause: refusal.cause.to_string(),
            detail: refusal.detail.to_string(),
        }))
    }
}
