//! The like tables in the catalogue: whose their rows are, and what removes them.

use std::time::Duration;

use fanfare_cache::ChangeLog;
use fanfare_db::catalogue::{Age, End, Erasure, Export, Lookup, Place, Share, Table, UserRows};
use fanfare_fleet::{jobs, journal, replays};

const LIKES_END: End = End::When(
    "A like stays until it is taken back or erased, and then leaves a tombstone, which keeps \
     replays and imports from restoring it. Tombstones go only after their user's erasure",
);

/// A column that says whose likes, or tombstones of likes, a row holds.
const fn likes_of(column: &'static str) -> UserRows {
    UserRows {
        column,
        lookup: Lookup::ByFeature,
        export: &[Export::Within("like")],
        erasure: Erasure::OwnStage(
            "Their likes become tombstones at once. Those and their earlier tombstones go \
             after the replay horizon",
        ),
    }
}

/// The column that says who owns the items that a row tells of.
const fn items_of(erasure: &'static str) -> UserRows {
    UserRows {
        column: "owner_id",
        lookup: Lookup::ByFeature,
        export: &[Export::Within("owned_item")],
        erasure: Erasure::OwnStage(erasure),
    }
}

pub const TABLES: &[Table] = &[
    Table::new(
        "user_likes",
        Place::EachShard,
        "What a user likes, or liked and took back, with the time and the reaction",
        LIKES_END,
    )
    .owned_by(&[likes_of("user_id")]),
    Table::new(
        "item_likes",
        Place::EachShard,
        "The same likes again, by item",
        LIKES_END,
    )
    .owned_by(&[likes_of("user_id")]),
    Table::new(
        "like_blocks",
        Place::EachShard,
        "Old likes and tombstones, packed by user and by item",
        LIKES_END,
    )
    .owned_by(&[likes_of("owner_id"), likes_of("edges")]),
    Table::new(
        "like_users",
        Place::EachServer(Share::ByShard),
        "When a user's likes last changed, and when they were last erased",
        End::Never("It has one row for each user, which orders their changes"),
    )
    .owned_by(&[UserRows {
        column: "user_id",
        lookup: Lookup::ByFeature,
        export: &[Export::Nothing("It holds only version numbers")],
        erasure: Erasure::Keeps("The time of the erasure keeps old events and imports out"),
    }]),
    Table::new(
        "like_totals",
        Place::EachShard,
        "How many users like an item, who owns it, and when its likes were last erased",
        End::Never("It has one row for each item, which orders its counts and keeps old likes out"),
    )
    .owned_by(&[items_of("The item is left with no owner")]),
    Table::new(
        "like_activity",
        Place::EachServer(Share::ByShard),
        "The items that a user owns, each with its likes and its place in their activity",
        End::When("A row goes when its item is deleted or its owner is erased"),
    )
    .owned_by(&[items_of(
        "The rows go, and their items are left with no owner",
    )]),
    Table::new(
        "like_owners",
        Place::EachServer(Share::ByShard),
        "The likes that a user's items have in all, and how far they have read their activity",
        End::Never("It has one row for each user who has owned an item or been erased"),
    )
    .owned_by(&[items_of(
        "Only the time of the erasure stays, which keeps old totals and imports out",
    )]),
    Table::new(
        "like_deleted_items",
        Place::EachServer(Share::Whole),
        "The items that have been deleted. Every server has them all, so that a like asks no other",
        End::Never("A deleted item can never be liked again"),
    ),
    Table::new(
        "like_reactions",
        Place::Control,
        "The reactions that each type has",
        End::Never("Likes refer to them, and a type has at most 32"),
    ),
    Table::new(
        "like_outbox",
        Place::EachServer(Share::Queue),
        "Likes and unlikes that are on their way to Kafka",
        End::When("A row goes once Kafka has its events"),
    )
    .mentioning(&["events"]),
    Table::new(
        "like_spool",
        Place::EachServer(Share::Queue),
        "The rows of an import of likes that is under way",
        End::When("A row goes once its likes are stored"),
    )
    .mentioning(&["edges"]),
    Table::new(
        "like_loads",
        Place::Control,
        "Which imports of likes are being worked on",
        End::After {
            column: "heard_at",
            age: Age::Of(Duration::from_mins(1)),
        },
    ),
    Table::new(
        "like_passes",
        Place::EachServer(Share::ByShard),
        "How far the packing of old likes has come",
        End::Never("It has two rows for each shard"),
    )
    .mentioning(&["after_user"]),
    Table::new(
        "like_erasures",
        Place::Control,
        "Erasures of a user's or an item's likes, and whether each is completed",
        End::After {
            column: "stepped_at",
            age: Age::Of(Duration::from_hours(90 * 24)),
        },
    )
    .owned_by(&[UserRows {
        column: "owner_id",
        lookup: Lookup::ByFeature,
        export: &[Export::Nothing("It holds only the state of an erasure")],
        erasure: Erasure::Keeps("Whoever asked for the erasure can look it up"),
    }])
    .mentioning(&["after_id"]),
    Table::new(
        "like_erasure_pace",
        Place::Control,
        "How much of the rate that erasures of likes share is used up",
        End::Never("It has one row"),
    ),
    jobs::TABLE,
    journal::OUTBOX,
    journal::FIRST_MARKS,
    journal::LAST_MARKS,
    replays::TABLE,
    replays::LEFT_OUT,
    ChangeLog::log_table("like_log"),
    ChangeLog::clock_table("like_clock"),
];
