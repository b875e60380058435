//! A group whose members come and go, reply, react, edit and unsend.

use std::collections::BTreeMap;

use serde::Deserialize;

use crate::Kind::{Doubled, Lost, Wrong};
use crate::Violation;

pub struct Group {
    pub id: String,
    /// The first is the owner, who never leaves, and so has everything.
    pub members: Vec<Member>,
    /// By a message's id, those whose reaction to it was acknowledged.
    pub reacted: BTreeMap<String, Vec<u64>>,
}

#[derive(Default)]
pub struct Member {
    pub user: u64,
    /// By text: whether they must end with it or without it. One that is in doubt is `None`.
    pub due: BTreeMap<String, Option<bool>>,
    /// What their device has synced of this conversation, in order.
    pub followed: Vec<Item>,
    /// As it is at the end, oldest first.
    pub history: Vec<Message>,
}

#[derive(Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Item {
    Message(Message),
    Edit(Message),
    Recall {
        id: String,
    },
    Clear,
    #[serde(other)]
    Other,
}

#[derive(Debug, Clone, PartialEq, Deserialize)]
pub struct Message {
    pub id: String,
    parts: Vec<Part>,
    reply_to: Option<String>,
    #[serde(default)]
    reactions: Vec<Reaction>,
}

#[derive(Debug, Clone, PartialEq, Deserialize)]
struct Part {
    text: Option<String>,
    title: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Deserialize)]
struct Reaction {
    user_id: String,
}

impl Message {
    /// A change to the group has none.
    pub fn text(&self) -> Option<&str> {
        self.parts[0].text.as_deref()
    }
}

impl Group {
    pub fn check(&self) -> Vec<Violation> {
        let of_members = self.members.iter().filter_map(|member| {
            member
                .check_history()
                .or_else(|| member.check_device())
                .or_else(|| self.check_agreement(member))
        });
        of_members.chain(self.check_reactions()).collect()
    }

    /// What a member has, the owner has too, alike and in the same order.
    fn check_agreement(&self, member: &Member) -> Option<Violation> {
        let mut owners = self.members[0].history.iter();
        let odd = member
            .history
            .iter()
            .find(|&message| !owners.any(|it| it == message))?;
        Some(Wrong.because(format!(
            "in group {}, {} has {odd:?} in another form or order than the owner",
            self.id, member.user
        )))
    }

    fn check_reactions(&self) -> Option<Violation> {
        self.members[0].history.iter().find_map(|message| {
            let is_shown = |user: &&u64| {
                message
                    .reactions
                    .iter()
                    .any(|it| it.user_id == user.to_string())
            };
            let missing = self
                .reacted
                .get(&message.id)?
                .iter()
                .find(|user| !is_shown(user))?;
            Some(Lost.because(format!("{message:?} lacks the reaction of {missing}")))
        })
    }
}

impl Member {
    /// What their device holds, oldest first.
    pub fn held(&self) -> Vec<Message> {
        let mut held = Vec::new();
        for item in &self.followed {
            match item {
                Item::Message(message) => held.push(message.clone()),
                Item::Edit(edited) => {
                    if let Some(message) = held.iter_mut().find(|it| it.id == edited.id) {
                        message.clone_from(edited);
                    }
                }
                Item::Recall { id } => held.retain(|it| it.id != *id),
                Item::Clear => held.clear(),
                Item::Other => {}
            }
        }
        held
    }

    fn check_history(&self) -> Option<Violation> {
        let user = self.user;
        self.due.iter().find_map(|(text, due)| {
            let copies = self
                .history
                .iter()
                .filter(|it| it.text() == Some(text))
                .count();
            match (copies, due) {
                (2.., _) => {
                    Some(Doubled.because(format!("the history of {user} repeats {text:?}")))
                }
                (1, Some(false)) => Some(Wrong.because(format!("{user} has {text:?}"))),
                (0, Some(true)) => Some(Lost.because(format!("{user} lacks {text:?}"))),
                _ => None,
            }
        })
    }

    fn check_device(&self) -> Option<Violation> {
        let (Self { user, history, .. }, held) = (self, self.held());
        (held != *history).then(|| {
            Wrong.because(format!(
                "the device of {user} has {held:?}, not {history:?}"
            ))
        })
    }
}
