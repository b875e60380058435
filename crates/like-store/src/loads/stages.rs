//! A load's way in: into the spool, past the items' erasures, and onto the user side.

use std::collections::HashMap;

use fanfare_db::{Executor, Result, retry_races};
use fanfare_model::engagement::{LikeEvent, Name};
use itertools::Itertools;

use super::load::{Load, Spooled};
use crate::{Side, Store};

const ITEMS_AT_ONCE: usize = 5000;

impl Store {
    /// Drops the likes that an erasure of their item has covered.
    pub async fn drop_erased(&self, kind: &Name, rows: &mut Vec<Spooled>) -> Result<()> {
        let items = rows
            .iter()
            .map(|row| (self.shards.of(row.item.0), row.item))
            .sorted_unstable()
            .dedup()
            .collect_vec();
        let mut erased = HashMap::new();
        for items in items.chunks(ITEMS_AT_ONCE) {
            let totals = self
                .totals(items.iter().map(|&(_, id)| (id, kind.clone())).collect())
                .await?;
            erased.extend(
                totals
                    .into_iter()
                    .filter(|(_, total)| total.erased_through > 0)
                    .map(|((id, _), total)| (id, total)),
            );
        }
        rows.retain(|row| {
            erased
                .get(&row.item)
                .is_none_or(|total| !total.has_erased(row.at))
        });
        Ok(())
    }

    /// Files rows of the file for the user side.
    pub async fn spool(&self, load: &Load, rows: Vec<Spooled>) -> Result<()> {
        for (server, rows) in self.shards.by_server(rows, |row| row.user.0) {
            server
                .execute(load.file(&self.shards, Side::User, rows.into_iter()))
                .await?;
        }
        Ok(())
    }

    /// Lets the user side decide, and says how many it accepted.
    pub async fn accept(&self, load: &Load, rows: &[Spooled]) -> Result<u64> {
        let acts = rows.iter().map(|row| load.act(row));
        let mut accepted = 0;
        for (server, acts) in self.shards.by_server(acts, |(pair, _)| pair.user.0) {
            let hand_over = |events: &[LikeEvent]| load.hand_over(&self.shards, events);
            let attempt = || self.try_act(&server, &acts, load.packs_before, hand_over);
            accepted += retry_races(attempt).await?.events.len() as u64;
        }
        Ok(accepted)
    }
}
