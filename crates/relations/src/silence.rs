//! The conversations that ring no phone, for whoever sends push hints.
//!
//! A conversation's settings say the same, and change in the same commit. So unlike a
//! [`crate::Relation`], one that ends leaves no row.

use std::collections::HashSet;

use fanfare_db::sql::list;
use fanfare_db::{Executor, Result, Sql, Transaction, sql};
use fanfare_model::UserId;

use crate::by_subject::BySubject;

pub const MUTES: Silence = Silence(BySubject::new("mutes", "peer_id"));
pub const REQUESTS: Silence = Silence(BySubject::new("requests", "peer_id"));

/// One reason for silence. What it gives is pairs of a user and their peer.
#[derive(Clone, Copy)]
pub struct Silence(BySubject);

impl Silence {
    pub fn set(self, user: UserId, peer: UserId, is_silent: bool) -> Sql {
        let table = Sql::script(self.0.table);
        if is_silent {
            sql!(
                "INSERT INTO {table} (peer_id, shard, user_id) VALUES {row}
                 ON DUPLICATE KEY UPDATE shard = shard",
                table,
                row = (peer, user.shard(), user),
            )
        } else {
            sql!(
                "DELETE FROM {table} WHERE {pair}",
                table,
                pair = self.0.is_one_of([(user, peer)])
            )
        }
    }

    /// For senders that each come with sorted users of one shard.
    pub async fn among(
        self,
        transaction: &mut Transaction,
        groups: &[(UserId, &[UserId])],
    ) -> Result<HashSet<(UserId, UserId)>> {
        let rows: Vec<(UserId, UserId, bool)> =
            self.0.among(transaction, sql!("TRUE"), groups).await?;
        Ok(rows
            .into_iter()
            .map(|(sender, user, _)| (user, sender))
            .collect())
    }

    /// For all of a server's users who have one of these groups.
    pub async fn in_groups(
        self,
        transaction: &mut Transaction,
        groups: &[UserId],
    ) -> Result<HashSet<(UserId, UserId)>> {
        let query = list(groups).if_any(|groups| {
            sql!(
                "SELECT user_id, peer_id FROM {table} FORCE INDEX (PRIMARY) WHERE peer_id IN ({groups})",
                groups,
                table = Sql::script(self.0.table),
            )
        });
        Ok(transaction.all(query).await?.into_iter().collect())
    }
}
