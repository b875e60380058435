//! Stretches of topics that their consumers are to handle once more, after a restore.

use std::collections::HashSet;
use std::ops::Range;
use std::time::Duration;

use fanfare_db::catalogue::{Age, End, Place, Table};
use fanfare_db::sql::list;
use fanfare_db::{Executor, FromRow, Pool, Result, Row, Sql, sql};

/// Each schema lists these, and they share them where they share a database.
pub const TABLE: Table = Table::new(
    "replays",
    Place::Control,
    "The records that `fanfare restored` has asked to be handled again",
    End::When("Once they have been"),
);

pub const LEFT_OUT: Table = Table::new(
    "replay_refusals",
    Place::Control,
    "The offsets among those whose records were refused, and so are left out",
    End::After {
        column: "created_at",
        age: Age::ByDatabase(Duration::from_hours(30 * 24)),
    },
);

/// Part of released migrations: change the tables in a new one.
pub fn create_tables() -> Sql {
    sql!(
        "CREATE TABLE IF NOT EXISTS replays (
            consumer_group VARBINARY(32) NOT NULL,
            kafka_partition INT NOT NULL,
            next_offset BIGINT NOT NULL,
            end_offset BIGINT NOT NULL,
            PRIMARY KEY (consumer_group, kafka_partition)
        ) ENGINE = InnoDB CHARSET = utf8mb4;
        CREATE TABLE IF NOT EXISTS replay_refusals (
            consumer_group VARBINARY(32) NOT NULL,
            kafka_partition INT NOT NULL,
            kafka_offset BIGINT NOT NULL,
            created_at DATETIME(3) NOT NULL DEFAULT (UTC_TIMESTAMP(3)),
            PRIMARY KEY (consumer_group, kafka_partition, kafka_offset),
            KEY by_age (created_at)
        ) ENGINE = InnoDB CHARSET = utf8mb4"
    )
}

pub struct WaitingOffsets {
    pub partition: i32,
    pub offsets: Range<i64>,
}

impl FromRow for WaitingOffsets {
    fn from_row(row: &mut Row) -> Result<Self> {
        Ok(Self {
            partition: row.take()?,
            offsets: row.take()?..row.take()?,
        })
    }
}

/// Takes the offsets of each partition, in order. What was asked for before is still done.
pub async fn request(control: &Pool, group: &str, partitions: &[Range<i64>]) -> Result<()> {
    let wanted = (0_i32..)
        .zip(partitions)
        .filter(|(_, offsets)| !offsets.is_empty());
    let rows = wanted.map(|(partition, offsets)| (group, partition, offsets.start, offsets.end));
    let insert = list(rows).if_any(|rows| {
        sql!(
            "INSERT INTO replays (consumer_group, kafka_partition, next_offset, end_offset)
             VALUES {rows} ON DUPLICATE KEY UPDATE
                next_offset = LEAST(next_offset, VALUES(next_offset)),
                end_offset = GREATEST(end_offset, VALUES(end_offset))",
            rows,
        )
    });
    control.execute(insert).await.map(drop)
}

/// Takes a group, a partition and an offset for each record.
pub async fn leave_out(control: &Pool, records: Vec<(&str, i32, i64)>) -> Result<()> {
    let insert = list(records).if_any(|rows| {
        sql!(
            "INSERT INTO replay_refusals (consumer_group, kafka_partition, kafka_offset)
             VALUES {rows} ON DUPLICATE KEY UPDATE kafka_offset = kafka_offset",
            rows,
        )
    });
    control.execute(insert).await.map(drop)
}

pub async fn waiting(control: &Pool, group: &str) -> Result<Vec<WaitingOffsets>> {
    let query = sql!(
        "SELECT kafka_partition, next_offset, end_offset FROM replays WHERE consumer_group = {group}",
        group,
    );
    control.all(query).await
}

impl WaitingOffsets {
    /// Its offsets before `next` that are not to be handled.
    pub async fn left_out(&self, control: &Pool, group: &str, next: i64) -> Result<HashSet<i64>> {
        let query = sql!(
            "SELECT kafka_offset FROM replay_refusals
             WHERE {this} AND kafka_offset >= {start} AND kafka_offset < {next}",
            next,
            start = self.offsets.start,
            this = self.key(group),
        );
        Ok(control.all(query).await?.into_iter().collect())
    }

    /// Notes that its records before `next` are handled, unless more have been asked for meanwhile.
    pub async fn advance(&self, control: &Pool, group: &str, next: i64) -> Result<()> {
        let advance = sql!(
            "UPDATE replays SET next_offset = {next} WHERE {this} AND next_offset = {start};
             DELETE FROM replays WHERE {this} AND next_offset >= end_offset",
            next,
            start = self.offsets.start,
            this = self.key(group),
        );
        control.execute(advance).await.map(drop)
    }

    fn key(&self, group: &str) -> Sql {
        sql!(
            "consumer_group = {group} AND kafka_partition = {partition}",
            group,
            partition = self.partition,
        )
    }
}
