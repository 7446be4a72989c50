//! Work that goes on side by side, with one job at a time for each thing.

use std::time::Duration;

use foldhash::HashMap;
use tokio::{task::JoinSet, time::Instant};

#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) enum Job {
    /// Changes the pod with this UID.
    Pod(Box<str>),
    /// Begins planned records.
    Start,
    /// Begins or declines the moves that somebody has asked for.
    Requests,
    /// Reads what others have stored, and takes on what nobody has.
    Review,
    /// Looks for strays. A stop does not wait out the last one's rest.
    Sweep(bool),
    Placeholders,
    Save,
    Taints,
    StepDown,
    Standby,
}

#[derive(Default)]
pub(super) struct Jobs {
    tasks: JoinSet<(Job, Duration)>,
    /// When each may start again. `None` while it runs.
    rests: HashMap<Job, Option<Instant>>,
}

impl Jobs {
    /// False if the job runs or rests. `work` gives the time to rest afterwards.
    pub fn start(
        &mut self,
        job: Job,
        work: impl Future<Output = Duration> + Send + 'static,
    ) -> bool {
        let is_due = self
            .rests
            .get(&job)
            .is_none_or(|until| until.is_some_and(|until| until <= Instant::now()));
        if is_due {
            self.rests.insert(job.clone(), None);
            self.tasks.spawn(async move { (job, work.await) });
        }
        is_due
    }

    pub fn is_running(&self, job: &Job) -> bool {
        self.rests.get(job) == Some(&None)
    }

    /// Whether a pod is being changed, or may be about to be.
    pub fn is_acting(&self) -> bool {
        let mut all = self.rests.iter();
        all.any(|(job, until)| {
            until.is_none()
                && matches!(
                    job,
                    Job::Pod(_) | Job::Requests | Job::Review | Job::Sweep(_)
                )
        })
    }

    /// Waits until a job has ended. Its panic is the reconciler's.
    pub async fn next_end(&mut self) {
        let mut ended = match self.tasks.join_next().await {
            None => std::future::pending().await,
            first => first,
        };
        while let Some(result) = ended {
            let (job, rest) =
                result.unwrap_or_else(|error| std::panic::resume_unwind(Box::new(error)));
            self.rests.insert(job, Some(Instant::now() + rest));
            ended = self.tasks.try_join_next();
        }
        self.rests
            .retain(|_, until| until.is_none_or(|until| until > Instant::now()));
    }
}
