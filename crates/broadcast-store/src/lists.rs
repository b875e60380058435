//! Uploaded lists: a name for a stored set.

use fanfare_db::sql::list;
use fanfare_db::{Executor, Pool, Transaction, sql};
use fanfare_model::{BroadcastId, Invalid, ListId, Timestamp};
use uuid::Uuid;

use crate::sets::IdSet;
use crate::{Error, Result};

#[derive(Debug, Clone, Copy)]
pub struct List {
    pub id: ListId,
    pub set: Uuid,
    pub size: u64,
    pub duplicates: u64,
    pub created_at: Timestamp,
}

/// Names a set that was made from a file of `rows` ids.
pub async fn create(pool: &Pool, set: &IdSet, rows: u64) -> Result<List> {
    let (id, size, created_at) = (ListId::generate(), set.size(), Timestamp::now());
    let list = List { id, set: set.id, size, duplicates: rows - size, created_at };
    let row = (id, set.id, size, list.duplicates, created_at);
    pool.execute(sql!(
        "INSERT INTO lists (id, set_id, size, duplicates, created_at) VALUES {row}",
        row
    ))
    .await?;
    Ok(list)
}

pub async fn get(pool: &Pool, id: ListId) -> Result<Option<List>> {
    let query = sql!("SELECT set_id, size, duplicates, created_at FROM lists WHERE id = {id}", id);
    let row = pool.optional(query).await?;
    Ok(row.map(|(set, size, duplicates, created_at)| List {
        id,
        set,
        size,
        duplicates,
        created_at,
    }))
}

pub async fn delete(pool: &Pool, id: ListId) -> Result<()> {
    let mut transaction = pool.begin().await?;
    let set = transaction
        .optional(sql!("SELECT set_id FROM lists WHERE id = {id} FOR UPDATE", id))
        .await?;
    let user = sql!(
        "SELECT id FROM broadcast_lists JOIN broadcasts ON id = broadcast_id
         WHERE list_id = {id} AND finished_at IS NULL LIMIT 1",
        id,
    );
    let refusal = match (set, transaction.optional::<BroadcastId>(user).await?) {
        (None, _) => Error::NotFound("list"),
        (_, Some(_)) => Error::ListInUse,
        (Some(set), None) => {
            let delete = sql!(
                "DELETE FROM lists WHERE id = {id}; DELETE FROM broadcast_lists WHERE list_id = {id}; {release}",
                id,
                release = IdSet::release(set),
            );
            return Ok(transaction.commit(delete).await?);
        }
    };
    transaction.rollback().await?;
    Err(refusal)
}

/// Keeps the lists from being deleted until the broadcast has finished.
pub(crate) async fn pin(
    transaction: &mut Transaction,
    lists: &[ListId],
    broadcast: BroadcastId,
) -> Result<()> {
    let lock = list(lists)
        .if_any(|ids| sql!("SELECT id FROM lists WHERE id IN ({ids}) LOCK IN SHARE MODE", ids));
    let found: Vec<ListId> = transaction.all(lock).await?;
    if let Some(&id) = lists.iter().find(|id| !found.contains(id)) {
        return Err(missing(id).into());
    }
    let rows = list(found.iter().map(|id| (id, broadcast)));
    let insert = rows.if_any(|rows| {
        sql!("INSERT INTO broadcast_lists (list_id, broadcast_id) VALUES {rows}", rows)
    });
    transaction.execute(insert).await?;
    Ok(())
}

pub fn missing(id: ListId) -> Invalid {
    Invalid::field("audience", format_args!("there is no list {id}: upload it again"))
}
