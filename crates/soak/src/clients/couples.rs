//! Pairs of users on different MySQL servers, who use the whole messages screen.

use fanfare_checker::couples::{Couple, IMPORTED, Item, Side};
use fanfare_model::Timestamp;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::life::{Life, body};
use super::{Clients, post, string};
use crate::dice::Dice;

const ACTIONS_OF_A_COUPLE: usize = 25;
/// Above everyone else, on the shards where they meet writers and chat.
const FIRST_USERS: [u64; 2] = [1_000_003, 1_000_053];

impl Clients<'_> {
    pub(super) async fn live_as_a_couple(&self, dice: &mut Dice) {
        let offset = 100 * self.serial.replace(self.serial.get() + 1);
        let couple = Couple {
            sides: FIRST_USERS.map(|first| Side {
                user: first + offset,
                ..Side::default()
            }),
        };
        let mut life = Life {
            couple,
            sent: Vec::new(),
            may_lose_more: [false; 2],
        };
        for _ in 0..ACTIONS_OF_A_COUPLE {
            let side = dice.below(2) as usize;
            self.follow_as(&mut life.couple, side).await;
            self.act_as(&mut life, side, dice).await;
            self.count("actions of couples", 1);
        }
        if self.change_an_account(&mut life, dice).await {
            self.couples.borrow_mut().push(life.couple);
        }
    }

    async fn act_as(&self, life: &mut Life, side: usize, dice: &mut Dice) {
        let users @ (user, peer) = life.users(side);
        let conversation = format!("/v1/users/{user}/conversations/{peer}");
        let chosen = life
            .sent
            .get(dice.below(life.sent.len().max(1) as u64) as usize)
            .cloned();
        let path_of = |user, id| format!("/v1/users/{user}/messages/{id}");
        // The message may have gone by an earlier action.
        let call = async |method, path: String, body: Value| {
            self.insist(&self.dm, &[200, 204, 404], |api| {
                api.request(method, &path).json(&body)
            })
            .await
        };
        match (dice.below(20), chosen) {
            (0, _) => {
                while self
                    .attempt(&self.dm, &[204], |api| api.request("DELETE", &conversation))
                    .await
                    .is_none()
                {
                    life.may_lose_more[side] = true;
                }
                life.expect_nothing(side);
            }
            (1..3, _) => drop(
                call(
                    "PATCH",
                    conversation,
                    json!({dice.pick(&["muted", "pinned"]): dice.below(2) == 0}),
                )
                .await,
            ),
            (3..5, _) => drop(
                call(
                    "POST",
                    format!("{conversation}/read"),
                    json!({"receipt": true}),
                )
                .await,
            ),
            (5..7, _) => self.import(life, users).await,
            (7..9, Some((_, text, id))) => {
                call("DELETE", path_of(user, id), Value::Null).await;
                life.couple.sides[side].due.insert(text, Some(false));
            }
            (9..11, Some((sender, text, id))) => {
                call(
                    "POST",
                    path_of(life.users(sender).0, id) + "/recall",
                    Value::Null,
                )
                .await;
                life.expect(&text, [Some(false); 2]);
            }
            (11..14, Some((sender, text, id))) => {
                let parts = json!([{"type": "text", "text": text, "title": self.unique("edit")}]);
                call(
                    "PATCH",
                    path_of(life.users(sender).0, id),
                    json!({"parts": parts}),
                )
                .await;
            }
            _ => {
                let text = self.unique("couple");
                let reply = self
                    .insist(&self.dm, &[201], |api| {
                        post(api, "/v1/messages", &text, &body(users, &text))
                    })
                    .await;
                life.expect(&text, [Some(true); 2]);
                life.sent.push((side, text, string(&reply["id"])));
            }
        }
    }

    async fn import(&self, life: &mut Life, users: (u64, u64)) {
        let text = self.unique(IMPORTED);
        let mut line = body(users, &text);
        // After any clearing so far, which would keep it out.
        (line["idempotency_key"], line["sent_at"]) = (json!(text), json!(Timestamp::now()));
        self.upload("/v1/messages/import", line.to_string()).await;
        life.expect(&text, [Some(true); 2]);
    }

    async fn follow_as(&self, couple: &mut Couple, side: usize) {
        let (user, peer) = (couple.sides[side].user, couple.sides[1 - side].user);
        let items = self
            .follow_conversation::<Item>(user, &peer.to_string())
            .await;
        couple.sides[side].followed.extend(items);
    }

    /// Moves the device's cursor on, and gives what came for one conversation.
    pub(super) async fn follow_conversation<T: DeserializeOwned>(
        &self,
        user: u64,
        peer: &str,
    ) -> Vec<T> {
        let cursor = self.cursor_of(user);
        let page = self
            .get(&self.dm, &format!("/v1/users/{user}/sync?cursor={cursor}"))
            .await;
        self.cursors
            .borrow_mut()
            .insert(user, string(&page["cursor"]));
        items_with(peer, &page)
    }

    pub(super) async fn read_couples(&self) {
        let mut couples = self.couples.take();
        for couple in &mut couples {
            for side in 0..2 {
                self.follow_as(couple, side).await;
                let (peer, own) = (couple.sides[1 - side].user, &mut couple.sides[side]);
                let (user, get) = (own.user, async |path: String| {
                    self.get(&self.dm, &path).await
                });
                own.first_sync = items_with(
                    &peer.to_string(),
                    &get(format!("/v1/users/{user}/sync")).await,
                );
                let conversation = format!("/v1/users/{user}/conversations/{peer}");
                own.history = serde_json::from_value(
                    get(format!("{conversation}/messages")).await["items"].take(),
                )
                .unwrap();
                own.notes = serde_json::from_value(get(conversation).await).unwrap();
            }
        }
        self.couples.replace(couples);
    }
}

/// Leaves out the messages to all users.
fn items_with<T: DeserializeOwned>(peer: &str, page: &Value) -> Vec<T> {
    let items = page["items"]
        .as_array()
        .unwrap()
        .iter()
        .filter(|it| it["peer_id"] == peer);
    items
        .map(|it| serde_json::from_value(it.clone()).unwrap())
        .collect()
}
