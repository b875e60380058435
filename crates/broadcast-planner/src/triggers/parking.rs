//! Setting aside the triggers that wait for a shard.

use std::time::Duration;

use anyhow::ensure;
use fanfare_broadcast_store::delivery::turns::Turn;
use fanfare_broadcast_store::triggers::parked;
use fanfare_db::Pool;
use fanfare_model::Shard;

use crate::parked_count::ParkedCount;

pub struct Parking {
    control: Pool,
    pub count: ParkedCount,
}

impl Parking {
    pub fn new(control: Pool) -> Self {
        Self {
            control,
            count: ParkedCount::new("fanfare_planner_parked_triggers", Duration::from_secs(10)),
        }
    }

    pub async fn park(&self, turns: &[Turn]) -> anyhow::Result<()> {
        if turns.is_empty() {
            return Ok(());
        }
        ensure!(
            self.count.has_room(),
            "a trigger cannot be delivered, and there is no room to park it"
        );
        parked::add(&self.control, turns).await?;
        self.count.add(turns.len());
        Ok(())
    }

    /// Those that any trigger waits for.
    pub async fn shards(&self) -> fanfare_db::Result<Vec<Shard>> {
        let (shards, counts): (Vec<_>, Vec<_>) =
            parked::counts(&self.control).await?.into_iter().unzip();
        self.count.set(counts.into_iter().sum());
        Ok(shards)
    }
}
