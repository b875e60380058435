//! Appending to logs, and committing with hints.

use fanfare_db::{Error, Result};
use fanfare_model::messaging::Notification;
use fanfare_model::{Shard, UserId};
use itertools::Itertools;
use scopeguard::ScopeGuard;

use super::stage::{UnderClock, UserTransaction};
use crate::account_states::{Account, AccountStates};
use crate::hints::{Hints, Proof};
use crate::log::{self, Clock, Entry, Position, terms};

const NOT_HELD: Error = Error::Corrupt("a shard's clock is not held");

impl UserTransaction<UnderClock> {
    /// Those whose clocks it holds.
    pub fn shards(&self) -> impl Iterator<Item = Shard> {
        self.stage.clocks.keys().copied()
    }

    pub fn holds(&self, shard: Shard) -> bool {
        self.stage.clocks.contains_key(&shard)
    }

    pub fn clock(&self, shard: Shard) -> Result<Clock> {
        self.stage.clocks.get(&shard).copied().ok_or(NOT_HELD)
    }

    /// Those of the users who were named when the clocks were taken.
    pub fn accounts(&self) -> &AccountStates {
        &self.stage.accounts
    }

    pub fn set_account(&mut self, user: UserId, account: Account) {
        self.write(account.save(user));
        self.stage.accounts.insert(user, account);
    }

    /// Appends rows to users' logs, in order. An erased account gets none.
    pub fn append(&mut self, rows: impl IntoIterator<Item = (UserId, Entry)>) -> Result<()> {
        let rows = rows
            .into_iter()
            .filter(|&(user, _)| !self.accounts().of(user).is_erased);
        for (shard, rows) in rows.into_group_map_by(|(user, _)| user.shard()) {
            self.append_to(shard, rows)?;
        }
        Ok(())
    }

    /// Appends each entry for its users of one shard, far faster than as many rows. An erased account gets none.
    pub fn append_for_each(
        &mut self,
        shard: Shard,
        mut entries: Vec<(Entry, Vec<UserId>)>,
    ) -> Result<()> {
        for (_, users) in &mut entries {
            users.retain(|&user| !self.accounts().of(user).is_erased);
        }
        let last = entries
            .iter()
            .rev()
            .find_map(|(entry, users)| Some((*users.last()?, *entry)));
        let statements = log::insert_for_each(self.clock_mut(shard)?, &entries);
        self.write(statements);
        self.note_last_row(last)
    }

    /// For the erasure itself, whose rows tell the user's devices to empty themselves. Returns the last row's position.
    pub fn append_although_erased(
        &mut self,
        user: UserId,
        entries: Vec<Entry>,
    ) -> Result<Position> {
        self.append_to(
            user.shard(),
            entries.into_iter().map(|entry| (user, entry)).collect(),
        )?;
        Ok(self.clock(user.shard())?.position)
    }

    /// Closes the shard's open period if it has this many rows or more.
    pub fn close_period_of(&mut self, shard: Shard, rows: u32) -> Result<()> {
        self.clock_mut(shard)
            .map(|clock| clock.close_period_of(rows))
    }

    /// Has these hints sent after the commit, even if its reply is lost. A closed account gets none.
    pub fn send_hints(&mut self, outlet: &Hints, hints: impl IntoIterator<Item = Notification>) {
        let UnderClock {
            accounts,
            hints: waiting,
            ..
        } = &mut self.stage;
        for mut hint in hints {
            hint.user_ids.retain(|&user| !accounts.of(user).is_closed());
            waiting.extend((!hint.user_ids.is_empty()).then_some(hint));
        }
        self.stage.outlet = Some(outlet.clone());
    }

    pub async fn commit(self) -> Result<()> {
        let outlet = self.stage.outlet.clone();
        let hints = self.commit_and_return_hints().await?;
        if let Some(outlet) = outlet {
            outlet.publish(&hints);
        }
        Ok(())
    }

    /// For a caller that must know when the hints have been published, and so does that itself.
    pub async fn commit_and_return_hints(self) -> Result<Vec<Notification>> {
        let Self {
            pool,
            open,
            mut writes,
            stage,
        } = self;
        let UnderClock {
            clocks,
            last_row,
            hints,
            outlet,
            ..
        } = stage;
        let clocks = clocks.into_values().collect_vec();
        writes.push(Clock::save(&clocks));
        // This also runs if the caller gives up while the commit is on its way.
        let unanswered = scopeguard::guard(hints, |hints| {
            if let (Some(outlet), Some(proof), false) = (outlet, last_row, hints.is_empty()) {
                outlet.publish_if_committed(pool, proof, hints);
            }
        });
        match open.commit(writes).await {
            Err(error) if error.leaves_doubt() => Err(error),
            outcome => {
                let hints = ScopeGuard::into_inner(unanswered);
                outcome
                    .inspect(|()| terms::remember(&clocks))
                    .map(|()| hints)
            }
        }
    }

    fn append_to(&mut self, shard: Shard, rows: Vec<(UserId, Entry)>) -> Result<()> {
        let last = rows.last().copied();
        let statement = log::insert(self.clock_mut(shard)?, rows);
        self.write(statement);
        self.note_last_row(last)
    }

    fn note_last_row(&mut self, row: Option<(UserId, Entry)>) -> Result<()> {
        if let Some((user, entry)) = row {
            let position = self.clock(user.shard())?.position;
            self.stage.last_row = Some(Proof {
                user,
                position,
                entry,
            });
        }
        Ok(())
    }

    fn clock_mut(&mut self, shard: Shard) -> Result<&mut Clock> {
        self.stage.clocks.get_mut(&shard).ok_or(NOT_HELD)
    }
}
