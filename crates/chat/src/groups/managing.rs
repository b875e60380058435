//! Changing a group's members and details.

use std::time::Duration;

use fanfare_db::sql::list;
use fanfare_db::{Executor, Sql, Transaction, delete_by_key, from_json, retry, sql};
use fanfare_fleet::journal;
use fanfare_model::journal::{Departure, MessagingEntry};
use fanfare_model::messaging::{AccountState, Parties, Refusal};
use fanfare_model::{Timestamp, UserId, json};
use fanfare_shard::{Account, AccountStates, UserTransaction, group_ids};
use metrics::counter;

use super::handle::Groups;
use super::locked::LockedGroup;
use super::member::Member;
use super::membership::{Change, Changing};
use crate::fan_out::ShardSet;
use crate::{Error, Result};

/// For so long, no user can add back someone who left by themselves.
pub(super) const LEFT_ALONE_FOR: Duration = Duration::from_hours(30 * 24);
const LEFT_AT_ONCE: usize = 20;

impl Groups {
    /// With `by`, the change is that user's and the roles apply.
    pub async fn change(&self, group: UserId, by: Option<UserId>, change: Change) -> Result<()> {
        if let Some(user) = by.filter(|&by| !matches!(change, Change::Remove(user) if user == by)) {
            self.check_sender(user).await?;
        }
        let newcomer = match change {
            Change::Put { user, .. } => self.admit_if_new(group, by, user, &change).await?,
            _ => None,
        };
        self.commit(group, by, |changing| match change {
            // They were a member a moment ago, and so have not been checked.
            Change::Put { user, .. }
                if newcomer.is_none() && changing.group.member(user).is_none() =>
            {
                Err(fanfare_db::Error::Busy.into())
            }
            _ => changing.apply(&change),
        })
        .await?;
        self.take_out_if_erased(group, Vec::from_iter(newcomer))
            .await
    }

    /// Checks a user who is not a member yet, and returns them. The group is asked first, so that its
    /// refusal leaves no request behind.
    async fn admit_if_new(
        &self,
        group: UserId,
        by: Option<UserId>,
        user: UserId,
        change: &Change,
    ) -> Result<Option<UserId>> {
        let mut transaction = UserTransaction::begin(self.home(group)).await?;
        let trial = lock(&mut transaction, group, by).await?;
        let left_by_themselves = sql!(
            "SELECT by_themselves AND left_at > {since} FROM former_members FORCE INDEX (by_user)
             WHERE user_id = {user} AND group_id = {group} ORDER BY left_at DESC LIMIT 1",
            user,
            group,
            since = Timestamp::now() - LEFT_ALONE_FOR,
        );
        let left_by_themselves = transaction.optional(left_by_themselves).await? == Some(true);
        transaction.rollback().await?;

        let mut trial = trial.ok_or(Error::NoSuchGroup)?;
        let is_member = trial.group.member(user).is_some();
        trial.apply(change)?;
        if is_member {
            Ok(None)
        } else if left_by_themselves && by.is_some() {
            Err(Error::NotAllowed(
                "this user has left the group within the last 30 days",
            ))
        } else {
            self.admit(group, by, user).await.map(|()| Some(user))
        }
    }

    /// Whoever adds someone is checked as if they wrote to them. The backend is stopped only by a closed account.
    pub(super) async fn admit(
        &self,
        group: UserId,
        by: Option<UserId>,
        user: UserId,
    ) -> Result<()> {
        if self.exists(user).await? {
            return Err(group_ids::is_no_user("user").into());
        }
        let recipient = self.recipients.read(user, by.unwrap_or(group)).await?;
        match by {
            Some(by) => {
                self.requests
                    .admit_to_group(by, user, group, recipient)
                    .await
            }
            None if recipient.state == AccountState::Closed => Err(Refusal::RecipientClosed.into()),
            None => Ok(()),
        }
    }

    pub(super) async fn check_sender(&self, user: UserId) -> Result<()> {
        Ok(Parties::with_sender(Account::of(self.home(user), user).await?.state).check()?)
    }

    /// Looks again after adding, since an erasure that began meanwhile may have passed this group.
    pub(super) async fn take_out_if_erased(&self, group: UserId, users: Vec<UserId>) -> Result<()> {
        for (pool, users) in self.cluster.by_server(users, |user| user.shard()) {
            let accounts = AccountStates::read(&pool, users.clone()).await?;
            for user in users
                .into_iter()
                .filter(|&user| accounts.of(user).is_erased)
            {
                self.take_out(group, user, None, None).await?;
                let forget = sql!(
                    "DELETE FROM former_members WHERE user_id = {user} AND group_id = {group}",
                    user,
                    group
                );
                self.home(group).execute(forget).await?;
            }
        }
        Ok(())
    }

    /// For an erasure: takes the user out of their next groups, but for those that they joined after
    /// `spared_after`. Returns where to go on from.
    pub async fn take_out_of_all(
        &self,
        user: UserId,
        spared_after: Option<Timestamp>,
        after: Option<UserId>,
    ) -> Result<Option<UserId>> {
        let page = self.of_user(user, after, LEFT_AT_ONCE).await?;
        for membership in &page {
            self.take_out(membership.group, user, None, spared_after)
                .await?;
        }
        Ok(page.get(LEFT_AT_ONCE - 1).map(|last| last.group))
    }

    /// For an erasure: brings the user's shard all that their next former groups still owe it, such as
    /// the user's own last messages. Returns where to go on from.
    pub async fn settle_former(
        &self,
        user: UserId,
        after: Option<UserId>,
    ) -> Result<Option<UserId>> {
        let former = sql!("group_id, TRUE FROM former_members");
        let page: Vec<(UserId, bool)> = self
            .on_every_server(former, user, after, LEFT_AT_ONCE)
            .await?;
        for &(group, _) in &page {
            self.pass_on_all(group, ShardSet::of(user.shard())).await?;
        }
        Ok(page.get(LEFT_AT_ONCE - 1).map(|&(group, _)| group))
    }

    /// Does again what a restore may have undone.
    pub async fn depart_again(&self, departure: Departure) -> Result<()> {
        let Departure {
            group_id: group,
            user_id,
            by,
            at,
        } = departure;
        // Nearly always there is nothing to do, and this shows it with no lock.
        let remains = sql!(
            "SELECT 1 FROM group_members WHERE group_id = {group} AND joined_at <= {at} {user} LIMIT 1",
            group,
            at,
            user = list(user_id).if_any(|user| sql!("AND user_id = {user}", user)),
        );
        match (self.home(group).optional::<u8>(remains).await?, user_id) {
            (None, _) => Ok(()),
            (Some(_), Some(user)) => self.take_out(group, user, by, Some(at)).await,
            (Some(_), None) => {
                self.commit(group, by, |changing| {
                    changing.end();
                    Ok(())
                })
                .await
            }
        }
    }

    async fn take_out(
        &self,
        group: UserId,
        user: UserId,
        by: Option<UserId>,
        spared_after: Option<Timestamp>,
    ) -> Result<()> {
        let is_due =
            move |member: &Member| spared_after.is_none_or(|time| member.joined_at <= time);
        self.commit(group, by, |changing| {
            if let Some(member) = changing.group.member(user).filter(is_due) {
                changing.take_out(member);
            }
            Ok(())
        })
        .await
    }

    async fn commit(
        &self,
        group: UserId,
        by: Option<UserId>,
        change: impl Fn(&mut Changing) -> Result<()>,
    ) -> Result<()> {
        let changed = retry(|| async {
            let mut transaction = UserTransaction::begin(self.home(group)).await?;
            let Some(mut changing) = lock(&mut transaction, group, by).await? else {
                return transaction
                    .rollback()
                    .await
                    .map(|()| Err(Error::NoSuchGroup));
            };
            let before = changing.group.members.clone();
            if let Err(refusal) = change(&mut changing) {
                return transaction.rollback().await.map(|()| Err(refusal));
            }
            transaction.write(save(&before, &changing));
            transaction.commit().await.map(|()| Ok(changing))
        });
        self.tell_members(&changed.await??).await
    }

    /// The change stands whether or not the members can be reached now.
    pub(super) async fn tell_members(&self, changed: &Changing) -> Result<()> {
        for &change in &changed.told {
            counter!("fanfare_group_changes_total", "change" => <&str>::from(change)).increment(1);
        }
        let last_event = (changed.group.id, changed.group.last_at);
        Ok(self.relay.pass_on(last_event, ShardSet::default()).await?)
    }
}

async fn lock(
    transaction: &mut Transaction,
    id: UserId,
    by: Option<UserId>,
) -> fanfare_db::Result<Option<Changing>> {
    let Some(group) = LockedGroup::one(transaction, id).await? else {
        return Ok(None);
    };
    let details: Option<Vec<u8>> = transaction
        .one(sql!("SELECT details FROM chat_groups WHERE id = {id}", id))
        .await?;
    Ok(Some(Changing::new(
        group,
        details.as_deref().map(from_json).transpose()?,
        by,
    )))
}

/// `before` are the members that are stored.
pub(super) fn save(before: &[Member], changing: &Changing) -> Sql {
    let Changing {
        group,
        details,
        by,
        departed,
        journal,
        ..
    } = changing;
    if group.events.is_empty() {
        return Sql::default();
    }
    let id = group.id;
    let mut writes = LockedGroup::save([group].into_iter());
    let details = details.as_ref().map(json::to_vec);
    writes.push(sql!(
        "UPDATE chat_groups SET details = {details} WHERE id = {id}",
        details,
        id
    ));
    writes.push(
        list(departed.iter().map(|(member, _)| member.user)).if_any(|users| {
            delete_by_key(
                sql!("group_members"),
                sql!("group_id = {id} AND user_id IN ({users})", id, users),
            )
        }),
    );
    let former = departed.iter().map(|(member, left_at)| {
        (
            id,
            left_at,
            member.user,
            id.shard(),
            member.joined_at,
            *by == Some(member.user),
        )
    });
    writes.push(list(former).if_any(|rows| {
        sql!(
            "INSERT INTO former_members (group_id, left_at, user_id, shard, joined_at, by_themselves) VALUES {rows}",
            rows,
        )
    }));
    let changed = group
        .members
        .iter()
        .filter(|member| !before.contains(member));
    writes.push(
        list(changed.map(|member| (id, member.user, member.role, member.joined_at))).if_any(
            |rows| {
                sql!(
                    "INSERT INTO group_members (group_id, user_id, role, joined_at) VALUES {rows}
             ON DUPLICATE KEY UPDATE role = VALUES(role)",
                    rows,
                )
            },
        ),
    );
    writes.push(
        journal
            .iter()
            .map(|&departure| journal::write(&MessagingEntry::Departure(departure)))
            .collect(),
    );
    writes
}
