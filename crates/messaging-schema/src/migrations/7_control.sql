-- `messages` is JSON. A report is open while `resolved_at` is null.
CREATE TABLE IF NOT EXISTS reports (
    id BINARY(16) NOT NULL PRIMARY KEY,
    reporter_id BIGINT UNSIGNED NOT NULL,
    user_id BIGINT UNSIGNED NOT NULL,
    message_id BINARY(16) NOT NULL,
    reason VARBINARY(255) NOT NULL,
    note BLOB,
    created_at BIGINT NOT NULL,
    resolved_at BIGINT,
    resolution BLOB,
    messages MEDIUMBLOB NOT NULL,
    UNIQUE KEY by_reporter (reporter_id, message_id),
    KEY by_user (user_id),
    KEY by_age (resolved_at)
) ENGINE = InnoDB CHARSET = utf8mb4;

-- Tokens that were issued up to `at` are refused.
CREATE TABLE IF NOT EXISTS sign_outs (
    user_id BIGINT UNSIGNED NOT NULL PRIMARY KEY,
    at BIGINT NOT NULL,
    KEY by_age (at)
) ENGINE = InnoDB CHARSET = utf8mb4
