//! The order in which a plan is carried out. Evictions go one after another. A move waits for its
//! workload's last one, and for the room that earlier ones free.

use std::time::Duration;

use foldhash::HashSet;
use reseat_engine::{decision::Fate, plan::Outdated};
use tokio::time::Instant;

use super::{
    round::{Round, Sending},
    wave::Wave,
};
use crate::interruption::Interruption;

/// The least time between two looks at the moves that wait.
const SHORTEST_PAUSE: Duration = Duration::from_millis(200);

pub(super) async fn carry_out(round: &mut Round<'_>) -> Result<(), Interruption> {
    let mut wave = Wave::default();
    let carried_out = async {
        round.begin_wave(&mut wave).await?;
        if round.assignment.plan.policy.moves.are_on() {
            move_all(round, &mut wave).await?;
        } else {
            evict_all(round, &mut wave).await?;
        }
        round.await_room(&wave).await?;
        round.follow_up_inherited_drains().await
    }
    .await;
    round.end_wave(wave, carried_out.is_err()).await;
    carried_out
}

async fn evict_all(round: &mut Round<'_>, wave: &mut Wave) -> Result<(), Interruption> {
    let plan = round.assignment.plan.clone();
    for (position, eviction) in plan.evictions.iter().enumerate() {
        if !wave.has_stopped(eviction.group) {
            let sending = round.evict(position).await?;
            round.settle(position, sending, wave);
        }
    }
    Ok(())
}

async fn move_all(round: &mut Round<'_>, wave: &mut Wave) -> Result<(), Interruption> {
    let plan = round.assignment.plan.clone();
    let mut waiting = Vec::from_iter(0..plan.evictions.len());
    round.take_over_moves().await?;
    let patience = Duration::from_secs(plan.policy.moves.timeout.unsigned_abs());
    let mut last_busy = Instant::now();
    loop {
        round.update_fates();
        round.note_undone_moves(wave);
        if !round.mover.open().is_empty() {
            last_busy = Instant::now();
        }
        let has_terminating = round
            .progress()
            .sent
            .iter()
            .any(|sent| sent.fate == Fate::Terminating);
        let may_change =
            !round.mover.open().is_empty() || (has_terminating && last_busy.elapsed() < patience);
        let began = Instant::now();
        let startable = round.choose(&mut waiting, may_change, wave).await?;
        let pause = SHORTEST_PAUSE.max(4 * began.elapsed());
        for position in startable {
            if wave.has_stopped(plan.evictions[position].group) {
                continue;
            }
            match round.start(position).await? {
                Sending::Outdated(Outdated::Refused(cause, _))
                    if cause.may_pass() && !round.mover.open().is_empty() =>
                {
                    continue;
                }
                sending => round.settle(position, sending, wave),
            }
            last_busy = Instant::now();
            waiting.retain(|other| *other != position);
            round.mover.tick(round.desk).await;
        }
        let is_next_cycle_due = round
            .assignment
            .until
            .is_some_and(|until| Instant::now() >= until);
        // A node must not be left half drained for the sake of the next cycle.
        if (is_next_cycle_due && plan.groups.is_empty())
            || (waiting.is_empty() && round.mover.open().is_empty())
        {
            round.note_undone_moves(wave);
            return Ok(());
        }
        round.drive_moves_for(pause).await?;
    }
}

impl Round<'_> {
    /// Closes an entry of the plan. If its pod stays, so does the rest of its group.
    fn settle(&mut self, position: usize, sending: Sending, wave: &mut Wave) {
        let plan = self.assignment.plan.clone();
        let eviction = &plan.evictions[position];
        let last = self.progress().sent.last();
        let is_leaving =
            last.is_some_and(|sent| sent.pod.is_same_as(plan.snapshot.pod(eviction.pod)));
        if let Sending::Outdated(why) = &sending {
            self.give_up(position, why);
        }
        if matches!(sending, Sending::Outdated(Outdated::Gone)) {
            wave.gone.insert(position);
        } else if !is_leaving {
            wave.stop(eviction.group);
        }
    }

    /// Those of `waiting` that can start now, in order. Those that never will are taken out of it.
    async fn choose(
        &mut self,
        waiting: &mut Vec<usize>,
        may_change: bool,
        wave: &mut Wave,
    ) -> Result<Vec<usize>, Interruption> {
        let plan = self.assignment.plan.clone();
        let mut busy: HashSet<_> = self
            .mover
            .open()
            .iter()
            .map(|open| open.workload.clone())
            .collect();
        // A later move must not take the room that an earlier one is waiting to use.
        // Where no pod leaves, all that come fit in any order.
        let origins: HashSet<_> = plan
            .evictions
            .iter()
            .filter_map(|eviction| plan.snapshot.row(eviction.pod).node)
            .collect();
        let mut spoken_for = HashSet::default();
        let mut slots = plan
            .policy
            .moves
            .max_in_flight
            .saturating_sub(self.mover.open().len());
        let mut recheck = None;
        let mut startable = Vec::new();
        for position in std::mem::take(waiting) {
            let eviction = &plan.evictions[position];
            if wave.has_stopped(eviction.group) {
                continue;
            }
            let workload = plan.snapshot.template(eviction.pod).workload();
            let must_wait = workload
                .as_ref()
                .is_some_and(|workload| busy.contains(workload))
                || (eviction.is_move() && slots == 0)
                || eviction
                    .destination
                    .is_some_and(|node| spoken_for.contains(&node));
            let judged = if must_wait {
                None
            } else {
                let fresh = match recheck.take() {
                    Some(recheck) => recheck,
                    None => self.fresh_recheck().await?,
                };
                Some(recheck.insert(fresh).admit(eviction))
            };
            match judged {
                Some(Ok(_)) => {
                    startable.push(position);
                    if eviction.is_move() {
                        slots -= 1;
                        busy.extend(workload);
                    }
                }
                Some(Err(why))
                    if !matches!(&why, Outdated::Refused(cause, _) if cause.may_pass())
                        || (!may_change && startable.is_empty()) =>
                {
                    self.settle(position, Sending::Outdated(why), wave);
                    continue;
                }
                _ => {
                    busy.extend(workload);
                    spoken_for.extend(eviction.destination.filter(|node| origins.contains(node)));
                }
            }
            waiting.push(position);
        }
        Ok(startable)
    }

    pub(super) async fn drive_moves_for(&mut self, time: Duration) -> Result<(), Interruption> {
        let until = Instant::now() + time;
        while Instant::now() < until {
            self.beat();
            self.assignment.writer.wait(Duration::ZERO).await?;
            self.mover.wait().await;
            self.mover.tick(self.desk).await;
        }
        self.assignment.policy_version.check()?;
        Ok(self.assignment.planner.check_cache()?)
    }
}
