//! Works through a stream of jobs on the machine's cores, and keeps their order.

use std::{
    sync::mpsc::{SyncSender, sync_channel},
    thread,
};

/// More would only wait for the one thread that makes the jobs.
const MOST_WORKERS: usize = 6;
/// Jobs change threads in batches of about this weight, since waking a thread costs as much as a job.
const BATCH_WEIGHT: usize = 256 << 10;

/// Takes the jobs. Dropping it ends the stream.
pub(super) struct Dealer<J> {
    workers: Vec<SyncSender<Vec<J>>>,
    dealt: usize,
    batch: Vec<J>,
    weight: usize,
}

impl<J> Dealer<J> {
    /// `weight` is about the job's size in bytes.
    pub fn add(&mut self, job: J, weight: usize) {
        self.batch.push(job);
        self.weight += weight;
        if self.weight >= BATCH_WEIGHT {
            self.deal();
        }
    }

    fn deal(&mut self) {
        // A worker is gone only after a panic, which its scope passes on.
        let _ = self.workers[self.dealt % self.workers.len()].send(std::mem::take(&mut self.batch));
        self.dealt += 1;
        self.weight = 0;
    }
}

impl<J> Drop for Dealer<J> {
    fn drop(&mut self) {
        self.deal();
    }
}

/// Runs `produce` on one thread and the workers on others. `each` gets the results on this one.
pub(super) fn in_order<J: Send, R: Send, T: Send, W: FnMut(J) -> R + Send>(
    produce: impl FnOnce(Dealer<J>) -> T + Send,
    new_worker: impl Fn() -> W,
    mut each: impl FnMut(R),
) -> T {
    let cores = thread::available_parallelism().map_or(1, usize::from);
    thread::scope(|scope| {
        let mut dealer = Dealer {
            workers: Vec::new(),
            dealt: 0,
            batch: Vec::new(),
            weight: 0,
        };
        let mut outboxes = Vec::new();
        for _ in 0..(cores - 1).clamp(1, MOST_WORKERS) {
            let (inbox, batches) = sync_channel::<Vec<J>>(2);
            let (done, outbox) = sync_channel(2);
            let mut work = new_worker();
            scope.spawn(move || {
                batches.iter().try_for_each(|batch| {
                    done.send(Vec::from_iter(batch.into_iter().map(&mut work)))
                })
            });
            dealer.workers.push(inbox);
            outboxes.push(outbox);
        }
        let producer = scope.spawn(|| produce(dealer));
        for result in outboxes
            .iter()
            .cycle()
            .map_while(|outbox| outbox.recv().ok())
            .flatten()
        {
            each(result);
        }
        producer
            .join()
            .unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    })
}
