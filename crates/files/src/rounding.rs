//! Noticing long ids whose ends a spreadsheet has turned to zeros.

use std::collections::{BTreeMap, BTreeSet};

use fanfare_model::Invalid;

use crate::header::Column;

const DIGITS_OF_A_SPREADSHEET: u32 = 15;
/// Fewer than this can all end in zeros by chance.
const TOO_MANY_FOR_CHANCE: usize = 5;

/// By the index of their column.
#[derive(Default)]
pub struct LongIds(BTreeMap<usize, IdsSeen>);

enum IdsSeen {
    /// The column's name, and its first few different long ids.
    OnlyRounded(String, BTreeSet<u64>),
    AnExactOne,
}

impl LongIds {
    pub fn note(&mut self, column: &Column, id: u64) {
        let lost_digits = id.checked_ilog10().map_or(0, |power| {
            (power + 1).saturating_sub(DIGITS_OF_A_SPREADSHEET)
        });
        if lost_digits == 0 {
            return;
        }
        let seen = self
            .0
            .entry(column.index)
            .or_insert_with(|| IdsSeen::OnlyRounded(column.name.clone(), BTreeSet::new()));
        match seen {
            _ if !id.is_multiple_of(10_u64.pow(lost_digits)) => *seen = IdsSeen::AnExactOne,
            IdsSeen::OnlyRounded(_, ids) if ids.len() < TOO_MANY_FOR_CHANCE => drop(ids.insert(id)),
            _ => {}
        }
    }

    pub fn check(&self) -> Result<(), Invalid> {
        for seen in self.0.values() {
            if let IdsSeen::OnlyRounded(column, ids) = seen
                && ids.len() == TOO_MANY_FOR_CHANCE
            {
                return Err(Invalid::field(
                    column,
                    format_args!(
                        "column {column}: every id of over 15 digits has only zeros after the 15th, as when a \
                     spreadsheet has rounded them: export the column again as text, or add ?ids=exact if \
                     they are meant so"
                    ),
                ));
            }
        }
        Ok(())
    }
}
