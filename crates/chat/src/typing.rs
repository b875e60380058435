//! Who hears that a user is typing: those whom their message would reach in the open.

use fanfare_model::messaging::{Parties, Typing};
use fanfare_model::{Timestamp, UserId};
use fanfare_relations::Recipient;
use futures::future::join_all;

use crate::{Chat, Error, Result};

impl Chat {
    /// It tells nobody, and does not fail, where a message would be refused. So it shows the typist nothing.
    pub async fn typing(&self, user: UserId, peer: UserId) -> Result<Typing> {
        let typist = self.recipients.read(user, peer).await?.state;
        let (peer_id, user_ids) = if user == peer || Parties::with_sender(typist).check().is_err() {
            (peer, Vec::new())
        } else if self.recipients.is_group(peer).await? {
            (peer, self.other_members(user, peer).await?)
        } else {
            let recipient = self.recipients.read(peer, user).await?;
            let is_welcome = recipient.with_sender(typist).check().is_ok()
                && !recipient.has_request
                && !self
                    .requests
                    .is_stranger(user, peer, recipient, None)
                    .await?;
            (user, Vec::from_iter(is_welcome.then_some(peer)))
        };
        Ok(Typing {
            user_ids,
            peer_id,
            user_id: user,
            at: Timestamp::now(),
        })
    }

    /// Leaves out those for whom the group is a request, and those whose server is away.
    async fn other_members(&self, user: UserId, group: UserId) -> Result<Vec<UserId>> {
        let members = match self.groups.get(group).await {
            Err(Error::NoSuchGroup) => return Ok(Vec::new()),
            found => found?.members,
        };
        if members.iter().all(|member| member.user != user) {
            return Ok(Vec::new());
        }
        let others = members
            .iter()
            .map(|member| member.user)
            .filter(|&member| member != user);
        let cluster = &self.requests.cluster;
        let servers = cluster.by_server(Vec::from_iter(others), |member| member.shard());
        let told = servers.into_iter().map(async |(pool, members)| {
            let pairs = members.iter().map(|&member| (member, group)).collect();
            let found = Recipient::read_each(pool, pairs).await.unwrap_or_default();
            let with_group = members.into_iter().zip(found);
            with_group.filter_map(|(member, found)| (!found.has_request).then_some(member))
        });
        Ok(join_all(told).await.into_iter().flatten().collect())
    }
}
