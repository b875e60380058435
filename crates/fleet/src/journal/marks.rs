//! How much of the journal a server reflects, and noticing that this has gone back.

use std::collections::HashMap;

use fanfare_db::{Executor, FromRow, Pool, Result, Row, Sql, sql};
use fanfare_model::Timestamp;
use parking_lot::Mutex;

use super::tables::{FIRST_MARKS, LAST_MARKS};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Mark {
    /// The server reflects every entry before this one.
    pub next_offset: i64,
    /// When that was last the journal's end. Only a restore lowers it.
    caught_up_at: Timestamp,
}

/// A server's mark, or `None` while a dump is being loaded into it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct ServerMark(pub Option<Mark>);

impl ServerMark {
    /// Columns for any statement to select.
    pub fn columns(part: &'static str) -> Sql {
        sql!(
            "(SELECT next_offset FROM zz_journal_marks WHERE part = {part}),
             (SELECT next_offset FROM aa_journal_marks WHERE part = {part}),
             (SELECT caught_up_at FROM zz_journal_marks WHERE part = {part})",
            part,
        )
    }

    pub async fn read(server: &Pool, part: &'static str) -> Result<Self> {
        let columns = Self::columns(part);
        server.one(sql!("SELECT {columns}", columns)).await
    }

    /// Ends the wait for a dump that will never be loaded to its end, by going back to the earlier mark.
    pub async fn reconcile(server: &Pool) -> Result<()> {
        let lower = sql!(
            "UPDATE aa_journal_marks aa JOIN zz_journal_marks zz USING (part)
             SET aa.next_offset = LEAST(aa.next_offset, zz.next_offset),
                 zz.next_offset = LEAST(aa.next_offset, zz.next_offset)"
        );
        server.execute(lower).await.map(drop)
    }
}

impl FromRow for ServerMark {
    fn from_row(row: &mut Row) -> Result<Self> {
        let (last, first, time): (Option<i64>, Option<i64>, Option<Timestamp>) =
            FromRow::from_row(row)?;
        let mark = last.zip(time).map(|(next_offset, caught_up_at)| Mark {
            next_offset,
            caught_up_at,
        });
        // The first is ahead if it was moved on during the load, and then the last has to be believed.
        Ok(Self(mark.filter(|_| first >= last)))
    }
}

impl Mark {
    /// Changes nothing if the stored mark is no longer this one.
    pub async fn advance(
        self,
        server: &Pool,
        part: &'static str,
        next_offset: i64,
        is_the_end: bool,
    ) -> Result<()> {
        let time = match is_the_end {
            true => Timestamp::now()
                .micros()
                .max(self.caught_up_at.micros() + 1),
            false => self.caught_up_at.micros(),
        };
        let [first, last] = [FIRST_MARKS, LAST_MARKS].map(|table| Sql::script(table.name));
        let is_unchanged = sql!(
            "SELECT aa.next_offset >= {before} AND zz.next_offset = {before}
             FROM {first} aa JOIN {last} zz USING (part) WHERE part = {part} FOR UPDATE",
            first,
            last,
            part,
            before = self.next_offset,
        );
        let updates = [first, last].map(|table| {
            sql!(
                "UPDATE {table} SET next_offset = {next_offset}, caught_up_at = {time} WHERE part = {part}",
                table,
                next_offset,
                time,
                part,
            )
        });
        let mut transaction = server.begin().await?;
        match transaction.optional(is_unchanged).await? {
            Some(true) => transaction.commit(Sql::from_iter(updates)).await,
            _ => transaction.rollback().await,
        }
    }
}

/// Remembers the latest mark that this process has seen on each server.
#[derive(Default)]
pub struct RestoreWatch(Mutex<HashMap<usize, Timestamp>>);

impl RestoreWatch {
    /// Whether the server has been restored, and the journal is yet to be applied to it again.
    pub fn is_behind(&self, server: usize, ServerMark(mark): ServerMark) -> bool {
        let Some(Mark { caught_up_at, .. }) = mark else {
            return true;
        };
        let mut servers = self.0.lock();
        let latest = servers.entry(server).or_insert(caught_up_at);
        *latest = caught_up_at.max(*latest);
        caught_up_at < *latest
    }
}
