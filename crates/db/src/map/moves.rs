//! The moves of shards, as they are stored.

use fanfare_model::Timestamp;

use super::gates::Gate;
use super::settings::ShardRange;
use crate::sql::list;
use crate::{Column, FromRow, Literal, Result, Row, Sql, sql};

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Move {
    /// Also its id.
    pub began_at: Timestamp,
    pub shards: ShardRange,
    pub from: String,
    pub to: String,
    pub stage: Stage,
}

/// In order, but a move can be aborted from either of the first two.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Stage {
    /// The shards have a gate of their own, and share no statement with those that stay.
    Announced = 1,
    /// That gate is closed, and requests for the shards wait.
    Fenced = 2,
    /// The new server answers for them.
    Switched = 3,
    /// Each server has only its own rows.
    Finished = 4,
    Aborted = 5,
}

impl Stage {
    pub fn has_switched(self) -> bool {
        matches!(self, Self::Switched | Self::Finished)
    }

    pub fn has_ended(self) -> bool {
        matches!(self, Self::Finished | Self::Aborted)
    }
}

impl Move {
    /// The gate of the shards that stay on the old server.
    pub fn staying_gate(&self) -> Gate {
        Gate(2 * self.began_at.micros().unsigned_abs())
    }

    /// The gate of those that leave, first on the old server and then on the new.
    pub fn leaving_gate(&self) -> Gate {
        Gate(self.staying_gate().0 + 1)
    }

    /// Changes no row if the stored move is at another stage by now.
    pub fn advance_to(&self, next: Stage) -> Sql {
        sql!(
            "UPDATE shard_moves SET stage = {next} WHERE began_at = {id} AND stage = {stage}",
            next,
            id = self.began_at,
            stage = self.stage,
        )
    }

    /// For a process that could not follow this move.
    pub(super) fn object(&self, why: &str) -> Sql {
        sql!(
            "UPDATE shard_moves SET objection = LEFT({why}, 1000) WHERE began_at = {id}",
            why,
            id = self.began_at,
        )
    }

    /// The clean-up's notes, separated by spaces.
    pub fn select_cleaned(&self) -> Sql {
        sql!(
            "SELECT COALESCE(cleaned, '') FROM shard_moves WHERE began_at = {id}",
            id = self.began_at
        )
    }

    pub fn note_cleaned(&self, note: &str) -> Sql {
        sql!(
            "UPDATE shard_moves SET cleaned = CONCAT_WS(' ', cleaned, {note}) WHERE began_at = {id}",
            note,
            id = self.began_at,
        )
    }

    pub fn select_objection(&self) -> Sql {
        sql!(
            "SELECT objection FROM shard_moves WHERE began_at = {id}",
            id = self.began_at
        )
    }
}

pub(crate) fn create_table() -> Sql {
    sql!(
        "CREATE TABLE IF NOT EXISTS shard_moves (
            began_at BIGINT NOT NULL PRIMARY KEY,
            first_shard SMALLINT UNSIGNED NOT NULL,
            last_shard SMALLINT UNSIGNED NOT NULL,
            from_server VARBINARY(32) NOT NULL,
            to_server VARBINARY(32) NOT NULL,
            stage TINYINT UNSIGNED NOT NULL,
            objection VARBINARY(1000),
            cleaned BLOB
        ) ENGINE = InnoDB CHARSET = utf8mb4"
    )
}

pub fn select() -> Sql {
    sql!(
        "SELECT began_at, first_shard, last_shard, from_server, to_server, stage
         FROM shard_moves ORDER BY began_at"
    )
}

/// A move that is stored already takes the stage that it has here, if that is later.
pub fn save(moves: &[Move]) -> Sql {
    let rows = moves.iter().map(|step| {
        let ShardRange { first, last } = step.shards;
        (step.began_at, first, last, &step.from, &step.to, step.stage)
    });
    list(rows).if_any(|rows| {
        sql!(
            "INSERT INTO shard_moves (began_at, first_shard, last_shard, from_server, to_server, stage)
             VALUES {rows} ON DUPLICATE KEY UPDATE stage = GREATEST(stage, VALUES(stage))",
            rows,
        )
    })
}

impl FromRow for Move {
    fn from_row(row: &mut Row) -> Result<Self> {
        let (began_at, first, last, from, to, stage) = FromRow::from_row(row)?;
        Ok(Self {
            began_at,
            shards: ShardRange { first, last },
            from,
            to,
            stage,
        })
    }
}

impl Column for Stage {
    fn parse(bytes: &[u8]) -> Option<Self> {
        use Stage::{Aborted, Announced, Fenced, Finished, Switched};
        let code = u8::parse(bytes)?;
        let mut all = [Announced, Fenced, Switched, Finished, Aborted].into_iter();
        all.find(|&stage| stage as u8 == code)
    }
}

impl Literal for Stage {
    fn write(&self, out: &mut Sql) {
        (*self as u8).write(out);
    }
}
