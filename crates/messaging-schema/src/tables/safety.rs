//! Keeping strangers out, and reports of abuse.

use std::time::Duration;

use fanfare_db::catalogue::{
    Age, End, Erasure, Export, Field, Key, Lines, Lookup, Place, Share, Table, UserRows,
};
use fanfare_model::messaging::MessagesFrom;
use fanfare_model::{MessageId, Timestamp, UserId};

pub const PREFERENCES: Table = Table::new(
    "preferences",
    Place::EachServer(Share::ByUser("user_id")),
    "From whom a user takes messages",
    End::Never("It has one row for each user who has chosen"),
)
.owned_by(&[UserRows {
    column: "user_id",
    lookup: Lookup::ByUser,
    export: &[Export::Lines(Lines {
        record: "preferences",
        condition: "TRUE",
        order: &[Key::of::<UserId>("user_id")],
        fields: &[Field::of::<MessagesFrom>("messages_from", "messages_from")],
    })],
    erasure: Erasure::Deletes,
}]);

pub const REQUESTS: Table = Table::new(
    "requests",
    Place::EachServer(Share::ByShard),
    "Which conversations are requests, for push hints",
    End::When("When the request is accepted"),
)
.owned_by(&[UserRows {
    column: "user_id",
    lookup: Lookup::ByUser,
    export: &[Export::Within("settings")],
    erasure: Erasure::Deletes,
}])
.mentioning(&["peer_id"]);

pub const REQUESTS_MADE: Table = Table::new(
    "requests_made",
    Place::EachServer(Share::ByUser("user_id")),
    "The requests that count against a sender's daily limit",
    End::After {
        column: "at",
        age: Age::Of(Duration::from_hours(24)),
    },
)
.owned_by(&[UserRows {
    column: "user_id",
    lookup: Lookup::ByUser,
    export: &[Export::Lines(Lines {
        record: "request_made",
        condition: "TRUE",
        order: &[
            Key::of::<UserId>("recipient_id"),
            Key::of::<UserId>("peer_id"),
        ],
        fields: &[
            Field::of::<UserId>("recipient_id", "recipient_id"),
            Field::of::<Timestamp>("at", "at"),
        ],
    })],
    erasure: Erasure::Deletes,
}])
.mentioning(&["recipient_id", "peer_id"]);

pub const REPORTS: Table = Table::new(
    "reports",
    Place::Control,
    "A report of abuse, with the messages as they were. Its age counts from when it is resolved",
    End::After {
        column: "resolved_at",
        age: Age::Of(Duration::from_hours(90 * 24)),
    },
)
.owned_by(&[
    UserRows {
        column: "reporter_id",
        lookup: Lookup::InControl,
        export: &[Export::Lines(Lines {
            record: "report",
            condition: "TRUE",
            order: &[Key::of::<MessageId>("message_id")],
            fields: &[
                Field::of::<MessageId>("message_id", "message_id"),
                Field::of::<UserId>("user_id", "user_id"),
                Field::of::<String>("reason", "reason"),
                Field::of::<Option<String>>("note", "note"),
                Field::of::<Timestamp>("created_at", "created_at"),
            ],
        })],
        erasure: Erasure::Deletes,
    },
    UserRows {
        column: "user_id",
        lookup: Lookup::InControl,
        export: &[Export::Nothing(
            "It would tell the user who has reported them",
        )],
        erasure: Erasure::Deletes,
    },
])
.mentioning(&["note", "resolution", "messages"]);

pub const SIGN_OUTS: Table = Table::new(
    "sign_outs",
    Place::Control,
    "When a user's devices were last signed out",
    End::After {
        column: "at",
        age: Age::Of(Duration::from_hours(25)),
    },
)
.owned_by(&[UserRows {
    column: "user_id",
    lookup: Lookup::InControl,
    export: &[Export::Lines(Lines {
        record: "sign_out",
        condition: "TRUE",
        order: &[Key::of::<Timestamp>("at")],
        fields: &[Field::of::<Timestamp>("at", "at")],
    })],
    erasure: Erasure::Keeps("Their tokens must stay refused until those have expired"),
}]);
