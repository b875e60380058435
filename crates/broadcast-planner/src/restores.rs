//! Holding back every send while the control tables may lack a cancel, a recall or an erasure.

use std::time::Duration;

use fanfare_db::map::CONTROL;
use fanfare_fleet::journal::{RestoreWatch, ServerMark};
use fanfare_recovery::Journal;
use fanfare_runtime::Monitor;
use tokio::time::sleep;
use tokio_util::task::AbortOnDropHandle;

const PAUSE: Duration = Duration::from_millis(200);

pub struct Restores {
    /// A new leader has seen no earlier mark, so this task compares the marks with the journal's end.
    first_check: AbortOnDropHandle<()>,
    watch: RestoreWatch,
    monitor: Monitor,
}

impl Restores {
    pub fn new(journal: Journal) -> Self {
        let monitor = Monitor::of("sending after a restore");
        Self {
            first_check: AbortOnDropHandle::new(tokio::spawn(await_applied(
                journal,
                monitor.clone(),
            ))),
            watch: RestoreWatch::default(),
            monitor,
        }
    }

    /// Takes the control server's marks, as they were read before the broadcasts.
    pub fn hold_back_sends(&self, marks: ServerMark) -> bool {
        let is_behind = self.watch.is_behind(CONTROL, marks);
        if is_behind {
            self.monitor.failed(WHY);
        } else if self.first_check.is_finished() {
            self.monitor.worked();
        }
        is_behind || !self.first_check.is_finished()
    }
}

impl Drop for Restores {
    fn drop(&mut self) {
        self.monitor.forget();
    }
}

const WHY: &str = "sends wait until dm-api has applied the journal";

async fn await_applied(journal: Journal, monitor: Monitor) {
    let end = loop {
        match journal.end().await {
            Ok(end) => break end,
            Err(_) => sleep(PAUSE).await,
        }
    };
    while !journal.is_applied(end).await {
        monitor.failed(WHY);
        sleep(PAUSE).await;
    }
}
