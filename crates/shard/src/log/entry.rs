//! The kinds of row, and what each does to an inbox. All storing and folding follows from this.

use fanfare_db::sql::list;
use fanfare_db::{Column, Literal, Sql};
use fanfare_model::messaging::Folder;
use fanfare_model::{MessageId, Timestamp, UserId};
use strum::{EnumIter, IntoEnumIterator};

#[derive(Debug, Clone, Copy, PartialEq, Eq, EnumIter)]
pub enum Kind {
    Received,
    Sent,
    Broadcast,
    Recall,
    Read,
    /// The message with its id has other parts now.
    Edit,
    /// The conversation loses the messages that came before this row.
    Clear,
    Settings,
    /// The peer has read up to the message with its id.
    Seen,
    /// An erasure's rows before this one have gone, so a device that has not passed it must start afresh.
    Reset,
    GroupReceived,
    GroupSent,
    /// A group's own message about a change, which is never unread.
    GroupChange,
    /// A later release's, by its code.
    #[strum(disabled)]
    Unknown(u8),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Effect {
    /// Adds a message to the conversation with the peer.
    Adds { body: Body, is_from_peer: bool },
    /// Takes the message with its id out again.
    Withdraws,
    /// Takes out every message of the conversation with the peer.
    Clears,
    /// Only tells the user's devices of something.
    Informs,
    /// No cursor, fold or clean-up may move past it.
    Unknown,
}

/// Where a message's content is stored, under its id.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Body {
    /// In the user's own copy, which goes when the row does.
    Copy,
    /// With the broadcast, once for everyone.
    Broadcast,
}

impl Kind {
    /// The code that is stored, and the effect.
    fn definition(self) -> (u8, Effect) {
        let copy = |is_from_peer| Effect::Adds {
            body: Body::Copy,
            is_from_peer,
        };
        match self {
            Self::Received => (1, copy(true)),
            Self::Sent => (2, copy(false)),
            Self::Broadcast => (
                3,
                Effect::Adds {
                    body: Body::Broadcast,
                    is_from_peer: true,
                },
            ),
            Self::Recall => (4, Effect::Withdraws),
            Self::Read => (5, Effect::Informs),
            Self::Edit => (6, Effect::Informs),
            Self::Clear => (7, Effect::Clears),
            Self::Settings => (8, Effect::Informs),
            Self::Seen => (9, Effect::Informs),
            Self::Reset => (10, Effect::Informs),
            Self::GroupReceived => (11, copy(true)),
            Self::GroupSent => (12, copy(false)),
            Self::GroupChange => (13, copy(false)),
            Self::Unknown(code) => (code, Effect::Unknown),
        }
    }

    pub fn effect(self) -> Effect {
        self.definition().1
    }

    pub fn body(self) -> Option<Body> {
        match self.effect() {
            Effect::Adds { body, .. } => Some(body),
            _ => None,
        }
    }

    /// For a user's copy of what `author` has sent in the conversation with `peer`.
    pub fn of_copy(user: UserId, author: UserId, peer: UserId, is_group: bool) -> Self {
        match (is_group, author == user) {
            (false, true) => Self::Sent,
            (false, false) => Self::Received,
            (true, true) => Self::GroupSent,
            (true, false) if author == peer => Self::GroupChange,
            (true, false) => Self::GroupReceived,
        }
    }

    /// Whether it is a message that its user wrote.
    pub fn is_own(self) -> bool {
        matches!(self, Self::Sent | Self::GroupSent)
    }

    pub fn is_of_group(self) -> bool {
        matches!(
            self,
            Self::GroupReceived | Self::GroupSent | Self::GroupChange
        )
    }

    fn is_from_peer(self) -> bool {
        matches!(
            self.effect(),
            Effect::Adds {
                is_from_peer: true,
                ..
            }
        )
    }

    /// The codes that this release knows, for `IN`.
    pub fn known() -> Sql {
        list(Self::iter())
    }

    /// [`Entry::is_incoming`], as a condition on the log or the history.
    pub fn incoming() -> Sql {
        let kinds = list(Self::iter().filter(|kind| kind.is_from_peer()));
        fanfare_db::sql!("kind IN ({kinds}) AND peer_id <> user_id", kinds)
    }
}

impl Literal for Kind {
    fn write(&self, out: &mut Sql) {
        self.definition().0.write(out);
    }
}

impl Column for Kind {
    fn parse(bytes: &[u8]) -> Option<Self> {
        let code = u8::parse(bytes)?;
        Some(
            Self::iter()
                .find(|kind| kind.definition().0 == code)
                .unwrap_or(Self::Unknown(code)),
        )
    }
}

/// What a row says. A message's body is stored elsewhere, under its id.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Entry {
    pub kind: Kind,
    /// For `Read`, the last message read.
    pub id: MessageId,
    pub peer: UserId,
    pub at: Timestamp,
    pub detail: Detail,
}

/// What some kinds of row say besides. It is stored in the column `unread`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Detail {
    None,
    /// For `Read`: how many messages of the conversation are still unread.
    Unread(u32),
    Settings(Settings),
}

impl Detail {
    pub(super) fn from_column(kind: Kind, column: Option<u32>) -> Self {
        match (kind, column.unwrap_or(0)) {
            (Kind::Read, count) => Self::Unread(count),
            (Kind::Settings, bits) => Self::Settings(Settings::from_bits(bits)),
            _ => Self::None,
        }
    }
}

impl Literal for Detail {
    fn write(&self, out: &mut Sql) {
        let column = match *self {
            Self::None => None,
            Self::Unread(count) => Some(count),
            Self::Settings(settings) => Some(settings.bits()),
        };
        column.write(out);
    }
}

/// What a user has chosen for a conversation.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Settings {
    pub muted: bool,
    pub pinned: bool,
    pub folder: Folder,
}

impl Settings {
    pub const MUTED: u32 = 1;
    pub const PINNED: u32 = 2;
    pub const REQUESTS: u32 = 4;

    pub fn from_bits(bits: u32) -> Self {
        let is_request = bits & Self::REQUESTS != 0;
        Self {
            muted: bits & Self::MUTED != 0,
            pinned: bits & Self::PINNED != 0,
            folder: if is_request {
                Folder::Requests
            } else {
                Folder::Inbox
            },
        }
    }

    pub fn bits(self) -> u32 {
        u32::from(self.muted) * Self::MUTED
            + u32::from(self.pinned) * Self::PINNED
            + u32::from(self.is_request()) * Self::REQUESTS
    }

    pub fn is_request(self) -> bool {
        self.folder == Folder::Requests
    }
}

impl Entry {
    pub fn new(kind: Kind, id: MessageId, peer: UserId, at: Timestamp) -> Self {
        Self {
            kind,
            id,
            peer,
            at,
            detail: Detail::None,
        }
    }

    /// For what concerns a whole conversation, and no message of it.
    pub fn about(kind: Kind, peer: UserId) -> Self {
        Self::new(kind, MessageId(Default::default()), peer, Timestamp::now())
    }

    /// Tells the user's devices of a conversation's settings.
    pub fn settings(peer: UserId, settings: Settings) -> Self {
        Self {
            detail: Detail::Settings(settings),
            ..Self::about(Kind::Settings, peer)
        }
    }

    /// The order of a conversation.
    pub fn key(&self) -> (Timestamp, MessageId) {
        (self.at, self.id)
    }

    /// Whether this is a message that `user` did not write.
    pub fn is_incoming(&self, user: UserId) -> bool {
        self.kind.is_from_peer() && self.peer != user
    }
}
