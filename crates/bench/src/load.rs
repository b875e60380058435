//! Generating load, and serving a baseline.

use std::cell::{Cell, RefCell};
use std::time::{Duration, Instant};

use fanfare_testkit::Client;
use futures::StreamExt;
use futures::stream::FuturesUnordered;
use hdrhistogram::Histogram;

use crate::report::medians;

pub struct Timings {
    micros: Histogram<u64>,
    elapsed: Duration,
}

impl Timings {
    pub fn count(&self) -> u64 {
        self.micros.len()
    }

    pub fn per_second(&self) -> f64 {
        self.count() as f64 / self.elapsed.as_secs_f64()
    }

    /// Counts the time of what the calls have left to be done.
    pub async fn including(mut self, rest: impl Future<Output = ()>) -> Self {
        let started = Instant::now();
        rest.await;
        self.elapsed += started.elapsed();
        self
    }

    /// In milliseconds.
    pub fn percentile(&self, percent: f64) -> f64 {
        self.micros.value_at_percentile(percent) as f64 / 1000.0
    }
}

/// `clients` each make one call after another for `span`. Calls are numbered from 0.
pub async fn closed(clients: usize, span: Duration, call: impl AsyncFn(u64)) -> Timings {
    let (started, next) = (Instant::now(), Cell::new(0));
    let micros = RefCell::new(Histogram::new(3).unwrap());
    let client = async || {
        while started.elapsed() < span {
            let sent = Instant::now();
            call(next.replace(next.get() + 1)).await;
            micros
                .borrow_mut()
                .record(sent.elapsed().as_micros() as u64)
                .unwrap();
        }
    };
    (0..clients)
        .map(|_| client())
        .collect::<FuturesUnordered<_>>()
        .count()
        .await;
    Timings {
        micros: micros.into_inner(),
        elapsed: started.elapsed(),
    }
}

/// Starts `rate` calls a second until `end` resolves, however slow the replies are.
///
/// A call is timed from when it was due, so a stall counts against all that it held up.
pub async fn open<T>(
    rate: u32,
    end: impl Future<Output = T>,
    call: impl AsyncFn(u64),
) -> (Timings, T) {
    let (started, call) = (Instant::now(), &call);
    let mut micros = Histogram::new(3).unwrap();
    let mut ticks = tokio::time::interval(Duration::from_secs(1) / rate);
    let (mut calls, mut numbers) = (FuturesUnordered::new(), 0..);
    let mut end = std::pin::pin!(end);
    let outcome = loop {
        tokio::select! {
            outcome = &mut end => break outcome,
            Some(took) = calls.next() => micros.record(took).unwrap(),
            due = ticks.tick() => {
                let number = numbers.next().unwrap();
                calls.push(async move {
                    call(number).await;
                    due.elapsed().as_micros() as u64
                });
            }
        }
    };
    while let Some(took) = calls.next().await {
        micros.record(took).unwrap();
    }
    (
        Timings {
            micros,
            elapsed: started.elapsed(),
        },
        outcome,
    )
}

/// The rates of both sides, in short turns that cancel the machine's drift. The first turn warms up.
pub async fn in_turns<T: Copy>(sides: [T; 2], load: impl AsyncFn(T) -> Timings) -> [f64; 2] {
    for side in sides {
        load(side).await;
    }
    medians(async || {
        let mut rates = [0.0; 2];
        for side in [0, 1, 1, 0, 1, 0, 0, 1] {
            rates[side] += load(sides[side]).await.per_second() / 4.0;
        }
        rates
    })
    .await
}

/// Serves a plain handler on loopback until the benchmark ends.
pub async fn serve(router: axum::Router) -> Client {
    use axum::serve::ListenerExt;
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let client = Client::new(&format!("http://{}", listener.local_addr().unwrap()), "");
    let listener = listener.tap_io(|stream| _ = stream.set_nodelay(true));
    tokio::spawn(axum::serve(listener, router).into_future());
    client
}
