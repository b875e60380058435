//! Groups, which are kept on the shard of their own id, and reactions.

use std::time::Duration;

use fanfare_db::catalogue::{
    Age, End, Erasure, Export, Field, Key, Lines, Lookup, Place, Share, Table, UserRows,
};
use fanfare_model::messaging::{Emoji, Role};
use fanfare_model::{MessageId, Timestamp, UserId};

pub const GROUPS: Table = Table::new(
    "chat_groups",
    Place::EachServer(Share::ByUser("id")),
    "A group's name, picture and data, until it ends",
    End::Never("Its id must never pass for a user's"),
);

pub const MEMBERS: Table = Table::new(
    "group_members",
    Place::EachServer(Share::ByUser("group_id")),
    "Who is in which group",
    End::When("When the member leaves"),
)
.owned_by(&[UserRows {
    column: "user_id",
    lookup: Lookup::OnShardOf("group_id"),
    export: &[Export::Lines(Lines {
        record: "group",
        condition: "TRUE",
        order: &[Key::of::<UserId>("group_id")],
        fields: &[
            Field::of::<UserId>("group_id", "group_id"),
            Field::of::<Role>("role", "role"),
            Field::of::<Timestamp>("joined_at", "joined_at"),
        ],
    })],
    erasure: Erasure::OwnStage("Takes the user out of each group"),
}]);

pub const FORMER_MEMBERS: Table = Table::new(
    "former_members",
    Place::EachServer(Share::ByShard),
    "Who was in which group and when, so that an edit reaches those who have the message",
    End::When("With `--inbox-retention`, and after 30 days at least"),
)
.owned_by(&[UserRows {
    column: "user_id",
    lookup: Lookup::OnShardOf("group_id"),
    export: &[Export::Lines(Lines {
        record: "former_group",
        condition: "TRUE",
        order: &[
            Key::of::<UserId>("group_id"),
            Key::of::<Timestamp>("left_at"),
        ],
        fields: &[
            Field::of::<UserId>("group_id", "group_id"),
            Field::of::<Timestamp>("joined_at", "joined_at"),
            Field::of::<Timestamp>("left_at", "left_at"),
        ],
    })],
    erasure: Erasure::Deletes,
}]);

pub const MESSAGES: Table = Table::new(
    "group_messages",
    Place::EachServer(Share::ByShard),
    "The id, time and digest of a group's message, by which a repeat is known",
    End::When("With `--inbox-retention`"),
);

pub const KEYS: Table = Table::new(
    "group_keys",
    Place::EachServer(Share::ByUser("user_id")),
    "Which group an idempotency key has made",
    End::After {
        column: "at",
        age: Age::Of(Duration::from_hours(30 * 24)),
    },
)
.owned_by(&[UserRows {
    column: "user_id",
    lookup: Lookup::ByUser,
    export: &[Export::Within("group")],
    erasure: Erasure::Deletes,
}]);

pub const OUTBOX: Table = Table::new(
    "event_outbox",
    Place::EachServer(Share::ByUser("source_id")),
    "Groups' messages, their changes, and reactions, on their way to inboxes",
    End::When("Once every recipient has them"),
)
.mentioning(&["source_id", "event", "content"]);

pub const REACTIONS: Table = Table::new(
    "reactions",
    Place::EachServer(Share::ByUser("user_id")),
    "The reactions on a user's copy of a message",
    End::When("With the copy"),
)
.owned_by(&[UserRows {
    column: "user_id",
    lookup: Lookup::ByUser,
    export: &[
        Export::Within("message"),
        Export::Lines(Lines {
            record: "reaction",
            condition: "reactor_id = user_id AND reaction IS NOT NULL",
            order: &[Key::of::<MessageId>("id")],
            fields: &[
                Field::of::<MessageId>("message_id", "id"),
                Field::of::<Emoji>("reaction", "reaction"),
            ],
        }),
    ],
    erasure: Erasure::OwnStage(
        "Deletes others', and empties the user's own, which go after the replay horizon. \
         With `sent`, takes theirs back from everyone",
    ),
}])
.mentioning(&["reactor_id"]);
