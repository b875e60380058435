-- `details` is JSON, and null once the group has ended.
-- `last_at` is the time of the group's last event, and the next is always later.
CREATE TABLE IF NOT EXISTS chat_groups (
    id BIGINT UNSIGNED NOT NULL PRIMARY KEY,
    created_at BIGINT NOT NULL,
    last_at BIGINT NOT NULL,
    details BLOB
) ENGINE = InnoDB CHARSET = utf8mb4;

-- `role` is 0 for a member, 1 for an admin and 2 for the owner.
CREATE TABLE IF NOT EXISTS group_members (
    group_id BIGINT UNSIGNED NOT NULL,
    user_id BIGINT UNSIGNED NOT NULL,
    role TINYINT UNSIGNED NOT NULL,
    joined_at BIGINT NOT NULL,
    PRIMARY KEY (group_id, user_id),
    KEY by_user (user_id, group_id)
) ENGINE = InnoDB CHARSET = utf8mb4;

CREATE TABLE IF NOT EXISTS former_members (
    group_id BIGINT UNSIGNED NOT NULL,
    left_at BIGINT NOT NULL,
    user_id BIGINT UNSIGNED NOT NULL,
    shard SMALLINT UNSIGNED NOT NULL,
    joined_at BIGINT NOT NULL,
    by_themselves BOOL NOT NULL,
    PRIMARY KEY (group_id, left_at, user_id),
    KEY by_user (user_id, group_id),
    KEY by_age (shard, left_at)
) ENGINE = InnoDB CHARSET = utf8mb4;

-- Those who were members at `members_at` got it. That is `sent_at`, unless it was imported.
CREATE TABLE IF NOT EXISTS group_messages (
    group_id BIGINT UNSIGNED NOT NULL,
    id BINARY(16) NOT NULL,
    shard SMALLINT UNSIGNED NOT NULL,
    sent_at BIGINT NOT NULL,
    members_at BIGINT NOT NULL,
    fingerprint BINARY(16) NOT NULL,
    PRIMARY KEY (group_id, id),
    KEY by_age (shard, sent_at)
) ENGINE = InnoDB CHARSET = utf8mb4;

CREATE TABLE IF NOT EXISTS group_keys (
    user_id BIGINT UNSIGNED NOT NULL,
    digest BINARY(16) NOT NULL,
    fingerprint BINARY(16) NOT NULL,
    group_id BIGINT UNSIGNED NOT NULL,
    at BIGINT NOT NULL,
    PRIMARY KEY (user_id, digest),
    KEY by_age (at)
) ENGINE = InnoDB CHARSET = utf8mb4;

-- The source is a group, or a user who reacts in a pair. `event` is JSON. The two sets of bits
-- are the shards, from 0 and from 64, that are not yet known to have it.
CREATE TABLE IF NOT EXISTS event_outbox (
    source_id BIGINT UNSIGNED NOT NULL,
    at BIGINT NOT NULL,
    low_shards BIGINT UNSIGNED NOT NULL,
    high_shards BIGINT UNSIGNED NOT NULL,
    weight INT UNSIGNED NOT NULL,
    event MEDIUMBLOB NOT NULL,
    content MEDIUMBLOB NOT NULL,
    PRIMARY KEY (source_id, at)
) ENGINE = InnoDB CHARSET = utf8mb4;

-- On one user's copy of a message. One that was taken back is null, and keeps its `version`, which is a time.
CREATE TABLE IF NOT EXISTS reactions (
    user_id BIGINT UNSIGNED NOT NULL,
    id BINARY(16) NOT NULL,
    reactor_id BIGINT UNSIGNED NOT NULL,
    reaction VARBINARY(32),
    version BIGINT NOT NULL,
    PRIMARY KEY (user_id, id, reactor_id)
) ENGINE = InnoDB CHARSET = utf8mb4;

-- `messages_from` is 0 for everyone, 1 for those whom the user follows and 2 for nobody.
CREATE TABLE IF NOT EXISTS preferences (
    user_id BIGINT UNSIGNED NOT NULL PRIMARY KEY,
    messages_from TINYINT UNSIGNED NOT NULL
) ENGINE = InnoDB CHARSET = utf8mb4;

-- The conversations in the folder of requests, keyed as mutes are.
CREATE TABLE IF NOT EXISTS requests (
    peer_id BIGINT UNSIGNED NOT NULL,
    shard SMALLINT UNSIGNED NOT NULL,
    user_id BIGINT UNSIGNED NOT NULL,
    PRIMARY KEY (peer_id, shard, user_id),
    KEY by_user (user_id, peer_id)
) ENGINE = InnoDB CHARSET = utf8mb4;

-- `peer_id` is the conversation as its recipient has it: the user, or a group.
CREATE TABLE IF NOT EXISTS requests_made (
    user_id BIGINT UNSIGNED NOT NULL,
    recipient_id BIGINT UNSIGNED NOT NULL,
    peer_id BIGINT UNSIGNED NOT NULL,
    at BIGINT NOT NULL,
    PRIMARY KEY (user_id, recipient_id, peer_id),
    KEY by_age (at)
) ENGINE = InnoDB CHARSET = utf8mb4
