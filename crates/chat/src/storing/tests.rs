use std::collections::HashMap;
use std::time::Duration;

use fanfare_model::messaging::{AccountState, Notification, NotificationKind, Refusal};
use fanfare_model::{Fingerprint, MessageId, Timestamp, UserId};
use fanfare_relations::Recipient;
use fanfare_shard::Account;
use fanfare_shard::log::Kind;
use itertools::Itertools;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use uuid::Uuid;

use super::decision::{Earlier, HINTED_AGAIN_FOR, Known, Outcome, Plan, Side, Write, decide};
use crate::copies::{Key, MessageCopy};

const SENDER: UserId = UserId(1);
const RECIPIENT: UserId = UserId(2);

fn at(second: i64) -> Timestamp {
    Timestamp::from_micros(second * 1_000_000)
}

fn send(sender: UserId, recipient: UserId, key: u8, text: u8) -> Write {
    let id = MessageId(Uuid::from_u64_pair(
        sender.0 * 100 + recipient.0,
        key.into(),
    ));
    let copy = MessageCopy {
        user: sender,
        id,
        peer: recipient,
        sent_at: at(100),
        fingerprint: Fingerprint([text; 16]),
        client_ref: None,
        content: [text].into(),
        revision: 0,
    };
    let hint = Notification::new(NotificationKind::Message, vec![recipient], id, sender);
    Write {
        copy,
        side: Side::Sender(Recipient::default()),
        waiting_since: None,
        hints: [hint].into(),
    }
}

fn hello() -> Write {
    send(SENDER, RECIPIENT, 1, 1)
}

fn second_half(sent: Write) -> Write {
    let copy = sent.copy.received().unwrap();
    Write {
        waiting_since: Some(copy.sent_at),
        copy,
        side: Side::Recipient {
            is_refused_now: false,
        },
        ..sent
    }
}

/// What the shards hold before a batch.
#[derive(Default)]
struct Shards {
    not_held: Vec<UserId>,
    accounts: Vec<(UserId, Account)>,
    cut_offs: Vec<(UserId, Timestamp)>,
    copies: HashMap<Key, Earlier>,
    claims: HashMap<Key, Fingerprint>,
    time_passed: Duration,
}

impl Shards {
    fn with_account(user: UserId, state: AccountState, is_erased: bool) -> Self {
        Self {
            accounts: vec![(
                user,
                Account {
                    state,
                    since: Some(at(99)),
                    is_erased,
                },
            )],
            ..Self::default()
        }
    }

    fn store(&mut self, writes: &[Write]) -> Plan {
        let known = Known {
            shards: (1..4)
                .map(UserId)
                .filter(|user| !self.not_held.contains(user))
                .map(UserId::shard)
                .collect(),
            accounts: &self.accounts.iter().copied().collect(),
            copies: self.copies.clone(),
            claims: self.claims.clone(),
            unaccepted: Default::default(),
            cut_offs: self.cut_offs.iter().copied().collect(),
            now: at(100) + self.time_passed,
        };
        let plan = decide(writes, known);
        for (copy, _) in &plan.copies {
            let MessageCopy {
                sent_at,
                fingerprint,
                ..
            } = *copy;
            let stored = Earlier {
                sent_at,
                fingerprint,
                is_altered: false,
            };
            assert!(
                self.copies.insert(copy.key(), stored).is_none(),
                "a copy is stored twice"
            );
        }
        plan
    }
}

fn rows(plan: &Plan) -> Vec<(UserId, Kind)> {
    plan.copies
        .iter()
        .map(|(copy, kind)| (copy.user, *kind))
        .collect()
}

#[test]
fn both_copies_share_a_commit_where_both_clocks_are_held() {
    let plan = Shards::default().store(&[hello()]);
    assert_eq!(
        rows(&plan),
        [(SENDER, Kind::Sent), (RECIPIENT, Kind::Received)]
    );
    assert_eq!((plan.half_delivered.len(), plan.hints.len()), (0, 1));
    assert_eq!(plan.outcomes, [Outcome::Done(at(100))]);
}

#[test]
fn otherwise_the_hints_wait_for_the_recipients_copy() {
    let mut shards = Shards {
        not_held: vec![RECIPIENT],
        ..Shards::default()
    };
    let plan = shards.store(&[hello(), second_half(hello())]);
    assert_eq!(
        plan.outcomes,
        [
            Outcome::HalfDelivered {
                sent_at: at(100),
                is_refused_now: false
            },
            Outcome::ClockIsHeld
        ]
    );
    assert_eq!((plan.half_delivered.len(), plan.hints.len()), (1, 0));

    shards.not_held.clear();
    let plan = shards.store(&[second_half(hello())]);
    assert_eq!(
        (rows(&plan), plan.hints.len()),
        (vec![(RECIPIENT, Kind::Received)], 1)
    );
}

#[test]
fn only_a_recent_repeat_is_announced_again() {
    let mut shards = Shards::default();
    shards.store(&[hello()]);
    assert_eq!(shards.store(&[second_half(hello())]).hints.len(), 1);
    shards.time_passed = HINTED_AGAIN_FOR;
    assert_eq!(shards.store(&[second_half(hello())]).hints.len(), 0);
}

#[test]
fn a_key_is_taken_by_a_stored_message_or_a_queued_one() {
    let other_text = send(SENDER, RECIPIENT, 1, 2);
    let plan = Shards::default().store(&[hello(), other_text.clone()]);
    assert_eq!(plan.outcomes[1], Outcome::KeyIsTaken);

    let claims = [(hello().copy.key(), hello().copy.fingerprint)].into();
    let plan = Shards {
        claims,
        ..Shards::default()
    }
    .store(&[other_text, hello()]);
    assert_eq!(plan.outcomes, [Outcome::KeyIsTaken, Outcome::Done(at(100))]);
}

#[test]
fn a_state_refuses_new_messages_and_leaves_accepted_ones_their_result() {
    for (user, state, refusal) in [
        (SENDER, AccountState::Suspended, Refusal::SenderSuspended),
        (SENDER, AccountState::Closed, Refusal::SenderClosed),
        (RECIPIENT, AccountState::Closed, Refusal::RecipientClosed),
    ] {
        let mut shards = Shards::default();
        shards.store(&[hello()]);
        shards.accounts = Shards::with_account(user, state, false).accounts;
        let plan = shards.store(&[hello(), send(SENDER, RECIPIENT, 2, 1)]);
        assert_eq!(
            plan.outcomes,
            [
                Outcome::HalfDelivered {
                    sent_at: at(100),
                    is_refused_now: true
                },
                Outcome::Refused(refusal)
            ]
        );
        assert_eq!(rows(&plan), []);
    }
}

#[test]
fn a_message_accepted_before_the_close_arrives_unless_the_account_was_erased() {
    let plan =
        Shards::with_account(RECIPIENT, AccountState::Closed, false).store(&[second_half(hello())]);
    assert_eq!(rows(&plan), [(RECIPIENT, Kind::Received)]);

    // Its sender's clock may be ahead of the cut-off.
    let mut erased = Shards::with_account(RECIPIENT, AccountState::Closed, true);
    erased.cut_offs.push((RECIPIENT, at(99)));
    let plan = erased.store(&[second_half(hello())]);
    assert_eq!((rows(&plan), plan.hints.len()), (vec![], 0));
    assert_eq!(
        plan.tombstones
            .iter()
            .map(|(user, entry)| (*user, entry.at))
            .collect_vec(),
        [(RECIPIENT, at(99))]
    );
}

#[test]
fn what_was_queued_before_an_erasure_stays_out_of_the_reopened_account() {
    for (erased, expected) in [(SENDER, vec![]), (RECIPIENT, vec![(SENDER, Kind::Sent)])] {
        let mut shards = Shards {
            cut_offs: vec![(erased, at(50))],
            ..Shards::default()
        };
        let plan = shards.store(&[Write {
            waiting_since: Some(at(50)),
            ..hello()
        }]);
        assert_eq!(
            (rows(&plan), plan.tombstones.len(), plan.hints.len()),
            (expected, 1, 0)
        );

        let later = Write {
            waiting_since: Some(at(51)),
            ..send(SENDER, RECIPIENT, 2, 1)
        };
        assert_eq!(rows(&shards.store(&[later])).len(), 2);
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn whatever_is_repeated_and_whichever_clocks_are_free_each_side_gets_one_copy(
        batches in prop::collection::vec(
            (prop::collection::vec((1..4_u64, 1..4_u64, 0..3_u8, 1..3_u8), 0..8), prop::collection::vec(1..4_u64, 0..3)),
            1..6,
        ),
    ) {
        let mut shards = Shards::default();
        let mut accepted = Vec::new();
        let mut outbox = Vec::new();
        for (sends, not_held) in batches {
            shards.not_held = not_held.into_iter().map(UserId).collect();
            let write = |(from, to, key, text)| send(UserId(from), UserId(to), key, text);
            let writes = sends.into_iter().map(write).collect_vec();
            let plan = shards.store(&writes);
            outbox.extend(plan.half_delivered.iter().map(|message| message.id));
            for (write, outcome) in writes.into_iter().zip(plan.outcomes) {
                if let Outcome::Done(_) | Outcome::HalfDelivered { .. } = outcome {
                    accepted.push(write);
                }
            }
        }

        shards.not_held.clear();
        let swept = accepted.iter().filter(|write| outbox.contains(&write.copy.id));
        shards.store(&swept.cloned().map(second_half).collect_vec());

        for Write { copy, .. } in &accepted {
            for user in [copy.user, copy.peer] {
                prop_assert_eq!(shards.copies[&(user, copy.id)].fingerprint, copy.fingerprint);
            }
        }
        let sides = accepted.iter().flat_map(|write| write.users().map(|user| (user, write.copy.id)));
        prop_assert_eq!(shards.copies.len(), sides.unique().count());
    }
}
