//! `make bench`: the release binaries with their defaults, beside a baseline on the same servers.

#![expect(clippy::unwrap_used, reason = "a failure here is a failed benchmark")]

mod chart;
mod counters;
mod cpu;
mod idle;
mod likes;
mod limits;
mod load;
mod messaging;
mod report;
mod zipf;

use clap::{Parser, ValueEnum};

use crate::report::Report;

#[derive(Parser)]
struct Args {
    /// The benchmarks to run; all by default
    only: Vec<Benchmark>,
}

#[derive(Debug, Clone, Copy, ValueEnum)]
enum Benchmark {
    MassSend,
    TenMillion,
    LargeInbox,
    Chat,
    ChatWithKeys,
    ChatDuringSend,
    Groups,
    Devices,
    EmptySync,
    SharedSyncs,
    LongHistory,
    OldInbox,
    Directory,
    Retention,
    WaitingSyncs,
    OnRead,
    LiveSends,
    WakingCrowd,
    Campaigns,
    LargeLists,
    PersonalSyncs,
    Triggers,
    Targeting,
    Search,
    Import,
    LargeAccount,
    Erasure,
    ClosedAccounts,
    Difference,
    SmallSends,
    Rates,
    Controls,
    LockedShard,
    SlowClients,
    Priorities,
    NoFault,
    MoveShards,
    MessagesToAll,
    LargeUser,
    Idle,
    Counters,
    Likes,
    HasLiked,
    Likers,
    Feed,
    FirstLoad,
    PackedReads,
    LikesAsBefore,
    OwnedLikes,
    Activity,
    Among,
    FourLoads,
    PackPopular,
    Packing,
    LockedLikes,
    Limits,
}

#[tokio::main]
async fn main() {
    let Args { only } = Args::parse();
    let mut report = Report::default();
    for benchmark in if only.is_empty() {
        Benchmark::value_variants()
    } else {
        &only
    } {
        eprintln!("== {benchmark:?}");
        let report = &mut report;
        match *benchmark {
            Benchmark::MassSend => messaging::mass_send::million(report).await,
            Benchmark::TenMillion => messaging::mass_send::ten_million(report).await,
            Benchmark::LargeInbox => messaging::mass_send::large_inbox(report).await,
            Benchmark::Chat => messaging::chat::throughput(report).await,
            Benchmark::ChatWithKeys => messaging::chat::with_keys(report).await,
            Benchmark::ChatDuringSend => messaging::chat::during_a_send(report).await,
            Benchmark::Devices => messaging::devices::run(report).await,
            Benchmark::Groups => messaging::groups::run(report).await,
            Benchmark::EmptySync => messaging::inbox::empty_sync(report).await,
            Benchmark::LongHistory => messaging::inbox::long_history(report).await,
            Benchmark::SharedSyncs => messaging::inbox::shared_syncs(report).await,
            Benchmark::OldInbox => messaging::directory::old_inbox(report).await,
            Benchmark::Directory => messaging::directory::beside_traffic(report).await,
            Benchmark::Retention => messaging::retention::run(report).await,
            Benchmark::WaitingSyncs => messaging::inbox::waiting(report).await,
            Benchmark::OnRead => messaging::on_read::first_reads(report).await,
            Benchmark::LiveSends => messaging::on_read::already_delivered(report).await,
            Benchmark::WakingCrowd => messaging::on_read::waking_crowd(report).await,
            Benchmark::Campaigns => messaging::campaigns::sends(report).await,
            Benchmark::LargeLists => messaging::campaigns::large_lists(report).await,
            Benchmark::PersonalSyncs => messaging::campaigns::syncs(report).await,
            Benchmark::Triggers => messaging::triggers::run(report).await,
            Benchmark::Targeting => messaging::targeting::filters_and_forecasts(report).await,
            Benchmark::Search => messaging::targeting::search(report).await,
            Benchmark::Import => messaging::accounts::import(report).await,
            Benchmark::LargeAccount => messaging::accounts::large_account(report).await,
            Benchmark::Erasure => messaging::erasure::many_conversations(report).await,
            Benchmark::ClosedAccounts => messaging::erasure::closed_accounts(report).await,
            Benchmark::Difference => messaging::audiences::difference(report).await,
            Benchmark::SmallSends => messaging::audiences::small_sends(report).await,
            Benchmark::Rates => messaging::pacing::rates(report).await,
            Benchmark::Controls => messaging::pacing::controls(report).await,
            Benchmark::LockedShard => messaging::trouble::locked_shard(report).await,
            Benchmark::SlowClients => messaging::trouble::slow_clients(report).await,
            Benchmark::Priorities => messaging::trouble::priorities(report).await,
            Benchmark::NoFault => messaging::trouble::no_fault(report).await,
            Benchmark::MoveShards => messaging::moving::run(report).await,
            Benchmark::MessagesToAll => messaging::bounds::messages_to_all(report).await,
            Benchmark::LargeUser => messaging::bounds::large_user(report).await,
            Benchmark::Idle => idle::run(report).await,
            Benchmark::Counters => counters::run(report).await,
            Benchmark::Likes => likes::writes::run(report).await,
            Benchmark::HasLiked => likes::reads::has_liked(report).await,
            Benchmark::Likers => likes::reads::likers(report).await,
            Benchmark::Feed => likes::feed::run(report).await,
            Benchmark::FirstLoad => likes::archive::first_load(report).await,
            Benchmark::PackedReads => likes::archive::packed_reads(report).await,
            Benchmark::LikesAsBefore => likes::before::run(report).await,
            Benchmark::OwnedLikes => likes::owners::owned_likes(report).await,
            Benchmark::Activity => likes::owners::activity(report).await,
            Benchmark::Among => likes::among::run(report).await,
            Benchmark::FourLoads => likes::size::four_loads(report).await,
            Benchmark::PackPopular => likes::packing::popular_item(report).await,
            Benchmark::Packing => likes::packing::beside_live_likes(report).await,
            Benchmark::LockedLikes => likes::locked::run(report).await,
            Benchmark::Limits => limits::run(report).await,
        }
    }
    println!("{report}");
}
