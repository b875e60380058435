//! `make soak`: a seeded mix of requests and faults, judged by what the clients saw.
//!
//! A seed fixes what is asked and what breaks, but not how the two interleave.

#![expect(clippy::unwrap_used, reason = "a failure here is a failed soak")]

mod clients;
mod faults;
mod stack;

use std::process::ExitCode;
use std::time::{Duration, Instant};

use clap::Parser;
use fanfare_checker::{Kind, Violation};
use futures::FutureExt;
use itertools::Itertools;
use rand::rngs::SmallRng;
use rand::{Rng, SeedableRng};
use tokio::time::{sleep, timeout};

use crate::clients::Clients;
use crate::stack::Stack;

/// How long after the last fault everything must have arrived.
const PATIENCE: Duration = Duration::from_secs(90);
const SHOWN_OF_EACH_KIND: usize = 5;

#[derive(Parser)]
struct Args {
    /// A run for each, on servers of its own
    #[arg(required = true)]
    seeds: Vec<u64>,

    /// Faults in each run
    #[arg(long)]
    faults: usize,
}

#[tokio::main]
async fn main() -> ExitCode {
    let Args { seeds, faults } = Args::parse();
    for seed in seeds {
        println!("== Seed {seed}, {faults} faults");
        let violations = soak(Dice(SmallRng::seed_from_u64(seed)), faults).await;
        for (_, alike) in &violations.iter().sorted().chunk_by(|it| it.kind) {
            alike.take(SHOWN_OF_EACH_KIND).for_each(|violation| println!("{violation}"));
        }
        println!("Seed {seed}: {} violations", violations.len());
        if !violations.is_empty() {
            return ExitCode::FAILURE;
        }
    }
    ExitCode::SUCCESS
}

async fn soak(mut dice: Dice, faults: usize) -> Vec<Violation> {
    let (stack, mut services) = Stack::start().await;
    let clients = Clients::prepare(&stack).await;
    let load = clients.run(dice.fork()).shared();
    tokio::select! {
        () = load.clone() => unreachable!("the clients go on until they are stopped"),
        () = faults::inject(&stack, &mut services, dice, faults) => clients.stop(),
    }
    let verdict = async {
        load.await;
        judge(&stack, &clients).await
    };
    let unanswered = |_| vec![Kind::Stuck.because("a request never got an answer")];
    let mut violations = timeout(2 * PATIENCE, verdict).await.unwrap_or_else(unanswered);
    println!("{}", clients.summary());
    violations.extend(clients.take_surprises());
    violations.extend(services.crashes());
    if !violations.is_empty() {
        println!("The services' logs are in {}", services.keep_logs().display());
    }
    violations
}

/// Looks again until all is well, or waiting cannot help.
async fn judge(stack: &Stack, clients: &Clients<'_>) -> Vec<Violation> {
    let deadline = Instant::now() + PATIENCE;
    loop {
        // First, so that what is then seen includes every replay.
        let mut violations = stack.backlog().await;
        violations.extend(clients.observe().await);
        let is_final = violations.iter().any(|it| it.kind == Kind::Doubled);
        if violations.is_empty() || is_final || Instant::now() > deadline {
            return violations;
        }
        sleep(Duration::from_secs(2)).await;
    }
}

/// Seeded choices.
pub struct Dice(SmallRng);

impl Dice {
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
