//! Keys, errors, limits and idempotency.

use fanfare_testkit::{API_KEY, Reply};
use futures::future::join_all;

use super::*;

#[tokio::test]
async fn keys_have_scopes_and_rate_limits_and_stay_out_of_logs() {
    let mut deployment = Deployment::new().await;
    let keys = "reader-0123456789:read writer-0123456789:write caster-0123456789:broadcast slow-01234567890:read@1";
    deployment
        .set(
            "FANFARE_API_KEYS",
            format!("{API_KEY}:read,write,broadcast,admin {keys}"),
        )
        .set("FANFARE_LOG", "debug");
    let world = World::of(deployment).await;

    world
        .api
        .with_key("wrong")
        .get("/v1/users/7/sync")
        .await
        .problem(401, "unauthorized");
    let document = world.api.get("/openapi.json").await.expect(200);
    for (path, item) in document["paths"].as_object().unwrap() {
        let path = path
            .split('/')
            .map(|it| if it.starts_with('{') { "7" } else { it })
            .collect::<Vec<_>>()
            .join("/");
        for (method, operation) in item.as_object().unwrap() {
            let allowed = operation["security"].to_string();
            for (key, scope) in [
                ("reader", "read"),
                ("writer", "write"),
                ("caster", "broadcast"),
            ] {
                let api = world.api.with_key(&format!("{key}-0123456789"));
                // The body is not read, since it may be a stream.
                let reply = api
                    .request(&method.to_uppercase(), &path)
                    .send()
                    .await
                    .unwrap();
                assert_eq!(
                    reply.status() != 403,
                    allowed.contains(scope) || path == "/v1/key",
                    "{method} {path} with {scope}"
                );
                assert!(
                    !reply.status().is_server_error(),
                    "{method} {path}: {reply:?}"
                );
            }
        }
    }

    let slow = world.api.with_key("slow-01234567890");
    let replies = join_all((0..20).map(|_| slow.get("/v1/sending"))).await;
    replies
        .iter()
        .find(|it| it.status != 200)
        .unwrap()
        .problem(429, "rate_limited");

    let request = world
        .api
        .request("POST", "/v1/messages")
        .header("X-Request-Id", "trace-42");
    let reply = Reply::to(request.json(&message(1, 2, "a private remark"))).await;
    assert_eq!(reply.headers["x-request-id"], "trace-42");
    world
        .deliver(&broadcast(users([7]), "a private remark"))
        .await;
    let logs = [&world.dm, &world.planner, &world.writer]
        .map(Process::log)
        .concat();
    assert!(
        logs.lines()
            .all(|line| serde_json::from_str::<Value>(line).is_ok())
            && logs.contains("trace-42")
    );
    let password = world
        .deployment
        .setting("FANFARE_MYSQL_URL")
        .split([':', '@'])
        .nth(2)
        .unwrap();
    for secret in [
        "private remark",
        "707269766174652072656d61726b",
        API_KEY,
        password,
    ] {
        assert!(!logs.contains(secret), "{secret} is in the logs");
    }
}

#[tokio::test]
async fn a_bad_request_is_refused_with_its_field_and_sends_nothing() {
    let world = World::start().await;
    let part = json!({"type": "text", "text": "x"});
    for (change, field) in [
        (json!({"audiance": {}}), "audiance"),
        (json!({"idempotency_key": "k"}), "idempotency_key"),
        (json!({"sender_id": -1}), "sender_id"),
        (json!({"parts": []}), "parts"),
        (json!({"parts": vec![&part; 11]}), "parts"),
        (json!({"parts": [part, {"type": "link"}]}), "parts[1].url"),
        (json!({"parts": [{"type": "video"}]}), "parts[0].type"),
        (
            json!({"parts": [with(part.clone(), json!({"data": [1]}))]}),
            "parts[0].data",
        ),
        (
            json!({"audience": {"users": [7, 1.5]}}),
            "audience.users[1]",
        ),
        (json!({"audience": users(0..100_001)}), "audience"),
        (json!({"audience": {"list": "nope"}}), "audience.list"),
        (
            json!({"audience": {"list": "01900000-0000-7000-8000-000000000000"}}),
            "audience",
        ),
        (
            json!({"audience": {"recipients_of": "01900000-0000-7000-8000-000000000000"}}),
            "audience",
        ),
        (json!({"send_at": "2099-01-01T00:00:00"}), "send_at"),
        (json!({"expires_at": "2001-01-01T00:00:00Z"}), "expires_at"),
        (json!({"rate": 0}), "rate"),
        (json!({"rate": 5, "audience": {"all": true}}), "rate"),
        (json!({"priority": "urgent"}), "priority"),
    ] {
        let reply = world
            .api
            .post("/v1/broadcasts", &with(broadcast(users([7]), "hi"), change))
            .await;
        assert_eq!(reply.problem(422, "invalid")["field"], field);
    }
    let post = |body: String| Reply::to(world.api.request("POST", "/v1/broadcasts").body(body));
    post("{".to_owned()).await.problem(400, "malformed_json");
    post(" ".repeat(16 << 20)).await.problem(413, "too_large");
    post(broadcast(users([7]), &"x".repeat(66_000)).to_string())
        .await
        .problem(422, "message_too_large");
    for query in ["limit=0", "limit=2001", "wait=31", "wait=-1", "limt=5"] {
        world
            .api
            .get(&format!("/v1/users/7/sync?{query}"))
            .await
            .problem(422, "invalid");
    }
    world
        .api
        .get("/v1/users/18446744073709551616/sync")
        .await
        .problem(422, "invalid");
    world
        .api
        .get("/v1/broadcasts/nope")
        .await
        .problem(404, "not_found");
    world.api.get("/v1/nope").await.problem(404, "not_found");
    world
        .api
        .call("PUT", "/v1/broadcasts")
        .await
        .problem(405, "method_not_allowed");
    assert_eq!(
        world.api.get("/v1/broadcasts").await.expect(200),
        json!({"items": [], "next_cursor": null})
    );

    let at_the_limits = with(
        broadcast(users(0..100_000), &"x".repeat(65_000)),
        json!({"rate": null, "send_at": null}),
    );
    assert_eq!(delivered(&world.deliver(&at_the_limits).await), 100_000);
}

#[tokio::test]
async fn a_key_makes_one_broadcast() {
    let world = World::start().await;
    let list = world.list([7, 8]).await;
    let body = broadcast(list.clone(), "hi");
    let post =
        async |key: &str, body: &Value| world.api.post_keyed("/v1/broadcasts", key, body).await;

    post("key", &with(body.clone(), json!({"parts": []})))
        .await
        .problem(422, "invalid");
    let replies = join_all((0..12).map(|_| post("key", &body))).await;
    let first = id(&replies[0].expect(202));
    assert!(replies.iter().all(|reply| id(&reply.expect(202)) == first));
    post("key", &broadcast(list.clone(), "other"))
        .await
        .problem(409, "idempotency_conflict");
    post(&"k".repeat(256), &body).await.problem(422, "invalid");
    world.reaches(&first, "completed").await;
    world.assert_one_each([7, 8]).await;

    assert_ne!(
        id(&post("KEY", &broadcast(users([9]), "hi")).await.expect(202)),
        first
    );
    assert_ne!(
        id(&post(
            "key",
            &with(broadcast(users([9]), "hi"), json!({"sender_id": 2}))
        )
        .await
        .expect(202)),
        first
    );
    world
        .api
        .call(
            "DELETE",
            &format!("/v1/lists/{}", list["list"].as_str().unwrap()),
        )
        .await
        .expect(204);
    assert_eq!(id(&post("key", &body).await.expect(202)), first);
}
