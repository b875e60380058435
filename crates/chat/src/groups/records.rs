//! What a group keeps of each message: enough to know a repeat, and who has a copy.

use std::collections::HashMap;

use fanfare_db::sql::list;
use fanfare_db::{Error, Executor, FromRow, Result, Row, Sql, Transaction, sql};
use fanfare_model::{Fingerprint, Timestamp, UserId};

use super::locked::LockedGroup;
use crate::copies::{self, Key};

#[derive(Debug, Clone, Copy)]
pub struct Record {
    pub sent_at: Timestamp,
    /// Those who were members then have it. It is `sent_at`, unless the message was imported.
    pub members_at: Timestamp,
    /// It is removed when the message is unsent.
    pub fingerprint: Fingerprint,
}

impl FromRow for Record {
    fn from_row(row: &mut Row) -> Result<Self> {
        let (sent_at, members_at, fingerprint) = FromRow::from_row(row)?;
        Ok(Self {
            sent_at,
            members_at,
            fingerprint,
        })
    }
}

/// Each key is a group and one of its messages.
pub async fn find(db: impl Executor, keys: &[Key]) -> Result<HashMap<Key, Record>> {
    let query = copies::join_keys(keys, |wanted, id| {
        sql!(
            "SELECT place - 1, sent_at, members_at, fingerprint FROM {wanted}
             STRAIGHT_JOIN group_messages FORCE INDEX (PRIMARY) ON group_id = owner AND id = {id}",
            wanted,
            id,
        )
    });
    let with_key = |(place, record): (u64, Record)| {
        Ok((
            *keys.get(place as usize).ok_or(Error::Corrupt("a key"))?,
            record,
        ))
    };
    db.all(query).await?.into_iter().map(with_key).collect()
}

pub fn save(records: impl IntoIterator<Item = (Key, Record)>) -> Sql {
    let row = |((group, id), record): (Key, Record)| {
        (
            group,
            id,
            group.shard(),
            record.sent_at,
            record.members_at,
            record.fingerprint,
        )
    };
    list(records.into_iter().map(row)).if_any(|rows| {
        sql!(
            "INSERT INTO group_messages (group_id, id, shard, sent_at, members_at, fingerprint) VALUES {rows}
             ON DUPLICATE KEY UPDATE fingerprint = VALUES(fingerprint)",
            rows,
        )
    })
}

/// Those who were members at a time, whether or not they still are.
pub async fn members_at(
    transaction: &mut Transaction,
    group: &LockedGroup,
    at: Timestamp,
) -> Result<Vec<UserId>> {
    let former = sql!(
        "SELECT user_id FROM former_members FORCE INDEX (PRIMARY)
         WHERE group_id = {id} AND left_at >= {at} AND joined_at <= {at}",
        at,
        id = group.id,
    );
    let mut users: Vec<UserId> = transaction.all(former).await?;
    let present = group.members.iter().filter(|member| member.joined_at <= at);
    users.extend(present.map(|member| member.user));
    Ok(users)
}
