//! Resolves an audience into sorted ids without repeats.
//!
//! Every source becomes a sorted stream, and streams are merged a window at a time, so memory
//! depends on the number of sources and never on their size or on how sparse the ids are.

mod algebra;
mod followers;
mod resolver;
mod sorter;
mod value_sorter;

pub use followers::FollowersArgs;
pub use resolver::Resolver;
pub use sorter::Sorter;
pub use value_sorter::ValueSorter;
