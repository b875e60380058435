//! Likes and increments.

use std::ops::Range;

use fanfare_bus::topics::COUNTER_INCREMENTS;
use fanfare_checker::engagement::View;
use fanfare_testkit::Client;
use itertools::Itertools;
use serde_json::json;

use super::{Clients, post, string};
use crate::dice::Dice;

const ITEMS: Range<u64> = 0..40;
/// Each client has this many users of its own, so it knows what they should like.
const USERS_EACH: u64 = 15;
const USERS: Range<u64> = 0..3 * USERS_EACH;

impl Clients<'_> {
    pub(super) async fn like(&self, client: u64, dice: &mut Dice) {
        let pair @ (user, item) =
            (client * USERS_EACH + dice.below(USERS_EACH), dice.below(ITEMS.end));
        let (liked, path) = (dice.below(3) > 0, format!("/v1/likes/post/{item}/users/{user}"));
        let request = |api: &Client| api.request(if liked { "PUT" } else { "DELETE" }, &path);
        while self.attempt(&self.likes, &[200], request).await.is_none() {
            self.engagement.borrow_mut().like(pair, liked, false);
        }
        self.engagement.borrow_mut().like(pair, liked, true);
        self.count("likes and unlikes", 1);

        // Users see their own change at once. This also fills the caches that faults then hit.
        let feed =
            self.get(&self.likes, &format!("/v1/engagement/post?ids={item}&viewer={user}")).await;
        let stale = self.engagement.borrow().check_status(pair, feed["items"][0]["liked"] == true);
        self.surprises.borrow_mut().extend(stale);
    }

    pub(super) async fn increment(&self, dice: &mut Dice) {
        let (key, way) = (self.unique("increment"), dice.below(3));
        // A record with no key cannot be repeated, so it has a field that may be in doubt.
        let field = if way == 0 { "comment" } else { "view" };
        let mut change =
            || json!({"id": dice.below(ITEMS.end), "field": field, "delta": 1 + dice.below(9)});
        let mut changes = vec![change()];
        let mut record = changes[0].clone();
        record["type"] = "post".into();
        let acknowledged = match way {
            0 => self.produce(COUNTER_INCREMENTS, &record).await,
            1 => {
                self.produce_keyed(COUNTER_INCREMENTS, &key, record).await;
                true
            }
            _ => {
                changes.extend([change(), change()]);
                let body = json!({"increments": changes});
                self.insist(&self.counters, &[202], |api| {
                    post(api, "/v1/counters/post/increments", &key, &body)
                })
                .await;
                true
            }
        };
        for change in &changes {
            let (item, delta) = (change["id"].as_u64().unwrap(), change["delta"].as_i64().unwrap());
            self.engagement.borrow_mut().increment((item, field.to_owned()), delta, acknowledged);
            self.count("increments", acknowledged.into());
        }
        self.attempt(&self.counters, &[200], |api| api.request("GET", &counts_path())).await;
    }

    pub(super) async fn read_engagement(&self, replica: usize) -> View {
        let (likes, mut view) = (&self.likes[replica..=replica], View::default());
        let ids = async |path: String, field: &str, keep: fn(&serde_json::Value) -> bool| {
            let page = self.get(likes, &path).await;
            let entries = page["items"].as_array().unwrap().iter().filter(|it| keep(it));
            entries.map(|it| string(&it[field]).parse::<u64>().unwrap()).collect_vec()
        };
        for user in USERS {
            let status = format!("/v1/users/{user}/likes/post/status?ids={}", ITEMS.format(","));
            view.statuses.extend(
                ids(status, "id", |it| it["liked"] == true)
                    .await
                    .into_iter()
                    .map(|item| (user, item)),
            );
            let list = ids(format!("/v1/users/{user}/likes/post"), "item_id", |_| true).await;
            view.by_user.extend(list.into_iter().map(|item| (user, item)));
        }
        let counts = self.get(&self.counters[replica..=replica], &counts_path()).await;
        for (item, counts) in ITEMS.zip(counts["items"].as_array().unwrap()) {
            let list = ids(format!("/v1/likes/post/{item}/users"), "user_id", |_| true).await;
            view.by_item.extend(list.into_iter().map(|user| (user, item)));
            let counts = counts["counts"].as_object().unwrap().iter();
            view.counts.extend(
                counts.map(|(field, count)| ((item, field.clone()), count.as_i64().unwrap())),
            );
        }
        view
    }
}

fn counts_path() -> String {
    format!("/v1/counters/post?ids={}", ITEMS.format(","))
}
