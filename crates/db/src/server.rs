//! What a process knows of one server: whether it answers, and whether it is still the primary.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};

use fanfare_runtime::Monitor;
use metrics::{Counter, counter};
use parking_lot::Mutex;
use tokio::sync::watch;
use tokio::time::{sleep, timeout};

use crate::session::{Reply, Session};
use crate::url::Url;
use crate::{Error, Result, Row, Sql, sql};

/// A server that leaves a trivial statement unanswered for this long hangs.
const PROBE_TIMEOUT: Duration = Duration::from_secs(3);
const BETWEEN_FRESH_CONNECTIONS: Duration = Duration::from_millis(200);
const RECHECK: Duration = Duration::from_millis(500);
/// A server that refuses some connections and takes others is in one outage, not in many.
const STEADY: Duration = Duration::from_secs(1);

/// Shared by all the pools to that server.
pub struct Server {
    pub address: String,
    url: Url,
    max_age: Duration,
    /// No connection that was opened before this is used again.
    retired_at: Mutex<Instant>,
    /// A connection for probes, which must not wait behind the work that they ask about.
    spare: tokio::sync::Mutex<Vec<Session>>,
    /// The last new connection of [`Self::ask_on_a_new_connection`], and when it was opened.
    checking: tokio::sync::Mutex<(Vec<Session>, Option<Instant>)>,
    hangs: watch::Sender<bool>,
    /// The latest failure of an outage that has not ended.
    failed_at: Mutex<Option<Instant>>,
    is_read_only: AtomicBool,
    answering: Monitor,
    writing: Monitor,
    errors: Counter,
}

impl Server {
    pub fn new(url: Url, max_age: Duration) -> Arc<Self> {
        let address = url.address();
        Arc::new(Self {
            answering: Monitor::of(format_args!("MySQL at {address}")),
            writing: Monitor::of(format_args!("writing to MySQL at {address}")),
            errors: counter!("fanfare_mysql_errors_total"),
            retired_at: Instant::now().into(),
            spare: Default::default(),
            checking: Default::default(),
            hangs: Default::default(),
            failed_at: None.into(),
            is_read_only: false.into(),
            address,
            url,
            max_age,
        })
    }

    /// The first of `idle` that is still of use, or else a new one.
    pub async fn session(
        self: &Arc<Self>,
        mut idle: impl FnMut() -> Option<Session>,
    ) -> Result<Session> {
        while let Some(mut session) = idle() {
            let is_current = session.opened_at >= *self.retired_at.lock();
            if is_current && session.opened_at.elapsed() < self.max_age && session.is_alive().await
            {
                return Ok(session);
            }
        }
        Session::open(&self.url)
            .await
            .inspect_err(|error| self.note_outage(error))
    }

    /// Hears how every statement ended.
    pub fn observe<T>(self: &Arc<Self>, outcome: &Result<T>) {
        let error = match outcome {
            Ok(_) | Err(Error::GateClosed) => return,
            Err(error) => error,
        };
        self.errors.increment(1);
        if matches!(error, Error::Connection(_)) {
            // What broke this connection has most likely broken the others.
            self.retire_connections();
        } else if error.is_read_only() && !self.is_read_only.swap(true, Relaxed) {
            self.writing.failed(error);
            tokio::spawn(self.clone().await_primary());
        }
    }

    /// Resolves at once while the server hangs, so that no work piles up waiting for it.
    pub async fn hangs(&self) -> Error {
        _ = self.hangs.subscribe().wait_for(|&hangs| hangs).await;
        Error::Away("it has stopped answering".into())
    }

    pub fn is_hanging(&self) -> bool {
        *self.hangs.borrow()
    }

    /// Asks something trivial. If that is not answered, the server counts as hanging until it is.
    pub async fn probe(self: &Arc<Self>, question: Sql) -> Result<Reply> {
        let mut spare = self.spare.lock().await;
        if self.is_hanging() {
            return Err(Error::Timeout);
        }
        let reply = self.ask(&mut spare, question).await;
        if matches!(reply, Err(Error::Timeout)) {
            self.hangs.send_replace(true);
            self.note_outage(&Error::Timeout);
            tokio::spawn(self.clone().await_answer());
        }
        reply
    }

    /// For a server that holds nothing yet, whose silence is therefore no outage.
    pub async fn ask_quietly(&self, question: Sql) -> Result<Reply> {
        let ask = async {
            let session = Session::open(&self.url).await?;
            session.exchange(question.text, Duration::MAX).await.1
        };
        timeout(PROBE_TIMEOUT, ask)
            .await
            .unwrap_or(Err(Error::Timeout))
    }

    /// Asks on a connection that was opened after this call began.
    pub async fn ask_on_a_new_connection(self: &Arc<Self>, question: Sql) -> Result<bool> {
        let wanted_at = Instant::now();
        let (fresh, opened_at) = &mut *self.checking.lock().await;
        // A device can make up a cursor that leads here. So those who wait share a connection, and new ones are paced.
        if fresh.is_empty() || *opened_at < Some(wanted_at) {
            let since = opened_at.map_or(Duration::MAX, |at| at.elapsed());
            sleep(BETWEEN_FRESH_CONNECTIONS.saturating_sub(since)).await;
            fresh.clear();
            *opened_at = Some(Instant::now());
        }
        self.is_so(fresh, question).await
    }

    async fn ask_afresh(self: &Arc<Self>, question: Sql) -> Result<bool> {
        self.is_so(&mut Vec::new(), question).await
    }

    async fn is_so(self: &Arc<Self>, idle: &mut Vec<Session>, question: Sql) -> Result<bool> {
        self.ask(idle, question)
            .await?
            .rows
            .pop()
            .map_or(Ok(false), Row::decode)
    }

    async fn ask(self: &Arc<Self>, idle: &mut Vec<Session>, question: Sql) -> Result<Reply> {
        let ask = async {
            let session = self.session(|| idle.pop()).await?;
            let (session, reply) = session.exchange(question.text, Duration::MAX).await;
            idle.extend(session);
            reply
        };
        timeout(PROBE_TIMEOUT, ask)
            .await
            .unwrap_or(Err(Error::Timeout))
    }

    fn note_outage(self: &Arc<Self>, error: &Error) {
        let mut failed_at = self.failed_at.lock();
        if failed_at.replace(Instant::now()).is_none() {
            self.answering.failed(error);
            tokio::spawn(self.clone().await_end_of_outage());
        }
    }

    /// Asks by itself, since the process may have no more work for this server.
    async fn await_end_of_outage(self: Arc<Self>) {
        loop {
            sleep(RECHECK).await;
            let answers = self.ask(&mut Vec::new(), sql!("DO 1")).await.is_ok();
            let mut failed_at = self.failed_at.lock();
            if failed_at
                .take_if(|at| answers && at.elapsed() >= STEADY)
                .is_some()
            {
                return self.answering.worked();
            }
        }
    }

    /// Even a refusal ends the wait, since work then fails quickly by itself.
    async fn await_answer(self: Arc<Self>) {
        while matches!(
            self.ask(&mut Vec::new(), sql!("DO 1")).await,
            Err(Error::Timeout)
        ) {}
        self.retire_connections();
        self.hangs.send_replace(false);
    }

    /// After a failover the address leads to the new primary, but open connections to the old one.
    async fn await_primary(self: Arc<Self>) {
        self.retire_connections();
        loop {
            sleep(RECHECK).await;
            let is_writable = sql!("SELECT NOT (@@read_only OR @@innodb_read_only)");
            if self.ask_afresh(is_writable).await.unwrap_or(false) {
                break;
            }
        }
        self.retire_connections();
        // Statements that are under way on those belong to this outage.
        sleep(RECHECK).await;
        self.writing.worked();
        self.is_read_only.store(false, Relaxed);
    }

    pub fn retire_connections(&self) {
        *self.retired_at.lock() = Instant::now();
    }
}
