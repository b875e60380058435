//! Comparing devices and routes with the model.

use super::*;

impl Run {
    pub(super) async fn check(&mut self, user: u64) {
        let tidy = |screen: &Screen| {
            Screen::from_iter(
                screen
                    .clone()
                    .into_iter()
                    .filter(|(_, it)| *it != Conversation::default()),
            )
        };
        let (world, expected) = (&self.world, tidy(self.model.entry(user).or_default()));
        let ((device, followed), mut has_more) = (self.devices.get_mut(&user).unwrap(), true);
        while has_more {
            let items;
            (items, has_more) = device
                .page(
                    &world.api,
                    &format!("limit={}", self.random.random_range(1..12)),
                )
                .await;
            items.iter().for_each(|item| apply(followed, user, item));
        }
        assert_eq!(
            tidy(followed),
            expected,
            "the device of {user} that followed"
        );
        let mut new = Screen::new();
        for mut item in Device::new(user).sync(&world.api).await {
            // Within one page the count is enough, so a client need not read the id.
            if item["kind"] == "read" {
                item["message_id"].take();
            }
            apply(&mut new, user, &item);
        }
        let texts_of = |screen: &Screen| {
            screen
                .values()
                .flat_map(|it| &it.messages)
                .map(|it| it.text.clone())
                .collect_vec()
        };
        assert_eq!(
            texts_of(&new),
            texts_of(&expected),
            "a new device of {user}"
        );
        if !self.has_forgotten {
            assert_eq!(tidy(&new), expected, "a new device of {user}");
        }

        let unread = |it: &Conversation| it.messages.iter().filter(|it| it.is_unread).count();
        let listed = expected
            .iter()
            .filter_map(|(peer, it)| Some((peer, it, it.messages.last()?)));
        let listed = listed
            .sorted_by_key(|(.., last)| self.order.iter().position(|id| *id == last.id))
            .rev()
            .collect_vec();
        for (query, pinned) in [
            ("", None),
            ("&pinned=true", Some(true)),
            ("&pinned=false", Some(false)),
            ("&folder=requests", None),
        ] {
            let shown = world
                .all_of(&format!("/v1/users/{user}/conversations?limit=1{query}"))
                .await;
            let shown = shown.iter().map(|it| {
                json!([
                    number(&it["peer_id"]),
                    it["unread"],
                    it["muted"],
                    it["pinned"],
                    it["seen_message_id"],
                    text_of(&it["last_message"]),
                    it["group"] == true
                ])
            });
            let due = listed.iter().filter(|(_, it, _)| {
                pinned.is_none_or(|pinned| it.pinned == pinned)
                    && it.is_request == query.ends_with("requests")
            });
            let due = due.map(|(peer, it, last)| {
                json!([
                    peer,
                    unread(it),
                    it.muted,
                    it.pinned,
                    it.seen,
                    last.text,
                    self.groups.contains_key(peer)
                ])
            });
            assert_eq!(
                shown.collect_vec(),
                due.collect_vec(),
                "the conversations of {user}"
            );
        }
        for (&peer, Conversation { messages, .. }) in &self.model[&user] {
            let path = format!("/v1/users/{user}/conversations/{peer}/messages?limit=200");
            let history = world.all_of(&path).await;
            let shown = history.iter().rev().map(|item| Message {
                is_unread: false,
                ..message_of(user, item)
            });
            let due = messages.iter().map(|message| Message {
                is_unread: false,
                ..message.clone()
            });
            assert_eq!(
                shown.collect_vec(),
                due.collect_vec(),
                "the history of {user} with {peer}"
            );
        }
        let counted = expected.values().filter(|it| !it.muted && !it.is_request);
        let requests = expected
            .values()
            .filter(|it| it.is_request && !it.messages.is_empty());
        assert_eq!(
            world
                .api
                .get(&format!("/v1/users/{user}/unread"))
                .await
                .expect(200),
            json!({"total": counted.map(unread).sum::<usize>(), "requests": requests.count()})
        );
    }
}
