//! Suspending, closing and opening an account.

use fanfare_broadcast_store::barred_senders;
use fanfare_db::{Executor, Sql, retry};
use fanfare_fleet::jobs::{self, Held};
use fanfare_fleet::journal;
use fanfare_inbox::hidden_announcements;
use fanfare_model::journal::{MessagingEntry, StateChange};
use fanfare_model::messaging::AccountState;
use fanfare_model::{Timestamp, UserId};
use fanfare_shard::log::Entry;
use fanfare_shard::{Account, UnderClock, UserTransaction};
use metrics::counter;
use uuid::Uuid;

use crate::erasure::on_shard;
use crate::stopping::StopBroadcasts;
use crate::{Accounts, Error, Result, changes, sign_outs};

/// Who asks for a change of state.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Authority {
    Admin,
    Moderator,
}

impl Accounts {
    pub async fn state(&self, user: UserId) -> Result<AccountState> {
        Ok(Account::of(self.quick.shard(user.shard()), user)
            .await?
            .state)
    }

    /// Once this returns, the state holds on every replica.
    pub async fn set_state(&self, user: UserId, wanted: AccountState, by: Authority) -> Result<()> {
        // The job is stored first, so that the control tables follow the shard even if this process dies.
        let mut job = StopBroadcasts {
            user,
            created_by: None,
        };
        let held = Held::begin(self.quick.control(), Uuid::now_v7(), &job).await?;
        let outcome = held
            .during(async {
                let announcements = self.inbox.announcements().await?;
                let outcome = retry(|| self.write_state(user, wanted, by, &announcements)).await?;
                sign_outs::follow_state(&self.quick, user)
                    .await
                    .map(|_| outcome)
            })
            .await?;
        if outcome.is_ok() && wanted != AccountState::Active {
            job.created_by = Some(Timestamp::now());
            held.save(&job).await?;
            held.release().await?;
        } else {
            held.finish().await?;
        }
        outcome.inspect(|()| {
            counter!("fanfare_account_states_set_total", "state" => wanted.to_string()).increment(1)
        })
    }

    /// The inner error is a refusal.
    async fn write_state(
        &self,
        user: UserId,
        wanted: AccountState,
        by: Authority,
        announcements: &[Entry],
    ) -> fanfare_db::Result<Result<()>> {
        let mut transaction = UserTransaction::begin(self.quick.shard(user.shard())).await?;
        // Imports hold the view and not the clock, so a state changes under both.
        transaction.lock_view(user).await?;
        let mut transaction = transaction.take_clock_of(user).await?;
        let before = transaction.accounts().of(user);
        let is_being_erased = transaction.one(on_shard::is_any_running(user)).await?;
        let at = changes::time_of_next(&mut transaction, user).await?;
        let after = match next_account(before, wanted, by, is_being_erased, at) {
            Ok(after) => after,
            Err(refusal) => return transaction.rollback().await.map(|()| Err(refusal)),
        };
        if after != before {
            let change = StateChange {
                user_id: user,
                state: wanted,
                at,
            };
            transaction.write(changes::save(change));
            transaction.write(journal::write(&MessagingEntry::AccountState(change)));
        }
        switch(&mut transaction, user, after, announcements);
        transaction.commit().await.map(Ok)
    }

    /// Makes the user's server reflect a change that the journal has, unless it has a later one.
    pub async fn set_state_again(&self, change: StateChange) -> Result<()> {
        let user = change.user_id;
        let last = changes::last(self.quick.shard(user.shard()), user).await?;
        if last.is_some_and(|last| last.at >= change.at) {
            return Ok(());
        }
        self.take_last_state(user, changes::save(change)).await
    }

    /// Has the control tables' copy brought into line, if it differs from what the journal has.
    pub async fn check_copy_of_state(&self, change: StateChange) -> Result<()> {
        let (control, user) = (self.quick.control(), change.user_id);
        if barred_senders::state_of(control, user).await? != change.state {
            let job = StopBroadcasts {
                user,
                created_by: None,
            };
            control.execute(jobs::submit(Uuid::now_v7(), &job)).await?;
        }
        Ok(())
    }

    /// Runs `first`, and gives the account the state of its last change. An erasure that is running does that at its end.
    pub(crate) async fn take_last_state(&self, user: UserId, first: Sql) -> Result<()> {
        let announcements = self.inbox.announcements().await?;
        retry(|| async {
            let mut transaction = UserTransaction::begin(self.quick.shard(user.shard())).await?;
            transaction.lock_view(user).await?;
            let mut transaction = transaction.take_clock_of(user).await?;
            transaction.execute(first.clone()).await?;
            let before = transaction.accounts().of(user);
            let is_being_erased = transaction.one(on_shard::is_any_running(user)).await?;
            if let Some(StateChange { state, at, .. }) =
                changes::last(&mut transaction, user).await?
                && let Ok(after) =
                    next_account(before, state, Authority::Admin, is_being_erased, at)
            {
                switch(&mut transaction, user, after, &announcements);
            }
            transaction.commit().await
        })
        .await?;
        Ok(sign_outs::follow_state(&self.quick, user).await.map(drop)?)
    }
}

fn switch(
    transaction: &mut UserTransaction<UnderClock>,
    user: UserId,
    after: Account,
    announcements: &[Entry],
) {
    let before = transaction.accounts().of(user);
    if before.is_closed() && !after.is_closed() {
        // The user's devices have moved past these, so they must not show up in a history now.
        let mut missed = announcements.to_vec();
        missed.retain(|announcement| Some(announcement.at) > before.since);
        transaction.write(hidden_announcements::hide(user, &missed));
    }
    transaction.set_account(user, after);
}

fn next_account(
    before: Account,
    wanted: AccountState,
    by: Authority,
    is_being_erased: bool,
    now: Timestamp,
) -> Result<Account> {
    if by != Authority::Admin && (before.is_closed() || wanted == AccountState::Closed) {
        Err(Error::NeedsAdmin)
    } else if wanted == before.state {
        Ok(before)
    } else if is_being_erased {
        Err(Error::BeingErased)
    } else if wanted == AccountState::Active {
        Ok(Account::default())
    } else {
        Ok(Account {
            state: wanted,
            since: Some(now),
            is_erased: false,
        })
    }
}

#[cfg(test)]
mod tests {
    use AccountState::{Active, Closed, Suspended};

    use super::*;

    const ERASED: Account = Account {
        state: Closed,
        since: None,
        is_erased: true,
    };

    fn change(before: Account, wanted: AccountState, by: Authority) -> Result<Account> {
        next_account(before, wanted, by, false, Timestamp::from_micros(5))
    }

    #[test]
    fn a_moderator_moves_only_between_active_and_suspended() {
        for from in [Active, Suspended, Closed] {
            for to in [Active, Suspended, Closed] {
                let before = Account {
                    state: from,
                    ..Account::default()
                };
                assert_eq!(change(before, to, Authority::Admin).unwrap().state, to);
                let is_allowed = change(before, to, Authority::Moderator).is_ok();
                assert_eq!(is_allowed, from != Closed && to != Closed, "{from} to {to}");
            }
        }
    }

    #[test]
    fn an_erased_account_stays_so_until_it_is_opened_after_the_erasure() {
        assert_eq!(change(ERASED, Closed, Authority::Admin).unwrap(), ERASED);
        for open in [Active, Suspended] {
            assert!(!change(ERASED, open, Authority::Admin).unwrap().is_erased);
            let early = next_account(ERASED, open, Authority::Admin, true, Timestamp::now());
            assert!(matches!(early, Err(Error::BeingErased)));
        }
    }
}
