//! Edits of locked broadcasts, with the versions and events that follow from them.

use std::collections::HashMap;

use fanfare_audience::sets::IdSet;
use fanfare_db::sql::list;
use fanfare_db::{Cluster, Executor, Sql, Transaction, sql};
use fanfare_fleet::journal;
use fanfare_model::journal::MessagingEntry;
use fanfare_model::messaging::{Delivery, Phase, State, WrongState};
use fanfare_model::{BroadcastId, Timestamp};

use super::history::{Caller, Entries};
use super::timeline::Changes;
use super::{Broadcast, events};
use crate::{Error, Result, numbers};

pub(super) struct LockedBroadcasts {
    pub transaction: Transaction,
    records: HashMap<BroadcastId, Broadcast>,
    locked_at: Timestamp,
    pub writes: Sql,
    history: Entries,
    timeline: Changes,
}

impl LockedBroadcasts {
    pub async fn lock(cluster: &Cluster, id: BroadcastId) -> fanfare_db::Result<Self> {
        Self::lock_all(cluster, &[id]).await
    }

    pub async fn lock_all(cluster: &Cluster, ids: &[BroadcastId]) -> fanfare_db::Result<Self> {
        Self::begin(cluster, sql!("id IN ({ids}) FOR UPDATE", ids = list(ids))).await
    }

    /// Leaves out those that another process holds, so that the rest do not wait for it.
    pub async fn lock_unheld(
        cluster: &Cluster,
        ids: impl IntoIterator<Item = BroadcastId>,
    ) -> fanfare_db::Result<Self> {
        Self::begin(
            cluster,
            sql!("id IN ({ids}) FOR UPDATE SKIP LOCKED", ids = list(ids)),
        )
        .await
    }

    async fn begin(cluster: &Cluster, filter: Sql) -> fanfare_db::Result<Self> {
        let mut transaction = cluster.control().begin().await?;
        let rows: Vec<Broadcast> = transaction.all(Broadcast::select(filter)).await?;
        let records = rows
            .into_iter()
            .map(|broadcast| (broadcast.id, broadcast))
            .collect();
        Ok(Self {
            transaction,
            records,
            locked_at: Timestamp::now(),
            writes: Sql::default(),
            history: Entries::default(),
            timeline: Changes::default(),
        })
    }

    pub fn holds(&self, id: BroadcastId) -> bool {
        self.records.contains_key(&id)
    }

    /// The inner error is a refusal, which leaves that broadcast as it was.
    pub async fn edit(
        &mut self,
        id: BroadcastId,
        edit: impl FnOnce(&mut Broadcast, Timestamp) -> Result<()>,
    ) -> fanfare_db::Result<Result<Broadcast>> {
        let Some(before) = self.records.get(&id).cloned() else {
            return Ok(Err(Error::NotFound("broadcast")));
        };
        if before.state == State::Unknown {
            return Ok(Err(WrongState::Unknown.into()));
        }
        let mut after = before.clone();
        if let Err(refusal) = edit(&mut after, Timestamp::now()) {
            return Ok(Err(refusal));
        }
        if after != before {
            self.record(&before, &mut after).await?;
            self.records.insert(id, after.clone());
        }
        Ok(Ok(after))
    }

    /// Adds the call that led to `after` to its history, whether or not it changed anything.
    pub fn note_call(&mut self, after: &Broadcast, action: &str, caller: Caller) {
        self.history.call(after, self.locked_at, action, caller);
    }

    pub async fn commit(mut self) -> fanfare_db::Result<()> {
        self.writes.push(self.history.insert());
        self.writes.push(self.timeline.insert());
        self.transaction.commit(self.writes).await
    }

    async fn record(
        &mut self,
        before: &Broadcast,
        after: &mut Broadcast,
    ) -> fanfare_db::Result<()> {
        after.version += 1;
        let moved = after.state != before.state;
        if (moved && after.live_at.is_some()) || after.recalling != before.recalling {
            let number = Some(numbers::next(&mut self.transaction).await?);
            match (after.state, after.delivery) {
                (State::Live, Delivery::ToAll) => {
                    after.live_number = number;
                    self.writes.push(events::notify_all(after, Phase::Deliver));
                }
                (State::Recalled, Delivery::ToAll) => {
                    after.recall_number = number;
                    self.writes.push(events::notify_all(after, Phase::Recall));
                }
                (State::Live, _) => after.live_number = number,
                _ => {}
            }
        }
        if after.delivery == Delivery::ToAll && after.revision != before.revision {
            after.edit_number = Some(numbers::next(&mut self.transaction).await?);
            self.writes
                .push(events::notify_all(after, Phase::Edit(after.revision)));
        }
        if moved {
            self.history.state(after, Timestamp::now());
        }
        let has_reached_everyone = before.recalling && !after.recalling;
        if let Some(stop) = after.stop().filter(|_| moved || has_reached_everyone) {
            self.writes
                .push(journal::write(&MessagingEntry::Stop(stop)));
        }
        // The final figures of a stop come after its change of state.
        if moved || after.settled != before.settled {
            self.timeline.add(after, Timestamp::now());
        }
        let has_new_follow_up = after.follow_up() != before.follow_up();
        if let Some(set) = after.arrivals_set.take_if(|_| has_new_follow_up) {
            self.writes.push(IdSet::release(set));
        }
        // The event of a stop waits for the final figures, unless another state follows first.
        let replaced = (moved && before.is_stopping()).then_some(before);
        let reached = ((moved || before.is_stopping()) && !after.is_stopping()).then_some(&*after);
        self.writes.push(
            replaced
                .into_iter()
                .chain(reached)
                .map(events::insert)
                .collect(),
        );
        self.writes.push(after.update());
        Ok(())
    }
}
