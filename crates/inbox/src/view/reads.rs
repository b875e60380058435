//! Reading a view, and moving its read marks.

use fanfare_broadcast_store::reads::{self, Interest};
use fanfare_db::{Executor, Pool, Result, retry};
use fanfare_model::messaging::{Notification, NotificationKind};
use fanfare_model::{BroadcastId, MessageId, Timestamp, UserId};
use fanfare_shard::conversation::{Conversation, Key, Totals};
use fanfare_shard::log::{self, Detail, Entry, Kind, LogReader};
use fanfare_shard::{Hints, UserTransaction};

use super::{Filter, Folds, ViewState, edit, history, listing};

/// Those of the messages that are in the user's view as it stands.
pub async fn already_folded(
    reader: &LogReader,
    user: UserId,
    ids: &[MessageId],
) -> Result<Vec<Entry>> {
    history::find(reader.cluster().shard(user.shard()), user, ids).await
}

/// One user's view, brought up to date.
pub struct View<'a> {
    pool: &'a Pool,
    user: UserId,
    totals: Totals,
}

impl<'a> View<'a> {
    /// `recalling` are broadcasts that are withdrawn, though their recall rows may not have come.
    pub async fn open(
        reader: &'a LogReader,
        folds: &Folds,
        user: UserId,
        state: ViewState,
        recalling: &[MessageId],
    ) -> Result<Self> {
        let totals = folds.catch_up(reader, user, state, recalling).await?;
        Ok(Self {
            pool: reader.cluster().shard(user.shard()),
            user,
            totals,
        })
    }

    pub fn totals(&self) -> Totals {
        self.totals
    }

    /// Conversations that have a message, latest first, except those with `without`.
    pub async fn conversations(
        &self,
        before: Option<Key>,
        without: &[UserId],
        filter: Filter,
        limit: usize,
    ) -> Result<Vec<Conversation>> {
        self.pool
            .all(filter.select_page(self.user, self.totals, before, without, limit))
            .await
    }

    /// Those that have no message too, by peer.
    pub async fn conversations_by_peer(
        &self,
        after: Option<UserId>,
        limit: usize,
    ) -> Result<Vec<Conversation>> {
        self.pool
            .all(listing::select_by_peer(self.user, after, limit))
            .await
    }

    /// The last chat message from the peer that a mark covers.
    pub async fn last_received(&self, peer: UserId, mark: Key) -> Result<Option<Entry>> {
        history::last_received(self.pool, self.user, peer, mark).await
    }

    /// One for each peer, which is empty if nothing has passed between the two.
    pub async fn conversations_with(&self, peers: &[UserId]) -> Result<Vec<Conversation>> {
        let pairs = peers.iter().map(|&peer| (self.user, peer)).collect();
        Ok(Conversation::load(self.pool, pairs)
            .await?
            .into_values()
            .collect())
    }

    /// Newest first.
    pub async fn history(
        &self,
        peer: UserId,
        before: Option<Key>,
        limit: usize,
    ) -> Result<Vec<Entry>> {
        history::page(self.pool, self.user, peer, before, limit).await
    }

    /// With every peer, by peer and then oldest first.
    pub async fn all_after(&self, last: Option<Entry>, limit: usize) -> Result<Vec<Entry>> {
        history::all_after(self.pool, self.user, last, limit).await
    }

    pub async fn messages(&self, ids: &[MessageId]) -> Result<Vec<Entry>> {
        history::find(self.pool, self.user, ids).await
    }

    pub async fn last_incoming(&self, peer: UserId) -> Result<Option<Entry>> {
        history::last_incoming(self.pool, self.user, peer).await
    }

    pub async fn click(&self, message: Entry) -> Result<()> {
        if message.kind != Kind::Broadcast {
            return Ok(());
        }
        let clicked = [BroadcastId(message.id.0)];
        retry(|| async {
            let mut transaction = UserTransaction::begin(self.pool).await?;
            transaction.lock_view(self.user).await?;
            let counted =
                reads::record(&mut transaction, self.user, &clicked, Interest::Click).await?;
            transaction.write(counted);
            transaction.commit().await
        })
        .await
    }

    /// Moves the read mark forward to `mark`, and tells the user's devices through the log.
    ///
    /// `elsewhere` is how many unread messages after the mark are not in the view.
    pub async fn mark_read(
        &self,
        peer: UserId,
        mark: Key,
        elsewhere: u64,
        hints: &Hints,
    ) -> Result<()> {
        let (user, (_, id)) = (self.user, mark);
        retry(|| async {
            let mut transaction = UserTransaction::begin(self.pool).await?;
            let folded = transaction.lock_view(user).await?;
            let before = Conversation::one(&mut transaction, user, peer).await?;
            if before.read >= Some(mark) {
                return transaction.rollback().await;
            }
            let mut after = before;
            edit::move_read_mark(&mut transaction, &mut after, mark).await?;

            let mut transaction = transaction.take_clock_of(user).await?;
            if transaction.accounts().of(user).is_erased {
                return transaction.rollback().await;
            }
            // Devices get this item after whatever has arrived since the fold, so it counts that too.
            let clock = transaction.clock(user.shard())?;
            let newer: u64 = transaction
                .one(log::count_incoming(user, peer, mark, folded, &clock))
                .await?;
            let unread = (after.unread + elsewhere + newer)
                .try_into()
                .unwrap_or(u32::MAX);
            let entry = Entry {
                detail: Detail::Unread(unread),
                ..Entry::new(Kind::Read, id, peer, Timestamp::now())
            };
            transaction.write(Conversation::save([&after]));
            transaction.write(Totals::adjust([(&before, &after)]));
            transaction.append([(user, entry)])?;
            transaction.send_hints(
                hints,
                [
                    Notification::new(NotificationKind::Read, vec![user], id, peer)
                        .in_group(after.group()),
                ],
            );
            transaction.commit().await
        })
        .await
    }
}
