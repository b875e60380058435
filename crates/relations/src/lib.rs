//! What users have said about each other and about categories: blocks, opt-outs, follows, mutes and preferences.
//!
//! This crate stores and finds them. What they mean for a message is decided in
//! [`fanfare_model::messaging::Parties::refusal`].

mod by_subject;
mod error;
pub mod preferences;
mod recipient;
mod relation;
mod silence;

pub use by_subject::BySubject;
pub use error::Error;
pub use recipient::Recipient;
pub use relation::{BLOCKS, FOLLOWS, OPT_OUTS, Relation, Subject};
pub use silence::{MUTES, REQUESTS, Silence};
