//! `make bench`: the release binaries with their defaults, beside a baseline on the same servers.

#![expect(clippy::unwrap_used, reason = "a failure here is a failed benchmark")]

mod load;
mod report;

use clap::{Parser, ValueEnum};

use crate::report::Report;

#[derive(Parser)]
struct Args {
    /// The benchmarks to run; all by default
    only: Vec<Benchmark>,
}

#[derive(Debug, Clone, Copy, ValueEnum)]
enum Benchmark {}

#[tokio::main]
async fn main() {
    let Args { only } = Args::parse();
    let mut report = Report::default();
    for benchmark in if only.is_empty() { Benchmark::value_variants() } else { &only } {
        eprintln!("== {benchmark:?}");
        match *benchmark {}
    }
    println!("{report}");
}
