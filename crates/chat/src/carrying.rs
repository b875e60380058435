//! Bringing recipients' copies up to what their senders' copies have become.

use std::collections::HashMap;

use fanfare_db::sql::list;
use fanfare_db::{
    Cluster, Executor, FromRow, Pool, Result, Row, Sql, delete_by_key, retry_races, sql,
};
use fanfare_model::messaging::{Notification, NotificationKind};
use fanfare_model::{Shard, Timestamp};
use fanfare_shard::erased::CutOffs;
use fanfare_shard::log::{Entry, Kind};
use fanfare_shard::{Hints, ReadMarks, UserTransaction, group_ids};
use itertools::Itertools;

use crate::copies::{self, Key, MessageCopy, Stored, UNSENT};
use crate::fan_out::ShardSet;
use crate::groups::Groups;
use crate::outbox::{self, HalfDelivered};
use crate::tombstones;

/// Keeps a batch of the largest messages well within `max_allowed_packet`.
const CHANGES_AT_ONCE: usize = 50;
/// These have no content, and with so many each shard gets a batch worth a commit.
const UNSENDS_AT_ONCE: usize = 2000;

/// A row of `chat_changes`.
struct Change {
    /// The sender's copy as it became.
    sent: MessageCopy,
    /// The recipient may have no copy yet.
    is_first: bool,
}

impl FromRow for Change {
    fn from_row(row: &mut Row) -> Result<Self> {
        Ok(Self {
            sent: MessageCopy::from_row(row)?,
            is_first: row.take()?,
        })
    }
}

/// What a change does to the recipient's copy.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Action {
    Nothing,
    Edit,
    Unsend,
    /// The message arrives as it is now, since the original never did.
    Deliver,
    /// A tombstone keeps out the original, which may still be on its way.
    KeepOut,
}

/// `is_erased` says that the recipient is not to get this message.
fn decide(revision: u32, is_first: bool, stored: Option<Stored>, is_erased: bool) -> Action {
    match stored {
        // A deleted copy stays deleted.
        Some(stored) if stored.is_tombstone || stored.revision >= revision => Action::Nothing,
        Some(_) if revision == UNSENT => Action::Unsend,
        Some(_) => Action::Edit,
        None if is_erased => Action::Nothing,
        None if revision == UNSENT => Action::KeepOut,
        None if is_first => Action::Deliver,
        // Retention has taken it.
        None => Action::Nothing,
    }
}

/// Carries the changes that wait on one server.
pub struct Carrier<'a> {
    pub cluster: &'a Cluster,
    pub hints: &'a Hints,
    pub groups: &'a Groups,
    pub from: &'a Pool,
    /// A change in a group counts as carried only once its members on these shards have it.
    pub needed: ShardSet,
}

impl Carrier<'_> {
    pub async fn carry(&self, changes: Sql) -> Result<()> {
        self.carry_in_pages(changes, CHANGES_AT_ONCE).await
    }

    pub async fn carry_unsends(&self, changes: Sql) -> Result<()> {
        let unsends = sql!("{changes} AND revision = {UNSENT}", changes, UNSENT);
        self.carry_in_pages(unsends, UNSENDS_AT_ONCE).await
    }

    /// Goes past those that fail, so that one recipient's shard holds up no other's.
    async fn carry_in_pages(&self, which: Sql, limit: usize) -> Result<()> {
        let mut after = Sql::default();
        let mut outcome = Ok(());
        loop {
            let next = sql!(
                "SELECT user_id, id, peer_id, sent_at, fingerprint, NULL, content, revision, is_first
                 FROM chat_changes WHERE {which} {after}
                 ORDER BY user_id, id, revision LIMIT {limit}",
                which, after, limit,
            );
            let changes: Vec<Change> = self.from.all(next).await?;
            let last = changes
                .get(limit - 1)
                .map(|Change { sent, .. }| (sent.user, sent.id, sent.revision));
            let by_shard = changes
                .into_iter()
                .into_group_map_by(|change| change.sent.peer.shard());
            for (shard, changes) in by_shard {
                outcome = outcome.and(self.carry_to(shard, &changes).await);
            }
            let Some(last) = last else { return outcome };
            after = sql!("AND (user_id, id, revision) > {last}", last);
        }
    }

    async fn carry_to(&self, shard: Shard, changes: &[Change]) -> Result<()> {
        let peers = changes.iter().map(|change| change.sent.peer);
        let groups = group_ids::among(self.cluster, peers.collect_vec()).await?;
        let (to_groups, to_users): (Vec<_>, Vec<_>) = changes
            .iter()
            .partition(|change| groups.contains(&change.sent.peer));
        if !to_users.is_empty() {
            retry_races(|| self.apply(shard, &to_users)).await?;
        }
        for (group, changes) in to_groups
            .into_iter()
            .into_group_map_by(|change| change.sent.peer)
        {
            let sent = changes.into_iter().map(|change| change.sent.clone());
            self.groups
                .follow(group, sent.collect(), self.needed)
                .await?;
        }
        let sent = || changes.iter().map(|change| &change.sent);
        let keys = list(sent().map(|copy| (copy.user, copy.id, copy.revision)));
        let mut transaction = UserTransaction::begin(self.from).await?;
        transaction.write(outbox::delete(sent().map(HalfDelivered::of)));
        transaction.write(delete_by_key(
            sql!("chat_changes"),
            sql!("(user_id, id, revision) IN ({keys})", keys),
        ));
        transaction.commit().await
    }

    async fn apply(&self, shard: Shard, changes: &[&Change]) -> Result<()> {
        let latest = changes.iter().rev().unique_by(|change| change.sent.key());
        let latest = latest
            .filter_map(|change| Some((change.sent.received()?, change.is_first)))
            .collect_vec();
        let users = latest
            .iter()
            .map(|(copy, _)| copy.user)
            .unique()
            .collect_vec();

        let mut transaction = UserTransaction::begin(self.cluster.shard(shard)).await?;
        let lock = Stored::lock(latest.iter().map(|(copy, _)| copy.key()));
        let stored = HashMap::<Key, Stored>::from_iter(transaction.all(lock).await?);
        let mut transaction = transaction.take_clock(shard, &users).await?;
        let cut_offs = CutOffs::read(&mut transaction, users).await?;

        let overtaking = latest
            .iter()
            .filter(|(_, is_first)| *is_first)
            .map(|(copy, _)| (copy.user, copy.peer));
        let read_marks = ReadMarks::read(&mut transaction, overtaking.collect()).await?;

        let now = Timestamp::now();
        let mut unsent = Vec::new();
        let mut rows = Vec::new();
        for (copy, is_first) in &latest {
            let is_erased = cut_offs.cover(copy.user, copy.sent_at)
                || transaction.accounts().of(copy.user).is_erased;
            let action = decide(
                copy.revision,
                *is_first,
                stored.get(&copy.key()).copied(),
                is_erased,
            );
            match action {
                Action::Nothing => continue,
                Action::Edit => transaction.write(copies::replace_content(
                    &[copy.user],
                    copy.id,
                    &copy.content,
                    copy.revision,
                )),
                Action::Unsend => unsent.push(copy.key()),
                Action::Deliver | Action::KeepOut => transaction.write(copies::insert([copy])),
            }
            let entry = match action {
                Action::Deliver => read_marks.date_as_unread(copy.user, copy.entry(Kind::Received)),
                Action::Edit => Entry::new(Kind::Edit, copy.id, copy.peer, now),
                _ => Entry::new(Kind::Recall, copy.id, copy.peer, now),
            };
            rows.push((copy.user, entry));
        }
        transaction.write(list(unsent).if_any(|keys| {
            tombstones::empty_rows(sql!("(user_id, id) IN ({keys})", keys), false, UNSENT)
        }));
        transaction.send_hints(
            self.hints,
            rows.iter().map(|&(user, entry)| {
                let kind = if entry.kind == Kind::Recall {
                    NotificationKind::Recall
                } else {
                    NotificationKind::Edit
                };
                Notification::new(kind, vec![user], entry.id, entry.peer)
            }),
        );
        transaction.append(rows)?;
        transaction.commit().await
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_highest_revision_wins_and_nothing_brings_a_copy_back() {
        let stored = |revision| {
            Some(Stored {
                revision,
                is_tombstone: false,
            })
        };
        assert_eq!(decide(2, false, stored(1), false), Action::Edit);
        assert_eq!(decide(2, false, stored(2), false), Action::Nothing);
        assert_eq!(decide(UNSENT, false, stored(2), false), Action::Unsend);
        let deleted = Some(Stored {
            revision: 0,
            is_tombstone: true,
        });
        assert_eq!(decide(1, true, deleted, false), Action::Nothing);
    }

    #[test]
    fn a_change_that_overtakes_its_message_stands_in_for_it() {
        assert_eq!(decide(1, true, None, false), Action::Deliver);
        assert_eq!(decide(UNSENT, true, None, false), Action::KeepOut);
        assert_eq!(decide(1, false, None, false), Action::Nothing);
        assert_eq!(decide(1, true, None, true), Action::Nothing);
    }
}
