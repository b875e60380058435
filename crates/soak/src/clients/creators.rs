//! A creator's life: fans like their items while those get an owner or are deleted, and they may be erased.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::ops::Range;
use std::time::{Duration, Instant};

use fanfare_bus::topics::COUNTER_INCREMENTS;
use fanfare_checker::creators::{Creator, Entry, View};
use fanfare_checker::{Kind, Violation};
use fanfare_testkit::Client;
use itertools::Itertools;
use serde_json::{Value, json};
use tokio::time::sleep;

use super::{Clients, RETRY_PAUSE, string};
use crate::dice::Dice;

/// No other client knows the million users from here on, or the million items from the next.
const FIRST_CREATOR: u64 = 20_000_000;
const FIRST_ITEM: u64 = 21_000_000;
const ITEMS_EACH: u64 = 4;
/// All creators share them. They are few, so that they often unlike and like again.
const FANS: Range<u64> = 500..508;
/// Likes an item just after it may no longer be liked.
const LATE_FAN: u64 = FANS.end;
const JUST_OVER_A_SECOND: Duration = Duration::from_millis(1050);

/// A creator while they act. Their fans and they go on side by side, so that the two race.
struct Career {
    user: u64,
    items: Vec<u64>,
    history: RefCell<Creator>,
}

impl Clients<'_> {
    pub(super) async fn live_as_a_creator(&self, dice: &mut Dice) {
        let number = self.creators_begun.replace(self.creators_begun.get() + 1);
        let user = FIRST_CREATOR + number;
        let first_item = FIRST_ITEM + number * ITEMS_EACH;
        let items = Vec::from_iter(first_item..first_item + ITEMS_EACH);
        let career = Career {
            user,
            history: RefCell::new(Creator::new(user, items.clone())),
            items,
        };
        let mut fans_dice = dice.fork();
        let fans = async {
            for _ in 0..40 {
                if !self.is_running.get() {
                    break;
                }
                self.act_as_a_fan(&career, &mut fans_dice).await;
                fans_dice.rest(300).await;
            }
        };
        let creator = async {
            for _ in 0..12 {
                if !self.is_running.get() {
                    break;
                }
                self.act_as_a_creator(&career, dice).await;
                dice.rest(600).await;
            }
        };
        tokio::join!(fans, creator);
        self.creators.borrow_mut().push(career.history.into_inner());
    }

    async fn act_as_a_fan(&self, career: &Career, dice: &mut Dice) {
        let item = dice.pick(&career.items);
        let fan = FANS.start + dice.below(FANS.end - FANS.start);
        let is_like = dice.below(4) > 0;
        match dice.below(10) {
            0 => self.view_item(item).await,
            1 => {
                // This fills the caches that faults then hit.
                self.read_among(&self.likes, &career.items, &friends_of(career.user))
                    .await;
                self.count("questions about friends' likes", 1);
            }
            2 => self.like_item(career, item, career.user, is_like).await,
            _ => self.like_item(career, item, fan, is_like).await,
        }
    }

    async fn act_as_a_creator(&self, career: &Career, dice: &mut Dice) {
        let item = dice.pick(&career.items);
        match dice.below(24) {
            0 => self.erase_creator(career).await,
            1 | 2 => self.delete_item(career, item).await,
            3..10 => self.read_own_activity(career.user, dice).await,
            _ => self.own_item(career, item).await,
        }
    }

    async fn view_item(&self, item: u64) {
        let record = json!({"type": "post", "id": item, "field": "view", "delta": 1});
        self.produce_keyed(COUNTER_INCREMENTS, &self.unique("view"), record)
            .await;
    }

    async fn like_item(&self, career: &Career, item: u64, user: u64, is_like: bool) {
        let path = format!("/v1/likes/post/{item}/users/{user}");
        let method = if is_like { "PUT" } else { "DELETE" };
        let expected: &[u16] = if is_like { &[200, 409] } else { &[200] };
        loop {
            let sent_at = Instant::now();
            let reply = self
                .attempt(&self.likes, expected, |api| api.request(method, &path))
                .await;
            let mut history = career.history.borrow_mut();
            match reply {
                None => history.like_unanswered(item, user),
                Some(reply) if self.is_refusal(&reply) => return history.refused(item),
                Some(_) => return history.like_accepted(item, user, is_like, sent_at),
            }
        }
    }

    async fn own_item(&self, career: &Career, item: u64) {
        let path = format!("/v1/items/post/{item}");
        let body = json!({"owner_id": career.user});
        let put = |api: &Client| api.request("PUT", &path).json(&body);
        let (reply, was_asked_once) = self.ask_of(&self.likes, &[204, 409], put).await;
        let mut history = career.history.borrow_mut();
        if self.is_refusal(&reply) {
            history.refused(item);
        } else {
            history.ownership_accepted(item, was_asked_once);
            self.count("owners set", 1);
        }
    }

    /// No item here has another owner, so the only reason for a refusal is that it is deleted.
    fn is_refusal(&self, reply: &Value) -> bool {
        let code = reply["code"].as_str();
        if code.is_some_and(|code| code != "item_deleted") {
            self.surprises.borrow_mut().push(Kind::Wrong.because(reply));
        }
        code.is_some()
    }

    async fn delete_item(&self, career: &Career, item: u64) {
        self.view_item(item).await;
        let path = format!("/v1/items/post/{item}");
        let erasure = self
            .insist(&self.likes, &[202], |api| api.request("DELETE", &path))
            .await;
        let now = Instant::now();
        career.history.borrow_mut().deletion_answered(item, now);
        sleep(JUST_OVER_A_SECOND).await;
        self.like_item(career, item, LATE_FAN, true).await;
        self.await_erasure_of_likes(&erasure).await;
        self.view_item(item).await;
        self.count("deleted items", 1);
    }

    async fn erase_creator(&self, career: &Career) {
        let path = format!("/v1/users/{}/likes", career.user);
        let (erasure, was_asked_once) = self
            .ask_of(&self.likes, &[202], |api| api.request("DELETE", &path))
            .await;
        self.await_erasure_of_likes(&erasure).await;
        let mut history = career.history.borrow_mut();
        history.erasure_completed(was_asked_once);
        self.count("erased creators", 1);
    }

    async fn await_erasure_of_likes(&self, erasure: &Value) {
        let path = format!("/v1/erasures/{}", string(&erasure["id"]));
        while self.get(&self.likes, &path).await["state"] != "completed" {
            sleep(RETRY_PAUSE).await;
        }
    }

    /// Reads a page, and marks as read all of it, a part of it or nothing.
    async fn read_own_activity(&self, user: u64, dice: &mut Dice) {
        let path = format!("/v1/users/{user}/activity");
        let page = self.get(&self.likes, &path).await;
        self.count("pages of activity", 1);
        let names_the_owner = |entry: &Entry| entry.recent_likers.contains(&user);
        if entries(&page, "item_id").iter().any(names_the_owner) {
            let surprise = Kind::Wrong.because(format!("{user} is named in their own {page}"));
            self.surprises.borrow_mut().push(surprise);
        }
        let read = format!("{path}/read");
        let body = match (dice.below(3), items(&page).last()) {
            (0, _) => None,
            (1, Some(oldest)) => Some(json!({"at": oldest["at"]})),
            _ => return,
        };
        let mark = |api: &Client| match &body {
            Some(body) => api.request("POST", &read).json(body),
            None => api.request("POST", &read),
        };
        self.insist(&self.likes, &[204], mark).await;
    }

    async fn read_among(
        &self,
        replicas: &[Client],
        items: &[u64],
        friends: &BTreeSet<u64>,
    ) -> Vec<Entry> {
        let body = json!({"ids": items, "user_ids": friends});
        let ask = |api: &Client| api.request("POST", "/v1/likes/post/among").json(&body);
        entries(&self.insist(replicas, &[200], ask).await, "id")
    }

    pub(super) async fn check_creators(&self, replica: usize) -> Vec<Violation> {
        let mut violations = Vec::new();
        let count = self.creators.borrow().len();
        for index in 0..count {
            let (user, items) = {
                let creator = &self.creators.borrow()[index];
                (creator.user(), creator.items())
            };
            let view = self.read_creator(replica, user, &items).await;
            violations.extend(self.creators.borrow()[index].check(&view));
        }
        violations
    }

    /// A creator has so few items and fans that every list fits in one page.
    async fn read_creator(&self, replica: usize, user: u64, ids: &[u64]) -> View {
        let likes = &self.likes[replica..=replica];
        let mut view = View::default();
        let path = format!("/v1/counters/post?ids={}", ids.iter().format(","));
        let counters = self.get(&self.counters[replica..=replica], &path).await;
        for (&item, counted) in ids.iter().zip(items(&counters)) {
            let counts = serde_json::from_value(counted["counts"].clone()).unwrap();
            view.counters.insert(item, counts);
            let path = format!("/v1/likes/post/{item}/users");
            let page = self.get(likes, &path).await;
            let likers = items(&page).iter().map(|like| id(&like["user_id"]));
            view.likers.insert(item, likers.collect());
        }

        let read = async |route: &str| self.get(likes, &format!("/v1/users/{user}/{route}")).await;
        let owned = read("items").await;
        view.owned = items(&owned)
            .iter()
            .map(|item| (id(&item["item_id"]), number(&item["likes"])))
            .collect();
        let received = read("received").await;
        view.received = received["counts"].get("post").map_or(0, number);
        let activity = read("activity").await;
        view.activity = entries(&activity, "item_id");
        view.unread_entries = items(&activity)
            .iter()
            .filter(|entry| entry["unread"] == true)
            .count();
        let unread = read("activity/unread").await;
        view.unread_total = number(&unread["total"]);

        view.friends = friends_of(user);
        view.among = self.read_among(likes, ids, &view.friends).await;
        view
    }
}

/// Two thirds of the fans, the creator, and strangers who like nothing.
///
/// Every other creator has no strangers, so that both short and long lists of users are asked about.
fn friends_of(creator: u64) -> BTreeSet<u64> {
    let fans = FANS.filter(|fan| !(fan + creator).is_multiple_of(3));
    let strangers = (600..900).take(if creator.is_multiple_of(2) { 300 } else { 0 });
    fans.chain([creator]).chain(strangers).collect()
}

fn items(page: &Value) -> &[Value] {
    page["items"].as_array().unwrap()
}

fn entries(page: &Value, id_field: &str) -> Vec<Entry> {
    let entry = |entry: &Value| {
        let names = entry["recent_likers"].as_array().unwrap();
        Entry {
            item: id(&entry[id_field]),
            count: number(&entry["count"]),
            recent_likers: names.iter().map(id).collect(),
        }
    };
    items(page).iter().map(entry).collect()
}

fn id(value: &Value) -> u64 {
    string(value).parse().unwrap()
}

fn number(value: &Value) -> usize {
    value.as_u64().unwrap() as usize
}
