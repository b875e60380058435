//! `fanfare dead-letters`.

use std::collections::HashMap;
use std::ops::Range;
use std::time::Duration;

use anyhow::{Context, ensure};
use clap::ValueEnum;
use fanfare_bus::{Bus, KafkaArgs, Outgoing, Record, Tail, dead_letter, topics};
use fanfare_model::Timestamp;
use itertools::Itertools;
use serde_json::json;

use crate::catalog::Part;
use crate::output::{plain, print};

const PATIENCE: Duration = Duration::from_secs(30);

#[derive(clap::Subcommand)]
pub enum Command {
    /// Print the newest dead letters
    List {
        /// How many of each partition
        #[arg(long, default_value_t = 50)]
        limit: u32,

        /// Print each as a line of JSON, with the record's value
        #[arg(long)]
        json: bool,

        #[command(flatten)]
        kafka: KafkaArgs,
    },
    /// Send dead letters to their topics again, once their cause is mended. They stay in the list
    Replay {
        /// As `list` prints them
        #[arg(required = true, value_name = "PARTITION:OFFSET", value_parser = parse_place)]
        letters: Vec<(i32, i64)>,

        /// Also those older than the replay horizon, which may have been applied before
        #[arg(long)]
        even_too_old: bool,

        #[command(flatten)]
        kafka: KafkaArgs,
    },
}

fn parse_place(text: &str) -> Result<(i32, i64), &'static str> {
    let place = text
        .split_once(':')
        .and_then(|(partition, offset)| partition.parse().ok().zip(offset.parse().ok()));
    place.ok_or("write PARTITION:OFFSET, such as 0:41")
}

impl Command {
    pub async fn run(self) -> anyhow::Result<()> {
        match self {
            Self::List { limit, json, kafka } => list(&Bus::new(&kafka)?, limit, json).await,
            Self::Replay {
                letters,
                even_too_old,
                kafka,
            } => replay(&Bus::new(&kafka)?, &letters, even_too_old).await,
        }
    }
}

async fn read(
    bus: &Bus,
    partition: i32,
    offsets: Range<i64>,
    mut each: impl FnMut(Record) -> anyhow::Result<()>,
) -> anyhow::Result<()> {
    let tail = Tail::at(bus, topics::DEAD_LETTERS, partition, offsets.start)?;
    let mut next = offsets.start;
    while next < offsets.end {
        let record = tokio::time::timeout(PATIENCE, tail.next())
            .await
            .context("Kafka sent nothing")?;
        next = record.offset + 1;
        each(record)?;
    }
    Ok(())
}

async fn list(bus: &Bus, limit: u32, as_json: bool) -> anyhow::Result<()> {
    let show = |letter: Record| {
        let id = format!("{}:{}", letter.partition, letter.offset);
        let [topic, at, reason, detail] = [
            dead_letter::TOPIC,
            dead_letter::AT,
            dead_letter::REASON,
            dead_letter::DETAIL,
        ]
        .map(|name| json!(letter.header(name)));
        if as_json {
            let value = String::from_utf8_lossy(&letter.value);
            let truncated = letter.header(dead_letter::TRUNCATED).is_some();
            return print(&json!({"id": id, "topic": topic, "at": at, "reason": reason, "detail": detail, "truncated": truncated, "value": value}).to_string());
        }
        print(&format!(
            "{id}  {}  {}  {}: {}",
            plain(&at),
            plain(&topic),
            plain(&reason),
            plain(&detail)
        ))
    };
    for (partition, held) in (0..).zip(bus.offsets(topics::DEAD_LETTERS).await?) {
        read(
            bus,
            partition,
            held.start.max(held.end - i64::from(limit))..held.end,
            show,
        )
        .await?;
    }
    Ok(())
}

/// Sends nothing unless it can send them all.
async fn replay(bus: &Bus, places: &[(i32, i64)], even_too_old: bool) -> anyhow::Result<()> {
    let held: HashMap<i32, _> = (0..)
        .zip(bus.offsets(topics::DEAD_LETTERS).await?)
        .collect();
    let mut records = Vec::new();
    for &(partition, offset) in places.iter().unique() {
        let restore = async {
            ensure!(
                held.get(&partition)
                    .is_some_and(|offsets| offsets.contains(&offset)),
                "there is no such dead letter"
            );
            let keep =
                |letter| original(bus, letter, even_too_old).map(|record| records.push(record));
            read(bus, partition, offset..offset + 1, keep).await
        };
        restore
            .await
            .with_context(|| format!("{partition}:{offset}"))?;
    }
    let count = records.len();
    bus.producer().publish(records).await?;
    print(&format!("Sent {count} record(s) again."))
}

fn original(bus: &Bus, letter: Record, even_too_old: bool) -> anyhow::Result<Outgoing> {
    ensure!(
        letter.header(dead_letter::TRUNCATED).is_none(),
        "it was too large to keep whole"
    );
    let is_too_old = letter.header(dead_letter::REASON) == Some(dead_letter::TOO_OLD)
        || letter.at < Timestamp::now() - bus.replay_horizon();
    ensure!(
        even_too_old || !is_too_old,
        "it is older than the replay horizon, and may have been applied before: if it was not, pass --even-too-old"
    );
    let mut known = Part::value_variants().iter().flat_map(|part| part.topics());
    let topic = known
        .find(|&topic| letter.header(dead_letter::TOPIC) == Some(&bus.name(topic)))
        .context("its topic is not Fanfare's")?;
    let first_at = letter
        .header(Record::FIRST_AT)
        .or(letter.header(dead_letter::AT));
    let first_at = first_at.map(|time| (Record::FIRST_AT.to_owned(), time.into()));
    let origin = (Record::ORIGIN.to_owned(), origin_of(&letter).into());
    let Record {
        key,
        mut headers,
        value,
        ..
    } = letter;
    headers.retain(|(name, _)| !name.starts_with("fanfare-"));
    headers.extend(first_at);
    headers.push(origin);
    Ok(Outgoing {
        key,
        headers,
        ..Outgoing::new(topic, value)
    })
}

/// Letters from earlier releases have no origin, but have the headers that it is made of.
fn origin_of(letter: &Record) -> String {
    let parts = [dead_letter::PARTITION, dead_letter::OFFSET, dead_letter::AT];
    match letter.header(Record::ORIGIN) {
        Some(origin) => origin.to_owned(),
        None => parts
            .iter()
            .filter_map(|name| letter.header(name))
            .join(" "),
    }
}
