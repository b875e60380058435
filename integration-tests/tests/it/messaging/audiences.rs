//! Lists, follows, and audiences made of others.

use std::collections::{BTreeSet, HashMap};

use super::*;
use crate::files::assert_refused;

async fn count(world: &World, audience: &Value) -> Value {
    world
        .api
        .post("/v1/audiences/count", &json!({"audience": audience}))
        .await
        .expect(200)["count"]
        .take()
}

#[tokio::test]
async fn s12_the_report_says_why_someone_got_nothing() {
    let world = World::start().await;
    let imported = world
        .api
        .post_csv("/v1/blocks/import", "Blocked ID;User ID\r\n1;4\r\n9;3\r\n")
        .await;
    assert_eq!(
        imported.expect(200),
        json!({"imported": 2, "added": 2, "ignored_columns": []})
    );
    let audience =
        json!({"difference": [{"union": [users([1, 2, 3]), users([3, 4])]}, users([2])]});
    assert_eq!(count(&world, &audience).await, 3);

    let sent = world.deliver(&broadcast(audience, "hi")).await;
    assert_eq!(
        sent["progress"],
        json!({"targeted": 3, "delivered": 2, "pending": 0, "skipped": {"closed": 0, "blocked": 1, "opted_out": 0, "capped": 0, "stopped": 0}})
    );
    world.assert_one_each([1, 3]).await;
    for (user, status) in [
        (1, "delivered"),
        (2, "not_targeted"),
        (3, "delivered"),
        (4, "blocked"),
    ] {
        assert_eq!(world.status(&id(&sent), user).await, status);
    }
    assert_eq!(
        count(&world, &json!({"recipients_of": sent["id"]})).await,
        2
    );
    assert_eq!(count(&world, &json!({"targeted_by": sent["id"]})).await, 3);
    let nobody = world
        .deliver(&broadcast(
            json!({"intersection": [users([1]), users([2])]}),
            "hi",
        ))
        .await;
    assert_eq!(nobody["progress"]["targeted"], 0);
}

#[tokio::test]
async fn s13_s14_lists_as_people_save_them() {
    let world = World::start().await;
    let utf16: Vec<_> = "\u{feff}Spring sale\r\n\r\nName\tUser ID\r\n\"a\"\t 7\r\nb\t8\r\nc\t7\r\n"
        .encode_utf16()
        .flat_map(u16::to_le_bytes)
        .collect();
    let list = world.api.post_csv("/v1/lists", utf16).await.expect(201);
    assert_eq!((&list["size"], &list["duplicates"]), (&json!(2), &json!(1)));
    let path = format!("/v1/lists/{}", id(&list));
    let summary = world.api.get(&path).await.expect(200);
    assert_eq!(with(summary, json!({"ignored_columns": ["Name"]})), list);

    let rounded = format!(
        "user_id\n{}1.23457E+17\n{}",
        "7\n".repeat(4998),
        "8\n".repeat(3_000_000)
    );
    for (file, cause) in [
        (rounded, "line 5000"),
        ("uid,member_id\n1,2\n".to_owned(), "\"uid\", \"member_id\""),
        ("user_id\n".to_owned(), "no ids"),
    ] {
        let problem = world
            .api
            .post_csv("/v1/lists", file)
            .await
            .problem(422, "invalid");
        assert!(
            problem["detail"].as_str().unwrap().contains(cause),
            "{problem}"
        );
    }

    let id = world
        .post(&with(
            broadcast(json!({"list": list["id"]}), "hi"),
            json!({"send_at": from_now(3600)}),
        ))
        .await;
    world
        .api
        .call("DELETE", &path)
        .await
        .problem(409, "list_in_use");
    world.patch(&id, json!({"send_at": null})).await;
    world.reaches(&id, "completed").await;
    world.assert_one_each([7, 8]).await;
    world.api.call("DELETE", &path).await.expect(204);
    world.api.get(&path).await.problem(404, "not_found");
}

#[tokio::test]
async fn a_list_larger_than_one_sorted_run_is_merged() {
    let world = World::start().await;
    let list = world.list((0..2_020_000).chain(0..5)).await;
    let summary = world
        .api
        .get(&format!("/v1/lists/{}", list["list"].as_str().unwrap()))
        .await
        .expect(200);
    assert_eq!(
        (&summary["size"], &summary["duplicates"]),
        (&json!(2_020_000), &json!(5))
    );
}

#[tokio::test]
async fn s15_a_correction_goes_to_those_whom_the_cancelled_send_missed() {
    let world = World::start().await;
    let list = world.list(0..20_000).await;
    let first = world
        .post(&with(
            broadcast(list.clone(), "typo"),
            json!({"rate": 2000}),
        ))
        .await;
    world.delivers_at_least(&first, 1000).await;
    let rest = json!({"difference": [list, {"recipients_of": first}]});
    world
        .api
        .post("/v1/broadcasts", &broadcast(rest.clone(), "too early"))
        .await
        .problem(422, "invalid");
    assert_eq!(count(&world, &json!({"targeted_by": first})).await, 20_000);
    let doomed = world
        .post(&with(
            broadcast(rest.clone(), "too early"),
            json!({"send_at": from_now(1)}),
        ))
        .await;
    assert!(
        world.reaches(&doomed, "failed").await["error"]["detail"]
            .as_str()
            .unwrap()
            .contains("has not finished")
    );

    let cancelled = world.act(&first, "cancel").await;
    let second = world.deliver(&broadcast(rest, "corrected")).await;
    let first_now = world.get(&first).await;
    assert_eq!(first_now["progress"], cancelled["progress"]);
    assert_eq!(
        second["progress"]["delivered"],
        first_now["progress"]["skipped"]["stopped"]
    );
    assert_eq!(world.status(&first, 19_999).await, "stopped");
    world.assert_one_each(0..20_000).await;
}

#[tokio::test]
async fn an_import_never_undoes_a_live_call_and_names_a_bad_line() {
    let world = World::start().await;
    let followers = json!({"followers_of": 1});
    for (method, follower) in [("PUT", 5), ("PUT", 6), ("DELETE", 6), ("DELETE", 7)] {
        world
            .api
            .call(method, &format!("/v1/users/1/followers/{follower}"))
            .await
            .expect(204);
    }
    let many: String = (100..25_000)
        .map(|follower| format!("{follower},1\n"))
        .collect();
    let file = format!("follower_id,followee_id\n6,1\n7,1\n1,8\n{many}");
    for _ in 0..2 {
        assert_eq!(
            world
                .api
                .post_csv("/v1/follows/import", file.clone())
                .await
                .expect(200)["imported"],
            24_903
        );
    }
    assert_eq!(count(&world, &followers).await, 24_901);
    assert_eq!(
        count(&world, &json!({"intersection": [followers, users(0..100)]})).await,
        1
    );

    world
        .api
        .call("DELETE", "/v1/users/2/blocks/1")
        .await
        .expect(204);
    world
        .api
        .post_csv("/v1/blocks/import", "user_id,blocked_id\n2,1\n")
        .await
        .expect(200);
    world.chat(1, 2, "not blocked").await;
    let reply = world
        .api
        .post_csv("/v1/blocks/import", "user_id,blocked_id\n3,1\n4,\n")
        .await;
    assert_refused(&reply, &["line 3, column blocked_id: the cell is empty"]);
    world
        .api
        .post_csv("/v1/follows/import", "1,2\n")
        .await
        .problem(422, "invalid");
}

#[tokio::test]
#[cfg_attr(not(test_data), ignore = "FANFARE_TEST_DATA is not set")]
async fn twitch_friendships_as_follows() {
    let world = World::start().await;
    let edges = crate::public_data("twitch-zhtw/ZHTW_edges.csv");
    let (_, rows) = edges.split_once('\n').unwrap();
    let reply = world
        .api
        .post_csv("/v1/follows/import", edges.clone())
        .await;
    assert_refused(&reply, &["\"from\", \"to\"", "?columns="]);
    for columns in [
        "follower_id:from,followee_id:to",
        "follower_id:to,followee_id:from",
    ] {
        let path = format!("/v1/follows/import?columns={columns}");
        assert_eq!(
            world.api.post_csv(&path, edges.clone()).await.expect(200)["imported"],
            63_462
        );
    }
    let mut friends = HashMap::<u64, BTreeSet<u64>>::new();
    for (a, b) in rows.lines().map(|row| row.trim().split_once(',').unwrap()) {
        let (a, b) = (a.parse().unwrap(), b.parse().unwrap());
        friends.entry(a).or_default().insert(b);
        friends.entry(b).or_default().insert(a);
    }
    let mut popular: Vec<_> = friends.keys().copied().collect();
    popular.sort_by_key(|user| (std::cmp::Reverse(friends[user].len()), *user));
    let [a, b, c, d] = popular[..4].try_into().unwrap();
    let of = |user| json!({"followers_of": user});

    let first = world.deliver(&broadcast(of(465), "hi")).await;
    assert_eq!((a, delivered(&first)), (465, 1375));
    world.assert_one_each(friends[&465].clone()).await;

    let nested = json!({"difference": [{"union": [{"intersection": [of(b), of(c)]}, of(d)]}, {"recipients_of": first["id"]}]});
    let expected = &(&(&friends[&b] & &friends[&c]) | &friends[&d]) - &friends[&a];
    assert!(!expected.is_empty());
    assert_eq!(count(&world, &nested).await, expected.len());
    world.deliver(&broadcast(nested, "hi")).await;
    world.assert_one_each(&expected | &friends[&a]).await;
}

#[tokio::test]
async fn whom_a_user_follows_is_one_list_by_id_from_two_servers() {
    let (world, _proxy) = World::split().await;
    for (method, followee) in [
        ("PUT", 155),
        ("PUT", 3),
        ("PUT", 60),
        ("PUT", 4),
        ("DELETE", 60),
        ("DELETE", 4),
    ] {
        let path = format!("/v1/users/{followee}/followers/7");
        world.api.call(method, &path).await.expect(204);
    }
    let file = "follower_id,followee_id\n7,104\n7,99\n7,1000\n8,5\n9,7";
    world
        .api
        .post_csv("/v1/follows/import", file)
        .await
        .expect(200);
    let expected = ["3", "99", "104", "155", "1000"].map(|user| json!({"user_id": user}));
    for limit in [1, 2, 50] {
        let path = format!("/v1/users/7/following?limit={limit}");
        assert_eq!(world.all_of(&path).await, expected);
    }
    assert!(world.all_of("/v1/users/3/following").await.is_empty());
}
