//! The tables.

use fanfare_cache::ChangeLog;
use fanfare_db::migrate::{Migration, Schema, Step};
use fanfare_db::{Sql, sql};
use fanfare_fleet::replays;
use fanfare_model::Shard;

use crate::tables::TABLES;

/// `shards` is only the default: open the tables with [`fanfare_db::Shards::open`].
pub const SCHEMA: Schema = Schema {
    name: "counters",
    shards: 100,
    tables: TABLES,
    migrations: &[
        Migration {
            control: || vec![Step::Repeatable(Sql::script(CONTROL))],
            server: || {
                vec![Step::Repeatable(Sql::from_iter([
                    Sql::script(SERVER),
                    LOG.create(),
                ]))]
            },
            shard: |number| vec![Step::Repeatable(shard(number))],
        },
        Migration {
            control: || {
                vec![
                    Step::Repeatable(replays::create_tables()),
                    Step::AddColumn {
                        table: sql!("counter_fields"),
                        column: sql!("added_at"),
                        definition: sql!("BIGINT"),
                    },
                ]
            },
            server: || {
                vec![
                    Step::Repeatable(Sql::script(SERVER_2)),
                    Step::AddColumn {
                        table: sql!("counter_offsets"),
                        column: sql!("place"),
                        definition: sql!("INT UNSIGNED"),
                    },
                ]
            },
            shard: |_| Vec::new(),
        },
    ],
};

pub const LOG: ChangeLog = ChangeLog::new("counter");

const CONTROL: &str = "
    CREATE TABLE IF NOT EXISTS counter_fields (
        id SMALLINT UNSIGNED NOT NULL PRIMARY KEY,
        type VARBINARY(32) NOT NULL,
        field VARBINARY(32) NOT NULL,
        UNIQUE KEY (type, field)
    ) ENGINE = InnoDB CHARSET = utf8mb4;
    INSERT INTO counter_fields (id, type, field)
    VALUES (1, 'post', 'like'), (2, 'post', 'forward'), (3, 'post', 'comment'), (4, 'post', 'view')
    ON DUPLICATE KEY UPDATE id = id";

/// Keys and offsets belong to a shard, but share a table so that a batch writes each in one statement.
const SERVER: &str = "
    CREATE TABLE IF NOT EXISTS counter_keys (
        digest BINARY(16) NOT NULL,
        shard SMALLINT UNSIGNED NOT NULL,
        fingerprint BINARY(16) NOT NULL,
        created_at BIGINT NOT NULL,
        PRIMARY KEY (digest, shard),
        KEY (created_at)
    ) ENGINE = InnoDB CHARSET = utf8mb4;
    CREATE TABLE IF NOT EXISTS counter_offsets (
        kafka_partition INT NOT NULL,
        shard SMALLINT UNSIGNED NOT NULL,
        last_offset BIGINT NOT NULL,
        latest_at BIGINT NOT NULL,
        PRIMARY KEY (kafka_partition, shard)
    ) ENGINE = InnoDB CHARSET = utf8mb4";

const SERVER_2: &str = "
    CREATE TABLE IF NOT EXISTS counter_gaps (
        kafka_partition INT NOT NULL,
        shard SMALLINT UNSIGNED NOT NULL,
        before_offset BIGINT NOT NULL,
        after_offset BIGINT NOT NULL,
        created_at BIGINT NOT NULL,
        PRIMARY KEY (kafka_partition, shard, before_offset),
        KEY (created_at)
    ) ENGINE = InnoDB CHARSET = utf8mb4";

fn shard(shard: Shard) -> Sql {
    sql!(
        "CREATE TABLE IF NOT EXISTS {counters} (
            type SMALLINT UNSIGNED NOT NULL,
            item_id BIGINT UNSIGNED NOT NULL,
            counts VARBINARY(1024) NOT NULL,
            like_version BIGINT UNSIGNED NOT NULL,
            PRIMARY KEY (type, item_id)
        ) ENGINE = InnoDB CHARSET = utf8mb4",
        counters = counters(shard),
    )
}

pub(crate) fn counters(shard: Shard) -> Sql {
    sql::table("counters", shard)
}
