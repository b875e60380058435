//! Reading groups and their members.

use fanfare_db::sql::list;
use fanfare_db::{Executor, FromRow, Sql, from_json, is_on_shards, sql};
use fanfare_model::messaging::{GroupDetails, Refusal, Role};
use fanfare_model::{Shard, UserId};
use futures::future::try_join_all;
use itertools::Itertools;

use super::handle::Groups;
use super::locked::MAX_BACKLOG;
use super::member::Member;
use crate::{Error, Result};

pub struct Group {
    pub id: UserId,
    pub details: GroupDetails,
    /// In the order in which they joined.
    pub members: Vec<Member>,
}

#[derive(Clone, Copy)]
pub struct Membership {
    pub group: UserId,
    pub role: Role,
}

impl Groups {
    pub async fn get(&self, id: UserId) -> Result<Group> {
        let query = sql!(
            "SELECT IF(role = {owner}, details, NULL), user_id, role, joined_at
             FROM chat_groups JOIN group_members ON group_id = id WHERE id = {id} ORDER BY joined_at",
            id,
            owner = Role::Owner,
        );
        let rows: Vec<(Option<Vec<u8>>, Member)> = self.home(id).all(query).await?;
        let details = rows.iter().find_map(|(details, _)| details.as_deref());
        Ok(Group {
            id,
            details: from_json(details.ok_or(Error::NoSuchGroup)?)?,
            members: rows.iter().map(|&(_, member)| member).collect(),
        })
    }

    pub async fn role_of(&self, group: UserId, user: UserId) -> fanfare_db::Result<Option<Role>> {
        let query = sql!(
            "SELECT role FROM group_members WHERE group_id = {group} AND user_id = {user}",
            group,
            user
        );
        self.home(group).optional(query).await
    }

    pub(crate) async fn check_member(&self, group: UserId, user: UserId) -> Result<()> {
        self.role_of(group, user)
            .await?
            .map(drop)
            .ok_or(Refusal::NotMember.into())
    }

    /// For an edit, which cannot be refused once its sender's copy has it.
    pub(crate) async fn check_backlog(&self, group: UserId) -> Result<()> {
        let query = sql!(
            "SELECT COUNT(*) FROM event_outbox WHERE source_id = {group}",
            group
        );
        if self.home(group).one::<u64>(query).await? >= MAX_BACKLOG as u64 {
            return Err(Error::GroupBehind);
        }
        Ok(())
    }

    /// By id. It asks every server, since a group is on the shard of its own id.
    pub async fn of_user(
        &self,
        user: UserId,
        after: Option<UserId>,
        limit: usize,
    ) -> fanfare_db::Result<Vec<Membership>> {
        let found = self.on_every_server(
            sql!("group_id, role FROM group_members"),
            user,
            after,
            limit,
        );
        let found = found.await?.into_iter();
        Ok(found
            .map(|(group, role)| Membership { group, role })
            .collect())
    }

    /// `source` has a table's group and one more column, and its name.
    pub(super) async fn on_every_server<T: FromRow>(
        &self,
        source: Sql,
        user: UserId,
        after: Option<UserId>,
        limit: usize,
    ) -> fanfare_db::Result<Vec<(UserId, T)>> {
        let servers = self.cluster.by_server(Shard::inboxes(), |shard| *shard);
        let pages = servers.iter().map(|(pool, shards)| {
            pool.all::<(UserId, T)>(sql!(
                "SELECT DISTINCT {source} FORCE INDEX (by_user)
                 WHERE user_id = {user} {after} AND {is_here}
                 ORDER BY group_id LIMIT {limit}",
                source,
                user,
                limit,
                after = list(after).if_any(|last| sql!("AND group_id > {last}", last)),
                is_here = is_on_shards(sql!("group_id"), shards),
            ))
        });
        let found = try_join_all(pages.collect_vec())
            .await?
            .into_iter()
            .flatten();
        Ok(found
            .sorted_by_key(|&(group, _)| group)
            .take(limit)
            .collect())
    }
}
