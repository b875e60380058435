//! Whose blocks this process has found damaged.
//!
//! Any read or write can be the one that finds it. They all make their error here, so none can forget to say so.

use std::collections::BTreeSet;
use std::fmt::Display;

use fanfare_db::Error;
use metrics::counter;
use parking_lot::Mutex;

use crate::ListOwner;

/// One that finds no room is reported again by the next read that needs it.
const MOST_REPORTED: usize = 1000;

static REPORTED: Mutex<BTreeSet<ListOwner>> = Mutex::new(BTreeSet::new());

/// Notes that the owner's blocks need healing.
pub fn report_damage(owner: ListOwner) {
    let mut reported = REPORTED.lock();
    if reported.len() < MOST_REPORTED {
        reported.insert(owner);
    }
}

/// Reports the damage, and makes the error for whatever needed the blocks.
pub fn damaged(owner: &ListOwner, how: impl Display) -> Error {
    counter!("fanfare_like_damaged_blocks_total").increment(1);
    report_damage(owner.clone());
    Error::Damaged(format!("the blocks of {owner} are damaged: {how}").into())
}

/// The owners who have been reported since the last call.
pub fn take_damaged() -> BTreeSet<ListOwner> {
    std::mem::take(&mut REPORTED.lock())
}
