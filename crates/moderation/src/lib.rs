//! Users' reports of abuse, and what moderators make of them.
//!
//! A report is in the control tables, with its own copy of the messages. Nothing here knows of HTTP.

mod error;
mod filing;
mod limits;
mod queue;

pub use error::{Error, Result};
pub use filing::{ReportRequest, file};
pub use queue::{Filter, Report, ReportState, Resolution, count_open, get, page, resolve};
