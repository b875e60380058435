//! An erasure as the journal has it.

use fanfare_model::ErasureId;
use fanfare_model::journal::Entry;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::job::Subject;

/// It is written when the erasure begins, and again when it has finished.
#[derive(Serialize, Deserialize, ToSchema)]
pub struct ErasureEntry {
    pub id: ErasureId,
    /// Has either `user`, or `item` with the item's id and the name of its type.
    #[schema(value_type = Object)]
    pub subject: Subject,
    pub through: u64,
    pub is_finished: bool,
}

impl Entry for ErasureEntry {
    const PART: &'static str = "likes";

    fn key(&self) -> String {
        format!("erasure/{}", self.id)
    }
}
