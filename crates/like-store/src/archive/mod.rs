//! Old edges, packed into blocks.
//!
//! An owner with few has one block. One with many has two series of blocks: every edge in the order
//! of ids, and the likes again in the order of time. A change to a packed edge takes it out of its
//! blocks and makes it a live row, in one transaction, so readers only have to put the two together.

mod block;
mod damage;
mod holes;
mod packing;
mod packing_order;
mod passes;
mod shelf;
mod shelves;
mod walk;

pub(crate) use block::{Block, Packed, Series, time_key};
pub use damage::{damaged, report_damage, take_damaged};
pub use packing_order::Packing;
pub use passes::Pass;
pub(crate) use shelf::{Change, MAX_IN_SERIES};
pub(crate) use shelves::Shelves;
pub(crate) use walk::Walk;
