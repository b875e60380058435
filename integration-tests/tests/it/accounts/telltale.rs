//! One user does everything and is erased, and then every table and Redis is searched for them.
//!
//! The catalogue drives this. A new table of a user's data fails here until [`use_everything`] fills it.

use std::process::Command;

use fanfare_db::catalogue::{Erasure, Export};
use fanfare_testkit::{API_KEY, Client, Deployment, Servers, tool, until};
use itertools::Itertools;
use serde_json::{Value, json};

use super::catalogue::{all_tables, declaration_of};
use super::{line, tables_with};
use crate::messaging::{World, broadcast, id, message, users, with};

const USER: u64 = 7_654_321_007;
const PEER: u64 = 8_765_432_108;
const TEXT: &str = "TELLTALE";

/// Tables that hold a user's rows only for a moment, after months, or once they are erased.
const NOT_FILLED: &[&str] = &[
    "account_erasures",
    "chat_changes",
    "chat_outbox",
    "erased_users",
    "erasure_leftovers",
    "inbox_directory",
    "like_erasures",
    "parked_sends",
    "parked_triggers",
    "user_erasures",
];

/// No search finds an id in this column. The user is the only one who likes anything, so it ends up empty.
const PACKED_IDS: (&str, &str) = ("like_blocks", "edges");

async fn use_everything(world: &World, likes: &Client) {
    let (api, own) = (&world.api, format!("/v1/users/{USER}"));
    let sent = world.chat(USER, PEER, TEXT).await;
    let edit = json!({"parts": [{"type": "text", "text": format!("{TEXT} edited")}]});
    api.send("PATCH", &format!("{own}/messages/{sent}"), &edit)
        .await
        .expect(200);
    world.chat(PEER, USER, "reply").await;
    world
        .enqueue("queued", &message(USER, PEER, TEXT))
        .await
        .expect(202);
    world
        .import("", line(USER, PEER, TEXT, 60).to_string())
        .await
        .expect(200);
    until("the queue", async || {
        world.history(PEER, USER).await.len() == 4
    })
    .await;
    api.send(
        "PATCH",
        &format!("{own}/conversations/{PEER}"),
        &json!({"muted": true}),
    )
    .await
    .expect(200);
    for path in [
        format!("{own}/blocks/9"),
        format!("{own}/blocks/10"),
        format!("{own}/opt-outs/offers"),
        format!("{own}/opt-outs/tips"),
        format!("{own}/followers/{PEER}"),
        format!("{own}/followers/10"),
        format!("/v1/users/{PEER}/followers/{USER}"),
        format!("/v1/users/10/followers/{USER}"),
    ] {
        api.call("PUT", &path).await.expect(204);
        if path.contains("/10") || path.ends_with("tips") {
            api.call("DELETE", &path).await.expect(204);
        }
    }

    let made = api
        .post_keyed(
            "/v1/groups",
            "k",
            &json!({"owner_id": USER, "member_ids": [PEER]}),
        )
        .await;
    let group = id(&made.expect(201)).parse().unwrap();
    let in_group = world.chat(PEER, group, "in a group").await;
    world.chat(USER, group, TEXT).await;
    world.react(USER, &in_group, Some(TEXT)).await.expect(204);
    let left = world.group(&[PEER, USER]).await;
    world
        .member("DELETE", left, USER, Some(USER))
        .await
        .expect(204);
    world
        .api
        .call("POST", &format!("/v1/users/{USER}/sign-out"))
        .await
        .expect(204);
    for user in [USER, 11] {
        world.prefer(user, "followed").await;
    }
    let request = world.chat(USER, 11, TEXT).await;
    world.report(11, &request).await.expect(201);
    world
        .report(USER, &world.chat(12, USER, "from a stranger").await)
        .await
        .expect(201);

    let cap = json!({"cap": {"messages": 5, "per": "1d"}});
    api.send("PUT", "/v1/categories/news", &cap)
        .await
        .expect(200);
    let list = api
        .post_csv(
            "/v1/lists?keep=name",
            format!("user_id,name\n{USER},{TEXT}"),
        )
        .await
        .expect(201);
    let options = json!({"category": "news", "personalize": {"list": list["id"], "defaults": {"name": "you"}}});
    let personal = id(&world
        .deliver(&with(broadcast(users([USER]), "Hi {{name}}"), options))
        .await);
    api.call("POST", &format!("{own}/messages/{personal}/click"))
        .await
        .expect(204);
    world
        .deliver(&with(
            broadcast(users([USER]), "unwanted"),
            json!({"category": "offers"}),
        ))
        .await;
    world.offer(&broadcast(users([USER]), "on read")).await;
    let to_all = id(&world
        .reaches(
            &world.post(&broadcast(json!({"all": true}), "to all")).await,
            "live",
        )
        .await);
    api.call("DELETE", &format!("{own}/messages/{to_all}"))
        .await
        .expect(204);
    world
        .deliver(&with(
            broadcast(users([PEER]), TEXT),
            json!({"sender_id": USER}),
        ))
        .await;
    until("their mark", async || {
        world
            .query::<u64>("SELECT user_id FROM reader_marks")
            .await
            .contains(&USER)
    })
    .await;
    world.set_state(USER, "suspended").await.expect(200);

    likes
        .send("PUT", "/v1/items/post/1", &json!({"owner_id": USER}))
        .await
        .expect(204);
    for item in 1..=3 {
        likes
            .call("PUT", &format!("/v1/likes/post/{item}/users/{USER}"))
            .await
            .expect(200);
    }
    let has_liker = async || {
        likes
            .get("/v1/likes/post/3/users")
            .await
            .text
            .contains(&USER.to_string())
    };
    until("the item side", has_liker).await;
    world
        .deployment
        .cli(&["likes", "pack", "--older-than", "0s"])
        .await;
    likes
        .call("DELETE", &format!("/v1/likes/post/3/users/{USER}"))
        .await
        .expect(200);
    until("the item side", async || !has_liker().await).await;
    likes
        .get(&format!("/v1/engagement/post?ids=1,2,3&viewer={USER}"))
        .await
        .expect(200);
}

/// Each table and column that has this id, as a number or in a text.
async fn columns_with(world: &World, id: u64) -> Vec<(String, String)> {
    let columns: Vec<(String, String, String)> = world.query(
        "SELECT table_name, column_name, data_type FROM information_schema.columns
         WHERE table_schema = DATABASE() AND (data_type IN ('bigint', 'varbinary') OR data_type LIKE '%blob')",
    )
    .await;
    let mut searches = columns.iter().map(|(table, column, kind)| {
        let test = match &**kind {
            "bigint" => format!("`{column}` = {id}"),
            _ => format!("LOCATE('{id}', `{column}`)"),
        };
        format!("SELECT '{table}', '{column}' FROM {table} WHERE {test} LIMIT 1")
    });
    world.query(searches.join(";")).await
}

/// The keys that have this in their name or their value.
fn redis_keys_with(text: &str) -> String {
    let script = "
        local reads = {string = {'GET'}, hash = {'HGETALL'}, set = {'SMEMBERS'}, zset = {'ZRANGE', 0, -1}, list = {'LRANGE', 0, -1}}
        local found = {}
        for _, key in ipairs(redis.call('KEYS', '*')) do
            local read = reads[redis.call('TYPE', key).ok]
            local value = redis.call(read[1], key, unpack(read, 2))
            local all = key .. (type(value) == 'table' and table.concat(value, ' ') or value)
            if string.find(all, ARGV[1], 1, true) then table.insert(found, key) end
        end
        return found";
    let url = Servers::shared().redis_url();
    let output = Command::new(tool("redis-cli"))
        .args(["-u", url, "EVAL", script, "0", text])
        .output()
        .unwrap();
    assert!(output.status.success(), "{output:?}");
    String::from_utf8_lossy(&output.stdout).trim().to_owned()
}

#[tokio::test]
async fn s1_the_export_has_it_all_and_an_erasure_leaves_only_what_the_catalogue_says() {
    let mut deployment = Deployment::new().await;
    deployment.cli(&["migrate", "--item-shards", "2"]).await;
    deployment.set("FANFARE_REDIS_MAX_AGE", "10s");
    let counters = deployment.start("counter-service", &[]).await;
    deployment
        .set("FANFARE_COUNTER_URL", &counters.api.url)
        .set("FANFARE_COUNTER_KEY", API_KEY);
    let mut likes = deployment.start("like-graph-service", &[]).await;
    deployment.set("FANFARE_LIKES_URL", &likes.api.url);
    let mut world = World::of(deployment).await;
    use_everything(&world, &likes.api).await;

    let user = USER.to_string();
    let export = world.deployment.cli(&["user", "export", &user]).await;
    let records = export
        .lines()
        .map(|line| line.parse::<Value>().unwrap()["record"].take())
        .collect_vec();
    let filled = columns_with(&world, USER).await;
    for table in all_tables().filter(|table| !NOT_FILLED.contains(&table.name)) {
        for owner in table.owners {
            let has_rows = filled
                .iter()
                .any(|(name, column)| table.is_called(name) && column == owner.column);
            let has_rows = has_rows || (table.name, owner.column) == PACKED_IDS;
            assert!(
                has_rows,
                "this test puts nothing into {}.{}",
                table.name, owner.column
            );
            for shown in owner.export {
                let record = match shown {
                    Export::Lines(lines) => lines.record,
                    Export::Within(record) => record,
                    Export::Nothing(_) => continue,
                };
                assert!(records.contains(&json!(record)), "no {record} in {export}");
            }
        }
    }
    for part in [
        "\"clicked\":true",
        "\"reason\":\"opted_out\"",
        "TELLTALE edited",
        "Hi TELLTALE",
    ] {
        assert!(export.contains(part), "no {part} in {export}");
    }

    world
        .deployment
        .cli(&["user", "erase", "--yes", "--sent", &user])
        .await;
    world.pass_the_horizon().await;
    likes.stop().await;
    let _likes = world
        .deployment
        .start("like-graph-service", &["--replay-horizon", "1s"])
        .await;
    let has_likes = async || {
        let left = columns_with(&world, USER).await;
        let blocks = "SELECT 1 FROM like_blocks_00 UNION SELECT 1 FROM like_blocks_01";
        left.iter().any(|(table, _)| table.contains("_likes_"))
            || !world.query::<u8>(blocks).await.is_empty()
    };
    until("the tombstones of likes to go", async || !has_likes().await).await;

    assert_eq!(tables_with(&world.deployment.db, TEXT).await, [""; 0]);
    assert_eq!(redis_keys_with(TEXT), "");
    until("the caches to expire", async || {
        redis_keys_with(&user).is_empty()
    })
    .await;
    for (name, column) in columns_with(&world, USER).await {
        let table = declaration_of(&name);
        let owner = table.owners.iter().find(|owner| owner.column == column);
        let may_stay = owner.map_or(table.mentions.contains(&&*column), |owner| {
            owner.erasure != Erasure::Deletes
        });
        assert!(may_stay, "{name}.{column} still has the user");
        // The rows that stay theirs do not say whom they wrote to.
        for mention in table.mentions.iter().filter(|_| owner.is_some()) {
            let with_peer = format!(
                "SELECT COUNT(*) FROM {name} WHERE {column} = {USER} AND {mention} = {PEER}"
            );
            assert_eq!(world.query::<u64>(with_peer).await, [0], "in {name}");
        }
    }
    let left = world.export(USER).await;
    let left = left
        .iter()
        .map(|line| line["record"].as_str().unwrap())
        .join(" ");
    assert_eq!(
        left,
        "sign_out opt_out former_opt_out broadcast skip arrival read account"
    );
}
