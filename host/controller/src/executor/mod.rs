//! The task that carries plans out. It alone has the journal, and sends evictions.

mod round;

use std::sync::Arc;

use reseat_cluster::{Clock, Failure, journal::Journal};
use reseat_engine::record::History;
use round::Round;
pub use round::{Assignment, RoundReport};
use tokio::{
    sync::{mpsc, oneshot},
    task::JoinSet,
};
use tracing::{Instrument, Span};

use crate::{Health, interruption::Interruption, reporter::Reporter};

enum Order {
    Recall(oneshot::Sender<Result<History, Failure>>),
    Execute(Box<Assignment>, Span, oneshot::Sender<RoundReport>),
}

/// A handle on the task, which ends when this is dropped.
pub struct Executor {
    orders: mpsc::Sender<Order>,
    _task: JoinSet<()>,
}

impl Executor {
    pub fn start(
        mut journal: Journal,
        reporter: Arc<Reporter>,
        health: Arc<Health>,
        clock: Clock,
    ) -> Self {
        let (orders, mut queue) = mpsc::channel(1);
        let mut task = JoinSet::new();
        task.spawn(async move {
            // Nobody waits for an answer only if the whole controller has been dropped.
            while let Some(order) = queue.recv().await {
                match order {
                    Order::Recall(answer) => {
                        let loaded = journal.load().await;
                        health
                            .metrics
                            .history_stored
                            .set(journal.is_stored().into());
                        let _ = answer.send(loaded.map(|()| journal.history.clone()));
                    }
                    Order::Execute(assignment, span, answer) => {
                        let round =
                            Round::new(*assignment, &mut journal, &reporter, &health, clock);
                        let _ = answer.send(round.run().instrument(span).await);
                    }
                }
            }
        });
        Self {
            orders,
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

    /// The history, with whatever others have stored since the last time.
    pub async fn recall(&self) -> Result<Result<History, Failure>, Interruption> {
        self.ask(Order::Recall).await
    }

    pub async fn execute(&self, assignment: Assignment) -> Result<RoundReport, Interruption> {
        self.ask(|answer| Order::Execute(Box::new(assignment), Span::current(), answer))
            .await
    }
}
