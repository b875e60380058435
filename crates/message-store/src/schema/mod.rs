//! The messaging tables.
//!
//! Times are microseconds since 1970. Callers' text is kept as bytes, so no charset can alter it.

use fanfare_db::migrate::{Migration, Schema};
use fanfare_db::{Sql, sql};
use fanfare_model::Shard;

use crate::log;

pub const SCHEMA: Schema = Schema {
    name: "messaging",
    shards: Shard::INBOXES,
    migrations: &[Migration {
        control: || Sql::script(include_str!("1_control.sql")),
        server: || Sql::script(include_str!("1_server.sql")),
        shard: create_inbox,
    }],
};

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
        inbox = log::table(shard),
        epoch = rand::random::<u32>(),
    )
}
