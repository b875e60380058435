//! CSV bodies, streamed and read as people really save them. Every route that takes a file goes
//! through here.
//!
//! Bytes are unpacked (`gzip`), become text (`lines`), pass the `guard` and are split into
//! `records`. The first of those give the `layout`, a route picks its columns from the `header`,
//! and the `reader` hands it each `row`. A file of `json_lines` needs none of those last steps.

mod batches;
mod carried;
mod cell;
mod column_map;
mod foreign;
mod guard;
mod gzip;
mod header;
mod json_lines;
mod layout;
mod limits;
mod lines;
mod options;
mod reader;
mod records;
mod report;
mod row;
#[cfg(test)]
mod tests;
mod times;
mod titles;
mod upload;
mod zone;

pub use self::batches::{Next, Rows};
pub use self::column_map::Columns;
pub use self::header::{Column, Header};
pub use self::options::Options;
pub use self::report::{Imported, Report};
pub use self::row::Row;
pub use self::upload::Upload;
