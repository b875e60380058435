//! The items that have been deleted. Every server lists them all, so that a like asks no other server.
//!
//! A deletion is an erasure whose cut-off is [`FOREVER`]. So the item side takes back
//! any like that slips past this list.

use std::collections::BTreeSet;

use fanfare_db::{Executor, Pool, Result, Transaction, any_key, sql};
use fanfare_model::engagement::LikeCount;
use futures::future::join_all;

use crate::creators::Ending;
use crate::{FOREVER, Item, Store};

/// The item has been deleted, for good.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct ItemDeleted;

/// Those of the items that the transaction's server knows to be deleted.
pub(crate) async fn among(transaction: &mut Transaction, items: &[Item]) -> Result<BTreeSet<Item>> {
    let keys = any_key(items.iter().map(|(id, kind)| (kind, id)), |kind, ids| {
        sql!("type = {kind} AND item_id IN ({ids})", kind, ids)
    });
    let query = keys.if_any(|keys| {
        sql!(
            "SELECT item_id, type FROM like_deleted_items FORCE INDEX (PRIMARY) WHERE {keys}",
            keys
        )
    });
    Ok(transaction.all(query).await?.into_iter().collect())
}

pub(crate) async fn add(server: &Pool, item: &Item) -> Result<()> {
    let insert = sql!(
        "INSERT INTO like_deleted_items (item_id, type) VALUES {item}
         ON DUPLICATE KEY UPDATE item_id = item_id",
        item
    );
    server.execute(insert).await.map(drop)
}

impl Store {
    /// Has every server refuse likes of the item. One that is away does not hold up the others.
    pub async fn refuse_likes_of(&self, item: &Item) -> Result<()> {
        // These pools hold their shards' gates, so no shard can leave for a server that lacks the row.
        let servers = self.shards_by_server();
        let inserts = Vec::from_iter(servers.iter().map(|(server, _)| add(server, item)));
        join_all(inserts).await.into_iter().collect()
    }

    /// Takes a deleted item from its creator, and returns the count that ends its counters.
    pub async fn finish_deleting(&self, item: &Item) -> Result<Vec<LikeCount>> {
        // After a restore, the job can come before the journal has brought the cut-off back.
        self.cut_off_item(item, Some(FOREVER)).await?;
        // The list also keeps an older total from putting the item back into activity.
        self.refuse_likes_of(item).await?;
        let totals = self.totals([item.clone()].into()).await?;
        let ownership = totals.get(item).and_then(|total| total.ownership);
        let counts = self.pass_on(totals).await?;
        let ending = ownership.map(|ownership| Ending::of(item, ownership));
        self.disown(ending.as_slice()).await.map(|()| counts)
    }
}
