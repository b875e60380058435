//! Finding the copies and the claims that a batch's messages have already.
//!
//! The same statement says which senders have set a preference, so that those who have not pay nothing for it.

use std::collections::{HashMap, HashSet};

use fanfare_db::{Error, Executor, Result, Sql, Transaction, sql};
use fanfare_model::{Fingerprint, Timestamp, UserId};
use fanfare_shard::conversation::Conversation;
use itertools::Itertools;

use super::decision::{Earlier, Side, Write};
use crate::copies::{self, Key};

#[derive(Default)]
pub struct Repeats {
    pub copies: HashMap<Key, Earlier>,
    pub claims: HashMap<Key, Fingerprint>,
    pub unaccepted: HashSet<(UserId, UserId)>,
}

/// The columns of a copy and of a claim, either of which may be missing.
type Found = (
    Option<Timestamp>,
    Option<Fingerprint>,
    Option<bool>,
    Option<Fingerprint>,
);

impl Repeats {
    /// Only an import adds a copy without its shard's clock, and then the insert fails and is tried again.
    pub async fn read(transaction: &mut Transaction, writes: &[&Write]) -> Result<Self> {
        let keys = writes.iter().flat_map(|write| keys_of(write)).collect_vec();
        let rows: Vec<(u64, Found, bool)> = transaction.all(select(&keys)).await?;
        let mut repeats = Self::default();
        let mut with_preference = HashSet::new();
        for (place, (sent_at, fingerprint, is_altered, claim), has_preference) in rows {
            let key = *keys.get(place as usize).ok_or(Error::Corrupt("a key"))?;
            if let (Some(sent_at), Some(fingerprint), Some(is_altered)) =
                (sent_at, fingerprint, is_altered)
            {
                let earlier = Earlier {
                    sent_at,
                    fingerprint,
                    is_altered,
                };
                repeats.copies.insert(key, earlier);
            }
            repeats.claims.extend(claim.map(|claim| (key, claim)));
            with_preference.extend(has_preference.then_some(key.0));
        }
        let sent = writes
            .iter()
            .filter(|write| matches!(write.side, Side::Sender(_)));
        let pairs = sent
            .map(|write| (write.copy.user, write.copy.peer))
            .filter(|(user, peer)| user != peer && with_preference.contains(user));
        for (pair, conversation) in Conversation::load(transaction, pairs.collect()).await? {
            repeats
                .unaccepted
                .extend((!conversation.is_accepted).then_some(pair));
        }
        Ok(repeats)
    }
}

fn keys_of(Write { copy, side, .. }: &Write) -> Vec<Key> {
    match side {
        Side::Sender(_) if copy.id.is_from_key() => vec![copy.key(), (copy.peer, copy.id)],
        _ => vec![copy.key()],
    }
}

fn select(keys: &[Key]) -> Sql {
    copies::join_keys(keys, |wanted, id| {
        sql!(
            "SELECT place - 1, copy.sent_at, copy.fingerprint, copy.revision > 0 OR copy.content = '',
                claim.fingerprint, preferences.user_id IS NOT NULL
             FROM {wanted}
             LEFT JOIN chat_messages copy FORCE INDEX (PRIMARY) ON copy.user_id = owner AND copy.id = {id}
             LEFT JOIN chat_claims claim FORCE INDEX (PRIMARY) ON claim.user_id = owner AND claim.id = {id}
             LEFT JOIN preferences FORCE INDEX (PRIMARY) ON preferences.user_id = owner
             WHERE COALESCE(copy.user_id, claim.user_id, preferences.user_id) IS NOT NULL",
            wanted,
            id,
        )
    })
}
