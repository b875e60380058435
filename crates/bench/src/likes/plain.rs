//! The baseline: a transaction per like, and a query per read.

use std::cmp::Reverse;
use std::collections::HashMap;

use axum::extract::{Path, Query, State};
use axum::routing::{get, post, put};
use axum::{Json, Router};
use itertools::Itertools;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use sqlx::mysql::{MySqlConnectOptions, MySqlPoolOptions};
use sqlx::{AssertSqlSafe, MySql, MySqlPool};

use super::Edge;

const TABLES: &str = "
    CREATE TABLE plain_likes (
        user_id BIGINT UNSIGNED, item_id BIGINT UNSIGNED, liked_at BIGINT NOT NULL,
        PRIMARY KEY (user_id, item_id), KEY (item_id, liked_at));
    CREATE TABLE plain_counts (item_id BIGINT UNSIGNED PRIMARY KEY, likes BIGINT NOT NULL)";

pub struct Plain(MySqlPool);

#[derive(Serialize)]
struct Statuses {
    items: Vec<Status>,
}

#[derive(Serialize)]
struct Status {
    id: String,
    liked: bool,
}

#[derive(Deserialize)]
struct Among {
    ids: Vec<u64>,
    user_ids: Vec<u64>,
}

impl Plain {
    pub async fn new(mysql_url: &str) -> Self {
        let options = mysql_url.parse::<MySqlConnectOptions>().unwrap();
        let pool = MySqlPoolOptions::new()
            .max_connections(32)
            .test_before_acquire(false);
        let pool = pool.after_connect(|connection, _| {
            let session = sqlx::raw_sql("SET SESSION TRANSACTION ISOLATION LEVEL READ COMMITTED");
            Box::pin(async move { sqlx::Executor::execute(connection, session).await.map(drop) })
        });
        let pool = pool.connect_with(options).await.unwrap();
        sqlx::raw_sql(TABLES).execute(&pool).await.unwrap();
        Self(pool)
    }

    pub fn router(&self) -> Router {
        Router::new()
            .route(
                "/v1/likes/post/{item}/users/{user}",
                put(set::<true>).delete(set::<false>),
            )
            .route("/v1/users/{user}/likes/post/status", get(status))
            .route("/v1/likes/post/among", post(among))
            .with_state(self.0.clone())
    }

    /// Stores pairs of a user and an item, and returns the bytes that their table then takes.
    pub async fn load(&self, pairs: &[(u64, u64)]) -> u64 {
        let edges = pairs.iter().map(|&(user, item)| [user, item, 0]);
        self.load_edges(&edges.collect_vec()).await
    }

    /// The same, for likes with their times.
    pub async fn load_edges(&self, edges: &[Edge]) -> u64 {
        for chunk in edges.chunks(20_000) {
            let rows = chunk
                .iter()
                .map(|[user, item, at]| format!("({user},{item},{at})"))
                .join(",");
            let insert = AssertSqlSafe(format!("INSERT INTO plain_likes VALUES {rows}"));
            sqlx::raw_sql(insert).execute(&self.0).await.unwrap();
        }
        self.bytes("plain_likes").await
    }

    /// Stores users, items and times in a table for each side, with no second index, on two connections.
    pub async fn insert_both_sides(&self, edges: &[Edge]) {
        let side = async |table: &str, key: &str| {
            let create = format!(
                "CREATE TABLE {table} (user_id BIGINT UNSIGNED, item_id BIGINT UNSIGNED, liked_at BIGINT NOT NULL,
                 PRIMARY KEY ({key}))"
            );
            sqlx::raw_sql(AssertSqlSafe(create))
                .execute(&self.0)
                .await
                .unwrap();
            for chunk in edges.chunks(5000) {
                let rows = chunk
                    .iter()
                    .map(|[user, item, at]| format!("({user},{item},{at})"))
                    .join(",");
                sqlx::raw_sql(AssertSqlSafe(format!("INSERT INTO {table} VALUES {rows}")))
                    .execute(&self.0)
                    .await
                    .unwrap();
            }
        };
        tokio::join!(
            side("plain_by_user", "user_id, item_id"),
            side("plain_by_item", "item_id, user_id")
        );
    }

    /// What the tables whose names match take, with their indexes.
    pub async fn bytes(&self, pattern: &str) -> u64 {
        let tables =
            "FROM information_schema.tables WHERE table_schema = DATABASE() AND table_name RLIKE ?";
        let query = |what| AssertSqlSafe(format!("SELECT {what} {tables}"));
        let names = sqlx::query_scalar::<_, Vec<u8>>(query("table_name")).bind(pattern);
        let names = names.fetch_all(&self.0).await.unwrap().join(&b',');
        let analyze = format!("ANALYZE TABLE {}", String::from_utf8(names).unwrap());
        sqlx::raw_sql(AssertSqlSafe(analyze))
            .execute(&self.0)
            .await
            .unwrap();
        let sum = sqlx::query_scalar(query("CAST(SUM(data_length + index_length) AS UNSIGNED)"));
        sum.bind(pattern).fetch_one(&self.0).await.unwrap()
    }

    pub async fn assert_counts_equal_lists(&self) {
        let drift = "SELECT COUNT(*) FROM plain_counts c
            WHERE likes <> (SELECT COUNT(*) FROM plain_likes l WHERE l.item_id = c.item_id)";
        assert_eq!(
            sqlx::query_scalar::<_, i64>(drift)
                .fetch_one(&self.0)
                .await
                .unwrap(),
            0
        );
    }
}

async fn set<const LIKED: bool>(
    pool: State<MySqlPool>,
    Path((item, user)): Path<(u64, u64)>,
) -> Json<Value> {
    let edge = match LIKED {
        true => "INSERT IGNORE INTO plain_likes VALUES (?, ?, UNIX_TIMESTAMP())",
        false => "DELETE FROM plain_likes WHERE user_id = ? AND item_id = ?",
    };
    let mut transaction = pool.begin().await.unwrap();
    let edge = sqlx::query(edge)
        .bind(user)
        .bind(item)
        .execute(&mut *transaction);
    let changed = edge.await.unwrap().rows_affected() == 1;
    if changed {
        let count =
            "INSERT INTO plain_counts VALUES (?, 1) ON DUPLICATE KEY UPDATE likes = likes + ?";
        let count = sqlx::query(count)
            .bind(item)
            .bind(if LIKED { 1 } else { -1 });
        count.execute(&mut *transaction).await.unwrap();
    }
    transaction.commit().await.unwrap();
    Json(json!({"liked": LIKED, "changed": changed}))
}

async fn status(
    pool: State<MySqlPool>,
    Path(user): Path<u64>,
    query: Query<HashMap<String, String>>,
) -> Json<Statuses> {
    let ids = query["ids"]
        .split(',')
        .map(|id| id.parse::<u64>().unwrap())
        .collect_vec();
    let marks = ids.iter().map(|_| "?").join(",");
    let query =
        format!("SELECT item_id FROM plain_likes WHERE user_id = ? AND item_id IN ({marks})");
    let query = ids.iter().fold(
        sqlx::query_scalar(AssertSqlSafe(query)).bind(user),
        |it, id| it.bind(id),
    );
    let liked: Vec<u64> = query.fetch_all(&*pool).await.unwrap();
    let items = ids.iter().map(|id| Status {
        id: id.to_string(),
        liked: liked.contains(id),
    });
    Json(Statuses {
        items: items.collect(),
    })
}

/// One prepared query for each item. MySQL chooses between the users' keys and the item's index,
/// and the sorting is done here so that no `ORDER BY` draws it to the index of a large item.
async fn among(pool: State<MySqlPool>, Json(asked): Json<Among>) -> Json<Value> {
    let marks = asked.user_ids.iter().map(|_| "?").join(",");
    let text = format!(
        "SELECT user_id, liked_at FROM plain_likes WHERE item_id = ? AND user_id IN ({marks})"
    );
    let mut connection = pool.acquire().await.unwrap();
    let mut items = Vec::new();
    for &id in &asked.ids {
        let mut query = sqlx::query_as::<MySql, (u64, i64)>(AssertSqlSafe(text.clone())).bind(id);
        for &user in &asked.user_ids {
            query = query.bind(user);
        }
        let mut likes = query.fetch_all(&mut *connection).await.unwrap();
        likes.sort_unstable_by_key(|&(_, liked_at)| Reverse(liked_at));
        let newest = Vec::from_iter(likes.iter().take(3).map(|(user, _)| user.to_string()));
        items.push(json!({"id": id.to_string(), "count": likes.len(), "recent_likers": newest}));
    }
    Json(json!({"items": items}))
}
