//! The journal's tables: the entries on their way to Kafka, and how far each server reflects it.
//!
//! A restore takes a server's mark back with its other rows. That is how the loss is noticed, and
//! where the journal is applied again from.

mod marks;
mod outbox;
mod tables;

pub use marks::{Mark, RestoreWatch, ServerMark};
pub use outbox::{Outbound, is_any_waiting, relay, write};
pub use tables::{FIRST_MARKS, LAST_MARKS, OUTBOX, create_tables};
