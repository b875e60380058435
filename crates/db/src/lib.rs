//! MySQL access: the shard map, pools, statements, transactions, outboxes and migrations.
//!
//! No statement or transaction can span servers, so none can assume that two shards share one.

mod cluster;
mod error;
mod executor;
mod hashed;
mod lease;
pub mod migrate;
mod outbox;
mod pool;
mod row;
pub mod sql;
mod transaction;

pub use cluster::{Cluster, MysqlArgs, ShardMap};
pub use error::{Error, Result};
pub use executor::Executor;
pub use hashed::Shards;
pub use lease::{Fence, Lease};
pub use outbox::Outbox;
pub use pool::Pool;
pub use row::{Column, FromRow, Row};
pub use sql::{Literal, Sql, any_key, union};
pub use transaction::{Transaction, retry, retry_races};
