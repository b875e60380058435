//! `make soak`: a seeded mix of requests and faults, judged by what the clients saw.
//!
//! A seed fixes what is asked and what breaks, but not how the two interleave.

#![expect(clippy::unwrap_used, reason = "a failure here is a failed soak")]

mod bystanders;
mod clients;
mod count_probes;
mod dice;
mod faults;
mod moves;
mod rollout;
mod stack;

use std::process::ExitCode;
use std::time::{Duration, Instant};

use clap::Parser;
use fanfare_checker::{Kind, Violation};
use fanfare_testkit::Build;
use futures::FutureExt;
use itertools::Itertools;
use tokio::time::error::Elapsed;
use tokio::time::{sleep, timeout};

use crate::clients::Clients;
use crate::dice::Dice;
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

    /// Start on the released binaries, and roll forward and back meanwhile
    #[arg(long)]
    upgrade: bool,

    /// Let every fault be a move of shards
    #[arg(long, conflicts_with = "upgrade")]
    only_moves: bool,
}

#[tokio::main]
async fn main() -> ExitCode {
    let args = Args::parse();
    for &seed in &args.seeds {
        println!("== Seed {seed}, {} faults", args.faults);
        let violations = soak(Dice::new(seed), &args).await;
        for (_, alike) in &violations.iter().sorted().chunk_by(|it| it.kind) {
            alike
                .take(SHOWN_OF_EACH_KIND)
                .for_each(|violation| println!("{violation}"));
        }
        println!("Seed {seed}: {} violations", violations.len());
        if !violations.is_empty() {
            return ExitCode::FAILURE;
        }
    }
    ExitCode::SUCCESS
}

async fn soak(mut dice: Dice, args: &Args) -> Vec<Violation> {
    let Args {
        faults,
        upgrade,
        only_moves,
        ..
    } = *args;
    let (stack, mut services) = Stack::start(if upgrade {
        Build::Released
    } else {
        Build::Today
    })
    .await;
    let clients = Clients::prepare(&stack).await;
    let load = clients.run(dice.fork()).shared();
    let last_dice = dice.fork();
    let trouble = async {
        if upgrade {
            rollout::roll(&stack, &mut services, dice, faults).await
        } else if only_moves {
            for _ in 0..faults {
                moves::move_shards(&stack, &mut services, &mut dice).await;
            }
            Vec::new()
        } else {
            faults::inject(&stack, &mut services, dice, faults).await
        }
    };
    let suffered = tokio::select! {
        () = load.clone() => unreachable!("the clients go on until they are stopped"),
        violations = trouble => violations,
    };
    clients.stop();
    let verdict = async {
        timeout(PATIENCE, load).await?;
        judge(&stack, &clients).await
    };
    let mut violations = match verdict.await {
        Ok(violations) => violations,
        Err(_) => {
            let mut causes = stack.doubled_rows().await;
            causes.push(Kind::Stuck.because("a request never got an answer"));
            causes
        }
    };
    if violations.is_empty() {
        println!("-- A replica that is behind takes over");
        let verdict = timeout(2 * PATIENCE, clients.lose_history(last_dice)).await;
        violations = verdict.unwrap_or_else(|_| {
            vec![Kind::Stuck.because("a request got no answer after the loss")]
        });
    }
    println!("{}", clients.summary());
    violations.extend(suffered);
    violations.extend(clients.take_surprises());
    violations.extend(services.crashes());
    if !violations.is_empty() {
        services.keep_logs();
    }
    violations
}

/// Looks again until all is well, or waiting cannot help.
///
/// Being late is a failure too. But it looks on while things improve, to tell late from lost.
async fn judge(stack: &Stack, clients: &Clients<'_>) -> Result<Vec<Violation>, Elapsed> {
    let (started, mut fewest) = (Instant::now(), usize::MAX);
    loop {
        let waited = started.elapsed();
        // The backlog first, so that what is then seen includes every replay.
        let look = async { [stack.backlog().await, clients.observe().await] };
        let violations = timeout(2 * PATIENCE, look)
            .await?
            .into_iter()
            .flatten()
            .collect_vec();
        let is_late = waited > PATIENCE;
        if violations.is_empty() && (is_late || started.elapsed() > 2 * PATIENCE) {
            let late = format!(
                "nothing is lost, but it took {:.0?} to arrive",
                started.elapsed()
            );
            return Ok(vec![Kind::Stuck.because(late)]);
        }
        let is_final = violations.iter().any(|it| it.kind == Kind::Doubled);
        if violations.is_empty() || is_final || (is_late && violations.len() >= fewest) {
            return Ok(violations);
        }
        fewest = fewest.min(violations.len());
        println!(
            "{} amiss after {:.0?}; looking again",
            violations.len(),
            started.elapsed()
        );
        sleep(Duration::from_secs(2)).await;
    }
}
