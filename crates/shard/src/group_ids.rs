//! Telling a group's id from a user's.

use std::collections::HashSet;

use fanfare_db::sql::list;
use fanfare_db::{Cluster, Executor, Pool, Result, sql};
use fanfare_model::{Invalid, UserId};

/// Those that are a group's, or once were. Most users' ids need no lookup.
pub async fn among(
    cluster: &Cluster,
    ids: impl IntoIterator<Item = UserId>,
) -> Result<HashSet<UserId>> {
    let candidates = HashSet::<_>::from_iter(ids.into_iter().filter(|id| id.may_be_group()));
    let mut groups = HashSet::new();
    for (pool, ids) in cluster.by_server(candidates, |id| id.shard()) {
        groups.extend(on_server(&pool, &ids).await?);
    }
    Ok(groups)
}

pub async fn on_server(pool: &Pool, ids: &[UserId]) -> Result<Vec<UserId>> {
    let query = list(ids).if_any(|ids| sql!("SELECT id FROM chat_groups WHERE id IN ({ids})", ids));
    pool.all(query).await
}

pub fn is_no_user(field: &str) -> Invalid {
    Invalid::field(field, "this is a group's id, where a user's is needed")
}
