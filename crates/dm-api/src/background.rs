//! Starting the work that no request waits for.

use std::sync::Arc;
use std::time::Duration;

use fanfare_accounts::BroadcastStopper;
use fanfare_accounts::erasure::Eraser;
use fanfare_bus::{Record, topics};
use fanfare_fleet::heartbeats::{self, Role};
use fanfare_fleet::{jobs, load};
use fanfare_inbox::Live;
use fanfare_model::UserId;
use fanfare_recovery::Keeper;
use fanfare_runtime::Service;
use futures::FutureExt;
use metrics::gauge;
use serde::Deserialize;

use crate::app::App;
use crate::restorer::MessagingRestorer;

const SWEEP_PAUSE: Duration = Duration::from_secs(1);
/// For what is left over only rarely, and that no user is waiting for.
const SLOW_SWEEP_PAUSE: Duration = Duration::from_secs(5);
const REPORT_COUNT_PAUSE: Duration = Duration::from_secs(30);

/// What waking needs of a hint, whose kind may be a later release's.
#[derive(Deserialize)]
struct Hint {
    #[serde(default)]
    user_ids: Vec<UserId>,
}

pub async fn start(app: &Arc<App>, service: &mut Service) {
    Keeper::start(
        app.journal.clone(),
        MessagingRestorer(app.accounts.clone()),
        service,
    )
    .await;
    app.inbox.live.poll().await;
    follow_other_replicas(app, service).await;
    keep_inboxes_current(app, service);
    finish_abandoned_work(app, service);
    run_jobs(app, service);
    report(app, service);
}

async fn follow_other_replicas(app: &App, service: &mut Service) {
    let bus = &app.journal.bus;
    let waiters = app.inbox.waiters.clone();
    let wake = move |record: Record| {
        if let Ok(Hint { user_ids }) = record.parse() {
            waiters.wake(&user_ids);
        }
    };
    bus.follow(service, topics::INBOX_NOTIFICATIONS, wake).await;
    let signals = app.signals.clone();
    let tell = move |record: Record| drop(record.parse().map(|typing| signals.tell_of(typing)));
    bus.follow(service, topics::TYPING, tell).await;
}

fn keep_inboxes_current(app: &Arc<App>, service: &mut Service) {
    service.repeat("reading live broadcasts", Live::POLL, app, async |app| {
        app.inbox.live.poll().map(anyhow::Ok).await
    });
    service.repeat("reading chat's load", load::INTERVAL, app, async |app| {
        app.inbox.watch_chat().await
    });
    service.repeat("starting announcements", Duration::ZERO, app, async |app| {
        app.inbox.live.start_due().await
    });
}

fn finish_abandoned_work(app: &Arc<App>, service: &mut Service) {
    service.repeat("the chat sweep", SWEEP_PAUSE, app, async |app| {
        app.chat.sweep().await
    });
    service.repeat(
        "the sweep of edits and unsends",
        SWEEP_PAUSE,
        app,
        async |app| app.inbox.sweep_changes().await,
    );
    service.repeat(
        "the sweep of groups and reactions",
        SWEEP_PAUSE,
        app,
        async |app| app.chat.groups.sweep().await,
    );
    service.repeat("the sweep of imports", SLOW_SWEEP_PAUSE, app, async |app| {
        app.accounts.sweep_imports().await
    });
    service.repeat("watching erasures", SLOW_SWEEP_PAUSE, app, async |app| {
        app.accounts.watch_erasures().await
    });
}

fn run_jobs(app: &App, service: &mut Service) {
    let control = app.background.control();
    let eraser = Eraser(app.accounts.clone());
    service.spawn("erasing users", |stop| {
        jobs::work(control.clone(), eraser, stop)
    });
    let stopper = BroadcastStopper(app.db.clone());
    service.spawn("stopping broadcasts", |stop| {
        jobs::work(control.clone(), stopper, stop)
    });
}

fn report(app: &Arc<App>, service: &mut Service) {
    service.repeat(
        "counting open reports",
        REPORT_COUNT_PAUSE,
        app,
        async |app| {
            let open = fanfare_moderation::count_open(app.db.control()).await;
            open.map(|open| gauge!("fanfare_reports_open").set(open as f64))
        },
    );
    service.repeat("reporting load", load::INTERVAL, app, async |app| {
        app.chat_load.report(app.background.control()).await
    });
    let control = app.background.control().clone();
    service.spawn("heartbeat", |stop| {
        heartbeats::beat(control, Role::Api, || None, stop)
    });
}
