//! Finding out why a statement is slow, so that other work does not queue up behind the same cause.
//!
//! A statement that waits for a locked table keeps its connection, and delays all that shares it.
//! So once one is slow its tables are probed, and any that is locked is set aside until it is free.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use fanfare_runtime::Monitor;
use itertools::Itertools;
use metrics::gauge;
use tokio::sync::{Semaphore, watch};
use tokio::time::sleep;

use crate::locked::{Locked, TableState};
use crate::server::Server;
use crate::shapes::MAX_JOINED;
use crate::sql::{Table, list};
use crate::{Error, Sql, sql};

/// How long a locked table can delay the work of other shards, which it does once.
const SLOW: Duration = Duration::from_millis(100);
const SLOW_WITHOUT_TABLES: Duration = Duration::from_millis(500);
const RECHECK: Duration = Duration::from_millis(50);
/// A lock that is held for longer is not waited for.
const BRIEF: Duration = Duration::from_secs(1);

/// A backup's lock stops only writes.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Access {
    Read,
    Write,
}

pub struct Lookout {
    pub server: Arc<Server>,
    locks: watch::Sender<BTreeMap<(Table, Access), Locked>>,
    /// One inquiry at a time, so that a server that is merely busy is asked little.
    turn: Arc<Semaphore>,
}

impl Lookout {
    pub fn new(server: Arc<Server>) -> Arc<Self> {
        Arc::new(Self {
            server,
            locks: Default::default(),
            turn: Arc::new(Semaphore::new(1)),
        })
    }

    /// A lock that is known to be in the way.
    pub fn lock_on(&self, tables: &[Table], access: Access) -> Option<Locked> {
        let locks = self.locks.borrow();
        tables
            .iter()
            .find_map(|&table| locks.get(&(table, access)).cloned())
    }

    /// Resolves once a lock is known to be in the way.
    pub async fn finds_lock(&self, tables: &[Table], access: Access) -> Locked {
        let mut changes = self.locks.subscribe();
        loop {
            if let Some(locked) = self.lock_on(tables, access) {
                return locked;
            }
            _ = changes.changed().await;
        }
    }

    /// Run this beside work on these tables. It resolves if the server turns out to hang.
    pub async fn accompany(self: &Arc<Self>, tables: &[Table], access: Access) -> Error {
        let inquiries = async {
            let mut pause = if tables.is_empty() {
                SLOW_WITHOUT_TABLES
            } else {
                SLOW
            };
            loop {
                sleep(pause).await;
                let turn = self.turn.clone().acquire_owned().await;
                let (this, tables) = (
                    self.clone(),
                    tables.iter().copied().sorted().dedup().collect(),
                );
                // In a task, because the answer is for all the work that comes after this too.
                tokio::spawn(async move {
                    this.inquire(tables, access).await;
                    drop(turn);
                });
                pause = BRIEF.min(pause * 2);
            }
        };
        tokio::select! {
            error = self.server.hangs() => error,
            never = inquiries => never,
        }
    }

    async fn inquire(self: Arc<Self>, mut tables: Vec<Table>, access: Access) {
        tables.retain(|&table| self.lock_on(&[table], access).is_none());
        if tables.is_empty() {
            _ = self.server.probe(sql!("DO 1")).await;
        }
        for tables in tables.chunks(MAX_JOINED) {
            if self.is_any_locked(tables, access).await {
                for &table in tables {
                    if tables.len() == 1 || self.is_any_locked(&[table], access).await {
                        self.set_aside(table, access);
                    }
                }
            }
        }
    }

    /// A busy server can make this true by mistake, but not many times on end.
    async fn is_any_locked(&self, tables: &[Table], access: Access) -> bool {
        // MariaDB acts on the first comment, and MySQL on the second.
        let probe = sql!(
            "/*M! SET STATEMENT lock_wait_timeout = 0 FOR */
             SELECT /*+ MAX_EXECUTION_TIME(10) */ 1 FROM {tables} WHERE FALSE {lock}",
            tables = list(
                tables
                    .iter()
                    .map(|table| sql::table(table.stem, table.shard))
            ),
            lock = if access == Access::Write {
                sql!("FOR UPDATE")
            } else {
                Sql::default()
            },
        );
        self.server
            .probe(probe)
            .await
            .is_err_and(|error| error.is_wait_exceeded())
    }

    fn set_aside(self: &Arc<Self>, table: Table, access: Access) {
        let (state, receiver) = watch::channel(TableState::Recent);
        let locked = Locked {
            table,
            state: receiver,
        };
        self.locks
            .send_modify(|locks| _ = locks.insert((table, access), locked.clone()));
        let (this, found_at) = (self.clone(), Instant::now());
        tokio::spawn(async move {
            while this.stays_locked(table, access).await {
                if found_at.elapsed() > BRIEF && locked.state() == TableState::Recent {
                    state.send_replace(TableState::Lasting);
                    this.report(table, Some(&locked));
                }
            }
            this.locks
                .send_modify(|locks| _ = locks.remove(&(table, access)));
            if state.send_replace(TableState::Released) == TableState::Lasting {
                this.report(table, None);
            }
        });
    }

    async fn stays_locked(&self, table: Table, access: Access) -> bool {
        sleep(RECHECK).await;
        self.is_any_locked(&[table], access).await
    }

    fn report(&self, Table { stem, shard }: Table, locked: Option<&Locked>) {
        let locks = self.locks.borrow();
        let lasting = locks
            .values()
            .filter(|lock| lock.table.stem == stem && lock.state() == TableState::Lasting);
        let shards = lasting.map(Locked::shard).dedup().collect_vec();
        let server = self.server.address.clone();
        gauge!("fanfare_mysql_shards_set_aside", "tables" => stem, "server" => server)
            .set(shards.len() as f64);
        let monitor = Monitor::of(format_args!("the table {stem}_{shard}"));
        match locked {
            Some(locked) => monitor.failed(locked),
            None if !shards.contains(&shard) => monitor.worked(),
            None => {}
        }
    }
}
