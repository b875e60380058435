//! The handle that the other files give their methods to.

/// The counter tables, with the pools to reach them by.
#[derive(Clone)]
pub struct Store {
    pub shards: fanfare_db::Shards,
}
