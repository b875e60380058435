//! Choosing from whom to take messages.

use fanfare_db::sql::list;
use fanfare_db::{Executor, retry, sql};
use fanfare_model::UserId;
use fanfare_model::messaging::{MessagesFrom, Refusal};
use fanfare_relations::preferences;
use fanfare_shard::UserTransaction;
use fanfare_shard::conversation::Conversation;
use fanfare_shard::log::Settings;

use crate::{Inbox, Result};

const ACCEPTED_AT_ONCE: usize = 2000;

impl Inbox {
    pub async fn preference(&self, user: UserId) -> Result<MessagesFrom> {
        Ok(preferences::of(self.home(user), user).await?)
    }

    /// The conversations that the user has by then count as accepted.
    pub async fn set_preference(&self, user: UserId, wanted: MessagesFrom) -> Result<()> {
        let begins = wanted != MessagesFrom::Everyone
            && self.preference(user).await? == MessagesFrom::Everyone;
        if begins {
            self.accept_all(user).await?;
        }
        let is_stored = retry(|| async {
            // Under the clock, so that each message of the user's is either in their log or knows of this.
            let transaction = UserTransaction::begin(self.home(user)).await?;
            let mut transaction = transaction.take_clock_of(user).await?;
            let is_erased = transaction.accounts().of(user).is_erased;
            if !is_erased {
                transaction.write(preferences::save(user, wanted));
            }
            transaction.commit().await.map(|()| !is_erased)
        });
        if !is_stored.await? {
            return Err(fanfare_chat::Error::from(Refusal::SenderClosed).into());
        }
        // Once more, for those that began meanwhile.
        if begins {
            self.accept_all(user).await
        } else {
            Ok(())
        }
    }

    /// Leaves the requests as they are.
    async fn accept_all(&self, user: UserId) -> Result<()> {
        self.fold(user).await?;
        let mut after = None;
        loop {
            let next = sql!(
                "SELECT peer_id FROM conversations FORCE INDEX (PRIMARY)
                 WHERE user_id = {user} {after} AND NOT is_accepted ORDER BY peer_id LIMIT {ACCEPTED_AT_ONCE}",
                user,
                ACCEPTED_AT_ONCE,
                after = list(after).if_any(|peer| sql!("AND peer_id > {peer}", peer)),
            );
            let peers: Vec<UserId> = self.home(user).all(next).await?;
            let Some(&last) = peers.last() else {
                return Ok(());
            };
            let accept = sql!(
                "UPDATE conversations FORCE INDEX (PRIMARY) SET is_accepted = TRUE
                 WHERE user_id = {user} AND peer_id IN ({peers}) AND NOT {is_request}",
                user,
                peers = list(&peers),
                is_request = Conversation::has_setting(Settings::REQUESTS),
            );
            retry(|| async {
                let mut transaction = UserTransaction::begin(self.home(user)).await?;
                transaction.lock_view(user).await?;
                transaction.write(accept.clone());
                transaction.commit().await
            })
            .await?;
            after = Some(last);
        }
    }
}
