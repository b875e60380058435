//! A user's data as a whole: bringing their history in, handing it out, and erasing it.

mod erasure;
pub mod erasures;
mod export;
mod import;
mod pace;

pub use import::import;
