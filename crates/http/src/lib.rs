//! What the HTTP services share: keys, errors, limits, paging, uploads and their docs.
//!
//! A handler names its scope and its input as extractors, and returns a [`Problem`] to refuse.

pub mod auth;
mod body;
mod connection;
mod docs;
mod extract;
pub mod files;
mod listener;
mod middleware;
mod openapi;
pub mod page;
mod problem;
mod public;
mod server;

pub use connection::event_stream;
pub use extract::{Idempotency, Json, MaybeJson, OptionalJson, Path, Query, opaque};
pub use middleware::{Admission, Guard, Pass};
pub use openapi::describe;
pub use problem::{Problem, Result};
pub use public::{PublicArgs, PublicServer};
pub use server::{HttpArgs, Server};
