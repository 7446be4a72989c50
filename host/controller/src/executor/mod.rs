//! The task that carries plans out and drives moves. It alone has the journals, and changes pods.

mod desk;
mod finishing;
mod mover;
mod queue;
mod round;
mod starting;
mod wave;

pub use desk::Desk;
pub use mover::Duty;
use mover::Mover;
use reseat_cluster::{Failure, Writer, move_journal::MoveJournal};
use reseat_engine::record::{History, LastCycle};
use round::Round;
pub use round::{Assignment, RoundReport};
use tokio::{
    sync::{mpsc, oneshot, watch},
    task::JoinSet,
};
use tracing::{Instrument, Span};

use crate::{Surroundings, interruption::Interruption};

enum Order {
    Recall(oneshot::Sender<Result<History, Failure>>),
    Execute(Box<Assignment>, Span, oneshot::Sender<RoundReport>),
    NoteCycle(Writer, Box<LastCycle>, oneshot::Sender<()>),
    WindUp(oneshot::Sender<()>),
}

/// A handle on the task, which ends when this is dropped.
pub struct Executor {
    orders: mpsc::Sender<Order>,
    duty: watch::Sender<Option<Duty>>,
    _task: JoinSet<()>,
}

/// Nobody waits for an answer only if the whole controller has been dropped.
async fn serve(order: Order, desk: &mut Desk, mover: &mut Mover) {
    match order {
        Order::Recall(answer) => {
            mover.endings.clear();
            mover.replies.clear();
            let loaded = desk.journal.load().await;
            desk.health
                .metrics
                .history_stored
                .set(desk.journal.is_stored().into());
            let _ = answer.send(loaded.map(|()| desk.journal.records.history.clone()));
        }
        Order::Execute(assignment, span, answer) => {
            let mut round = Round::new(*assignment, desk, mover);
            let carried_out = queue::carry_out(&mut round).instrument(span.clone()).await;
            let _ = answer.send(round.report(carried_out).instrument(span).await);
        }
        Order::NoteCycle(writer, cycle, answer) => {
            desk.note_cycle(&writer, *cycle).await;
            let _ = answer.send(());
        }
        Order::WindUp(answer) => {
            mover.wind_up(desk).await;
            let _ = answer.send(());
        }
    }
}

impl Executor {
    pub fn start(mut desk: Desk, surroundings: &Surroundings) -> Self {
        let (orders, mut queue) = mpsc::channel(1);
        let (duty, duties) = watch::channel(None);
        let expectations = surroundings.expectations.clone();
        let journal = MoveJournal::new(&surroundings.api, expectations.journal().clone());
        let mut mover = Mover::new(journal, duties, expectations);
        let mut task = JoinSet::new();
        task.spawn(async move {
            loop {
                tokio::select! {
                    biased;
                    order = queue.recv() => match order {
                        Some(order) => serve(order, &mut desk, &mut mover).await,
                        None => break,
                    },
                    () = mover.wait() => mover.tick(&mut desk).await,
                }
            }
        });
        Self {
            orders,
            duty,
            _task: task,
        }
    }

    async fn ask<T>(
        &self,
        order: impl FnOnce(oneshot::Sender<T>) -> Order,
    ) -> Result<T, Interruption> {
        let (answer, answered) = oneshot::channel();
        self.orders
            .send(order(answer))
            .await
            .map_err(|_| Interruption::ExecutorFailed)?;
        answered.await.map_err(|_| Interruption::ExecutorFailed)
    }

    /// Says what the open moves are driven with from now on. `None` while another process does that.
    pub fn assign(&self, duty: Option<Duty>) {
        self.duty.send_replace(duty);
    }

    /// The history, with whatever others have stored since the last time.
    pub async fn recall(&self) -> Result<Result<History, Failure>, Interruption> {
        self.ask(Order::Recall).await
    }

    pub async fn execute(&self, assignment: Assignment) -> Result<RoundReport, Interruption> {
        self.ask(|answer| Order::Execute(Box::new(assignment), Span::current(), answer))
            .await
    }

    /// Stores how a cycle ended, for `reseat status`.
    pub async fn note_cycle(&self, writer: Writer, cycle: LastCycle) -> Result<(), Interruption> {
        self.ask(|answer| Order::NoteCycle(writer, Box::new(cycle), answer))
            .await
    }

    /// Undoes the open moves, before the process ends.
    pub async fn wind_up(&self) -> Result<(), Interruption> {
        self.ask(Order::WindUp).await
    }
}
