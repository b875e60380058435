//! The one transaction that changes users' rows, and the log that it writes.
//!
//! Every feature writes through [`UserTransaction`]. Nothing here knows what a chat message or a
//! broadcast is, nor of HTTP or Kafka.

mod account_states;
pub mod conversation;
pub mod directory;
pub mod erased;
pub mod group_ids;
mod hints;
pub mod log;
mod previews;
mod read_marks;
mod receiving;
mod table;
mod transaction;

pub use account_states::{Account, AccountStates};
pub use hints::Hints;
pub use previews::Previews;
pub use read_marks::ReadMarks;
pub use receiving::Receiving;
pub use table::log_table;
pub use transaction::{BeforeClock, UnderClock, UserTransaction};
