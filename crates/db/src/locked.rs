//! A shard's table that something else has locked, such as an ALTER, a backup or `LOCK TABLES`.

use fanfare_model::Shard;
use tokio::sync::watch;

use crate::sql::Table;

/// How a lock on a table stands.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum TableState {
    /// It may be over in a moment, so work that delays no other can wait for it.
    Recent,
    Lasting,
    Released,
}

#[derive(Debug, Clone, thiserror::Error)]
#[error("the table {}_{} is locked", table.stem, table.shard)]
pub struct Locked {
    pub(crate) table: Table,
    pub(crate) state: watch::Receiver<TableState>,
}

impl Locked {
    pub fn shard(&self) -> Shard {
        self.table.shard
    }

    pub(crate) fn state(&self) -> TableState {
        *self.state.borrow()
    }

    /// Resolves when the lock ends, however long that takes.
    pub async fn released(mut self) {
        _ = self
            .state
            .wait_for(|state| *state == TableState::Released)
            .await;
    }

    /// Waits for a lock that is recent, and fails for one that lasts.
    pub(crate) async fn outwait(mut self) -> Result<(), Self> {
        _ = self
            .state
            .wait_for(|state| *state != TableState::Recent)
            .await;
        if self.state() == TableState::Released {
            Ok(())
        } else {
            Err(self)
        }
    }
}
