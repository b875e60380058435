//! The tables. A version is a time in microseconds, made to rise where a clock does not.

use fanfare_cache::ChangeLog;
use fanfare_db::migrate::{Migration, Schema, Step};
use fanfare_db::{Sql, sql};
use fanfare_fleet::{jobs, journal, replays};
use fanfare_model::Shard;

use crate::Side;
use crate::tables::TABLES;

/// `shards` is only the default: open the tables with [`fanfare_db::Shards::open`].
pub const SCHEMA: Schema = Schema {
    name: "likes",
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
            control: || vec![Step::Repeatable(Sql::script(CONTROL_2))],
            server: || {
                vec![
                    Step::Repeatable(Sql::script(SERVER_2)),
                    has_blocks(sql!("like_users")),
                ]
            },
            shard: shard_2,
        },
        Migration {
            control: control_3,
            server: server_3,
            shard: shard_3,
        },
    ],
};

/// Carries each item's version.
pub const LOG: ChangeLog = ChangeLog::new("like");

const CONTROL: &str = "
    CREATE TABLE IF NOT EXISTS like_erasures (
        id BINARY(16) NOT NULL PRIMARY KEY,
        owner_id BIGINT UNSIGNED NOT NULL,
        item_type VARBINARY(32) NULL,
        through BIGINT UNSIGNED NOT NULL,
        stage TINYINT UNSIGNED NOT NULL,
        after_type VARBINARY(32) NULL,
        after_id BIGINT UNSIGNED NULL,
        stepped_at BIGINT NOT NULL,
        KEY (stage, stepped_at)
    ) ENGINE = InnoDB CHARSET = utf8mb4";

/// A user's row belongs to a shard, but all share a table so that a batch reads them at one go.
const SERVER: &str = "
    CREATE TABLE IF NOT EXISTS like_users (
        user_id BIGINT UNSIGNED NOT NULL PRIMARY KEY,
        shard SMALLINT UNSIGNED NOT NULL,
        version BIGINT UNSIGNED NOT NULL,
        erased_through BIGINT UNSIGNED NOT NULL
    ) ENGINE = InnoDB CHARSET = utf8mb4;
    CREATE TABLE IF NOT EXISTS like_outbox (
        id BIGINT UNSIGNED NOT NULL AUTO_INCREMENT PRIMARY KEY,
        created_at BIGINT NOT NULL,
        events MEDIUMBLOB NOT NULL
    ) ENGINE = InnoDB CHARSET = utf8mb4";

fn shard(shard: Shard) -> Sql {
    let edges = [Side::User, Side::Item].map(|side| {
        sql!(
            "CREATE TABLE IF NOT EXISTS {edges} (
                {owner} BIGINT UNSIGNED NOT NULL,
                type VARBINARY(32) NOT NULL,
                {other} BIGINT UNSIGNED NOT NULL,
                liked TINYINT UNSIGNED NOT NULL,
                version BIGINT UNSIGNED NOT NULL,
                changed_at BIGINT NOT NULL,
                PRIMARY KEY ({owner}, type, {other}),
                KEY newest ({owner}, type, liked, changed_at, {other})
            ) ENGINE = InnoDB CHARSET = utf8mb4",
            edges = side.table(shard),
            owner = side.owner_column(),
            other = side.opposite().owner_column(),
        )
    });
    let totals = sql!(
        "CREATE TABLE IF NOT EXISTS {totals} (
            item_id BIGINT UNSIGNED NOT NULL,
            type VARBINARY(32) NOT NULL,
            likes BIGINT NOT NULL,
            version BIGINT UNSIGNED NOT NULL,
            erased_through BIGINT UNSIGNED NOT NULL,
            PRIMARY KEY (item_id, type)
        ) ENGINE = InnoDB CHARSET = utf8mb4",
        totals = totals(shard),
    );
    edges.into_iter().chain([totals]).collect()
}

const CONTROL_2: &str = "
    CREATE TABLE IF NOT EXISTS like_reactions (
        type VARBINARY(32) NOT NULL,
        number TINYINT UNSIGNED NOT NULL,
        reaction VARBINARY(32) NOT NULL,
        PRIMARY KEY (type, number),
        UNIQUE KEY (type, reaction)
    ) ENGINE = InnoDB CHARSET = utf8mb4;
    CREATE TABLE IF NOT EXISTS like_loads (
        id BINARY(16) NOT NULL PRIMARY KEY,
        heard_at BIGINT NOT NULL
    ) ENGINE = InnoDB CHARSET = utf8mb4";

const SERVER_2: &str = "
    CREATE TABLE IF NOT EXISTS like_spool (
        id BIGINT UNSIGNED NOT NULL AUTO_INCREMENT PRIMARY KEY,
        load_id BINARY(16) NOT NULL,
        type VARBINARY(32) NOT NULL,
        packs_before BIGINT NULL,
        has_events BOOL NOT NULL,
        side TINYINT UNSIGNED NOT NULL,
        for_shard SMALLINT UNSIGNED NOT NULL,
        edge_count SMALLINT UNSIGNED NOT NULL,
        edges MEDIUMBLOB NOT NULL,
        KEY in_order (load_id, side, for_shard, id, edge_count)
    ) ENGINE = InnoDB CHARSET = utf8mb4;
    CREATE TABLE IF NOT EXISTS like_passes (
        shard SMALLINT UNSIGNED NOT NULL,
        side TINYINT UNSIGNED NOT NULL,
        began_at BIGINT NOT NULL,
        after_user BIGINT UNSIGNED NULL,
        after_type VARBINARY(32) NULL,
        after_item BIGINT UNSIGNED NULL,
        PRIMARY KEY (shard, side)
    ) ENGINE = InnoDB CHARSET = utf8mb4";

fn shard_2(shard: Shard) -> Vec<Step> {
    let reaction = |side: Side| Step::AddColumn {
        table: side.table(shard),
        column: sql!("reaction"),
        definition: sql!("VARBINARY(32) NOT NULL DEFAULT ''"),
    };
    let reactions = Step::AddColumn {
        table: totals(shard),
        column: sql!("reactions"),
        definition: sql!("BLOB NULL"),
    };
    let blocks = sql!(
        "CREATE TABLE IF NOT EXISTS {blocks} (
            side TINYINT UNSIGNED NOT NULL,
            owner_id BIGINT UNSIGNED NOT NULL,
            type VARBINARY(32) NOT NULL,
            series TINYINT UNSIGNED NOT NULL,
            lowest BINARY(16) NOT NULL,
            edges BLOB NOT NULL,
            PRIMARY KEY (side, owner_id, type, series, lowest)
        ) ENGINE = InnoDB CHARSET = utf8mb4",
        blocks = blocks(shard),
    );
    let has_blocks = has_blocks(totals(shard));
    vec![
        reaction(Side::User),
        reaction(Side::Item),
        reactions,
        has_blocks,
        Step::Repeatable(blocks),
    ]
}

/// Lets the writes of an owner who has no blocks go without a look for them.
fn has_blocks(table: Sql) -> Step {
    Step::AddColumn {
        table,
        column: sql!("has_blocks"),
        definition: sql!("BOOL NOT NULL DEFAULT 0"),
    }
}

const ERASURE_PACE: &str = "
    CREATE TABLE IF NOT EXISTS like_erasure_pace (
        id TINYINT UNSIGNED NOT NULL PRIMARY KEY,
        free_at DATETIME(6) NOT NULL
    ) ENGINE = InnoDB CHARSET = utf8mb4";

fn control_3() -> Vec<Step> {
    vec![
        Step::Repeatable(jobs::create_table()),
        Step::Repeatable(journal::create_tables("likes")),
        Step::Repeatable(replays::create_tables()),
        Step::Repeatable(Sql::script(ERASURE_PACE)),
        Step::AddIndex {
            table: sql!("like_erasures"),
            index: sql!("by_owner"),
            columns: sql!("owner_id"),
        },
        Step::AddIndex {
            table: sql!("like_erasures"),
            index: sql!("by_age"),
            columns: sql!("stepped_at"),
        },
    ]
}

/// These belong to an owner's shard, but share a table so that a batch writes each in one statement.
const OWNERS: &str = "
    CREATE TABLE IF NOT EXISTS like_owners (
        owner_id BIGINT UNSIGNED NOT NULL PRIMARY KEY,
        shard SMALLINT UNSIGNED NOT NULL,
        received MEDIUMBLOB NOT NULL,
        unread BIGINT NOT NULL,
        read_through BIGINT NOT NULL,
        latest_at BIGINT NOT NULL,
        erased_through BIGINT UNSIGNED NOT NULL
    ) ENGINE = InnoDB CHARSET = utf8mb4;
    CREATE TABLE IF NOT EXISTS like_activity (
        owner_id BIGINT UNSIGNED NOT NULL,
        item_id BIGINT UNSIGNED NOT NULL,
        type VARBINARY(32) NOT NULL,
        shard SMALLINT UNSIGNED NOT NULL,
        version BIGINT UNSIGNED NOT NULL,
        owned_since BIGINT UNSIGNED NOT NULL,
        likes BIGINT NOT NULL,
        is_liked_by_owner BOOL NOT NULL,
        first_like BIGINT UNSIGNED NOT NULL,
        is_listed BOOL NOT NULL,
        active_at BIGINT NOT NULL,
        alerted_at BIGINT NOT NULL,
        PRIMARY KEY (owner_id, item_id, type),
        KEY latest (owner_id, is_listed, active_at, item_id, type, first_like)
    ) ENGINE = InnoDB CHARSET = utf8mb4";

const DELETED_ITEMS: &str = "
    CREATE TABLE IF NOT EXISTS like_deleted_items (
        item_id BIGINT UNSIGNED NOT NULL,
        type VARBINARY(32) NOT NULL,
        PRIMARY KEY (item_id, type)
    ) ENGINE = InnoDB CHARSET = utf8mb4";

fn shard_3(shard: Shard) -> Vec<Step> {
    vec![
        Step::AddColumn {
            table: totals(shard),
            column: sql!("owner_id"),
            definition: sql!("BIGINT UNSIGNED NULL"),
        },
        Step::AddColumn {
            table: totals(shard),
            column: sql!("ownership"),
            definition: sql!("VARBINARY(255) NULL"),
        },
    ]
}

fn server_3() -> Vec<Step> {
    vec![
        Step::Repeatable(Sql::script(OWNERS)),
        Step::Repeatable(Sql::script(DELETED_ITEMS)),
        Step::Repeatable(journal::create_tables("likes")),
        Step::AddColumn {
            table: sql!("like_users"),
            column: sql!("forgotten_through"),
            definition: sql!("BIGINT UNSIGNED NOT NULL DEFAULT 0"),
        },
        Step::AddIndex {
            table: sql!("like_users"),
            index: sql!("by_erasure"),
            columns: sql!("erased_through, user_id, forgotten_through"),
        },
    ]
}

pub(crate) fn blocks(shard: Shard) -> Sql {
    sql::table("like_blocks", shard)
}

pub(crate) fn totals(shard: Shard) -> Sql {
    sql::table("like_totals", shard)
}
