//! The members who have had their turn, and so were delivered to or skipped.
//!
//! Packets go in the order of the frozen set, so a ledger's offset says who they are. Readers come
//! in any order, so a send on read has a row for each.

use std::collections::HashSet;

use fanfare_audience::combine;
use fanfare_audience::sets::Writer;
use fanfare_audience::sets::{IdSet, Member, Members};
use fanfare_db::{Cluster, Executor, Result, Sql, sql};
use fanfare_model::UserId;
use fanfare_model::messaging::Delivery;
use fanfare_model::messaging::{Phase, SetOp};
use itertools::Itertools;

use crate::arrivals;
use crate::broadcasts::Broadcast;
use crate::ledger;
use crate::ledger::Ledger;

/// Those whom these ledgers of its delivery count, and who were not skipped.
pub async fn reached(
    cluster: &Cluster,
    broadcast: &Broadcast,
    ledgers: &[Ledger],
) -> Result<Members> {
    let Some(set) = broadcast.set.filter(|_| !broadcast.delivery.has_arrivals()) else {
        // One statement sees an arrival together with its skip, even while more are coming.
        let unskipped = sql!(
            "(SELECT arrivals.* FROM arrivals LEFT JOIN skips USING (broadcast_id, shard, user_id)
              WHERE reason IS NULL) unskipped"
        );
        return Ok(listed_in(
            unskipped,
            cluster,
            ledgers.iter().filter(|ledger| ledger.next_offset > 0),
        ));
    };
    let passed =
        prefix(&IdSet::load(cluster.control(), set).await?, ledgers).members(cluster.control());
    Ok(combine(
        SetOp::Difference,
        vec![passed, skipped(cluster, ledgers)],
    ))
}

/// The frozen audience. Of a triggered send it is those named so far, in a set that lasts a day.
pub async fn audience(cluster: &Cluster, broadcast: &Broadcast) -> crate::Result<Option<IdSet>> {
    Ok(match broadcast.set {
        Some(set) => Some(IdSet::load(cluster.control(), set).await?),
        None if broadcast.has_ledgers() => {
            let ledgers = ledger::all(cluster, broadcast.id, Phase::Deliver).await?;
            Some(
                Writer::new(cluster.control())
                    .write_all(arrived(cluster, &ledgers))
                    .await?,
            )
        }
        None => None,
    })
}

/// Those of a send that has arrivals.
pub fn arrived(cluster: &Cluster, ledgers: &[Ledger]) -> Members {
    listed_in(
        sql!("arrivals"),
        cluster,
        ledgers.iter().filter(|ledger| ledger.next_offset > 0),
    )
}

/// Those of an immediate send.
pub fn prefix(set: &IdSet, ledgers: &[Ledger]) -> IdSet {
    set.prefix(
        ledgers
            .iter()
            .map(|ledger| (ledger.key.shard, ledger.next_offset)),
    )
}

/// Those of them who were skipped.
fn skipped(cluster: &Cluster, ledgers: &[Ledger]) -> Members {
    listed_in(
        sql!("skips"),
        cluster,
        ledgers.iter().filter(|ledger| ledger.skipped.total() > 0),
    )
}

/// Those of `users`, who are consecutive members of the ledger's shard from `offset` on.
pub async fn among(
    cluster: &Cluster,
    broadcast: &Broadcast,
    ledger: Option<&Ledger>,
    (offset, users): (u64, &[UserId]),
) -> Result<HashSet<UserId>> {
    let (Some(ledger), Some(&first), Some(&last)) = (ledger, users.first(), users.last()) else {
        return Ok(HashSet::new());
    };
    Ok(match broadcast.delivery {
        Delivery::OnRead | Delivery::Triggered => {
            let arrived = arrivals::select_between(broadcast.id, first, last);
            cluster
                .shard(ledger.key.shard)
                .all(arrived)
                .await?
                .into_iter()
                .collect()
        }
        _ => (offset..ledger.next_offset)
            .zip(users)
            .map(|(_, &user)| user)
            .collect(),
    })
}

/// The users that a table has for these ledgers of one broadcast.
fn listed_in<'a>(
    table: Sql,
    cluster: &Cluster,
    ledgers: impl Iterator<Item = &'a Ledger>,
) -> Members {
    let keys = ledgers.map(|ledger| ledger.key).sorted().collect_vec();
    let broadcast = keys.first().map(|key| key.broadcast);
    let rows = sql!("{table} WHERE broadcast_id = {broadcast}", table, broadcast);
    Member::listed_in(rows, cluster, keys.iter().map(|key| key.shard).collect())
}
