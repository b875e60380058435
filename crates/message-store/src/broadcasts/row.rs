//! A broadcast's record as a row.

use fanfare_db::{Error, FromRow, Result, Row, Sql, sql};
use fanfare_model::json;

use super::Broadcast;
use crate::error::stored;
use crate::ledger::Tally;
use crate::sending::rate_of;

impl FromRow for Broadcast {
    fn from_row(row: &mut Row) -> Result<Self> {
        Ok(Self {
            id: row.take()?,
            sender: row.take()?,
            key: row.take()?,
            fingerprint: row.take()?,
            biz_code: row.take()?,
            to_all: row.take()?,
            strong_until: row.take()?,
            created_at: row.take()?,
            state: row.take::<String>()?.parse().or(Err(Error::Corrupt("a state")))?,
            version: row.take()?,
            priority: row.take::<String>()?.parse().or(Err(Error::Corrupt("a priority")))?,
            rate: rate_of(row.take()?),
            send_at: row.take()?,
            expires_at: row.take()?,
            finished_at: row.take()?,
            set: row.take()?,
            targeted: row.take()?,
            tally: Tally { delivered: row.take()?, blocked: row.take()? },
            settled: row.take()?,
            recalling: row.take()?,
            cleaned: row.take()?,
            live_at: row.take()?,
            live_number: row.take()?,
            recall_number: row.take()?,
            error: row.take::<Option<Vec<u8>>>()?.as_deref().map(stored).transpose()?,
        })
    }
}

impl Broadcast {
    pub(crate) fn select(condition: Sql) -> Sql {
        sql!(
            "SELECT id, sender_id, idempotency_key, fingerprint, biz_code, to_all, strong_until,
                created_at, state, version, priority, rate, send_at, expires_at, finished_at, set_id,
                targeted, delivered, blocked, settled, recalling, cleaned, live_at, live_number,
                recall_number, error
             FROM broadcasts WHERE {condition}",
            condition,
        )
    }

    pub(super) fn insert(&self) -> Sql {
        let Self {
            id, sender, key, fingerprint, biz_code, to_all, strong_until, created_at, ..
        } = self;
        sql!(
            "INSERT INTO broadcasts SET id = {id}, sender_id = {sender}, idempotency_key = {key},
                fingerprint = {fingerprint}, biz_code = {biz_code}, to_all = {to_all},
                strong_until = {strong_until}, created_at = {created_at}, {changing}",
            id,
            sender,
            key,
            fingerprint,
            biz_code,
            to_all,
            strong_until,
            created_at,
            changing = self.changing_columns(),
        )
    }

    pub(super) fn update(&self) -> Sql {
        sql!(
            "UPDATE broadcasts SET {changing} WHERE id = {id}",
            changing = self.changing_columns(),
            id = self.id
        )
    }

    fn changing_columns(&self) -> Sql {
        let Self { version, send_at, expires_at, finished_at, set, targeted, .. } = self;
        let Self { settled, recalling, cleaned, live_at, live_number, recall_number, .. } = self;
        let Tally { delivered, blocked } = self.tally;
        sql!(
            "state = {state}, version = {version}, priority = {priority}, rate = {rate},
             send_at = {send_at}, expires_at = {expires_at}, finished_at = {finished_at},
             due_at = {due_at}, set_id = {set}, targeted = {targeted}, delivered = {delivered},
             blocked = {blocked}, settled = {settled}, recalling = {recalling}, cleaned = {cleaned},
             live_at = {live_at}, live_number = {live_number}, recall_number = {recall_number},
             error = {error}",
            version,
            send_at,
            expires_at,
            finished_at,
            set,
            targeted,
            delivered,
            blocked,
            settled,
            recalling,
            cleaned,
            live_at,
            live_number,
            recall_number,
            state = <&str>::from(self.state),
            priority = <&str>::from(self.priority),
            rate = self.rate.map(|it| it.0.get()),
            due_at = self.due_at(),
            error = self.error.as_ref().map(json::to_vec),
        )
    }
}
