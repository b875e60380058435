//! Changes that come through Kafka.

use std::sync::Arc;

use fanfare_bus::{Bus, Failure, Handler, Record, Rejection, Topic, topics};
use fanfare_counter_store::{Catalog, Change, Claim, Edit, Field, Offset, Write};
use fanfare_db::Error;
use fanfare_model::engagement::{IncrementRecord, LikeCount, Name};
use fanfare_model::{Fingerprint, IdempotencyKey, Invalid, Shard, Timestamp};

use crate::counters::{Counters, ItemWrite};

pub struct Increments(pub Arc<Counters>, pub Bus);

impl Handler for Increments {
    const TOPIC: Topic = topics::COUNTER_INCREMENTS;
    const GROUP: &str = "counter-increments";
    const MAX_BATCH: usize = 5000;

    async fn handle<'a>(&self, batch: &[&'a Record]) -> Result<Vec<Rejection<'a>>, Failure> {
        let (increments, mut rejections) = Record::sift(batch, Ok::<IncrementRecord, _>);
        let mut catalog = self.0.fields.current();
        if increments.iter().any(|(_, increment)| {
            catalog
                .field(&increment.kind, increment.field.as_str())
                .is_err()
        }) {
            catalog = self.0.fields.refresh().await?;
        }

        let mut writes = Vec::with_capacity(increments.len());
        for (record, increment) in increments {
            let item = increment.id;
            let shard = self.0.writes.shards.of(item.0);
            // A refused record moves the offset too. Once its field has been added and its dead
            // letter replayed, a rewind would otherwise count it a second time.
            let offset = Some(Offset {
                partition: record.partition,
                shard,
                offset: record.offset,
                at: record.stamp(),
                is_replay: record.is_replay,
            });
            let mut write = Write {
                offset,
                ..Write::default()
            };
            match catalog.writable(&increment.kind, increment.field.as_str()) {
                Ok(field) => {
                    write.changes.push(Change {
                        item,
                        field,
                        edit: Edit::Add(increment.delta),
                    });
                    let may_repeat = may_have_a_letter(record, &increment.kind, field, &catalog);
                    write.claim = claim(&increment, record, may_repeat);
                }
                Err(why) => rejections.push((
                    record,
                    Invalid {
                        field: Some("field".into()),
                        ..why
                    },
                )),
            }
            writes.push(ItemWrite {
                item,
                write,
                tag: record,
            });
        }
        // Before their offsets move, or a retry could find them valid and already handled.
        self.1.dead_letter(Self::TOPIC, rejections).await?;
        let conflicts = write_all(&self.0, writes).await?;
        Ok(conflicts
            .into_iter()
            .map(|record| (record, IdempotencyKey::conflict()))
            .collect())
    }

    fn shard_of(&self, record: &Record) -> Option<Shard> {
        let increment: IncrementRecord = record.parse().ok()?;
        Some(self.0.writes.shards.of(increment.id.0))
    }
}

/// Returns the tags of the writes that are in conflict. A locked table stops only its own shard.
async fn write_all<T: Send>(
    counters: &Counters,
    writes: Vec<ItemWrite<T>>,
) -> Result<Vec<T>, Failure> {
    match counters
        .write_batch(&counters.impatient_writes, writes)
        .await
    {
        Err(Error::Locked(lock)) => Err(Failure::shard_waits(
            lock.shard(),
            lock.clone().released(),
            lock,
        )),
        outcome => Ok(outcome?),
    }
}

/// Whether it is a replayed letter, or an earlier try may have refused it and not moved its offset.
fn may_have_a_letter(record: &Record, kind: &Name, field: Field, catalog: &Catalog) -> bool {
    record.header(Record::ORIGIN).is_some()
        || record.dead_lettered.get().is_some()
        // That try may have been another process's. A stamp from the future says only that a clock is ahead.
        || catalog.may_have_lacked(kind, field, record.stamp().min(Timestamp::now()))
}

fn claim(increment: &IncrementRecord, record: &Record, may_repeat: bool) -> Option<Claim> {
    let IncrementRecord {
        kind,
        id,
        field,
        delta,
        idempotency_key,
    } = increment;
    let digest = match idempotency_key {
        Some(key) => Fingerprint::of(&(kind, id, field, key)),
        // Its origin serves as a key, so that the record and all its letters count once between them.
        None if may_repeat => Fingerprint::of(&(kind, id, field, [record.origin()])),
        None => return None,
    };
    Some(Claim {
        digest,
        fingerprint: Fingerprint::of(delta),
        home: None,
    })
}

/// These carry versions, so they need neither offsets nor keys.
pub struct LikeCounts(pub Arc<Counters>);

impl Handler for LikeCounts {
    const TOPIC: Topic = topics::LIKE_COUNTS;
    const GROUP: &str = "like-counts";
    const MAX_BATCH: usize = 5000;

    async fn handle<'a>(&self, batch: &[&'a Record]) -> Result<Vec<Rejection<'a>>, Failure> {
        let (counts, mut rejections) = Record::sift(batch, Ok::<LikeCount, _>);
        let catalog = self.0.fields.current();
        let (known, new): (Vec<_>, Vec<_>) = counts
            .into_iter()
            .partition(|(_, count)| catalog.like(&count.kind).is_ok());
        // First, so that they do not wait for the catalog.
        rejections.extend(self.write(&catalog, known).await?);
        if !new.is_empty() {
            let kinds = Vec::from_iter(new.iter().map(|(_, count)| &count.kind));
            let catalog = self.0.fields.ensure_likes(&kinds).await?;
            rejections.extend(self.write(&catalog, new).await?);
        }
        Ok(rejections)
    }

    fn shard_of(&self, record: &Record) -> Option<Shard> {
        let count: LikeCount = record.parse().ok()?;
        Some(self.0.writes.shards.of(count.item_id.0))
    }
}

impl LikeCounts {
    async fn write<'a>(
        &self,
        catalog: &Catalog,
        counts: Vec<(&'a Record, LikeCount)>,
    ) -> Result<Vec<Rejection<'a>>, Failure> {
        let mut writes = Vec::with_capacity(counts.len());
        let mut rejections = Vec::new();
        for (
            record,
            LikeCount {
                kind,
                item_id: item,
                count,
                version,
            },
        ) in counts
        {
            match catalog.like(&kind) {
                Ok(field) => {
                    let change = Change {
                        item,
                        field,
                        edit: Edit::Likes { count, version },
                    };
                    writes.push(ItemWrite::repeatable(item, vec![change]));
                }
                Err(why) => rejections.push((record, why)),
            }
        }
        write_all(&self.0, writes).await?;
        Ok(rejections)
    }
}
