//! Broadcasts, as the control server has them.

use std::time::Duration;

use fanfare_db::catalogue::{
    Age, End, Erasure, Export, Field, Key, Lines, Lookup, Place, Table, UserRows,
};
use fanfare_model::{BroadcastId, Timestamp};

const FOR_ITS_KEY: End = End::Never("Its key is what keeps a repeated request from sending again");

const BODY: &str = "(SELECT content FROM broadcast_bodies bodies WHERE bodies.id = broadcasts.id)";

pub const STATE: Table = Table::new(
    "messaging_state",
    Place::Control,
    "The brake and the ceiling",
    End::Never("It has one row"),
);

pub const LOST_NUMBERS: Table = Table::new(
    "lost_numbers",
    Place::Control,
    "The numbers of live broadcasts that a restore may have lost",
    End::Never("It gains a row only rarely, as when its server restarts or fails over"),
);

pub const BROADCASTS: Table = Table::new(
    "broadcasts",
    Place::Control,
    "A broadcast, with its state and figures",
    FOR_ITS_KEY,
)
.owned_by(&[UserRows {
    column: "sender_id",
    lookup: Lookup::InControl,
    export: &[Export::Lines(Lines {
        record: "broadcast",
        condition: "TRUE",
        order: &[Key::of::<BroadcastId>("id")],
        fields: &[
            Field::of::<BroadcastId>("id", "id"),
            Field::of::<String>("state", "state"),
            Field::of::<Timestamp>("created_at", "created_at"),
            Field::json("content", BODY),
        ],
    })],
    erasure: Erasure::OwnStage(
        "Cancels the unfinished ones, and removes the text of those that no one has. \
         With `sent`, recalls the others, or only empties those past \
         `--broadcast-retention`",
    ),
}]);

pub const BODIES: Table = Table::new(
    "broadcast_bodies",
    Place::Control,
    "A broadcast's text, and the audience that it asked for",
    End::Never("Inboxes show its text. Its audience goes after `--broadcast-retention`"),
)
.mentioning(&["content", "outline", "audience"]);

pub const HISTORY: Table = Table::new(
    "broadcast_history",
    Place::Control,
    "Which key did what to a broadcast",
    End::Never("It is the record of who sent what, with a few rows for each broadcast"),
);

pub const EVENTS: Table = Table::new(
    "broadcast_events",
    Place::Control,
    "Events on their way to Kafka",
    End::When("Once they are published"),
)
.mentioning(&["event"]);

pub const USED_LISTS: Table = Table::new(
    "broadcast_lists",
    Place::Control,
    "Which broadcast uses which list",
    End::When("With the list"),
);

pub const CATEGORIES: Table = Table::new(
    "categories",
    Place::Control,
    "A category's cap",
    End::Never("It has one row for each category"),
);

pub const STOPPED_REQUESTS: Table = Table::new(
    "stopped_requests",
    Place::Control,
    "Digests of the keys of broadcasts that were stopped, and then lost in a restore",
    End::After {
        column: "at",
        age: Age::ReplayHorizon {
            at_least: Duration::ZERO,
        },
    },
);
