//! One test binary: the real services, on real MySQL, Redis and Kafka.

#![expect(clippy::unwrap_used, reason = "a failure here is a failed test")]

mod access;
mod accounts;
mod campaigns;
mod conversations;
mod cost;
mod counters;
mod devices;
mod files;
mod guides;
mod layers;
mod likes;
mod messaging;
mod operations;
mod schemas;
mod screen;
mod trouble;
mod upgrades;
mod whole;

/// A file of the public data sets. Its test needs `#[cfg_attr(not(test_data), ignore = …)]`.
fn public_data(path: &str) -> String {
    let folder = std::path::PathBuf::from(std::env::var_os("FANFARE_TEST_DATA").unwrap());
    std::fs::read_to_string(folder.join(path)).unwrap()
}
