//! Group commit: jobs that arrive while one batch runs are joined into the next.

use tokio::sync::{mpsc, oneshot};

/// The queue was full, or the job's batch ended without an answer for it.
#[derive(Debug, Clone, Copy, thiserror::Error)]
#[error("too much work is waiting")]
pub struct Overloaded;

/// Runs one batch at a time, and never waits for a batch to fill.
pub struct Batcher<Job, Outcome> {
    queue: mpsc::Sender<(Job, oneshot::Sender<Outcome>)>,
}

impl<Job: Send + 'static, Outcome: Send + 'static> Batcher<Job, Outcome> {
    /// `run` returns one outcome per job, in order. At most `capacity` jobs wait for it.
    pub fn new<F>(
        capacity: usize,
        max_batch: usize,
        run: impl Fn(Vec<Job>) -> F + Send + 'static,
    ) -> Self
    where
        F: Future<Output = Vec<Outcome>> + Send + 'static,
    {
        Self::weighted(capacity, max_batch, |_| 1, run)
    }

    /// For jobs of very different sizes. A batch takes no more once its jobs weigh `full_weight`.
    pub fn weighted<F>(
        capacity: usize,
        full_weight: usize,
        weight: fn(&Job) -> usize,
        run: impl Fn(Vec<Job>) -> F + Send + 'static,
    ) -> Self
    where
        F: Future<Output = Vec<Outcome>> + Send + 'static,
    {
        let (queue, mut waiting) = mpsc::channel::<(Job, oneshot::Sender<Outcome>)>(capacity);
        tokio::spawn(async move {
            while let Some(first) = waiting.recv().await {
                let mut total = weight(&first.0);
                let mut batch = vec![first];
                while total < full_weight
                    && let Ok(next) = waiting.try_recv()
                {
                    total += weight(&next.0);
                    batch.push(next);
                }
                let (jobs, replies): (Vec<_>, Vec<_>) = batch.into_iter().unzip();
                // In its own task, so that a panic costs one batch and not the queue.
                let outcomes = tokio::spawn(run(jobs)).await.unwrap_or_default();
                for (reply, outcome) in replies.into_iter().zip(outcomes) {
                    _ = reply.send(outcome);
                }
            }
        });
        Self { queue }
    }

    /// Queues the job at once. It runs even if the returned future is dropped.
    pub fn submit(
        &self,
        job: Job,
    ) -> impl Future<Output = Result<Outcome, Overloaded>> + use<Job, Outcome> {
        let (reply, outcome) = oneshot::channel();
        // A full queue drops `reply`, which the caller then hears of.
        _ = self.queue.try_send((job, reply));
        async { outcome.await.map_err(|_| Overloaded) }
    }
}

impl<Job: Send + 'static, T: Send + 'static, E: Clone + Send + 'static> Batcher<Job, Result<T, E>> {
    /// For batches that can fail as a whole, whose error then goes to every job.
    pub fn fallible<F>(
        capacity: usize,
        max_batch: usize,
        run: impl Fn(Vec<Job>) -> F + Send + 'static,
    ) -> Self
    where
        F: Future<Output = Result<Vec<T>, E>> + Send + 'static,
    {
        Self::fallible_weighted(capacity, max_batch, |_| 1, run)
    }

    /// Both at once: jobs of very different sizes, in batches that can fail as a whole.
    pub fn fallible_weighted<F>(
        capacity: usize,
        full_weight: usize,
        weight: fn(&Job) -> usize,
        run: impl Fn(Vec<Job>) -> F + Send + 'static,
    ) -> Self
    where
        F: Future<Output = Result<Vec<T>, E>> + Send + 'static,
    {
        Self::weighted(capacity, full_weight, weight, move |jobs| {
            let count = jobs.len();
            let batch = run(jobs);
            async move {
                match batch.await {
                    Ok(outcomes) => outcomes.into_iter().map(Ok).collect(),
                    Err(error) => (0..count).map(|_| Err(error.clone())).collect(),
                }
            }
        })
    }
}

#[cfg(test)]
mod tests {
    use futures::future::join_all;

    use super::*;

    #[tokio::test]
    async fn joins_what_waits_and_refuses_what_does_not_fit() {
        let batcher = Batcher::new(3, 2, async |jobs: Vec<u8>| {
            jobs.iter().map(|&job| (job, jobs.len())).collect()
        });
        let outcomes = join_all([1, 2, 3, 4].map(|job| batcher.submit(job))).await;
        let outcomes: Vec<_> = outcomes.into_iter().map(Result::ok).collect();
        assert_eq!(outcomes, [Some((1, 2)), Some((2, 2)), Some((3, 1)), None]);
    }
}
