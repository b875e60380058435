//! A group whose lock is held, and the events that are added to it meanwhile.

use std::collections::HashMap;
use std::time::Duration;

use fanfare_db::sql::list;
use fanfare_db::{Executor, FromRow, Result, Row, Sql, Transaction, sql};
use fanfare_model::{Timestamp, UserId};

use super::member::Member;
use crate::fan_out::{Event, outbox};

/// With so many events still on their way, a group takes only those that remove something.
pub const MAX_BACKLOG: usize = 1000;

#[derive(Debug, Clone)]
pub struct LockedGroup {
    pub id: UserId,
    /// In the order in which they joined. A group that has ended has none.
    pub members: Vec<Member>,
    pub last_at: Timestamp,
    backlog: usize,
    pub events: Vec<(Timestamp, Event)>,
}

impl LockedGroup {
    pub fn new(id: UserId, last_at: Timestamp) -> Self {
        Self {
            id,
            members: Vec::new(),
            last_at,
            backlog: 0,
            events: Vec::new(),
        }
    }

    /// Waits for the lock.
    pub async fn one(transaction: &mut Transaction, id: UserId) -> Result<Option<Self>> {
        Ok(Self::each(transaction, &[id], true).await?.remove(&id))
    }

    /// Leaves out those that do not exist, and unless it `waits`, those that another transaction holds.
    pub async fn each(
        transaction: &mut Transaction,
        ids: &[UserId],
        waits: bool,
    ) -> Result<HashMap<UserId, Self>> {
        // Each statement has a snapshot of its own, so the later ones see what the last holder left.
        let statements = sql!(
            "SELECT 0, id, last_at FROM chat_groups FORCE INDEX (PRIMARY) WHERE id IN ({ids}) FOR UPDATE {skip};
             SELECT 1, group_id, user_id, role, joined_at FROM group_members FORCE INDEX (PRIMARY)
             WHERE group_id IN ({ids});
             SELECT 2, source_id, COUNT(*) FROM event_outbox FORCE INDEX (PRIMARY)
             WHERE source_id IN ({ids}) GROUP BY source_id",
            ids = list(ids),
            skip = if waits { Sql::default() } else { sql!("SKIP LOCKED") },
        );
        let mut groups = HashMap::<UserId, Self>::new();
        for Found(id, fact) in transaction.all(statements).await? {
            match (fact, groups.get_mut(&id)) {
                (Fact::LastAt(last_at), _) => drop(groups.insert(id, Self::new(id, last_at))),
                (Fact::Member(member), Some(group)) => group.members.push(member),
                (Fact::Backlog(events), Some(group)) => group.backlog = events as usize,
                (_, None) => {}
            }
        }
        for group in groups.values_mut() {
            group
                .members
                .sort_unstable_by_key(|member| member.joined_at);
        }
        Ok(groups)
    }

    pub fn member(&self, user: UserId) -> Option<Member> {
        self.members
            .iter()
            .copied()
            .find(|member| member.user == user)
    }

    pub fn users(&self) -> Vec<UserId> {
        self.members.iter().map(|member| member.user).collect()
    }

    pub fn is_behind(&self) -> bool {
        self.backlog + self.events.len() >= MAX_BACKLOG
    }

    /// A time for what happens next, which is later than all before it whatever the clocks say.
    ///
    /// Times serve as the group's numbers, since unlike a count they do not go back with a restore.
    pub fn tick(&mut self) -> Timestamp {
        self.last_at = Timestamp::now().max(self.last_at + Duration::from_micros(1));
        self.last_at
    }

    /// Saves their times and their new events.
    pub fn save<'a>(groups: impl Iterator<Item = &'a Self> + Clone) -> Sql {
        let times = list(
            groups
                .clone()
                .map(|group| (group.id, group.last_at, group.last_at)),
        );
        let times = times.if_any(|rows| {
            sql!(
                "INSERT INTO chat_groups (id, created_at, last_at) VALUES {rows}
                 ON DUPLICATE KEY UPDATE last_at = VALUES(last_at)",
                rows,
            )
        });
        let events = groups.flat_map(|group| {
            group
                .events
                .iter()
                .map(|(at, event)| ((group.id, *at), event))
        });
        Sql::from_iter([times, outbox::insert(events)])
    }
}

struct Found(UserId, Fact);

enum Fact {
    LastAt(Timestamp),
    Member(Member),
    Backlog(u64),
}

impl FromRow for Found {
    fn from_row(row: &mut Row) -> Result<Self> {
        let (statement, group): (u8, _) = FromRow::from_row(row)?;
        let fact = match statement {
            0 => Fact::LastAt(row.take()?),
            1 => Fact::Member(Member::from_row(row)?),
            _ => Fact::Backlog(row.take()?),
        };
        Ok(Self(group, fact))
    }
}
