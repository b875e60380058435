//! The items that have been deleted. Every server lists them all, so that a like asks no other server.
//!
//! A deletion is an erasure whose cut-off is [`FOREVER`](crate::FOREVER). So the item side takes back
//! any like that slips past this list.

use std::collections::BTreeSet;

use fanfare_db::{Executor, Pool, Result, Transaction, sql};
use futures::future::join_all;

use crate::edge::any_item;
use crate::{Item, Store};

/// The item has been deleted, for good.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct ItemDeleted;

/// Those of the items that the transaction's server knows to be deleted.
pub(crate) async fn among(transaction: &mut Transaction, items: &[Item]) -> Result<BTreeSet<Item>> {
    let keys = any_item(items.iter().map(|(id, kind)| (kind, id)));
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
}
