//! What a read takes from the read budget, which is counted in lookups.

/// A range of rows costs MySQL about as much as this many to one lookup.
const ROWS_PER_LOOKUP: usize = 20;

pub fn of_range(rows: usize) -> usize {
    rows.div_ceil(ROWS_PER_LOOKUP)
}
