//! Keeping every server level with the journal.
//!
//! Each entry is applied to each server once, and finds nothing to do there. After a restore that
//! server's mark is back, the entries since then are applied again, and this time they do their work.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use fanfare_bus::topics::JOURNAL;
use fanfare_bus::{Record, Stretch};
use fanfare_db::map::CONTROL;
use fanfare_db::{Error, Executor, Lease, sql};
use fanfare_fleet::journal::{Mark, ServerMark, is_any_waiting};
use fanfare_model::journal::Entry;
use fanfare_runtime::{Monitor, Service};
use futures::future::join_all;
use metrics::gauge;
use tokio::sync::Mutex;
use tokio::time::timeout;
use tracing::warn;

use crate::journal::{Journal, SERVER_PATIENCE};

const PAUSE: Duration = Duration::from_secs(1);
/// While no mark moves, Kafka is asked only this often. Its end can then be ahead only after a crash.
const PAUSE_WHILE_QUIET: Duration = Duration::from_secs(10);
/// A service starts after this even if it has not caught up, since chat must work without Kafka.
const PATIENCE_AT_START: Duration = Duration::from_secs(3);
const ENTRIES_AT_ONCE: usize = 10_000;

/// What a part of Fanfare does with its entries.
pub trait Restorer: Send + Sync + 'static {
    type Entry: Entry;
    const LEASE: &'static str;

    /// Makes one server reflect these, or stores the jobs that will. Any of them may come again.
    fn apply(
        &self,
        server: usize,
        entries: Vec<Due<Self::Entry>>,
    ) -> impl Future<Output = anyhow::Result<()>> + Send;
}

pub struct Due<E> {
    pub entry: E,
    /// The control server has passed it, so this server may have been restored alone.
    pub was_lost: bool,
}

pub struct Keeper<R> {
    journal: Journal,
    restorer: R,
    /// When the last round found nothing to do, and the marks that it saw.
    quiet: Mutex<Option<(Instant, BTreeMap<usize, Mark>)>>,
}

impl<R: Restorer> Keeper<R> {
    /// Catches up first, so that a service that starts after a restore shows nothing that was erased.
    pub async fn start(journal: Journal, restorer: R, service: &mut Service) {
        let keeper = Arc::new(Self {
            journal,
            restorer,
            quiet: Mutex::default(),
        });
        _ = timeout(PATIENCE_AT_START, keeper.catch_up()).await;
        service.repeat("keeping the journal", PAUSE, &keeper, async |keeper| {
            // A server that is in trouble must not make the others wait for a backoff.
            Monitor::of("applying the journal").observe(&keeper.catch_up().await);
            anyhow::Ok(())
        });
    }

    async fn catch_up(&self) -> anyhow::Result<()> {
        while self.round().await? {}
        Ok(())
    }

    /// Says whether it has moved any mark.
    async fn round(&self) -> anyhow::Result<bool> {
        let mut looks = Vec::new();
        for server in self.journal.servers() {
            looks.push(async move { (server, self.look_at(server).await) });
        }
        let (mut marks, mut has_published) = (BTreeMap::new(), false);
        for (server, look) in join_all(looks).await {
            // A server that is away has its own alarm, and its turn when it is back.
            if let Some((ServerMark(mark), had_entries)) = look? {
                marks.extend(mark.map(|mark| (server, mark)));
                has_published |= had_entries;
            }
        }
        let mut quiet = self.quiet.lock().await;
        let is_as_before =
            |(at, known): &(Instant, _)| at.elapsed() < PAUSE_WHILE_QUIET && *known == marks;
        if !has_published && quiet.as_ref().is_some_and(is_as_before) {
            return Ok(false);
        }

        let end = self.journal.end().await?;
        let lag = marks
            .values()
            .map(|mark| (end - mark.next_offset).abs())
            .max();
        gauge!("fanfare_journal_lag_entries").set(lag.unwrap_or(0) as f64);
        *quiet = (lag.unwrap_or(0) == 0).then(|| (Instant::now(), marks.clone()));
        if quiet.is_some() || !marks.contains_key(&CONTROL) {
            return Ok(false);
        }
        let lease = Lease::new(self.journal.cluster.control().clone(), R::LEASE);
        let Some(fence) = lease.try_acquire().await? else {
            return Ok(false);
        };
        let applied = lease
            .while_held(fence, self.apply_everywhere(&marks, end))
            .await;
        Ok(applied.transpose()?.is_some())
    }

    /// Also publishes what waits there, and says whether anything did.
    async fn look_at(&self, server: usize) -> anyhow::Result<Option<(ServerMark, bool)>> {
        let look = sql!(
            "SELECT {marks}, {is_any_waiting}",
            marks = ServerMark::columns(R::Entry::PART),
            is_any_waiting = is_any_waiting(),
        );
        let look = timeout(
            SERVER_PATIENCE,
            self.journal.cluster.server(server).one(look),
        )
        .await;
        let Ok((marks, has_entries)) = look.unwrap_or(Err(Error::Timeout)) else {
            return Ok(None);
        };
        if has_entries {
            self.journal.publish_from(server).await?;
        }
        Ok(Some((marks, has_entries)))
    }

    async fn apply_everywhere(
        &self,
        marks: &BTreeMap<usize, Mark>,
        end: i64,
    ) -> anyhow::Result<()> {
        let passed = marks.get(&CONTROL).map_or(0, |mark| mark.next_offset);
        let mut read = None::<(i64, Stretch)>;
        let mut outcome = Ok(());
        // The control server comes last, so that its mark says what the others once had.
        for (&server, &mark) in marks
            .iter()
            .rev()
            .filter(|(_, mark)| mark.next_offset != end)
        {
            // A mark past the end is of a topic that has since been made anew.
            let start = Some(mark.next_offset)
                .filter(|&next| next < end)
                .unwrap_or(0);
            let stretch = match read.take() {
                Some((from, stretch)) if from == start => stretch,
                _ => {
                    self.journal
                        .bus
                        .read(JOURNAL, 0, start..end, ENTRIES_AT_ONCE)
                        .await?
                }
            };
            let apply = async {
                let due = stretch
                    .records
                    .iter()
                    .filter_map(|record| due_of(record, passed));
                self.restorer.apply(server, Vec::from_iter(due)).await?;
                let pool = self.journal.cluster.server(server);
                let advance = mark.advance(pool, R::Entry::PART, stretch.next, stretch.next == end);
                anyhow::Ok(advance.await?)
            };
            outcome = outcome.and(apply.await);
            read = Some((start, stretch));
        }
        outcome
    }
}

/// `None` for an entry of another part.
fn due_of<E: Entry>(record: &Record, passed: i64) -> Option<Due<E>> {
    let key = record.key.as_deref()?.strip_prefix(E::PART.as_bytes())?;
    let parsed = key.starts_with(b"/").then(|| record.parse())?;
    let offset = record.offset;
    let entry =
        parsed.inspect_err(|_| warn!(offset, "passing over an unknown entry of the journal"));
    Some(Due {
        entry: entry.ok()?,
        was_lost: offset < passed,
    })
}
