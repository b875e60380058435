//! A record as it was read.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::OnceLock;

use fanfare_model::{Invalid, Timestamp, json};
use rdkafka::Message;
use rdkafka::message::{BorrowedMessage, Headers};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

/// Any producer can send the header of an origin, and even the smallest dead letter has to carry it.
const MAX_ORIGIN_BYTES: usize = 100;

#[derive(Clone, Serialize, Deserialize)]
pub struct Record {
    pub partition: i32,
    pub offset: i64,
    /// The record's timestamp, or when it was read if it has none.
    pub at: Timestamp,
    /// Whether `at` is the record's own, and so the same on every read.
    pub is_stamped: bool,
    /// It is being read once more after a restore, while later records may have been handled.
    #[serde(skip)]
    pub is_replay: bool,
    pub key: Option<Vec<u8>>,
    pub headers: Vec<(String, Vec<u8>)>,
    /// Whoever stores a record keeps this beside it, since JSON would make it four times as large.
    #[serde(skip)]
    pub value: Vec<u8>,
    /// Set once its dead letter is in Kafka, so that another try at its batch sends no second one.
    #[serde(skip)]
    pub dead_lettered: OnceLock<()>,
}

/// A record that can never be processed, and why.
pub type Rejection<'a> = (&'a Record, Invalid);

impl Record {
    pub fn parse<T: DeserializeOwned>(&self) -> Result<T, Invalid> {
        if self.value.len() > json::MAX_BYTES {
            return Err(Invalid::new("a record has at most 4 MiB").with_code("too_large"));
        }
        json::parse(&self.value)
    }

    /// Parses and checks each record of a batch, and sets aside those that fail.
    pub fn sift<'a, T: DeserializeOwned, U>(
        batch: &[&'a Self],
        check: impl Fn(T) -> Result<U, Invalid>,
    ) -> (Vec<(&'a Self, U)>, Vec<Rejection<'a>>) {
        let mut valid = Vec::new();
        let mut rejections = Vec::new();
        for &record in batch {
            match record.parse().and_then(&check) {
                Ok(value) => valid.push((record, value)),
                Err(why) => rejections.push((record, why)),
            }
        }
        (valid, rejections)
    }

    /// The bytes that it holds in memory. A producer can put as many into the headers as into the value.
    pub fn size(&self) -> usize {
        let header =
            |header: &(String, Vec<u8>)| size_of_val(header) + header.0.len() + header.1.len();
        let headers: usize = self.headers.iter().map(header).sum();
        self.key.as_ref().map_or(0, Vec::len) + headers + self.value.len()
    }

    /// On a dead letter that is sent again, this header has the timestamp that it had at first.
    pub const FIRST_AT: &str = "fanfare-first-at";

    /// Its own timestamp, or zero. Unlike `at`, it is the same on every read.
    pub fn stamp(&self) -> Timestamp {
        if self.is_stamped {
            self.at
        } else {
            Timestamp::from_micros(0)
        }
    }

    /// A dead letter has the refused record's [origin](Self::origin) in this header, and keeps it when it is sent again.
    pub const ORIGIN: &str = "fanfare-origin";

    /// Names the record as it was first produced, however often it has been read or sent again.
    /// The time tells apart records at the same place of a topic that was deleted and made again.
    pub fn origin(&self) -> String {
        match self.header(Self::ORIGIN) {
            Some(origin) if origin.len() <= MAX_ORIGIN_BYTES => origin.to_owned(),
            _ => format!("{} {} {}", self.partition, self.offset, self.stamp()),
        }
    }

    /// When it was asked for, by which an erasure since then is known to cover it.
    pub fn first_at(&self) -> Timestamp {
        let first = self
            .header(Self::FIRST_AT)
            .and_then(|time| time.parse().ok());
        first.unwrap_or(self.at).min(self.at)
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        let (_, value) = self.headers.iter().rfind(|(key, _)| key == name)?;
        str::from_utf8(value).ok()
    }
}

impl From<&BorrowedMessage<'_>> for Record {
    fn from(message: &BorrowedMessage<'_>) -> Self {
        let millis = message.timestamp().to_millis().filter(|&millis| millis > 0);
        let headers = message.headers().into_iter().flat_map(|headers| {
            // rdkafka panics on a name that is not UTF-8, and any producer can send one.
            let get = |index| catch_unwind(AssertUnwindSafe(|| headers.try_get(index))).ok()?;
            (0..headers.count()).filter_map(get)
        });
        Self {
            partition: message.partition(),
            offset: message.offset(),
            at: millis.map_or_else(Timestamp::now, |millis| {
                Timestamp::from_micros(millis.saturating_mul(1000))
            }),
            is_stamped: millis.is_some(),
            is_replay: false,
            key: message.key().map(<[u8]>::to_vec),
            headers: headers
                .map(|header| {
                    (
                        header.key.to_owned(),
                        header.value.unwrap_or_default().to_vec(),
                    )
                })
                .collect(),
            value: message.payload().unwrap_or_default().to_vec(),
            dead_lettered: OnceLock::new(),
        }
    }
}
