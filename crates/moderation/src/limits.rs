//! How many reports a user can make, and how long their texts can be.

use fanfare_model::Invalid;

pub(crate) const REPORTS_IN_A_DAY: u64 = 100;

pub(crate) fn check_length(field: &str, text: &str, most: usize) -> Result<(), Invalid> {
    if text.trim().is_empty() || text.len() > most {
        return Err(Invalid::field(
            field,
            format_args!("a {field} has 1 to {most} bytes"),
        ));
    }
    Ok(())
}
