//! Keeping strangers out. It costs something only where the recipient has set a preference.

use std::time::Duration;

use fanfare_db::{Cluster, Executor, retry, sql};
use fanfare_model::messaging::{Folder, MessagesFrom, NewMessage, Refusal};
use fanfare_model::{MessageId, Timestamp, UserId};
use fanfare_relations::{FOLLOWS, Recipient};
use fanfare_shard::conversation::Conversation;
use fanfare_shard::erased::CutOffs;
use fanfare_shard::{Account, Hints, UserTransaction};
use metrics::counter;

use crate::notes::Notes;
use crate::{Result, copies};

const DAY: Duration = Duration::from_hours(24);

#[derive(Debug, Clone, Copy, clap::Args)]
#[command(next_help_heading = "Message requests")]
pub struct RequestLimit {
    /// How many requests one user may make to strangers in 24 hours. Give dm-api and the planners the same
    #[arg(long, env = "FANFARE_REQUESTS_PER_DAY", default_value_t = 50)]
    requests_per_day: u32,
}

#[derive(Clone)]
pub struct Requests {
    pub cluster: Cluster,
    pub hints: Hints,
    pub limit: RequestLimit,
}

/// One user turning to another.
#[derive(Clone, Copy)]
struct Approach {
    sender: UserId,
    user: UserId,
    /// The conversation as `user` has it: the sender, or a group.
    peer: UserId,
    message: Option<MessageId>,
}

impl Requests {
    /// Gives a stranger's message one of its places, or refuses it. Returns the recipient as they then are.
    pub async fn admit(
        &self,
        message: &NewMessage,
        recipient: Recipient,
        queued_at: Option<Timestamp>,
    ) -> Result<Recipient> {
        let (sender, user) = (message.content.sender_id, message.recipient);
        if sender == user || !(recipient.minds_strangers() || recipient.has_request) {
            return Ok(recipient);
        }
        // What becomes of a repeat, or of a message from before an erasure, is decided when it is stored.
        let home = self.cluster.shard(sender.shard());
        let is_repeat = home
            .optional::<u8>(copies::select_if_stored(sender, message.id))
            .await?
            .is_some();
        let cut_offs = CutOffs::read(home, queued_at.map(|_| sender)).await?;
        if is_repeat || queued_at.is_some_and(|at| cut_offs.cover(sender, at)) {
            return Ok(recipient);
        }
        let without_request = Recipient {
            has_request: false,
            ..recipient
        };
        without_request
            .with_sender(Account::of(home, sender).await?.state)
            .check()?;

        if !self
            .is_stranger(sender, user, recipient, message.is_from_stranger)
            .await?
        {
            if recipient.has_request {
                self.accept(user, sender).await?;
            }
            return Ok(without_request);
        }
        let approach = Approach {
            sender,
            user,
            peer: sender,
            message: Some(message.id),
        };
        let has_request = self
            .request(approach, recipient.messages_from, !recipient.has_request)
            .await?;
        Ok(Recipient {
            has_request,
            ..recipient
        })
    }

    /// The same for adding a user to a group, by a sender who may send.
    pub async fn admit_to_group(
        &self,
        sender: UserId,
        user: UserId,
        group: UserId,
        recipient: Recipient,
    ) -> Result<()> {
        let without_request = Recipient {
            has_request: false,
            ..recipient
        };
        without_request.with_sender(Default::default()).check()?;
        if self.is_stranger(sender, user, recipient, None).await? {
            let approach = Approach {
                sender,
                user,
                peer: group,
                message: None,
            };
            self.request(approach, recipient.messages_from, true)
                .await?;
        }
        Ok(())
    }

    pub async fn accept(&self, user: UserId, peer: UserId) -> Result<()> {
        let accept = |conversation: &mut Conversation| {
            conversation.accept();
            Ok(())
        };
        self.notes(user, peer).change(accept).await.map(drop)
    }

    pub async fn is_stranger(
        &self,
        sender: UserId,
        user: UserId,
        recipient: Recipient,
        says_the_backend: Option<bool>,
    ) -> Result<bool> {
        Ok(match says_the_backend {
            _ if !recipient.minds_strangers() => false,
            Some(is_stranger) => is_stranger,
            None => !FOLLOWS.exists(&self.cluster, user, &sender).await?,
        })
    }

    /// Says whether the conversation is a request, which it is not if it has been accepted meanwhile.
    async fn request(
        &self,
        approach: Approach,
        messages_from: MessagesFrom,
        is_new: bool,
    ) -> Result<bool> {
        if messages_from == MessagesFrom::Nobody {
            return Err(refuse(Refusal::NotAccepting));
        }
        if is_new && !retry(|| self.count_against_limit(approach)).await? {
            return Err(refuse(Refusal::TooManyRequests));
        }
        let file = |conversation: &mut Conversation| {
            if conversation.is_accepted {
                return Ok(());
            }
            if approach
                .message
                .is_some_and(|id| !conversation.request_places.reserve(id))
            {
                return Err(refuse(Refusal::AwaitingAcceptance));
            }
            conversation.is_group = approach.peer != approach.sender;
            conversation.settings.folder = Folder::Requests;
            Ok(())
        };
        let settings = self
            .notes(approach.user, approach.peer)
            .change(file)
            .await?;
        count("requested");
        Ok(settings.is_request())
    }

    /// Says false if the sender is at their limit. The same request counts only once.
    async fn count_against_limit(
        &self,
        Approach {
            sender, user, peer, ..
        }: Approach,
    ) -> fanfare_db::Result<bool> {
        let now = Timestamp::now();
        let mut transaction = UserTransaction::begin(self.cluster.shard(sender.shard())).await?;
        // One sender's requests take turns, so that they cannot pass the limit together. An erasure takes this lock too.
        transaction.lock_view(sender).await?;
        let others = sql!(
            "SELECT COUNT(*) FROM requests_made FORCE INDEX (PRIMARY)
             WHERE user_id = {sender} AND at > {since} AND (recipient_id, peer_id) <> ({user}, {peer})",
            sender,
            user,
            peer,
            since = now - DAY,
        );
        let has_room = transaction.one::<u32>(others).await? < self.limit.requests_per_day;
        if has_room && !Account::of(&mut transaction, sender).await?.is_erased {
            transaction.write(sql!(
                "INSERT INTO requests_made (user_id, recipient_id, peer_id, at) VALUES {row}
                 ON DUPLICATE KEY UPDATE at = VALUES(at)",
                row = (sender, user, peer, now),
            ));
        }
        transaction.commit().await.map(|()| has_room)
    }

    fn notes(&self, user: UserId, peer: UserId) -> Notes<'_> {
        Notes {
            pool: self.cluster.shard(user.shard()),
            hints: &self.hints,
            user,
            peer,
        }
    }
}

fn refuse(refusal: Refusal) -> crate::Error {
    count(refusal.code());
    refusal.into()
}

fn count(outcome: &'static str) {
    counter!("fanfare_stranger_approaches_total", "outcome" => outcome).increment(1);
}
