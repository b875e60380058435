//! Mass sends and messages to all users, some of them paused, cancelled or recalled.

use std::collections::BTreeSet;

use fanfare_bus::topics::{BROADCAST_EVENTS, BROADCAST_REQUESTS};
use fanfare_checker::messages::Broadcast;
use itertools::Itertools;
use serde_json::{Value, json};

use super::{Clients, RETRY_PAUSE, everyone, post, string};
use crate::dice::Dice;

const SENDER: u64 = 1;

impl Clients<'_> {
    pub(super) async fn block_the_broadcaster(&self) {
        for user in everyone().into_iter().step_by(50) {
            self.dm[0].call("PUT", &format!("/v1/users/{user}/blocks/{SENDER}")).await.expect(204);
            self.messages.borrow_mut().blockers.insert(user);
        }
    }

    pub(super) async fn broadcast(&self, dice: &mut Dice) {
        let (text, share) = (self.unique("broadcast"), dice.pick(&[0, 5, 5, 30, 30, 100]));
        let chosen = everyone().into_iter().filter(|_| dice.below(100) < share);
        let audience = Some(BTreeSet::from_iter(chosen)).filter(|it| !it.is_empty());
        let actions = match audience {
            Some(_) => dice.pick::<&[_]>(&[
                &[],
                &[],
                &["pause", "resume"],
                &["pause", "resume"],
                &["cancel"],
                &["recall"],
            ]),
            None => dice.pick::<&[_]>(&[&[], &["recall"]]),
        };
        let endings: &[_] = match (actions, &audience) {
            (["recall"], _) => &["recalled"],
            (["cancel"], _) => &["cancelled", "completed"],
            (_, Some(_)) => &["completed"],
            (_, None) => &["live"],
        };
        let mut body = json!({"sender_id": SENDER, "audience": {"all": true}, "parts": [{"type": "text", "text": text}]});
        if let Some(users) = &audience {
            body["audience"] = self.describe(users, dice).await;
            // Slow enough to be caught halfway by an action or a fault.
            body["rate"] = dice.pick(&[None, Some(users.len() / 3 + 1)]).into();
        }
        self.count(if audience.is_some() { "mass sends" } else { "messages to all users" }, 1);
        self.messages.borrow_mut().broadcasts.push(Broadcast {
            text: text.clone(),
            audience,
            endings,
            reports: Vec::new(),
        });

        if dice.below(3) == 0 {
            self.produce_keyed(BROADCAST_REQUESTS, &text, body).await;
        } else {
            self.insist(&self.dm, &[202], |api| post(api, "/v1/broadcasts", &text, &body)).await;
        }
        for action in actions {
            dice.rest(2500).await;
            self.act(&text, action).await;
        }
        self.report(&text).await;
    }

    async fn describe(&self, users: &BTreeSet<u64>, dice: &mut Dice) -> Value {
        if dice.below(2) == 0 {
            return json!({"users": users});
        }
        let file = users.iter().join("\n");
        let upload = |api: &fanfare_testkit::Client| {
            api.request("POST", "/v1/lists").header("Content-Type", "text/csv").body(file.clone())
        };
        json!({"list": self.insist(&self.dm, &[201], upload).await["id"]})
    }

    async fn act(&self, text: &str, action: &str) {
        let path = loop {
            match self.report(text).await {
                Some(id) => break format!("/v1/broadcasts/{id}/{action}"),
                None => tokio::time::sleep(RETRY_PAUSE).await,
            }
        };
        // One that has finished can be neither paused nor resumed.
        let expected: &[_] =
            if matches!(action, "pause" | "resume") { &[200, 409] } else { &[200] };
        while self.attempt(&self.dm, expected, |api| api.request("POST", &path)).await.is_none() {
            self.doubtful_pauses.borrow_mut().extend((action == "pause").then(|| text.to_owned()));
        }
        self.count("pauses, resumes, cancels and recalls", 1);
    }

    /// Notes the broadcast's report and returns its id, unless it is still in Kafka.
    async fn report(&self, text: &str) -> Option<String> {
        let page = self.get(&self.dm, &format!("/v1/broadcasts?idempotency_key={text}")).await;
        let (report, mut messages) = (page["items"].get(0)?, self.messages.borrow_mut());
        let broadcast = messages.broadcasts.iter_mut().find(|it| it.text == text).unwrap();
        broadcast.reports.push(serde_json::from_value(report.clone()).unwrap());
        Some(string(&report["id"]))
    }

    pub(super) async fn read_events(&self) {
        let deployment = &self.stack.deployment;
        let mut unread = 1..deployment.count(BROADCAST_EVENTS).await;
        let events = deployment.events_until(BROADCAST_EVENTS, |_| unread.next().is_none()).await;
        self.messages.borrow_mut().events = events
            .iter()
            .map(|it| (string(&it["idempotency_key"]), string(&it["state"])))
            .collect();
    }

    pub(super) async fn read_reports(&self) {
        for text in self.doubtful_pauses.take().into_iter().unique() {
            self.act(&text, "resume").await;
        }
        let texts =
            self.messages.borrow().broadcasts.iter().map(|it| it.text.clone()).collect_vec();
        for text in texts {
            self.report(&text).await;
        }
    }
}
