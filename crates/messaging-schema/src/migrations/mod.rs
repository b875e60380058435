//! Every version of the tables. A released one never changes.

use fanfare_db::migrate::{Migration, Step};
use fanfare_db::{Sql, sql};
use fanfare_fleet::{jobs, journal, replays};
use fanfare_model::Shard;

pub const MIGRATIONS: &[Migration] = &[
    Migration {
        control: || vec![Step::Repeatable(Sql::script(include_str!("1_control.sql")))],
        server: || vec![Step::Repeatable(Sql::script(include_str!("1_server.sql")))],
        shard: |shard| vec![Step::Repeatable(create_inbox(shard))],
    },
    Migration {
        control: || {
            vec![
                Step::Repeatable(Sql::script(include_str!("2_control.sql"))),
                count_other_skips(sql!("broadcasts")),
            ]
        },
        server: || {
            vec![
                Step::Repeatable(Sql::script(include_str!("2_server.sql"))),
                count_other_skips(sql!("ledgers")),
                Step::AddColumn {
                    table: sql!("skips"),
                    column: sql!("reason"),
                    definition: sql!("TINYINT UNSIGNED NOT NULL DEFAULT 1"),
                },
            ]
        },
        shard: |shard| vec![Step::Repeatable(start_directory_afresh(shard))],
    },
    Migration {
        control: || {
            vec![
                add_to_broadcasts(sql!("on_read"), sql!("BOOL NOT NULL DEFAULT FALSE")),
                add_to_broadcasts(sql!("arrivals_set_id"), sql!("BINARY(16)")),
            ]
        },
        server: || vec![Step::Repeatable(Sql::script(include_str!("3_server.sql")))],
        shard: |_| Vec::new(),
    },
    Migration {
        control: || {
            vec![
                Step::Repeatable(Sql::script(include_str!("4_control.sql"))),
                add_to_broadcasts(sql!("category"), sql!("VARBINARY(32)")),
                // Null where reads are not kept. Until clean-up, the shards have the figures.
                add_to_broadcasts(sql!("readers"), sql!("BIGINT UNSIGNED")),
                add_to_broadcasts(sql!("clickers"), sql!("BIGINT UNSIGNED")),
                add_to_broadcasts(
                    sql!("revision"),
                    sql!("TINYINT UNSIGNED NOT NULL DEFAULT 0"),
                ),
                add_to_broadcasts(sql!("editing"), sql!("BOOL NOT NULL DEFAULT FALSE")),
                add_to_broadcasts(sql!("edit_number"), sql!("BIGINT UNSIGNED")),
                add(
                    sql!("broadcast_bodies"),
                    sql!("personalization"),
                    sql!("MEDIUMBLOB"),
                ),
                add(sql!("lists"), sql!("name"), sql!("VARBINARY(255)")),
                add(sql!("lists"), sql!("fields"), sql!("BLOB")),
            ]
        },
        server: || vec![Step::Repeatable(Sql::script(include_str!("4_server.sql")))],
        shard: |_| Vec::new(),
    },
    Migration {
        control: || vec![Step::Repeatable(Sql::script(include_str!("5_control.sql")))],
        server: || {
            let by_user = |table, columns| Step::AddIndex {
                table,
                index: sql!("by_user"),
                columns,
            };
            vec![
                Step::Repeatable(Sql::script(include_str!("5_server.sql"))),
                add(
                    sql!("chat_messages"),
                    sql!("revision"),
                    sql!("INT UNSIGNED NOT NULL DEFAULT 0"),
                ),
                // Whether the user sent it. Only set once the content, which names the sender, is removed.
                add(sql!("chat_messages"), sql!("is_own"), sql!("BOOL")),
                add(
                    sql!("conversations"),
                    sql!("settings"),
                    sql!("TINYINT UNSIGNED NOT NULL DEFAULT 0"),
                ),
                add(sql!("conversations"), sql!("seen_at"), sql!("BIGINT")),
                add(sql!("conversations"), sql!("seen_id"), sql!("BINARY(16)")),
                add(sql!("conversations"), sql!("cleared_at"), sql!("BIGINT")),
                by_user(sql!("blocks"), sql!("user_id, blocked_id")),
                by_user(sql!("follows"), sql!("follower_id, followee_id")),
            ]
        },
        shard: |_| Vec::new(),
    },
    Migration {
        control: || {
            vec![
                Step::Repeatable(jobs::create_table()),
                Step::Repeatable(journal::create_tables("messaging")),
                Step::Repeatable(replays::create_tables()),
                Step::Repeatable(Sql::script(include_str!("6_control.sql"))),
                Step::AddIndex {
                    table: sql!("broadcasts"),
                    index: sql!("unfinished_by_sender"),
                    columns: sql!("sender_id, finished_at"),
                },
                add(sql!("messaging_state"), sql!("place"), sql!("INT UNSIGNED")),
                // A triggered send is also `on_read`, so that the previous release sends it no packets.
                add_to_broadcasts(sql!("is_triggered"), sql!("BOOL NOT NULL DEFAULT FALSE")),
                add_to_broadcasts(sql!("started_at"), sql!("BIGINT")),
                add_to_broadcasts(sql!("patches"), sql!("INT UNSIGNED NOT NULL DEFAULT 0")),
            ]
        },
        server: || {
            vec![
                Step::Repeatable(Sql::script(include_str!("6_server.sql"))),
                Step::Repeatable(journal::create_tables("messaging")),
                Step::AddIndex {
                    table: sql!("mutes"),
                    index: sql!("by_user"),
                    columns: sql!("user_id, peer_id"),
                },
                Step::AddIndex {
                    table: sql!("conversations"),
                    index: sql!("by_settings"),
                    columns: sql!("user_id, settings"),
                },
                add(
                    sql!("chat_claims"),
                    sql!("peer_id"),
                    sql!("BIGINT UNSIGNED"),
                ),
                add_to_clocks(sql!("term"), sql!("BIGINT UNSIGNED NOT NULL DEFAULT 0")),
                add_to_clocks(sql!("place"), sql!("INT UNSIGNED")),
                add_to_clocks(sql!("written_by"), sql!("INT UNSIGNED")),
                add_to_clocks(sql!("written_at"), sql!("DATETIME(3)")),
                add_to_clocks(
                    sql!("expired_through"),
                    sql!("BIGINT UNSIGNED NOT NULL DEFAULT 0"),
                ),
                Step::Repeatable(note_earlier_retention()),
            ]
        },
        shard: |_| Vec::new(),
    },
    Migration {
        control: || vec![Step::Repeatable(Sql::script(include_str!("7_control.sql")))],
        server: || {
            let add_to_conversations =
                |column, definition| add(sql!("conversations"), column, definition);
            vec![
                Step::Repeatable(Sql::script(include_str!("7_server.sql"))),
                add(
                    sql!("inbox_views"),
                    sql!("requests"),
                    sql!("BIGINT NOT NULL DEFAULT 0"),
                ),
                add_to_conversations(sql!("is_group"), sql!("BOOL NOT NULL DEFAULT FALSE")),
                add_to_conversations(sql!("is_accepted"), sql!("BOOL NOT NULL DEFAULT FALSE")),
                // The bits of `settings` that a live call has set, which no import changes.
                add_to_conversations(sql!("chosen"), sql!("TINYINT UNSIGNED NOT NULL DEFAULT 0")),
                // The ids of a stranger's messages, 16 bytes each.
                add_to_conversations(sql!("request_places"), sql!("VARBINARY(48)")),
            ]
        },
        shard: |_| Vec::new(),
    },
];

fn add(table: Sql, column: Sql, definition: Sql) -> Step {
    Step::AddColumn {
        table,
        column,
        definition,
    }
}

fn add_to_broadcasts(column: Sql, definition: Sql) -> Step {
    add(sql!("broadcasts"), column, definition)
}

fn add_to_clocks(column: Sql, definition: Sql) -> Step {
    add(sql!("shard_clocks"), column, definition)
}

/// A cursor in the last period that was removed may have seen all of it, and so stays valid.
fn note_earlier_retention() -> Sql {
    sql!(
        "UPDATE shard_clocks
         SET expired_through = GREATEST(expired_through, (first_period - 1) << 32)
         WHERE first_period > 0"
    )
}

/// The column `blocked` counts every skip, and this one those that are not for a block.
fn count_other_skips(table: Sql) -> Step {
    Step::AddColumn {
        table,
        column: sql!("other_skips"),
        definition: sql!("VARBINARY(1000)"),
    }
}

/// Restoring a dump of version 1 over these tables leaves the directory of another history behind.
fn start_directory_afresh(shard: Shard) -> Sql {
    sql!(
        "DELETE FROM inbox_directory_marks WHERE shard = {shard};
         DELETE FROM inbox_directory WHERE shard = {shard}",
        shard
    )
}

fn create_inbox(shard: Shard) -> Sql {
    sql!(
        "CREATE TABLE IF NOT EXISTS {inbox} (
            period INT UNSIGNED NOT NULL,
            user_id BIGINT UNSIGNED NOT NULL,
            seq INT UNSIGNED NOT NULL,
            kind TINYINT UNSIGNED NOT NULL,
            message_id BINARY(16) NOT NULL,
            peer_id BIGINT UNSIGNED NOT NULL,
            at BIGINT NOT NULL,
            unread INT UNSIGNED,
            PRIMARY KEY (period, user_id, seq)
        ) ENGINE = InnoDB CHARSET = utf8mb4;
        INSERT INTO shard_clocks (shard, epoch, position) VALUES ({shard}, {epoch}, 0)
        ON DUPLICATE KEY UPDATE shard = shard",
        shard,
        inbox = sql::table("inbox", shard),
        epoch = rand::random::<u32>(),
    )
}
