//! Importing history. It goes into the copies and the views, and into no log, so no device hears of it.

mod history_import;
mod outbox;
mod replies;
mod settings;
mod sides;
mod ties;

pub use history_import::HistoryImport;
