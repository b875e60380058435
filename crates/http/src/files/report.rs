//! What a reply says of a file.

use serde::Serialize;
use utoipa::ToSchema;

/// What of a file was not read.
#[derive(Debug, Serialize, ToSchema)]
#[schema(as = FileReport)]
pub struct Report {
    /// The columns that were not read: their names, or else their numbers from 1.
    pub ignored_columns: Vec<String>,
    /// With `skip_invalid`: how many bad rows were left out.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(nullable = false)]
    pub invalid: Option<u64>,
    /// With `skip_invalid`: the first 20 of them.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(nullable = false)]
    pub errors: Option<Vec<BadRow>>,
}

/// A row that was left out, and why.
#[derive(Debug, Serialize, ToSchema)]
pub struct BadRow {
    pub line: u64,
    pub detail: String,
}

/// The reply to an import.
#[derive(Debug, Serialize, ToSchema)]
pub struct Imported {
    /// Valid rows, whether or not they changed anything.
    pub imported: u64,
    /// Rows that changed something.
    pub added: u64,
    #[serde(flatten)]
    pub report: Report,
}
