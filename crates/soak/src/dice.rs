//! Seeded choices.

use std::time::Duration;

use rand::rngs::SmallRng;
use rand::{Rng, SeedableRng};
use tokio::time::sleep;

pub struct Dice(SmallRng);

impl Dice {
    pub fn new(seed: u64) -> Self {
        Self(SmallRng::seed_from_u64(seed))
    }

    /// For a task of its own, whose choices then do not depend on another's pace.
    pub fn fork(&mut self) -> Self {
        Self(SmallRng::from_rng(&mut self.0))
    }

    pub fn below(&mut self, bound: u64) -> u64 {
        self.0.random_range(0..bound)
    }

    pub fn pick<T: Copy>(&mut self, options: &[T]) -> T {
        options[self.0.random_range(0..options.len())]
    }

    pub async fn rest(&mut self, most_millis: u64) {
        sleep(Duration::from_millis(self.below(most_millis))).await;
    }
}
