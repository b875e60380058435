//! What users have had of each capped category lately.
//!
//! It is read and written under their shard's clock, so sends that run at once count one another.

use std::collections::HashMap;

use fanfare_broadcast_store::broadcasts::Broadcast;
use fanfare_db::sql::for_each_user;
use fanfare_db::{Result, Sql, Transaction, sql};
use fanfare_model::messaging::Cap;
use fanfare_model::{Name, Timestamp, UserId};

use super::lookup::Lookup;

const TIME_BYTES: usize = size_of::<i64>();

pub struct Counts {
    now: Timestamp,
    earlier: HashMap<Name, HashMap<UserId, Vec<Timestamp>>>,
    /// The values of a row but its user, and the users who have just had one more.
    counted: Vec<(Sql, Vec<UserId>)>,
}

impl Counts {
    /// For those of the sends that are capped, each with sorted recipients of one shard.
    pub async fn load(
        transaction: &mut Transaction,
        sends: &[(&Broadcast, &[UserId])],
        now: Timestamp,
    ) -> Result<Self> {
        let capped = || sends.iter().filter_map(|&(send, users)| Some((cap_of(send)?, users)));
        let most = capped().map(|((_, cap), _)| cap.messages as usize).max().unwrap_or(0);
        let lookup = Lookup {
            table: sql!("capped_deliveries"),
            subject: sql!("category"),
            value: sql!("LEFT(times, {bytes})", bytes = most * TIME_BYTES),
        };
        let groups =
            Vec::from_iter(capped().map(|((category, _), users)| (category.clone(), users)));
        let mut earlier = HashMap::<_, HashMap<_, _>>::new();
        for (category, user, times) in lookup.among::<_, Vec<u8>>(transaction, &groups).await? {
            let times = times
                .as_chunks()
                .0
                .iter()
                .map(|&it| Timestamp::from_micros(i64::from_be_bytes(it)));
            earlier.entry(category).or_default().insert(user, times.collect());
        }
        Ok(Self { now, earlier, counted: Vec::new() })
    }

    /// Counts the send for those of one shard's users who have room for it, and returns the others.
    pub fn admit(&mut self, send: &Broadcast, users: impl Iterator<Item = UserId>) -> Vec<UserId> {
        let Some((category, cap)) = cap_of(send) else { return Vec::new() };
        let (earlier, now) = (self.earlier.entry(category.clone()).or_default(), self.now);
        let (admitted, refused): (Vec<_>, _) = users.partition(|&user| {
            let times = earlier.entry(user).or_default();
            let has_room = cap.allows(times, now);
            times.extend(has_room.then_some(now));
            has_room
        });
        if let Some(shard) = admitted.first().map(|user| user.shard()) {
            let time = now.micros().to_be_bytes().to_vec();
            self.counted
                .push((sql!("{category}, {shard}, {time}", category, shard, time), admitted));
        }
        refused
    }

    /// Keeps as many times as any cap can need, since this one may be changed.
    pub fn save(self) -> Sql {
        for_each_user(self.counted, |rows| {
            sql!(
                "INSERT INTO capped_deliveries (category, shard, times, user_id) {rows}
             ON DUPLICATE KEY UPDATE times = LEFT(CONCAT(VALUES(times), times), {bytes})",
                rows,
                bytes = Cap::MAX_MESSAGES as usize * TIME_BYTES,
            )
        })
    }
}

fn cap_of(send: &Broadcast) -> Option<(&Name, &Cap)> {
    send.category.as_ref().zip(send.cap.as_ref())
}
