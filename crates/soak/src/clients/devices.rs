//! Devices, which follow their cursors on any replica.

use std::time::Duration;

use fanfare_checker::Kind;
use fanfare_testkit::{Events, token};
use futures::{StreamExt, stream};
use serde_json::Value;
use tokio::time::timeout;

use super::{Clients, chatters, string};
use crate::dice::Dice;

impl Clients<'_> {
    pub(super) async fn follow(&self, user: u64, dice: &mut Dice) {
        // Pods of the released commit have no device port.
        if !self.stack.is_rolling && dice.below(4) == 0 {
            return self.stream(user, dice).await;
        }
        self.sync(user, dice.pick(&[1, 3, 20, 2000, 2000]), dice.below(2))
            .await;
    }

    pub(super) async fn catch_up(&self, users: Vec<u64>) {
        let catch_up = async |user| while self.sync(user, 2000, 0).await {};
        stream::iter(users).for_each_concurrent(8, catch_up).await;
    }

    pub(super) async fn read_unread(&self) {
        for user in chatters() {
            let total = self
                .get(&self.dm, &format!("/v1/users/{user}/unread"))
                .await["total"]
                .as_u64();
            self.messages
                .borrow_mut()
                .unread
                .insert(user, total.unwrap() as usize);
        }
    }

    pub(super) async fn read_new_devices(&self) {
        for user in chatters() {
            let items = self.get(&self.dm, &format!("/v1/users/{user}/sync")).await["items"].take();
            self.messages
                .borrow_mut()
                .new_devices
                .insert(user, serde_json::from_value(items).unwrap());
        }
    }

    /// Follows a stream for a few seconds, or until a fault cuts it.
    async fn stream(&self, user: u64, dice: &mut Dice) {
        let port = self.stack.device_ports[dice.below(2) as usize].with_key(&token(user));
        let request = port.request("GET", &format!("/v1/users/{user}/stream"));
        let follow = async {
            match Events::open(request.header("Last-Event-ID", self.cursor_of(user))).await {
                Ok(mut events) => {
                    self.count("streams", 1);
                    while let Some(event) = events.next().await {
                        self.keep(user, event.data);
                    }
                }
                Err(None | Some(503)) => self.count("requests without an answer", 1),
                Err(Some(status)) => {
                    let surprise =
                        Kind::Wrong.because(format!("the stream of {user} got {status}"));
                    self.surprises.borrow_mut().push(surprise);
                }
            }
        };
        _ = timeout(Duration::from_millis(dice.below(6000)), follow).await;
    }

    /// Says whether there is more.
    async fn sync(&self, user: u64, limit: u64, wait: u64) -> bool {
        let cursor = self.cursor_of(user);
        let path = format!("/v1/users/{user}/sync?cursor={cursor}&limit={limit}&wait={wait}");
        self.keep(user, self.get(&self.dm, &path).await)
    }

    pub(super) fn cursor_of(&self, user: u64) -> String {
        self.cursors
            .borrow()
            .get(&user)
            .cloned()
            .unwrap_or_default()
    }

    /// Says whether there is more.
    fn keep(&self, user: u64, mut page: Value) -> bool {
        let items: Vec<_> = serde_json::from_value(page["items"].take()).unwrap();
        self.count("items synced", items.len());
        self.messages
            .borrow_mut()
            .devices
            .entry(user)
            .or_default()
            .extend(items);
        self.cursors
            .borrow_mut()
            .insert(user, string(&page["cursor"]));
        page["has_more"] == true
    }
}
