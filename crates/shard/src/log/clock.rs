//! Each shard's clock. It is locked until commit, so positions become visible in order.

use fanfare_db::sql::list;
use fanfare_db::{Cluster, Column, Executor, FromRow, Literal, Result, Row, Sql, sql};
use fanfare_model::Shard;

/// A period of a shard's log closes at this many rows.
///
/// The open periods of all shards, some 600 MB, are all that writing needs in the buffer pool.
/// Smaller ones would make a sync probe more of them.
pub const PERIOD_ROWS: u32 = 50_000;

/// A place in a shard's log.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Position(pub u64);

impl Position {
    pub fn new(period: u32, seq: u32) -> Self {
        Self(u64::from(period) << 32 | u64::from(seq))
    }

    pub fn period(self) -> u32 {
        (self.0 >> 32) as u32
    }

    /// From 1 for a row.
    pub fn seq(self) -> u32 {
        self.0 as u32
    }

    /// The place just before this row.
    pub fn before(self) -> Self {
        Self(self.0.saturating_sub(1))
    }
}

/// A stretch of a shard's log that was written in one place. Its number is the time when it began,
/// so a restored database never gives out the same one again.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Term(pub u64);

#[derive(Debug, Clone, Copy)]
pub struct Clock {
    pub shard: Shard,
    /// `fanfare restored` changes it.
    pub epoch: u32,
    /// Of the latest row.
    pub position: Position,
    /// Retention has removed the periods before this.
    pub first_period: u32,
    pub term: Term,
    /// Of the latest row that retention has removed.
    pub expired_through: Position,
}

impl Column for Position {
    fn parse(bytes: &[u8]) -> Option<Self> {
        u64::parse(bytes).map(Self)
    }
}

impl Column for Term {
    fn parse(bytes: &[u8]) -> Option<Self> {
        u64::parse(bytes).map(Self)
    }
}

impl Literal for Term {
    fn write(&self, out: &mut Sql) {
        self.0.write(out);
    }
}

impl FromRow for Clock {
    fn from_row(row: &mut Row) -> Result<Self> {
        Self::of_shard(row.take()?, row)
    }
}

impl Clock {
    pub(crate) fn columns() -> Sql {
        sql!("shard, epoch, position, first_period, term, expired_through")
    }

    /// Reads the columns after `shard`.
    pub(crate) fn of_shard(shard: Shard, row: &mut Row) -> Result<Self> {
        let (epoch, position, first_period, term, expired_through) = FromRow::from_row(row)?;
        Ok(Self {
            shard,
            epoch,
            position,
            first_period,
            term,
            expired_through,
        })
    }

    pub fn select(shards: impl IntoIterator<Item = Shard>) -> Sql {
        Self::select_with(Sql::default(), shards)
    }

    pub(crate) fn select_with(more_columns: Sql, shards: impl IntoIterator<Item = Shard>) -> Sql {
        sql!(
            "SELECT {columns} {more_columns} FROM shard_clocks WHERE shard IN ({shards})",
            more_columns,
            columns = Self::columns(),
            shards = list(shards),
        )
    }

    /// A yes-or-no question.
    pub fn has_reached(shard: Shard, term: Term, Position(position): Position) -> Sql {
        sql!(
            "SELECT (term, position) >= ({term}, {position}) FROM shard_clocks WHERE shard = {shard}",
            term,
            position,
            shard,
        )
    }

    /// Commit this with the removal of the row at that position.
    pub fn note_expiry(shard: Shard, Position(position): Position) -> Sql {
        sql!(
            "UPDATE shard_clocks SET expired_through = GREATEST(expired_through, {position})
             WHERE shard = {shard}",
            position,
            shard,
        )
    }

    /// The position for `rows` new rows, each of a different user.
    pub fn advance(&mut self, rows: usize) -> Position {
        let (period, seq) = match (self.position.period(), self.position.seq()) {
            (period, PERIOD_ROWS..) => (period + 1, 0),
            open => open,
        };
        self.position = Position::new(period, seq + rows as u32);
        self.position
    }

    /// Closes the open period if it has this many rows or more.
    pub(crate) fn close_period_of(&mut self, rows: u32) {
        if self.position.seq() >= rows {
            self.position = Position::new(self.position.period() + 1, 0);
        }
    }

    pub fn save(clocks: &[Self]) -> Sql {
        let rows = list(
            clocks
                .iter()
                .map(|clock| (clock.shard, clock.epoch, clock.position.0)),
        );
        rows.if_any(|rows| {
            sql!(
                "INSERT INTO shard_clocks (shard, epoch, position) VALUES {rows}
             ON DUPLICATE KEY UPDATE
                   position = VALUES(position), written_by = @@server_id, written_at = UTC_TIMESTAMP(3)",
                rows,
            )
        })
    }
}

/// Makes every cursor invalid.
pub async fn renew_epochs(cluster: &Cluster) -> Result<()> {
    for shard in Shard::inboxes() {
        let epoch = rand::random::<u32>();
        let renew = sql!(
            "UPDATE shard_clocks SET epoch = {epoch} WHERE shard = {shard}",
            epoch,
            shard
        );
        cluster.shard(shard).execute(renew).await?;
    }
    Ok(())
}
