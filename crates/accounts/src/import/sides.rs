//! Storing one user's side of imported messages, for many users at a time.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use fanfare_chat::copies::{self, Key, MessageCopy, UNSENT};
use fanfare_chat::reactions::{self, Reaction};
use fanfare_chat::tombstones;
use fanfare_db::sql::list;
use fanfare_db::{Executor, FromRow, Pool, Row, retry_races, sql};
use fanfare_fleet::pace::{giving_way, is_chat_going_on};
use fanfare_inbox::view::{self, Imported};
use fanfare_inbox::{Inbox, imported};
use fanfare_model::messaging::MessageReaction;
use fanfare_model::{Fingerprint, MessageId, Timestamp, UserId};
use fanfare_shard::erased::CutOffs;
use fanfare_shard::log::{Entry, Kind};
use fanfare_shard::{AccountStates, ReadMarks, UserTransaction};
use futures::{StreamExt, TryStreamExt, stream};
use itertools::Itertools;

use super::outbox;
use crate::{Accounts, Result};

/// A transaction holds its users' views.
const COPIES_IN_A_TRANSACTION: usize = 500;
/// While nobody chats. One then waits for the disk while the others have the CPU.
const TRANSACTIONS_AT_ONCE: usize = 3;

/// One user's side of a message.
#[derive(Clone)]
pub struct Side {
    pub copy: MessageCopy,
    kind: Kind,
    /// For its recipient.
    is_unread: bool,
    reactions: Arc<[MessageReaction]>,
    /// Its sender's side was not stored from this line, so this one must not be either.
    pub is_refused: bool,
    /// Its user is not in the group, and gets only a tombstone.
    is_outsider: bool,
}

impl Side {
    pub fn sent(copy: MessageCopy, is_unread: bool, reactions: Arc<[MessageReaction]>) -> Self {
        Self {
            copy,
            kind: Kind::Sent,
            is_unread,
            reactions,
            is_refused: false,
            is_outsider: false,
        }
    }

    /// A message to oneself has none.
    pub fn received(&self) -> Option<Self> {
        Some(Self {
            copy: self.copy.received()?,
            kind: Kind::Received,
            ..self.clone()
        })
    }

    /// The sides of a group's members, and of any sender or reactor who is not among them.
    pub fn in_group(&self, members: &[UserId]) -> Vec<Self> {
        let reactors = self.reactions.iter().map(|reaction| reaction.user_id);
        let outsiders = reactors
            .chain([self.copy.user])
            .unique()
            .filter(|user| !members.contains(user));
        let outsiders = outsiders.map(|user| Self {
            is_outsider: true,
            ..self.for_member(user)
        });
        members
            .iter()
            .map(|&member| self.for_member(member))
            .chain(outsiders)
            .collect()
    }

    pub fn is_own(&self) -> bool {
        self.kind.is_own()
    }

    fn for_member(&self, user: UserId) -> Self {
        let kind = Kind::of_copy(user, self.copy.user, self.copy.peer, true);
        let mut side = Self {
            kind,
            ..self.clone()
        };
        if !kind.is_own() {
            (side.copy.user, side.copy.client_ref, side.copy.fingerprint) =
                (user, None, Fingerprint::REMOVED);
        }
        side
    }

    /// They are as old as the message, so any live one wins.
    fn reactions(&self) -> impl Iterator<Item = Reaction> {
        (0..)
            .zip(&*self.reactions)
            .map(|(step, reaction)| Reaction {
                copy: self.copy.key(),
                reactor: reaction.user_id,
                emoji: Some(reaction.reaction.clone()),
                version: self.copy.sent_at - Duration::from_millis(1) + Duration::from_micros(step),
            })
    }

    fn own_reaction(&self) -> Option<Reaction> {
        self.reactions()
            .find(|reaction| reaction.reactor == self.copy.user)
    }

    /// An erasure finds what to take back from a group by the user's own rows, so such a side is never left out.
    fn speaks_in_group(&self) -> bool {
        self.kind.is_of_group() && (self.is_own() || self.own_reaction().is_some())
    }

    /// A group multiplies what a line of the file holds, and a statement must stay within `max_allowed_packet`.
    fn weight(&self) -> usize {
        1 + (self.copy.content.len() + 64 * self.reactions.len()) / (8 << 10)
    }

    fn in_view(&self) -> Imported {
        Imported {
            user: self.copy.user,
            message: self.copy.entry(self.kind),
            is_read: !self.kind.is_own() && !self.is_unread,
        }
    }
}

#[derive(Default)]
pub struct Outcome {
    pub added: HashSet<MessageId>,
    /// Erased, unsent, or stored with another time. The recipient is not to get these from here.
    pub refused: HashSet<MessageId>,
    pub outbox_rows: Vec<outbox::Row>,
    /// Messages that these users had already, and that the file says they have read.
    newly_read: Vec<(UserId, MessageId)>,
}

/// A copy that is stored already.
#[derive(Clone, Copy)]
struct Stored {
    sent_at: Timestamp,
    revision: u32,
    is_tombstone: bool,
}

impl FromRow for Stored {
    fn from_row(row: &mut Row) -> fanfare_db::Result<Self> {
        let (sent_at, revision, is_tombstone) = FromRow::from_row(row)?;
        Ok(Self {
            sent_at,
            revision,
            is_tombstone,
        })
    }
}

pub async fn store(accounts: &Accounts, mut sides: Vec<Side>) -> Result<Outcome> {
    if sides.is_empty() {
        return Ok(Outcome::default());
    }
    let control = accounts.bulk.control();
    sides.sort_unstable_by_key(|side| side.copy.key());
    let at_once = if is_chat_going_on(control).await? {
        1
    } else {
        TRANSACTIONS_AT_ONCE
    };
    let servers = accounts
        .bulk
        .by_server(sides, |side| side.copy.user.shard());
    let mut transactions = Vec::new();
    for (pool, sides) in &servers {
        // They are in the order of users, so neighbours share the lock of one view at most.
        let heaviest = sides.iter().map(Side::weight).max().unwrap_or(1);
        let chunks = sides.chunks(COPIES_IN_A_TRANSACTION.div_ceil(heaviest));
        transactions
            .extend(chunks.map(|sides| giving_way(control, add(&accounts.inbox, pool, sides))));
    }
    let mut all = Outcome::default();
    let mut outcomes = stream::iter(transactions).buffer_unordered(at_once);
    while let Some(outcome) = outcomes.try_next().await? {
        all.added.extend(outcome.added);
        all.refused.extend(outcome.refused);
        all.outbox_rows.extend(outcome.outbox_rows);
    }
    Ok(all)
}

async fn add(inbox: &Inbox, pool: &Pool, sides: &[Side]) -> Result<Outcome> {
    // A clearing that is folded later would take these messages too, even those sent after it.
    for user in view::who_cleared(pool, sides.iter().map(Side::in_view)).await? {
        inbox.fold(user).await?;
    }
    let outcome = retry_races(|| commit(pool, sides)).await?;
    // Devices may have these messages, and so must hear that they are read.
    for &(user, id) in &outcome.newly_read {
        inbox.mark_imported_as_read(user, id).await?;
    }
    Ok(outcome)
}

async fn commit(pool: &Pool, sides: &[Side]) -> fanfare_db::Result<Outcome> {
    let users = sides
        .iter()
        .map(|side| side.copy.user)
        .dedup()
        .collect_vec();
    let mut transaction = UserTransaction::begin(pool).await?;
    // An account is closed or erased under its view's lock too, so both hold until commit.
    transaction.lock_views(&users).await?;
    let accounts = AccountStates::read(&mut transaction, users.clone()).await?;
    let cut_offs = CutOffs::read(&mut transaction, users).await?;
    let known = sql!(
        "SELECT user_id, id, sent_at, revision, content = '' FROM chat_messages FORCE INDEX (PRIMARY)
         WHERE (user_id, id) IN ({keys})",
        keys = list(sides.iter().map(|side| side.copy.key()))
    );
    let known = HashMap::<Key, Stored>::from_iter(transaction.all(known).await?);

    let mut outcome = Outcome::default();
    let mut unknown = Vec::new();
    for side @ Side { copy, .. } in sides {
        let (account, stored) = (accounts.of(copy.user), known.get(&copy.key()));
        let is_erased = account.is_erased || cut_offs.cover(copy.user, copy.sent_at);
        if is_erased
            || stored
                .is_some_and(|stored| stored.sent_at != copy.sent_at || stored.revision == UNSENT)
        {
            outcome.refused.insert(copy.id);
        } else if stored.is_none()
            && !side.is_refused
            && (!account.is_closed() || side.speaks_in_group())
        {
            unknown.push(side);
        }
    }
    outcome.newly_read = newly_read(&mut transaction, sides, &known).await?;

    let is_shown = |side: &&&Side| !side.is_outsider && !accounts.of(side.copy.user).is_closed();
    let mut shown = unknown
        .iter()
        .filter(is_shown)
        .map(|side| side.in_view())
        .collect_vec();
    let views = view::import(&mut transaction, &mut shown).await?;
    transaction.write(views);
    outcome.added = shown.iter().map(|imported| imported.message.id).collect();
    let shown = HashSet::<Key>::from_iter(
        shown
            .iter()
            .map(|imported| (imported.user, imported.message.id)),
    );
    let (added, hidden): (Vec<&Side>, Vec<&Side>) = unknown
        .iter()
        .partition(|side| shown.contains(&side.copy.key()));
    let reactions = added.iter().flat_map(|side| side.reactions());
    let reactions = reactions.chain(hidden.iter().filter_map(|side| side.own_reaction()));
    transaction.write(reactions::save(&reactions.collect_vec()));
    transaction.write(copies::insert(added.iter().map(|side| &side.copy)));
    // A sender who has cleared the conversation, or left the group, must still be able to unsend it.
    let hidden = hidden
        .iter()
        .map(|Side { copy, kind, .. }| (copy.user, copy.entry(*kind), copy.fingerprint));
    transaction.write(tombstones::insert_with_fingerprints(hidden));
    transaction.write(imported::insert(
        unknown
            .iter()
            .map(|side| (side.copy.user, side.copy.entry(side.kind))),
    ));

    let sent = added.iter().filter(|side| side.kind == Kind::Sent);
    let waiting = sent
        .map(|side| outbox::Waiting {
            sender: side.copy.user,
            id: side.copy.id,
            is_unread: side.is_unread,
        })
        .collect_vec();
    if !waiting.is_empty() {
        let (row, insert) = outbox::Row::new(pool, &waiting);
        transaction.write(insert);
        outcome.outbox_rows.push(row);
    }
    transaction.commit().await.map(|()| outcome)
}

/// For each conversation, the last stored message that the file has as read and the read mark does not.
async fn newly_read(
    transaction: &mut UserTransaction,
    sides: &[Side],
    known: &HashMap<Key, Stored>,
) -> fanfare_db::Result<Vec<(UserId, MessageId)>> {
    let read = sides
        .iter()
        .map(Side::in_view)
        .filter(|imported| imported.is_read);
    let stored = read.filter_map(|Imported { user, message, .. }| {
        let stored = known
            .get(&(user, message.id))
            .filter(|stored| !stored.is_tombstone)?;
        Some((
            (user, message.peer),
            Entry {
                at: stored.sent_at,
                ..message
            },
        ))
    });
    let mut latest = stored
        .into_grouping_map()
        .max_by_key(|_, message| message.key());
    let marks = ReadMarks::read(transaction, latest.keys().copied().collect()).await?;
    latest.retain(|&(user, _), message| !marks.cover(user, message));
    Ok(latest
        .into_iter()
        .map(|((user, _), message)| (user, message.id))
        .collect())
}
