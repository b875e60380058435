//! Making a group.

use fanfare_db::{Executor, retry_races, sql};
use fanfare_model::messaging::{GroupRequest, Role};
use fanfare_model::{Fingerprint, IdempotencyKey, Timestamp, UserId};
use fanfare_shard::{Account, UserTransaction, group_ids};
use futures::{StreamExt, TryStreamExt, stream};

use super::handle::Groups;
use super::locked::LockedGroup;
use super::managing;
use super::member::Member;
use super::membership::Changing;
use super::reads::Group;
use crate::{Error, Result};

const CHECKED_AT_ONCE: usize = 32;

/// A group as it was when it was made.
pub struct Created {
    pub group: Group,
    /// Those whom the owner may not write to.
    pub not_added: Vec<UserId>,
}

impl Groups {
    pub async fn create(
        &self,
        request: &GroupRequest,
        key: Option<&IdempotencyKey>,
    ) -> Result<Created> {
        let (owner, details, mut invited) =
            (request.owner_id, request.details()?, request.invited()?);
        if self.exists(owner).await? {
            return Err(group_ids::is_no_user("owner_id").into());
        }
        let id = match key {
            Some(key) => self.id_for(key, request).await?,
            None => UserId::for_a_new_group(),
        };
        let mut members = self.founders(id).await?;
        if members.is_empty() {
            self.check_sender(owner).await?;
            let mut users = vec![owner];
            users.extend(self.welcome(id, owner, invited.clone()).await?);
            let mut changing = Changing::new(
                LockedGroup::new(id, Timestamp::now()),
                Some(details.clone()),
                Some(owner),
            );
            changing.found(&users);
            self.store_new(&changing).await?;
            self.tell_members(&changing).await?;
            members = self.founders(id).await?;
        }
        self.take_out_if_erased(id, members.iter().map(|member| member.user).collect())
            .await?;
        invited.retain(|&user| members.iter().all(|member| member.user != user));
        Ok(Created {
            group: Group {
                id,
                details,
                members,
            },
            not_added: invited,
        })
    }

    /// The id is random and is stored. If it followed from the key, a caller could search for one that gives a user's id.
    async fn id_for(&self, key: &IdempotencyKey, request: &GroupRequest) -> Result<UserId> {
        let (owner, digest, fingerprint) = (
            request.owner_id,
            Fingerprint::of(key),
            Fingerprint::of(request),
        );
        let mut transaction = UserTransaction::begin(self.home(owner)).await?;
        let statements = sql!(
            "INSERT INTO group_keys (user_id, digest, fingerprint, group_id, at) VALUES {row}
             ON DUPLICATE KEY UPDATE at = at;
             SELECT group_id, fingerprint FROM group_keys WHERE user_id = {owner} AND digest = {digest}",
            owner,
            digest,
            row = (owner, digest, fingerprint, UserId::for_a_new_group(), Timestamp::now()),
        );
        let (id, first): (UserId, Fingerprint) = transaction.one(statements).await?;
        // This comes after the insert, so an erasure that it misses finds the row and removes it.
        if Account::of(&mut transaction, owner).await?.is_erased {
            transaction.rollback().await?;
        } else {
            transaction.commit().await?;
        }
        if first == fingerprint {
            Ok(id)
        } else {
            Err(IdempotencyKey::conflict().into())
        }
    }

    /// Those whom the owner may add, in the same order.
    async fn welcome(
        &self,
        group: UserId,
        owner: UserId,
        invited: Vec<UserId>,
    ) -> Result<Vec<UserId>> {
        let check = |user| async move {
            match self.admit(group, Some(owner), user).await {
                Ok(()) => Ok(Some(user)),
                Err(Error::Refused(_) | Error::Invalid(_)) => Ok(None),
                Err(error) => Err(error),
            }
        };
        let checked = stream::iter(invited).map(check).buffered(CHECKED_AT_ONCE);
        Ok(checked
            .try_collect::<Vec<_>>()
            .await?
            .into_iter()
            .flatten()
            .collect())
    }

    /// Changes nothing if a repeat of the request has got there first.
    async fn store_new(&self, changing: &Changing) -> fanfare_db::Result<()> {
        let LockedGroup { id, last_at, .. } = changing.group;
        retry_races(|| async {
            let mut transaction = UserTransaction::begin(self.home(id)).await?;
            let insert = sql!(
                "INSERT INTO chat_groups (id, created_at, last_at) VALUES {row} ON DUPLICATE KEY UPDATE id = id",
                row = (id, last_at, last_at),
            );
            if transaction.execute(insert).await? > 0 {
                transaction.write(managing::save(&[], changing));
            }
            transaction.commit().await
        })
        .await
    }

    /// Its members as they were when it was made, or none if it has not been.
    async fn founders(&self, id: UserId) -> fanfare_db::Result<Vec<Member>> {
        let query = sql!(
            "SELECT user_id, {member}, joined_at FROM (
                SELECT user_id, joined_at FROM group_members WHERE group_id = {id}
                UNION ALL SELECT user_id, joined_at FROM former_members WHERE group_id = {id}) ever
             JOIN chat_groups ON id = {id} AND joined_at <= created_at ORDER BY joined_at",
            id,
            member = Role::Member,
        );
        let mut members: Vec<Member> = self.home(id).all(query).await?;
        if let Some(first) = members.first_mut() {
            first.role = Role::Owner;
        }
        Ok(members)
    }
}
