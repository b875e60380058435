//! What concerns a whole account: its state, its export, its erasure and its imported history.
//!
//! Which tables an export and an erasure reach comes from the catalogue in `messaging-schema`.
//! Nothing here knows of HTTP or Kafka.

mod accounts;
mod changes;
pub mod erasure;
mod error;
mod export;
mod import;
pub mod sign_outs;
mod states;
mod stopping;

pub use accounts::Accounts;
pub use error::{Error, Result};
pub use import::HistoryImport;
pub use states::Authority;
pub use stopping::BroadcastStopper;
