//! Importing conversations' settings.

use fanfare_db::{Pool, Result, retry};
use fanfare_fleet::pace::giving_way;
use fanfare_inbox::view;
use fanfare_model::messaging::{Folder, OldSettings};
use fanfare_shard::UserTransaction;
use fanfare_shard::erased::CutOffs;
use itertools::Itertools;

use crate::Accounts;

/// A transaction holds its users' views.
const LINES_IN_A_TRANSACTION: usize = 500;

/// Says how many lines changed something.
pub async fn store(accounts: &Accounts, mut lines: Vec<OldSettings>) -> crate::Result<u64> {
    lines.sort_by_key(|line| line.user);
    // A reply has accepted a request, and the view must have it to tell.
    let with_requests = lines
        .iter()
        .filter(|line| line.folder == Some(Folder::Requests));
    for user in with_requests.map(|line| line.user).dedup().collect_vec() {
        accounts.inbox.fold(user).await?;
    }
    let mut changed = 0;
    for (pool, lines) in accounts.bulk.by_server(lines, |line| line.user.shard()) {
        for lines in lines.chunks(LINES_IN_A_TRANSACTION) {
            changed += giving_way(accounts.bulk.control(), retry(|| commit(&pool, lines))).await?;
        }
    }
    Ok(changed)
}

async fn commit(pool: &Pool, lines: &[OldSettings]) -> Result<u64> {
    let users = lines.iter().map(|line| line.user).dedup().collect_vec();
    let mut transaction = UserTransaction::begin(pool).await?;
    // An account is erased under its view's lock too. A line has no time, so it may be older than any erasure.
    transaction.lock_views(&users).await?;
    let cut_offs = CutOffs::read(&mut transaction, users).await?;
    let lines = lines
        .iter()
        .filter(|line| cut_offs.of(line.user).is_none())
        .collect_vec();
    let (writes, changed) = view::import_settings(&mut transaction, &lines).await?;
    transaction.write(writes);
    transaction.commit().await.map(|()| changed)
}
