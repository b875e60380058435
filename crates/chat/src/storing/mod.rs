//! Storing many copies in one commit: what is there is read, [`decision`] decides, and that is written.

mod decision;
mod repeats;
#[cfg(test)]
mod tests;

use fanfare_db::Result;
use fanfare_model::{Shard, Timestamp, UserId};
use fanfare_shard::erased::{self, CutOffs};
use fanfare_shard::log::Position;
use fanfare_shard::{Hints, ReadMarks, UnderClock, UserTransaction};
use itertools::Itertools;

use self::decision::Known;
pub use self::decision::{Outcome, Side, Write};
use self::repeats::Repeats;
use crate::commits::{Commit, SharesCommit};
use crate::{copies, outbox, tombstones};

impl SharesCommit for Write {
    type Outcome = Outcome;
    /// A commit runs a statement for each shard that it touches, so a large one costs far less for each message.
    const FULL: usize = 256;
    /// Fewer messages would not make up for the statements that every commit runs.
    const LEAST_HALF: usize = 8;

    fn shard(&self) -> Shard {
        self.copy.user.shard()
    }

    fn shards(&self) -> [Shard; 2] {
        [
            self.shard(),
            self.users().last().map_or(self.shard(), UserId::shard),
        ]
    }

    fn needs_log_of(&self, shard: Shard) -> bool {
        self.users().any(|user| user.shard() == shard)
    }

    fn weight(&self) -> usize {
        copies::weight(&self.copy.content)
    }

    async fn commit(writes: &[Self], commit: Commit<'_>) -> Result<Vec<Option<Outcome>>> {
        let users = writes.iter().flat_map(Self::users).collect();
        let outcomes = store(commit.take_clocks(users).await?, writes, commit.hints).await?;
        let reached = |outcome| (outcome != Outcome::ClockIsHeld).then_some(outcome);
        Ok(outcomes.into_iter().map(reached).collect())
    }
}

/// Stores the copies whose shard's clock is held, and commits.
async fn store(
    mut transaction: UserTransaction<UnderClock>,
    writes: &[Write],
    hints: &Hints,
) -> Result<Vec<Outcome>> {
    let held = writes
        .iter()
        .filter(|write| transaction.holds(write.copy.user.shard()))
        .collect_vec();
    let Repeats {
        copies,
        claims,
        unaccepted,
    } = Repeats::read(&mut transaction, &held).await?;
    let waited = held.iter().filter(|write| write.waiting_since.is_some());
    let cut_offs = CutOffs::read(
        &mut transaction,
        waited.flat_map(|write| write.users()).collect_vec(),
    )
    .await?;

    let late = held
        .iter()
        .filter(|write| matches!(write.side, Side::Recipient { .. }));
    let late = late.map(|write| (write.copy.user, write.copy.peer));
    let read_marks = ReadMarks::read(&mut transaction, late.collect()).await?;

    let known = Known {
        shards: transaction.shards().collect(),
        accounts: transaction.accounts(),
        copies,
        claims,
        unaccepted,
        cut_offs,
        now: Timestamp::now(),
    };
    let plan = decision::decide(writes, known);

    transaction.write(copies::insert(plan.copies.iter().map(|(copy, _)| copy)));
    transaction.write(tombstones::insert(plan.tombstones.iter().copied()));
    let with_tombstones = plan
        .tombstones
        .iter()
        .map(|&(user, _)| (user, Position::default()));
    transaction.write(erased::note_leftovers(with_tombstones));
    transaction.write(outbox::insert(plan.half_delivered));
    transaction.append(plan.copies.iter().map(|(copy, kind)| {
        (
            copy.user,
            read_marks.date_as_unread(copy.user, copy.entry(*kind)),
        )
    }))?;
    transaction.send_hints(hints, plan.hints);
    transaction.commit().await.map(|()| plan.outcomes)
}
