//! What the routes share.

use std::sync::Arc;

use fanfare_cache::{Budget, Permit};
use fanfare_like_store::Store;
use fanfare_recovery::Journal;

use crate::among::Among;
use crate::counts::Counts;
use crate::likers::Likers;
use crate::loader::Loader;
use crate::pipeline::Pipeline;
use crate::reactions::Reactions;
use crate::read_cost;
use crate::status::Status;
use crate::writer::Writer;

pub struct Likes {
    pub writer: Writer,
    pub status: Arc<Status>,
    pub likers: Arc<Likers>,
    pub among: Among,
    pub counts: Arc<Counts>,
    pub reactions: Reactions,
    pub loader: Loader,
    pub pipeline: Pipeline,
    pub journal: Journal,
    pub reads: Store,
    /// For calls that set an owner or mark activity read. They must not take the pipeline's connections.
    pub owners: Store,
    pub budget: Budget,
}

impl Likes {
    /// Takes a range of this many rows from the read budget.
    pub fn admit_rows(&self, rows: usize) -> fanfare_db::Result<Permit> {
        self.budget.admit(read_cost::of_range(rows))
    }
}

pub type App = axum::extract::State<Arc<Likes>>;
