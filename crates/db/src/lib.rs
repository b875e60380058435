//! MySQL access: the shard map, pools, statements, transactions, outboxes and migrations.
//!
//! No statement or transaction can span servers, so none can assume that two shards share one.

mod authorities;
pub mod catalogue;
mod cluster;
mod connections;
mod error;
mod executor;
mod hashed;
mod lease;
mod locked;
mod lookout;
pub mod map;
pub mod migrate;
mod outbox;
mod per_group;
mod place;
mod pool;
mod row;
mod server;
mod session;
mod shapes;
mod shared_work;
pub mod sql;
mod transaction;
mod url;

pub use cluster::Cluster;
pub use error::{Error, Result};
pub use executor::Executor;
pub use hashed::Shards;
pub use lease::{Fence, Lease};
pub use locked::Locked;
pub use map::{MysqlArgs, ShardMap};
pub use outbox::Outbox;
pub use per_group::PerGroup;
pub use place::TablePlace;
pub use pool::Pool;
pub use row::{Cell, Column, FromRow, Row, from_json};
pub use shapes::{
    MANY_USERS, any_key, delete_by_key, for_each_user, hold_tables, is_on_shards, union, user_table,
};
pub use shared_work::SharedWork;
pub use sql::{Literal, Sql};
pub use transaction::{Transaction, retry, retry_races};
