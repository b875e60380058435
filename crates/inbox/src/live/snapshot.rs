//! The live broadcasts as they were at one number, and loading them.

use std::collections::HashMap;
use std::sync::Arc;

use fanfare_broadcast_store::broadcasts::{self, Broadcast};
use fanfare_broadcast_store::live;
use fanfare_broadcast_store::numbers::{Head, LostNumbers};
use fanfare_db::{Pool, Result};
use fanfare_model::messaging::{Delivery, State};
use fanfare_model::{BroadcastId, MessageId, Timestamp};
use fanfare_shard::log::{Entry, Kind};
use metrics::gauge;

const BODIES_AT_ONCE: usize = 16;

/// Everything up to `loaded_at`, and nothing after it.
#[derive(Default)]
pub struct Snapshot {
    /// How far a cursor may go: to `loaded_at`, but not past a later release's state.
    pub head: u64,
    pub(super) loaded_at: Head,
    pub lost_numbers: LostNumbers,
    /// Goings-live, edits and recalls of messages to all users, by number.
    changes: Vec<(u64, Entry)>,
    announcements: HashMap<MessageId, Announcement>,
    /// The live sends on read, by number.
    on_read: Vec<(u64, Arc<Broadcast>)>,
    /// Other broadcasts whose recall rows are still being sent.
    pub recalling: Vec<MessageId>,
}

pub struct Announcement {
    pub expires_at: Option<Timestamp>,
    /// As JSON.
    pub content: Arc<[u8]>,
    /// The number of its last change. Snapshots share the content for as long as this is the same.
    version: Option<u64>,
}

impl Snapshot {
    /// The number was read first, so every change up to it has committed. Later ones wait for the next load.
    pub(super) async fn reload(&self, control: &Pool, loaded_at: Head) -> Result<Self> {
        let current = live::current(control).await?;
        let unknown = current
            .iter()
            .filter(|it| it.state == State::Unknown)
            .filter_map(|it| it.live_number);
        let lost_numbers = LostNumbers::load(control).await?;
        let head = unknown
            .map(|number| lost_numbers.last_kept_by(number.saturating_sub(1)))
            .fold(loaded_at.number, u64::min);
        let mut contents = self.contents_of(control, &current).await?;

        let mut snapshot = Self {
            head,
            loaded_at,
            lost_numbers,
            ..Self::default()
        };
        for broadcast in current {
            match (broadcast.delivery, broadcast.state, broadcast.live_number) {
                _ if broadcast.recalling => snapshot.recalling.push(broadcast.id.into()),
                (Delivery::ToAll, ..) => {
                    snapshot.announce(&broadcast, contents.remove(&broadcast.id))
                }
                (_, State::Live, Some(number)) if number <= head => {
                    snapshot.on_read.push((number, broadcast.into()));
                }
                _ => {}
            }
        }
        snapshot.changes.sort_unstable_by_key(|&(number, _)| number);
        snapshot.on_read.sort_unstable_by_key(|&(number, _)| number);
        gauge!("fanfare_live_sends_on_read").set(snapshot.on_read.len() as f64);
        Ok(snapshot)
    }

    /// It keeps only what hides messages, which is right however old it is.
    pub(super) fn with_nothing_live(&self) -> Self {
        Self {
            recalling: self.recalling.clone(),
            ..Self::default()
        }
    }

    /// Of the live messages to all users. It reads only those that are new or have been edited.
    async fn contents_of(
        &self,
        control: &Pool,
        broadcasts: &[Broadcast],
    ) -> Result<HashMap<BroadcastId, Arc<[u8]>>> {
        let live = broadcasts.iter().filter(|broadcast| {
            (broadcast.delivery, broadcast.state) == (Delivery::ToAll, State::Live)
        });
        let mut contents = HashMap::new();
        let mut missing = Vec::new();
        for broadcast in live {
            match self
                .get(broadcast.id.into())
                .filter(|known| known.version == version_of(broadcast))
            {
                Some(known) => drop(contents.insert(broadcast.id, known.content.clone())),
                None => missing.push(broadcast.id),
            }
        }
        for ids in missing.chunks(BODIES_AT_ONCE) {
            let bodies = broadcasts::readable(control, ids).await?;
            contents.extend(bodies.into_iter().map(|(id, body)| (id, body.for_anyone())));
        }
        Ok(contents)
    }

    fn announce(&mut self, broadcast: &Broadcast, content: Option<Arc<[u8]>>) {
        let Broadcast {
            id,
            sender,
            live_at: Some(live_at),
            expires_at,
            ..
        } = *broadcast
        else {
            return;
        };
        let entry = |kind| Entry::new(kind, id.into(), sender, live_at);
        let seen = |number: Option<u64>| number.filter(|&number| number <= self.loaded_at.number);
        if let Some(number) = seen(broadcast.recall_number) {
            self.changes.push((number, entry(Kind::Recall)));
        } else if let Some((number, content)) = seen(broadcast.live_number).zip(content) {
            self.changes.push((number, entry(Kind::Broadcast)));
            self.announcements.insert(
                id.into(),
                Announcement {
                    expires_at,
                    content,
                    version: version_of(broadcast),
                },
            );
            self.changes
                .extend(seen(broadcast.edit_number).map(|number| (number, entry(Kind::Edit))));
        }
    }

    /// The sends on read after that number, which a user has yet to be tested for. None under the brake.
    pub fn on_read_after(&self, delivered_up_to: u64) -> &[(u64, Arc<Broadcast>)] {
        if self.loaded_at.is_braked {
            return &[];
        }
        &self.on_read[self
            .on_read
            .partition_point(|&(number, _)| number <= delivered_up_to)..]
    }

    /// What a device that has seen up to `number` has yet to hear.
    pub fn after(&self, number: u64) -> impl Iterator<Item = (u64, Entry)> {
        let unseen = &self.changes[self.changes.partition_point(|&(it, _)| it <= number)..];
        unseen
            .iter()
            .copied()
            .take_while(|&(number, _)| number <= self.head)
            .filter(|(_, entry)| entry.kind == Kind::Recall || self.is_live(entry.id))
    }

    pub fn announced(&self) -> impl Iterator<Item = Entry> {
        let entries = self.changes.iter().map(|&(_, entry)| entry);
        entries.filter(|entry| entry.kind == Kind::Broadcast && self.is_live(entry.id))
    }

    /// By this replica's clock, so expiry holds with no planner running.
    fn is_live(&self, id: MessageId) -> bool {
        self.get(id)
            .is_some_and(|it| it.expires_at.is_none_or(|end| Timestamp::now() < end))
    }

    pub fn get(&self, id: MessageId) -> Option<&Announcement> {
        self.announcements.get(&id)
    }
}

fn version_of(broadcast: &Broadcast) -> Option<u64> {
    broadcast.edit_number.max(broadcast.live_number)
}
