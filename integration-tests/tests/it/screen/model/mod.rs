//! M4 and N1: a seeded mix of actions, against a plain model.

mod check;
mod screen;
mod together;

use std::collections::BTreeMap;

use fanfare_db::{Executor, Pool};
use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{Rng, SeedableRng};

use self::screen::{Conversation, Message, Screen, apply, message_of, number};
use super::*;
use crate::conversations::text_of;
use crate::messaging::retention::expire;

const USERS: [u64; 3] = [7, 107, 57];

struct Run {
    world: World,
    far: Pool,
    random: StdRng,
    /// A new device no longer hears of reads and settings that retention has removed.
    has_forgotten: bool,
    model: BTreeMap<u64, Screen>,
    devices: BTreeMap<u64, (Device, Screen)>,
    /// Every id, in the order they were sent.
    order: Vec<String>,
    /// The members of each, in the order in which they joined. The first is the owner.
    groups: BTreeMap<u64, Vec<u64>>,
}

impl Run {
    fn between(&mut self, user: u64, peer: u64) -> &mut Conversation {
        self.model.entry(user).or_default().entry(peer).or_default()
    }

    fn add(
        &mut self,
        (user, peer): (u64, u64),
        (id, text): (&str, &str),
        is_incoming: bool,
        is_chat: bool,
    ) {
        let message = Message {
            id: id.into(),
            text: text.into(),
            is_incoming,
            is_chat,
            is_unread: is_incoming,
            ..Message::default()
        };
        self.between(user, peer).messages.push(message);
        self.order.push(id.into());
    }

    async fn act(&mut self, text: &str) {
        let [user, mut peer] = USERS.choose_multiple_array(&mut self.random).unwrap();
        let is_group = self.random.random_ratio(2, 5);
        if is_group {
            peer = *self.groups.keys().take(2).collect_vec()[self.random.random_range(0..2)];
        }
        let may_write = !is_group || self.groups[&peer].contains(&user);
        let messages = self.between(user, peer).messages.clone();
        let chosen = messages.choose(&mut self.random).cloned();
        let is_own = chosen
            .as_ref()
            .is_some_and(|it| it.is_chat && !it.is_incoming);
        match (self.random.random_range(0..60), chosen) {
            (40..48, Some(message)) => self.react(user, peer, &message, may_write).await,
            (48..52, Some(message)) => self.write(user, peer, text, Some(&message.id)).await,
            (52..54, _) => self.meet_a_stranger(text).await,
            (54, _) => self.accept_a_request(text).await,
            (0..2 | 24..27 | 55.., _) if is_group => self.join_or_leave(user, peer).await,
            (0, _) => {
                let body = with(broadcast(users([user]), text), json!({"sender_id": peer}));
                let id = id(&self.world.deliver(&body).await);
                self.add((user, peer), (&id, text), true, false);
            }
            (1, _) => {
                let id = self
                    .world
                    .post(&with(
                        broadcast(json!({"all": true}), text),
                        json!({"sender_id": peer}),
                    ))
                    .await;
                USERS
                    .into_iter()
                    .for_each(|user| self.add((user, peer), (&id, text), user != peer, false));
            }
            (2, _) => {
                self.world.clear(user, peer).await;
                self.between(user, peer).messages.clear();
            }
            (3..7, _) => {
                let (name, value) = (
                    *["muted", "pinned"].choose(&mut self.random).unwrap(),
                    self.random.random(),
                );
                assert_eq!(
                    self.world.set(user, peer, json!({name: value})).await[name],
                    value
                );
                let conversation = self.between(user, peer);
                *(if name == "muted" {
                    &mut conversation.muted
                } else {
                    &mut conversation.pinned
                }) = value;
            }
            (7..10, Some(Message { id, .. })) => {
                self.world.delete(user, &id).await.expect(204);
                self.between(user, peer).messages.retain(|it| it.id != id);
            }
            (10..14, Some(Message { id, .. })) => {
                self.world
                    .unsend(user, &id)
                    .await
                    .expect(if is_own { 204 } else { 403 });
                for conversation in self.model.values_mut().flat_map(Screen::values_mut) {
                    conversation.messages.retain(|it| !is_own || it.id != id);
                }
            }
            (14..19, Some(Message { id, .. })) => {
                self.world
                    .rewrite(user, &id, text)
                    .await
                    .expect(if is_own && may_write { 200 } else { 403 });
                self.copies_of(&id)
                    .filter(|_| is_own && may_write)
                    .for_each(|copy| copy.text = text.into());
            }
            (19..24, Some(Message { id, .. })) => self.mark(user, peer, &id).await,
            (24..26, _) if user % 100 != peer % 100 => self.deliver_late(user, peer, text).await,
            (26, _) => self.queue(user, peer, text).await,
            _ => self.write(user, peer, text, None).await,
        }
        self.world.await_outboxes().await;
    }

    fn add_chat(&mut self, user: u64, peer: u64, message: (&str, &str)) {
        self.add((user, peer), message, false, true);
        self.add((peer, user), message, true, true);
    }

    fn database_of(&self, user: u64) -> Pool {
        if user % 100 < 50 {
            self.world.deployment.db.clone()
        } else {
            self.far.clone()
        }
    }

    /// A message stops half way, and the peer reads a later one before it arrives.
    async fn deliver_late(&mut self, user: u64, peer: u64, text: &str) {
        let (database, late) = (self.database_of(peer), format!("late-{text}"));
        World::refuse_late_copies(&database, peer).await;
        assert!(self.world.try_chat(user, peer, &late).await.status >= 500);
        let prompt = self.world.chat(user, peer, text).await;
        self.add((peer, user), (&prompt, text), true, true);
        self.mark(peer, user, &prompt).await;
        World::take_late_copies(&database).await;
        let late_id = id(&self.world.try_chat(user, peer, &late).await.expect(201));
        self.add((peer, user), (&late_id, &late), true, true);
        self.add((user, peer), (&late_id, &late), false, true);
        self.add((user, peer), (&prompt, text), false, true);
    }

    /// Now and then another message waits in the queue before it, and is unsent there.
    async fn queue(&mut self, user: u64, peer: u64, text: &str) {
        if self.random.random_ratio(1, 3) {
            self.world.hold_the_queue().await;
            let regretted = self
                .world
                .enqueue(
                    &format!("regretted-{text}"),
                    &message(user, peer, "regretted"),
                )
                .await;
            self.world
                .unsend(user, &id(&regretted.expect(202)))
                .await
                .expect(204);
            self.world.brake(false).await;
        }
        let queued = id(&self
            .world
            .enqueue(text, &message(user, peer, text))
            .await
            .expect(202));
        let path = format!("/v1/users/{peer}/messages/{queued}");
        until("the queue", async || {
            self.world.api.get(&path).await.status == 200
        })
        .await;
        self.add_chat(user, peer, (&queued, text));
    }

    /// Lets retention take the first period, which had these messages.
    async fn forget(&mut self, old: &[String]) {
        // Making a message older moves it behind the read mark, so it must be read if there can be a mark.
        for user in USERS {
            for (peer, conversation) in self.model[&user].clone() {
                let last = conversation
                    .messages
                    .iter()
                    .rfind(|it| old.contains(&it.id));
                if let Some(last) =
                    last.filter(|_| USERS.contains(&peer) || self.groups.contains_key(&peer))
                {
                    self.mark(user, peer, &last.id).await;
                }
            }
            self.check(user).await;
        }
        for user in [7, 57] {
            expire(&self.database_of(user), user as u16, "period = 0").await;
        }
        self.has_forgotten = true;
        let devices = self.devices.values_mut().map(|(_, screen)| screen);
        for conversation in self
            .model
            .values_mut()
            .chain(devices)
            .flat_map(Screen::values_mut)
        {
            conversation
                .messages
                .retain(|message| !old.contains(&message.id));
        }
    }

    async fn mark(&mut self, user: u64, peer: u64, id: &str) {
        let (path, receipt) = (
            format!("/v1/users/{user}/conversations/{peer}/read"),
            self.random.random::<bool>(),
        );
        self.world
            .api
            .post(&path, &json!({"message_id": id, "receipt": receipt}))
            .await
            .expect(204);
        let mut seen = None;
        for message in self
            .between(user, peer)
            .messages
            .iter_mut()
            .take_while_inclusive(|it| it.id != id)
        {
            message.is_unread = false;
            seen = (receipt && message.is_chat && message.is_incoming)
                .then(|| message.id.clone())
                .or(seen);
        }
        if self.groups.contains_key(&peer) {
            return;
        }
        let earlier = self.between(peer, user).seen.take();
        // A late message has another place for its sender, whose copy was added last.
        let latest = [seen, earlier]
            .into_iter()
            .flatten()
            .max_by_key(|id| self.order.iter().rposition(|it| it == id));
        self.between(peer, user).seen = latest;
    }

    async fn steps(&mut self, steps: std::ops::Range<usize>) {
        for step in steps {
            self.act(&step.to_string()).await;
            if step % 5 == 4 {
                self.check(USERS[step % 3]).await;
            }
        }
    }
}

#[tokio::test]
async fn m4_n1_devices_and_routes_agree_with_a_plain_model() {
    let mut deployment = Deployment::new().await;
    deployment
        .set("FANFARE_INBOX_RETENTION", "14d")
        .set("FANFARE_HOUSEKEEPING_INTERVAL", "1s");
    let (world, far) = World::in_two_databases(deployment).await;
    let mut devices = BTreeMap::new();
    for user in USERS {
        devices.insert(
            user,
            (Device::synced(user, &world.api).await, Screen::new()),
        );
    }
    let mut run = Run {
        world,
        far,
        has_forgotten: false,
        random: StdRng::seed_from_u64(15),
        model: BTreeMap::new(),
        devices,
        order: Vec::new(),
        groups: BTreeMap::new(),
    };
    run.get_together().await;
    let away = run.devices[&7].0.clone();
    run.steps(0..400).await;
    let mut old = run.order.clone();
    // A message to all users is stored once, and retention does not apply to it.
    let broadcasts = run.world.all_of("/v1/broadcasts?state=live").await;
    old.retain(|old| broadcasts.iter().all(|live| live["id"] != *old));
    for user in [7, 57] {
        let close = Deployment::raw("UPDATE shard_clocks SET position = 1 << 32");
        run.database_of(user).execute(close).await.unwrap();
    }
    run.steps(400..550).await;
    run.forget(&old).await;
    run.world
        .api
        .get(&away.path(""))
        .await
        .problem(409, "cursor_invalid");
    run.steps(550..650).await;
}
