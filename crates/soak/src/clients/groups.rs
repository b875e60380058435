//! Small groups with members on both MySQL servers, one of whom has the group as a request.

use std::collections::BTreeMap;

use fanfare_checker::groups::{Group, Item, Member, Message};
use fanfare_testkit::Client;
use futures::future::join_all;
use serde_json::{Value, json};

use super::{BUSY_SHARDS, Clients, RETRY_PAUSE, post, string};
use crate::dice::Dice;

const ACTIONS_OF_A_GROUP: usize = 20;
const FIRST_USER: u64 = 500_000_000;

/// A group while it acts.
struct Circle {
    group: Group,
    /// For each member. A change that got no answer may take hold at any time, which leaves `None`.
    is_in: Vec<Option<bool>>,
    /// Each with its sender's index, its text and its id. An unsent one is taken out.
    sent: Vec<(usize, String, String)>,
}

impl Circle {
    fn user(&self, index: usize) -> u64 {
        self.group.members[index].user
    }

    fn forget(&mut self, text: &str) {
        self.sent.retain(|(_, sent, _)| sent != text);
        for member in &mut self.group.members {
            member.due.insert(text.to_owned(), Some(false));
        }
    }
}

impl Clients<'_> {
    pub(super) async fn live_as_a_group(&self, dice: &mut Dice) {
        let mut circle = self.make_a_group().await;
        for _ in 0..ACTIONS_OF_A_GROUP {
            let index = dice.below(BUSY_SHARDS.len() as u64) as usize;
            self.follow_group(&mut circle.group, index).await;
            match dice.below(10) {
                0 | 1 if index > 0 => self.join_or_leave(&mut circle, index).await,
                _ if circle.is_in[index] != Some(true) => {}
                2..5 => self.react_in_group(&mut circle, index).await,
                5 | 6 => {
                    self.change_own(&mut circle, index, dice.below(2) == 0)
                        .await
                }
                _ => self.write_at_once(&mut circle, index).await,
            }
            self.count("actions of groups", 1);
        }
        if dice.below(3) == 0 {
            self.erase_member(&mut circle, 2).await;
        }
        self.groups.borrow_mut().push(circle.group);
    }

    async fn make_a_group(&self) -> Circle {
        let first = FIRST_USER + 100 * self.serial.replace(self.serial.get() + 1);
        let users = BUSY_SHARDS.map(|shard| first + shard);
        let (path, wary) = (
            format!("/v1/users/{}/preferences", users[3]),
            json!({"messages_from": "followed"}),
        );
        self.insist(&self.dm, &[200], |api| {
            api.request("PUT", &path).json(&wary)
        })
        .await;
        let (key, request) = (
            self.unique("group"),
            json!({"owner_id": users[0], "member_ids": users}),
        );
        let made = self
            .insist(&self.dm, &[201], |api| {
                post(api, "/v1/groups", &key, &request)
            })
            .await;
        let member = |user| Member {
            user,
            ..Member::default()
        };
        Circle {
            group: Group {
                id: string(&made["id"]),
                members: users.map(member).into(),
                reacted: BTreeMap::new(),
            },
            is_in: vec![Some(true); users.len()],
            sent: Vec::new(),
        }
    }

    async fn join_or_leave(&self, circle: &mut Circle, index: usize) {
        let Some(was_in) = circle.is_in[index] else {
            return;
        };
        let path = format!(
            "/v1/groups/{}/members/{}",
            circle.group.id,
            circle.user(index)
        );
        let method = if was_in { "DELETE" } else { "PUT" };
        let (_, was_asked_once) = self.ask(&[204], |api| api.request(method, &path)).await;
        circle.is_in[index] = was_asked_once.then_some(!was_in);
    }

    /// The owner writes at the same moment, so that only the group can decide the order.
    async fn write_at_once(&self, circle: &mut Circle, index: usize) {
        let answered = last_held(circle, index);
        let sends = [(index, answered), (0, None)].map(async |(sender, reply_to)| {
            let text = self.unique("group");
            let message = json!({
                "sender_id": circle.user(sender), "recipient_id": circle.group.id,
                "parts": [{"type": "text", "text": text}], "reply_to": reply_to,
            });
            let reply = self
                .insist(&self.dm, &[201], |api| {
                    post(api, "/v1/messages", &text, &message)
                })
                .await;
            (sender, text, string(&reply["id"]))
        });
        for sent in join_all(sends).await {
            for (member, is_in) in circle.group.members.iter_mut().zip(&circle.is_in) {
                member.due.insert(sent.1.clone(), *is_in);
            }
            circle.sent.push(sent);
        }
    }

    async fn react_in_group(&self, circle: &mut Circle, index: usize) {
        let Some(id) = last_held(circle, index) else {
            return;
        };
        let user = circle.user(index);
        let path = format!("/v1/users/{user}/messages/{id}/reaction");
        let reaction = json!({"reaction": "👍"});
        self.insist(&self.dm, &[204], |api| {
            api.request("PUT", &path).json(&reaction)
        })
        .await;
        circle.group.reacted.entry(id).or_default().push(user);
    }

    async fn change_own(&self, circle: &mut Circle, index: usize, unsends: bool) {
        let own = circle.sent.iter().rfind(|(sender, ..)| *sender == index);
        let Some((_, text, id)) = own.cloned() else {
            return;
        };
        let path = format!("/v1/users/{}/messages/{id}", circle.user(index));
        if unsends {
            let recall = |api: &Client| api.request("POST", &format!("{path}/recall"));
            self.insist(&self.dm, &[204], recall).await;
            circle.forget(&text);
        } else {
            let edit =
                json!({"parts": [{"type": "text", "text": text, "title": self.unique("edit")}]});
            self.insist(&self.dm, &[200], |api| {
                api.request("PATCH", &path).json(&edit)
            })
            .await;
        }
    }

    async fn erase_member(&self, circle: &mut Circle, index: usize) {
        let user = circle.user(index);
        let path = format!("/v1/users/{user}?sent=true");
        let erasure = self
            .insist(&self.dm, &[202], |api| api.request("DELETE", &path))
            .await;
        let path = format!("/v1/erasures/{}", string(&erasure["id"]));
        while self.get(&self.dm, &path).await["state"] != "completed" {
            tokio::time::sleep(RETRY_PAUSE).await;
        }
        while let Some((_, text, _)) = circle.sent.iter().find(|it| it.0 == index).cloned() {
            circle.forget(&text);
        }
        let group = &mut circle.group;
        group.members[index]
            .due
            .values_mut()
            .for_each(|due| *due = Some(false));
        group
            .reacted
            .values_mut()
            .for_each(|users| users.retain(|&it| it != user));
        self.count("erasures", 1);
    }

    async fn follow_group(&self, group: &mut Group, index: usize) {
        let member = &mut group.members[index];
        member.followed.extend(
            self.follow_conversation::<Item>(member.user, &group.id)
                .await,
        );
    }

    pub(super) async fn read_groups(&self) {
        let mut groups = self.groups.take();
        for group in &mut groups {
            for index in 0..group.members.len() {
                self.follow_group(group, index).await;
                let member = &mut group.members[index];
                let path = format!(
                    "/v1/users/{}/conversations/{}/messages?limit=200",
                    member.user, group.id
                );
                let newest_first: Value = self.get(&self.dm, &path).await["items"].take();
                member.history = serde_json::from_value::<Vec<Message>>(newest_first).unwrap();
                member.history.reverse();
            }
        }
        self.groups.replace(groups);
    }
}

/// The id of the last message that has reached this member's device, and has not been unsent.
fn last_held(circle: &Circle, index: usize) -> Option<String> {
    let ids = circle.group.members[index]
        .held()
        .into_iter()
        .map(|message| message.id);
    ids.rev()
        .find(|id| circle.sent.iter().any(|(.., sent)| sent == id))
}
