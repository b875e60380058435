//! All that a recipient's shard has to say about a chat message, in one statement.

use fanfare_db::sql::list;
use fanfare_db::{Cluster, Error, Executor, FromRow, Pool, Result, Row, sql};
use fanfare_model::messaging::{AccountState, MessagesFrom, Parties};
use fanfare_model::{Shard, UserId};

/// A recipient, as one sender finds them.
#[derive(Debug, Clone, Copy, Default)]
pub struct Recipient {
    pub state: AccountState,
    pub blocks_sender: bool,
    pub mutes_sender: bool,
    /// Their conversation is in the folder of requests.
    pub has_request: bool,
    pub messages_from: MessagesFrom,
    /// Only known for a recipient who has set a preference.
    pub has_accepted: bool,
}

impl FromRow for Recipient {
    fn from_row(row: &mut Row) -> Result<Self> {
        Ok(Self {
            state: row.take::<Option<_>>()?.unwrap_or_default(),
            blocks_sender: row.take::<Option<_>>()?.unwrap_or_default(),
            mutes_sender: row.take()?,
            has_request: row.take()?,
            messages_from: row.take::<Option<_>>()?.unwrap_or_default(),
            has_accepted: row.take::<Option<_>>()?.unwrap_or_default(),
        })
    }
}

impl Recipient {
    pub async fn read(cluster: &Cluster, user: UserId, sender: UserId) -> Result<Self> {
        let found = Self::read_each(cluster.shard(user.shard()).clone(), vec![(user, sender)]);
        found.await?.pop().ok_or(Error::Corrupt("a recipient"))
    }

    /// For some users of one server, each with a sender.
    ///
    /// The pairs are joined as a table, since MySQL plans a long list of keys far more slowly than it reads them.
    pub async fn read_each(pool: Pool, pairs: Vec<(UserId, UserId)>) -> Result<Vec<Self>> {
        let as_json = |(user, sender): &(UserId, UserId)| sql!("[{user},{sender}]", user, sender);
        let query = sql!(
            "SELECT place - 1, account.state, blocks.active, mutes.shard IS NOT NULL,
                requests.shard IS NOT NULL, messages_from, IF(messages_from IS NULL, NULL,
                   (SELECT is_accepted FROM conversations WHERE user_id = owner AND peer_id = sender))
             FROM JSON_TABLE('[{pairs}]', '$[*]' COLUMNS (place FOR ORDINALITY,
                owner BIGINT UNSIGNED PATH '$[0]' ERROR ON ERROR,
                sender BIGINT UNSIGNED PATH '$[1]' ERROR ON ERROR)) pairs
             LEFT JOIN account_states account FORCE INDEX (PRIMARY)
                ON account.shard = {shard} AND account.user_id = owner
             LEFT JOIN blocks FORCE INDEX (PRIMARY)
                ON blocked_id = sender AND blocks.shard = {shard} AND blocks.user_id = owner
             LEFT JOIN mutes FORCE INDEX (PRIMARY)
                ON mutes.peer_id = sender AND mutes.shard = {shard} AND mutes.user_id = owner
             LEFT JOIN requests FORCE INDEX (PRIMARY)
                ON requests.peer_id = sender AND requests.shard = {shard} AND requests.user_id = owner
             LEFT JOIN preferences FORCE INDEX (PRIMARY) ON preferences.user_id = owner
             WHERE COALESCE(account.state, blocks.active, mutes.shard, requests.shard, messages_from) IS NOT NULL",
            pairs = list(pairs.iter().map(as_json)),
            shard = sql!("owner MOD {all}", all = Shard::INBOXES),
        );
        let mut recipients = vec![Self::default(); pairs.len()];
        for (place, found) in pool.all::<(u64, Self)>(query).await? {
            *recipients
                .get_mut(place as usize)
                .ok_or(Error::Corrupt("a recipient"))? = found;
        }
        Ok(recipients)
    }

    /// Whether it matters to them if the sender is a stranger.
    pub fn minds_strangers(self) -> bool {
        self.messages_from != MessagesFrom::Everyone && !self.has_accepted
    }

    pub fn with_sender(self, sender: AccountState) -> Parties {
        Parties {
            sender,
            recipient: self.state,
            is_blocked: self.blocks_sender,
            has_opted_out: false,
            is_turned_away: self.has_request && self.messages_from == MessagesFrom::Nobody,
        }
    }
}
