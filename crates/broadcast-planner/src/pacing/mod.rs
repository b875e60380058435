//! The rules of pacing, free of I/O and of the clock.

mod bucket;
mod ceiling;
mod governor;
mod limit;
mod run;
mod scheduler;
mod shares;
#[cfg(test)]
mod tests;
mod tolerance;
mod upkeep;

pub use bucket::Bucket;
pub use ceiling::SharedCeiling;
pub use governor::{Allowance, Governor};
pub use limit::Limit;
pub use run::LoadedPhase;
pub use scheduler::{Grant, Scheduler};
pub use tolerance::Tolerance;
pub use upkeep::{Upkeep, UpkeepShare};
