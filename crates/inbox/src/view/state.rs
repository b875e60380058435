//! Where a user's view stands. Every read of a view asks first, so concurrent ones share a statement.

use std::collections::HashMap;

use fanfare_db::sql::list;
use fanfare_db::{Executor, Pool, Result, sql};
use fanfare_model::UserId;
use fanfare_shard::conversation::Totals;
use fanfare_shard::log::Position;

#[derive(Debug, Clone, Copy, Default)]
pub struct ViewState {
    /// How far the log has been folded, if there is a view yet.
    pub position: Option<Position>,
    pub totals: Totals,
    /// This comes along so that live sends on read add no round trip.
    pub delivered_up_to: u64,
}

pub async fn of_each(pool: Pool, users: Vec<UserId>) -> Result<Vec<ViewState>> {
    let query = sql!(
        "SELECT user_id, position, unread, requests, 0 FROM inbox_views WHERE user_id IN ({users})
         UNION ALL SELECT user_id, NULL, 0, 0, number FROM reader_marks WHERE user_id IN ({users})",
        users = list(&users),
    );
    let mut found = HashMap::<UserId, ViewState>::new();
    for (user, position, totals, delivered_up_to) in
        pool.all::<(_, Option<u64>, _, _)>(query).await?
    {
        let state = found.entry(user).or_default();
        match position {
            Some(position) => (state.position, state.totals) = (Some(Position(position)), totals),
            None => state.delivered_up_to = delivered_up_to,
        }
    }
    Ok(users
        .iter()
        .map(|user| found.get(user).copied().unwrap_or_default())
        .collect())
}
