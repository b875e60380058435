//! A group's part in an import: it says who gets each old message.

use std::collections::HashMap;
use std::sync::Arc;

use fanfare_db::{Result, retry};
use fanfare_model::{Fingerprint, MessageId, Timestamp, UserId};
use fanfare_shard::UserTransaction;
use itertools::Itertools;

use super::handle::Groups;
use super::locked::LockedGroup;
use super::records::{self, Record};
use crate::copies::{self, Key, MessageCopy};
use crate::fan_out::ShardSet;

#[derive(Clone)]
pub struct OldGroupMessage {
    pub sent_at: Timestamp,
    pub members: Arc<[UserId]>,
}

impl Groups {
    /// Notes messages for those who are members now. One that was imported before keeps its time and its
    /// members, and one that was sent live or has been unsent is left out.
    pub async fn note_history(
        &self,
        group: UserId,
        messages: &[(MessageId, Timestamp, Fingerprint)],
    ) -> Result<HashMap<MessageId, OldGroupMessage>> {
        retry(|| async {
            let mut transaction = UserTransaction::begin(self.home(group)).await?;
            let Some(mut locked) = LockedGroup::one(&mut transaction, group).await? else {
                return transaction.rollback().await.map(|()| HashMap::new());
            };
            let keys = messages.iter().map(|&(id, ..)| (group, id)).collect_vec();
            let known = records::find(&mut transaction, &keys).await?;
            let now = locked.tick();
            let mut members_at = HashMap::<Timestamp, Arc<[UserId]>>::new();
            let mut new = Vec::new();
            let mut noted = HashMap::new();
            for &(id, sent_at, fingerprint) in messages {
                let record = match known.get(&(group, id)) {
                    Some(known)
                        if known.members_at == known.sent_at
                            || known.fingerprint == Fingerprint::REMOVED =>
                    {
                        continue;
                    }
                    Some(&known) => known,
                    None => {
                        let record = Record {
                            sent_at,
                            members_at: now,
                            fingerprint,
                        };
                        new.push(((group, id), record));
                        record
                    }
                };
                let members = match members_at.get(&record.members_at) {
                    Some(members) => members.clone(),
                    None => records::members_at(&mut transaction, &locked, record.members_at)
                        .await?
                        .into(),
                };
                members_at.insert(record.members_at, members.clone());
                noted.insert(
                    id,
                    OldGroupMessage {
                        sent_at: record.sent_at,
                        members,
                    },
                );
            }
            transaction.write(records::save(new));
            transaction.write(LockedGroup::save([&locked].into_iter()));
            transaction.commit().await.map(|()| noted)
        })
        .await
    }

    /// Takes the senders' copies of imported messages. An unsend of one may have passed a member before their copy came.
    pub async fn repeat_unsends(&self, group: UserId, keys: Vec<Key>) -> Result<()> {
        let mut unsent = Vec::new();
        for (pool, keys) in self.cluster.by_server(keys, |(user, _)| user.shard()) {
            let copies = copies::by_keys(&pool, &keys).await?;
            unsent.extend(copies.into_iter().filter(MessageCopy::is_unsent));
        }
        self.follow(group, unsent, ShardSet::default()).await
    }

    /// Those of these ids that the group has had.
    pub async fn known_messages(
        &self,
        group: UserId,
        ids: Vec<MessageId>,
    ) -> Result<Vec<MessageId>> {
        let keys = ids.into_iter().map(|id| (group, id)).collect_vec();
        let found = records::find(self.home(group), &keys).await?;
        Ok(found.into_keys().map(|(_, id)| id).collect())
    }
}
