//! A stream of one inbox: the waiting sync in a loop, so it keeps the promise of no gap with no state of its own.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use fanfare_http::{Admission, Result};
use fanfare_inbox::{SyncPage, SyncReader, Visit, Waiter};
use fanfare_model::{Timestamp, json};
use futures::{Stream, StreamExt, stream};
use metrics::{Gauge, gauge};
use tokio::time::{Instant, sleep_until};

use crate::app::App;
use crate::devices::Client;
use crate::signals::{Listener, Signal};

const PAGE: usize = 100;
/// Proxies close a connection that has been silent for half a minute or so.
const COMMENT_PAUSE: Duration = Duration::from_secs(20);
/// A stream reads again after once or twice this long, in case a hint was lost.
const IDLE_PAUSE: Duration = Duration::from_mins(1);
/// The same after a read has failed, and while the replica drains and so gets no hints.
const SHORT_PAUSE: Duration = Duration::from_secs(1);
/// A replica that drains ends its streams over this long, so that they do not all come back at once.
const HANDOVER: Duration = Duration::from_secs(10);

struct Streaming {
    app: Arc<App>,
    client: Client,
    admission: Admission,
    reader: SyncReader,
    waiter: Waiter,
    listener: Listener,
    /// The last page said that more was coming.
    has_more: bool,
    read_at: Instant,
    comment_at: Instant,
    ends_at: Instant,
    is_draining: bool,
    /// After a failure it ignores news until `read_at`, which could otherwise come without a pause.
    is_resting: bool,
    open: Gauge,
}

/// Its first event is ready by the time that this returns, so a bad cursor is refused with a status.
pub async fn open(
    app: Arc<App>,
    client: Client,
    admission: Admission,
    visit: Visit,
    cursor: Option<&str>,
) -> Result<impl Stream<Item = Bytes> + use<>> {
    let waiter = client.waiter(&app.inbox.waiters, visit.user)?;
    let listener = app.signals.listen(visit.user);
    let (reader, page) = app.inbox.follow(visit, cursor, PAGE).await?;
    let first = admission.pay_for(async { Ok(sync_event(&page)) }).await?;
    admission.lift_limits();

    let now = Instant::now();
    let life = client
        .expires_at()
        .map_or(Duration::from_hours(24), |at| at.since(Timestamp::now()));
    let open = gauge!("fanfare_streams_open", "port" => if client.is_device() { "device" } else { "backend" });
    open.increment(1);
    let mut streaming = Box::new(Streaming {
        app,
        client,
        admission,
        reader,
        waiter,
        listener,
        has_more: page.has_more,
        read_at: now,
        comment_at: now + COMMENT_PAUSE,
        ends_at: now + life,
        is_draining: false,
        is_resting: false,
        open,
    });
    streaming.plan_next_read();
    let rest = stream::unfold(streaming, async |mut streaming| {
        let event = streaming.next_event().await?;
        streaming.comment_at = Instant::now() + COMMENT_PAUSE;
        // The read may have begun before a sign-out.
        streaming
            .client
            .check_access()
            .is_ok()
            .then_some((event, streaming))
    });
    Ok(stream::iter([first]).chain(rest))
}

impl Streaming {
    async fn next_event(&mut self) -> Option<Bytes> {
        while Instant::now() < self.ends_at && self.client.check_access().is_ok() {
            let inbox = &self.app.inbox;
            let is_due = tokio::select! {
                () = inbox.news(&self.reader, &mut self.waiter), if !self.is_resting => false,
                () = sleep_until(self.read_at.min(self.comment_at).min(self.ends_at)) => match Instant::now() {
                    now if now >= self.ends_at => return None,
                    now if now >= self.read_at => true,
                    _ => return Some(Bytes::from_static(b":\n\n")),
                },
                signal = self.listener.next() => match signal {
                    Some(Signal::Typing(typist)) => return Some(event("typing", "", &json::to_vec(&typist))),
                    Some(Signal::SignedOut) if self.client.is_device() => return None,
                    _ => continue,
                },
                () = inbox.waiters.stopping().cancelled(), if !self.is_draining => {
                    self.is_draining = true;
                    self.ends_at = self.ends_at.min(Instant::now() + HANDOVER.mul_f64(rand::random()));
                    self.plan_next_read();
                    continue;
                }
            };
            // Boxed, so that an idle stream does not carry the room for a read.
            match Box::pin(self.read(is_due)).await {
                Ok(event) if event.is_empty() => {}
                Ok(event) => return Some(event),
                // The client comes back with its cursor, and is then told what is wrong with it.
                Err(problem) if problem.is_callers_fault() => return None,
                Err(_) => {}
            }
        }
        None
    }

    /// An empty page is sent only if a read was due. That moves an idle device's cursor on, and ends a `has_more`.
    async fn read(&mut self, is_due: bool) -> Result<Bytes> {
        let (mut reader, mut has_more) = (self.reader, self.has_more);
        let read = async {
            let page = self.app.inbox.next_page(&mut reader).await?;
            let is_worth_sending = is_due || has_more || !page.items.is_empty();
            has_more = page.has_more;
            Ok(if is_worth_sending {
                sync_event(&page)
            } else {
                Bytes::new()
            })
        };
        let event = self.admission.pay_for(read).await;
        // A page for which there was no memory is read again.
        if event.is_ok() {
            (self.reader, self.has_more) = (reader, has_more);
        }
        self.is_resting = event.is_err();
        self.plan_next_read();
        event
    }

    fn plan_next_read(&mut self) {
        let pause = match self {
            Self {
                is_resting: true, ..
            } => SHORT_PAUSE,
            Self { has_more: true, .. } => Duration::ZERO,
            Self {
                is_draining: true, ..
            } => SHORT_PAUSE,
            _ => IDLE_PAUSE,
        };
        self.read_at = Instant::now() + pause.mul_f64(1.0 + rand::random::<f64>());
    }
}

impl Drop for Streaming {
    fn drop(&mut self) {
        self.open.decrement(1);
    }
}

fn sync_event(page: &SyncPage) -> Bytes {
    event(
        "sync",
        &format!("id: {}\n", page.cursor),
        &json::to_vec(page),
    )
}

/// A part's `data` is kept as it was written. A line break there would end the field, and in JSON it is only white space.
fn event(name: &str, id_line: &str, json: &[u8]) -> Bytes {
    let mut event = format!("event: {name}\n{id_line}data: ").into_bytes();
    event.reserve_exact(json.len() + 2);
    event.extend(json.iter().map(|&byte| {
        if matches!(byte, b'\n' | b'\r') {
            b' '
        } else {
            byte
        }
    }));
    event.extend(b"\n\n");
    event.into()
}
