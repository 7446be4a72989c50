//! Keeps the API server calling the webhook for the pods that moves expect, and proves that it does.

use std::{collections::BTreeSet, sync::Arc, time::Duration};

use reseat_cluster::{Writer, state::State, webhook::Configuration};
use reseat_engine::{base::text::Text, record::Phase};
use tokio::{sync::Mutex, time::Instant};

use super::{Served, Unregistered};

/// How long the configuration, and an answered probe, are taken to hold.
const HOLDS_FOR: Duration = Duration::from_secs(5);
const BETWEEN_PROBES: Duration = Duration::from_millis(100);

/// Their UIDs make one expression, whose length the API server limits.
const MOST_OWNERS: usize = 1000;

#[derive(Default)]
struct Registered {
    /// Whether this process has the certificate.
    is_served: bool,
    /// Whether a configuration may exist that this process should remove.
    may_exist: bool,
    /// Whether a probe has been answered. Until then the webhook is called for no pod.
    is_reachable: bool,
    /// The UIDs of the controllers whose new pods it is called for.
    owners: BTreeSet<Text>,
    checked: Option<Instant>,
    /// When a configuration with all of `owners` last answered.
    answered: Option<Instant>,
}

/// Shared by the control loop and the reconciler.
pub struct Steering {
    served: Arc<Served>,
    records: Arc<parking_lot::Mutex<State>>,
    state: Mutex<Registered>,
}

fn holds(since: Option<Instant>) -> bool {
    since.is_some_and(|since| since.elapsed() < HOLDS_FOR)
}

impl Steering {
    pub fn new(served: Arc<Served>, records: Arc<parking_lot::Mutex<State>>) -> Self {
        Self {
            served,
            records,
            state: Mutex::default(),
        }
    }

    /// The controllers of the open moves, and of the next planned ones.
    fn wanted_owners(&self) -> BTreeSet<Text> {
        let records = &self.records.lock().history.evictions;
        let steered = records
            .iter()
            .filter(|record| record.is_steered && record.phase < Phase::Starting);
        steered
            .take(MOST_OWNERS)
            .map(|record| record.controller_uid.clone())
            .collect()
    }

    /// Whether a move that has begun still waits for its replacement to be created.
    pub fn is_needed(&self) -> bool {
        !self.wanted_owners().is_empty()
    }

    /// Serves the certificate, and with a `writer` keeps the configuration current. Cheap to call often.
    pub async fn keep_current(&self, writer: Option<&Writer>) -> Result<(), Unregistered> {
        // Whoever has the lock is doing the same.
        let Ok(mut state) = self.state.try_lock() else {
            return Ok(());
        };
        let wanted = self.wanted_owners();
        if holds(state.checked) && (state.owners.is_empty() || !wanted.is_empty()) {
            return Ok(());
        }
        let mut result = self.refresh(&mut state, writer, &wanted).await;
        // Another leader's moves may still expect their replacements.
        if let Some(writer) =
            writer.filter(|_| result.is_ok() && !state.is_reachable && !wanted.is_empty())
        {
            let answered = self
                .served
                .registration
                .is_called_for_pods(writer, &state.owners)
                .await;
            state.is_reachable = answered.unwrap_or(false);
            result = self.refresh(&mut state, Some(writer), &wanted).await;
        }
        // A replica that waits for the leader's certificate looks again soon.
        if state.is_served || result.is_err() {
            state.checked = Some(Instant::now());
        }
        result
    }

    async fn refresh(
        &self,
        state: &mut Registered,
        writer: Option<&Writer>,
        wanted: &BTreeSet<Text>,
    ) -> Result<(), Unregistered> {
        let address = self.served.address("moves.steer")?;
        state.may_exist = true;
        let Some(certificate) = self.served.certificate(writer).await? else {
            return Ok(());
        };
        state.is_served = true;
        let owners = if state.is_reachable {
            wanted.clone()
        } else {
            BTreeSet::new()
        };
        if !owners.is_subset(&state.owners) {
            state.answered = None;
        }
        state.owners = owners;
        if let Some(writer) = writer {
            self.served
                .registration
                .steer(writer, address, &certificate, &state.owners)
                .await?;
        }
        Ok(())
    }

    /// Succeeds only once the API server has been seen to call the webhook for this controller's pods,
    /// which may take `patience`.
    pub async fn confirm(
        &self,
        writer: &Writer,
        owner: &Text,
        patience: Duration,
    ) -> Result<(), Unregistered> {
        let mut state = self.state.lock().await;
        let mut wanted = self.wanted_owners();
        wanted.insert(owner.clone());
        let began = Instant::now();
        while !holds(state.answered) || !state.owners.contains(owner) {
            self.refresh(&mut state, Some(writer), &wanted).await?;
            while !self
                .served
                .registration
                .is_called_for_pods(writer, &state.owners)
                .await?
            {
                if began.elapsed() > patience {
                    state.is_reachable = false;
                    self.refresh(&mut state, Some(writer), &wanted).await?;
                    let host = self.served.address("moves.steer")?.host();
                    return Err(Unregistered::NotCalled(host));
                }
                writer.wait(BETWEEN_PROBES.max(began.elapsed() / 8)).await?;
            }
            (state.is_reachable, state.answered) = (true, Some(Instant::now()));
        }
        Ok(())
    }

    /// Removes the configuration, if this process has steered, or has found moves that were. After a
    /// failure, a later call tries again.
    pub async fn withdraw(&self, writer: &Writer) -> Result<(), Unregistered> {
        let mut state = self.state.lock().await;
        state.may_exist |= self
            .records
            .lock()
            .history
            .evictions
            .iter()
            .any(|record| record.is_steered);
        if state.may_exist {
            (state.checked, state.answered) = (None, None);
            self.served
                .registration
                .withdraw(writer, Configuration::Mutating)
                .await?;
            state.may_exist = false;
        }
        Ok(())
    }
}
