//! The order that sets are kept in.

use std::cmp::Ordering;

use fanfare_db::{Executor, Pool, Sql, sql};
use fanfare_model::UserId;
use futures::StreamExt;
use futures::stream::{self, BoxStream};

const IDS_PER_PAGE: usize = 10_000;

/// A user, ordered by shard and then by id.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Member(pub UserId);

impl Ord for Member {
    fn cmp(&self, other: &Self) -> Ordering {
        (self.0.shard(), self.0).cmp(&(other.0.shard(), other.0))
    }
}

impl PartialOrd for Member {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

/// Members in ascending order without repeats, in batches of bounded size.
pub type Members = BoxStream<'static, crate::Result<Vec<Member>>>;

impl Member {
    /// Pages through a query that selects ids in order, after the one it is given.
    pub fn pages(pool: Pool, query: impl Fn(Option<Self>) -> Sql + Send + 'static) -> Members {
        let pages = stream::try_unfold(Some(None), move |next: Option<Option<Self>>| {
            let query = next
                .map(|after| sql!("{it} LIMIT {IDS_PER_PAGE}", it = query(after), IDS_PER_PAGE));
            let pool = pool.clone();
            async move {
                let Some(query) = query else { return Ok(None) };
                let page: Vec<_> = pool.all(query).await?.into_iter().map(Self).collect();
                let next = (page.len() == IDS_PER_PAGE).then(|| page.last().copied());
                Ok(Some((page, next)))
            }
        });
        pages.boxed()
    }
}
