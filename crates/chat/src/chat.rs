//! What a process needs to send messages, whoever they are for.

use std::sync::Arc;

use fanfare_db::ShardMap;
use fanfare_model::messaging::{AccountState, NewMessage};
use fanfare_model::{Timestamp, UserId};
use fanfare_shard::{Hints, Previews, group_ids};

use crate::Result;
use crate::groups::Groups;
use crate::pairs::Pairs;
use crate::recipients::Recipients;
use crate::requests::{RequestLimit, Requests};

pub struct Chat {
    pub groups: Arc<Groups>,
    pairs: Pairs,
    pub(crate) recipients: Arc<Recipients>,
    pub(crate) requests: Requests,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Addressee {
    User,
    Group,
}

impl Chat {
    /// Opens up to `connections` to each server for pairs, and half as many for groups.
    pub fn new(
        map: &ShardMap,
        connections: u16,
        previews: Previews,
        limit: RequestLimit,
        hints: &Hints,
    ) -> Self {
        let cluster = map.pools("chat", connections);
        let recipients = Arc::new(Recipients::new(&cluster));
        let requests = Requests {
            cluster: cluster.clone(),
            hints: hints.clone(),
            limit,
        };
        let groups = Groups::new(
            map,
            connections / 2,
            recipients.clone(),
            requests.clone(),
            previews,
        );
        Self {
            groups: Arc::new(groups),
            pairs: Pairs::new(
                cluster,
                connections,
                recipients.clone(),
                requests.clone(),
                previews,
                hints,
            ),
            recipients,
            requests,
        }
    }

    /// Concurrent calls share a statement.
    pub async fn state_of(&self, user: UserId) -> Result<AccountState> {
        Ok(self.recipients.read(user, user).await?.state)
    }

    /// Refuses a group as the sender.
    pub async fn addressee(&self, message: &NewMessage) -> Result<Addressee> {
        let is_group = |id| self.recipients.is_group(id);
        match tokio::try_join!(
            is_group(message.content.sender_id),
            is_group(message.recipient)
        )? {
            (true, _) => Err(group_ids::is_no_user("sender_id").into()),
            (false, true) => Ok(Addressee::Group),
            (false, false) => Ok(Addressee::User),
        }
    }

    /// Returns the time when the message was first accepted.
    pub async fn send(
        &self,
        message: &NewMessage,
        to: Addressee,
        queued_at: Option<Timestamp>,
    ) -> Result<Timestamp> {
        match to {
            Addressee::User => self.pairs.send(message, queued_at).await,
            Addressee::Group => Box::pin(self.groups.send(message, queued_at)).await,
        }
    }

    /// Finishes the messages between two users that are in their sender's inbox only.
    pub async fn sweep(&self) -> Result<()> {
        self.pairs.sweep().await
    }
}
