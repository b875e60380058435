//! The model's groups, replies, reactions and requests.

use super::*;

/// Takes messages only from those whom they follow.
const CAREFUL: u64 = 57;

impl Run {
    /// Makes a group in each database.
    pub(super) async fn get_together(&mut self) {
        self.world.prefer(CAREFUL, "followed").await;
        for user in USERS {
            let path = format!("/v1/users/{user}/followers/{CAREFUL}");
            self.world.api.call("PUT", &path).await.expect(204);
        }
        for is_far in [false, true] {
            let group = self.world.group_on(is_far, 107).await;
            self.groups.insert(group, vec![107]);
            self.tell(group, "created 107").await;
        }
    }

    pub(super) fn copies_of(&mut self, id: &str) -> impl Iterator<Item = &mut Message> {
        let conversations = self.model.values_mut().flat_map(Screen::values_mut);
        conversations
            .flat_map(|it| &mut it.messages)
            .filter(move |message| message.id == id)
    }

    pub(super) async fn write(&mut self, user: u64, peer: u64, text: &str, reply_to: Option<&str>) {
        let body = with(message(user, peer, text), json!({"reply_to": reply_to}));
        let reply = self.world.api.post_keyed("/v1/messages", text, &body).await;
        let members = self.groups.get(&peer).cloned();
        if members
            .as_ref()
            .is_some_and(|members| !members.contains(&user))
        {
            reply.problem(403, "not_member");
            return;
        }
        let id = id(&reply.expect(201));
        match members {
            Some(members) => members
                .into_iter()
                .for_each(|member| self.add((member, peer), (&id, text), member != user, true)),
            None => self.add_chat(user, peer, (&id, text)),
        }
        self.between(user, peer).is_request = false;
        self.copies_of(&id)
            .for_each(|copy| copy.reply_to = reply_to.map(str::to_owned));
    }

    pub(super) async fn react(&mut self, user: u64, peer: u64, message: &Message, may_write: bool) {
        let emoji = *[Some("👍"), Some("🎉"), None]
            .choose(&mut self.random)
            .unwrap();
        let reply = self.world.react(user, &message.id, emoji).await;
        let status = [(!message.is_chat, 422), (!may_write, 403), (true, 204)]
            .into_iter()
            .find(|it| it.0)
            .unwrap()
            .1;
        assert_eq!(reply.status, status, "{user} to {peer}: {}", reply.text);
        let reaction = emoji.map(|emoji| (user, emoji.to_owned()));
        if status == 204
            && !reaction
                .as_ref()
                .is_some_and(|same| message.reactions.contains(same))
        {
            for copy in self.copies_of(&message.id) {
                copy.reactions.retain(|(reactor, _)| *reactor != user);
                copy.reactions.extend(reaction.clone());
            }
        }
    }

    pub(super) async fn join_or_leave(&mut self, user: u64, group: u64) {
        let members = self.groups[&group].clone();
        if !members.contains(&user) {
            self.world
                .member("PUT", group, user, None)
                .await
                .expect(204);
            self.groups.get_mut(&group).unwrap().push(user);
            return self.tell(group, &format!("added {user}")).await;
        }
        if members.len() == 1 || self.random.random() {
            return;
        }
        let by = self.random.random::<bool>().then_some(user);
        self.world
            .member("DELETE", group, user, by)
            .await
            .expect(204);
        let departure = format!("{} {user}", by.map_or("removed", |_| "left"));
        let id = self.latest_id(user, group).await;
        for &member in &members {
            self.add((member, group), (&id, &departure), false, false);
        }
        self.groups
            .get_mut(&group)
            .unwrap()
            .retain(|&member| member != user);
        if members[0] == user {
            self.tell(group, &format!("role {}", members[1])).await;
        }
    }

    /// They write too often, and the first three messages arrive as a request.
    pub(super) async fn meet_a_stranger(&mut self, text: &str) {
        let stranger =
            1000 + 100 * self.order.len() as u64 + [8, 58].choose(&mut self.random).unwrap();
        for number in 0..self.random.random_range(1..5) {
            let text = format!("{text}-{number}");
            if number < 3 {
                self.write(stranger, CAREFUL, &text, None).await;
            } else {
                self.world
                    .try_chat(stranger, CAREFUL, &text)
                    .await
                    .problem(403, "awaiting_acceptance");
            }
        }
        self.between(CAREFUL, stranger).is_request = true;
    }

    pub(super) async fn accept_a_request(&mut self, text: &str) {
        let Some((&stranger, _)) = self.model[&CAREFUL].iter().find(|(_, it)| it.is_request) else {
            return;
        };
        if self.random.random() {
            return self.write(CAREFUL, stranger, text, None).await;
        }
        self.world
            .set(CAREFUL, stranger, json!({"folder": "inbox"}))
            .await;
        self.between(CAREFUL, stranger).is_request = false;
    }

    /// The group has told its members of this change. Only the id is taken from Fanfare.
    async fn tell(&mut self, group: u64, change: &str) {
        let members = self.groups[&group].clone();
        let id = self.latest_id(members[0], group).await;
        for member in members {
            self.add((member, group), (&id, change), false, false);
        }
    }

    async fn latest_id(&self, user: u64, group: u64) -> String {
        id(self.world.messages(user, group).await.last().unwrap())
    }
}
