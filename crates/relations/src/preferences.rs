//! From whom a user takes messages. Only one who has ever chosen has a row.

use fanfare_db::{Executor, Pool, Result, Sql, sql};
use fanfare_model::UserId;
use fanfare_model::messaging::MessagesFrom;

pub async fn of(pool: &Pool, user: UserId) -> Result<MessagesFrom> {
    let query = sql!(
        "SELECT messages_from FROM preferences WHERE user_id = {user}",
        user
    );
    Ok(pool.optional(query).await?.unwrap_or_default())
}

pub fn save(user: UserId, messages_from: MessagesFrom) -> Sql {
    sql!(
        "INSERT INTO preferences (user_id, messages_from) VALUES ({user}, {messages_from})
         ON DUPLICATE KEY UPDATE messages_from = {messages_from}",
        user,
        messages_from,
    )
}
