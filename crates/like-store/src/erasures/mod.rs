//! Erasures: a cut-off that takes effect at once, and jobs that deal with the edges from before it.
//!
//! The first job turns those likes into tombstones. For a user, a second one removes the tombstones
//! after the replay horizon. Every step may run twice, on two replicas at once too.

mod again;
mod deletion;
mod entry;
mod job;
mod pace;
mod records;
mod tombstones;

pub use entry::ErasureEntry;
pub use job::{Erasure, Stage, Subject};
pub use tombstones::{Removal, RemovalStage};
