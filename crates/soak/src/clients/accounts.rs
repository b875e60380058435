//! How a couple's life ends: one of the two may be suspended, closed or erased, and then let back in.

use std::time::{Duration, Instant};

use fanfare_checker::Kind;
use fanfare_checker::couples::IMPORTED;
use fanfare_testkit::Client;
use reqwest::RequestBuilder;
use serde_json::{Value, json};

use super::life::{Life, body};
use super::{Clients, RETRY_PAUSE, post, string};
use crate::dice::Dice;

/// A roll back to the released commit leaves a new erasure with no worker.
const PATIENCE_WHILE_ROLLING: Duration = Duration::from_secs(20);

impl Clients<'_> {
    /// Says whether it is known what the couple must end up with.
    pub(super) async fn change_an_account(&self, life: &mut Life, dice: &mut Dice) -> bool {
        let side = dice.below(2) as usize;
        let (user, _) = life.users(side);
        let (state, was_asked_once) = match dice.below(5) {
            0 | 1 => match self.erase(life, side, dice.below(2) == 0).await {
                Some(was_asked_once) => ("closed", was_asked_once),
                None => return false,
            },
            2 if !self.stack.is_rolling => ("suspended", self.set_state(user, "suspended").await),
            3 if !self.stack.is_rolling => ("closed", self.set_state(user, "closed").await),
            _ => return true,
        };
        // Pods of the released commit know no states.
        if self.stack.is_rolling {
            return true;
        }
        self.write(life, side, Some(&format!("account_{state}")))
            .await;
        self.write(
            life,
            1 - side,
            (state == "closed").then_some("recipient_closed"),
        )
        .await;

        // A request that got no answer may yet take hold, and would close the account again.
        if was_asked_once && dice.below(3) > 0 {
            self.set_state(user, "active").await;
            self.write(life, side, None).await;
            self.write(life, 1 - side, None).await;
        }
        true
    }

    /// Says whether the first request was answered.
    async fn set_state(&self, user: u64, state: &'static str) -> bool {
        let path = format!("/v1/users/{user}/state");
        let put = |api: &Client| api.request("PUT", &path).json(&json!({"state": state}));
        self.count(
            if state == "active" {
                "reopened accounts"
            } else {
                "barred accounts"
            },
            1,
        );
        self.ask(&[200], put).await.1
    }

    /// Gives whether the first request was answered, or `None` if the erasure was given up on.
    async fn erase(&self, life: &mut Life, side: usize, unsends: bool) -> Option<bool> {
        let path = format!("/v1/users/{}?sent={unsends}", life.users(side).0);
        let (erasure, was_asked_once) = self.ask(&[202], |api| api.request("DELETE", &path)).await;
        let (path, started) = (
            format!("/v1/erasures/{}", string(&erasure["id"])),
            Instant::now(),
        );
        while self.get(&self.dm, &path).await["state"] != "completed" {
            if self.stack.is_rolling && started.elapsed() > PATIENCE_WHILE_ROLLING {
                return None;
            }
            tokio::time::sleep(RETRY_PAUSE).await;
        }
        life.expect_nothing(side);
        life.couple.sides[side].was_erased = true;
        if unsends {
            let peers = &mut life.couple.sides[1 - side].due;
            // Who sent an imported message is not noted.
            for (_, due) in peers
                .iter_mut()
                .filter(|(text, _)| text.starts_with(IMPORTED))
            {
                *due = due.filter(|has| !has);
            }
            let own = life.sent.iter().filter(|(sender, ..)| *sender == side);
            peers.extend(own.map(|(_, text, _)| (text.clone(), Some(false))));
        }
        self.count("erasures", 1);
        Some(was_asked_once)
    }

    /// Sends a message that must arrive, or must be refused with this code.
    async fn write(&self, life: &mut Life, side: usize, refusal: Option<&str>) {
        let text = self.unique("couple");
        let message = body(life.users(side), &text);
        let (reply, was_asked_once) = self
            .ask(&[201, 403], |api| {
                post(api, "/v1/messages", &text, &message)
            })
            .await;
        if reply["code"].as_str() != refusal {
            let surprise = Kind::Wrong.because(format!("{message} got {reply}, not {refusal:?}"));
            self.surprises.borrow_mut().push(surprise);
        }
        // A try that got no answer may arrive once the account is open again.
        let is_due = if refusal.is_none() {
            Some(true)
        } else {
            was_asked_once.then_some(false)
        };
        life.expect(&text, [is_due; 2]);
    }

    /// Insists on dm-api, and says whether the first try was answered.
    pub(super) async fn ask(
        &self,
        expected: &[u16],
        request: impl Fn(&Client) -> RequestBuilder,
    ) -> (Value, bool) {
        self.ask_of(&self.dm, expected, request).await
    }
}
