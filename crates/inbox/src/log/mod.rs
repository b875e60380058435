//! The log: narrow rows for each user, keyed by period first.

mod append;
mod clock;
mod entry;
mod probe;
mod reader;
mod shared_probes;

pub use append::append;
pub(crate) use append::append_for_each;
pub(crate) use append::commit_with;
pub use clock::{Clock, PERIOD_ROWS, Position, renew_epochs};
pub(crate) use entry::{Body, Effect};
pub use entry::{Entry, Kind};
pub(crate) use probe::{Slice, count_incoming, count_remaining, delete};
pub(crate) use reader::Reader;
