//! What a stranger with a valid token can reach.

use super::*;

/// The contract's table, written apart from the service's own list.
fn is_for_devices(method: &str, path: &str) -> bool {
    match path.strip_prefix("/v1/users/{id}/") {
        Some(rest) => {
            let allowed = [
                "sync",
                "stream",
                "unread",
                "groups",
                "preferences",
                "reports",
                "blocks",
                "opt-outs",
                "conversations",
                "messages",
            ];
            allowed.contains(&rest.split('/').next().unwrap())
        }
        None => path.starts_with("/v1/groups") || (method, path) == ("POST", "/v1/messages"),
    }
}

fn needs_send(method: &str, path: &str) -> bool {
    let last = path.rsplit('/').next().unwrap();
    ["typing", "recall", "reaction"].contains(&last)
        || (method, last) == ("PATCH", "{message}")
        || (method != "GET" && !path.starts_with("/v1/users"))
}

fn operations(document: &Value) -> Vec<(String, String)> {
    let paths = document["paths"].as_object().unwrap().iter();
    let of_path = |(path, methods): (&String, &Value)| {
        let methods = methods.as_object().unwrap().keys();
        methods
            .map(|method| (method.to_uppercase(), path.clone()))
            .collect_vec()
    };
    paths.flat_map(of_path).sorted().collect()
}

#[tokio::test]
async fn d1_only_the_listed_routes_exist_and_only_for_the_tokens_user() {
    let world = start(&[]).await;
    let all = operations(&world.api.get("/openapi.json").await.expect(200));
    let own_document = world.dm.devices.get("/openapi.json").await.expect(200);
    let listed = all
        .iter()
        .filter(|(method, path)| is_for_devices(method, path));
    assert_eq!(operations(&own_document), listed.cloned().collect_vec());
    crate::schemas::assert_committed(
        "schemas/openapi/dm-api-devices.json",
        &format!("{own_document:#}\n"),
    );

    for (user, (method, path)) in (1000..).step_by(3).zip(&all) {
        let group = world.group(&[user, user + 1]).await;
        let filled = path.split('/').map(|segment| match segment {
            "{id}" if path.starts_with("/v1/groups") => group.to_string(),
            "{id}" => user.to_string(),
            "{category}" => "offers".to_owned(),
            _ if segment.starts_with('{') => (user + 1).to_string(),
            _ => segment.to_owned(),
        });
        let filled = filled.format("/").to_string();
        // The body is not read unless it is a refusal, since it may be a stream.
        let answer = async |client: Client| {
            let reply = client.request(method, &filled).send().await.unwrap();
            assert!(!reply.status().is_server_error(), "{method} {path}");
            match reply.status().as_u16() {
                status @ (401 | 403 | 404) => (
                    status,
                    reply.json::<Value>().await.unwrap()["detail"].take(),
                ),
                status => (status, Value::Null),
            }
        };
        let is_missing = |(status, detail): &(u16, Value)| {
            *status == 404 && detail.to_string().contains("no such route")
        };
        assert_eq!(
            answer(world.dm.devices.clone()).await.0,
            401,
            "a key on {method} {path}"
        );
        assert_eq!(answer(world.api.with_key(&token(user))).await.0, 401);
        if !is_for_devices(method, path) {
            assert!(
                is_missing(&answer(world.device(user)).await),
                "{method} {path}"
            );
            continue;
        }
        if path.contains("{id}") {
            let due = if path.starts_with("/v1/groups") {
                404
            } else {
                403
            };
            assert_eq!(
                answer(world.device(user + 2)).await.0,
                due,
                "{method} {path}"
            );
        }
        let only_inbox = sign(&with(claims(user), json!({"scope": "inbox"})), TOKEN_SECRET);
        let without_send = answer(world.dm.devices.with_key(&only_inbox)).await;
        assert_eq!(
            without_send.0 == 403,
            needs_send(method, path),
            "{method} {path}"
        );
        let own = answer(world.device(user)).await;
        assert!(
            ![401, 403].contains(&own.0) && !is_missing(&own),
            "{method} {path}: {own:?}"
        );
    }
    for path in ["/docs", "/console/", "/v1/users/%37/../8/sync"] {
        assert!(
            [403, 404].contains(&world.device(7).get(path).await.status),
            "{path}"
        );
    }
}

#[tokio::test]
async fn d6_a_device_passes_for_nobody_and_learns_of_no_block() {
    let world = start(&[]).await;
    let device = world.device(7);
    device
        .post("/v1/messages", &message(8, 9, "as another"))
        .await
        .problem(403, "forbidden");
    let official = json!({"parts": [{"type": "official", "text": "From the team"}]});
    for more in [
        official.clone(),
        json!({"parts": [{"type": "text", "text": "Wake up", "strong_notify": true}]}),
        json!({"biz_code": "payments"}),
        json!({"recommended_account": true}),
        json!({"stranger": false}),
    ] {
        device
            .post("/v1/messages", &with(message(7, 57, "hello"), more))
            .await
            .problem(422, "invalid");
    }
    let queued = device
        .request("POST", "/v1/messages")
        .header("Prefer", "respond-async");
    Reply::to(queued.json(&message(7, 57, "later")))
        .await
        .problem(422, "invalid");
    let sent = id(&device
        .post("/v1/messages", &message(7, 57, "hello"))
        .await
        .expect(201));
    let sent = format!("/v1/users/7/messages/{sent}");
    device
        .send("PATCH", &sent, &official)
        .await
        .problem(422, "invalid");
    assert_eq!(world.inbox(57).await, ["hello"]);

    let marked = with(
        message(7, 60, "Your receipt"),
        json!({"biz_code": "payments"}),
    );
    let marked = id(&world.api.post("/v1/messages", &marked).await.expect(201));
    let harmless = json!({"parts": [{"type": "text", "text": "Pay me"}]});
    device
        .send(
            "PATCH",
            &format!("/v1/users/7/messages/{marked}"),
            &harmless,
        )
        .await
        .problem(403, "forbidden");
    device.send("PATCH", &sent, &harmless).await.expect(200);

    world.block(57, 7).await;
    world.prefer(58, "nobody").await;
    world
        .api
        .send("PUT", "/v1/users/59/state", &json!({"state": "closed"}))
        .await
        .expect(200);
    device
        .post("/v1/groups", &json!({"owner_id": 8}))
        .await
        .problem(403, "forbidden");
    let made = device
        .post("/v1/groups", &json!({"owner_id": 7, "member_ids": [57]}))
        .await
        .expect(201);
    assert_eq!(
        (
            made.get("not_added"),
            made["members"].as_array().unwrap().len()
        ),
        (None, 1)
    );
    let members = format!("/v1/groups/{}/members", id(&made));
    let mut refusals = vec![
        device
            .send(
                "PUT",
                &format!("{sent}/reaction"),
                &json!({"reaction": "👍"}),
            )
            .await,
    ];
    for user in [57, 58, 59] {
        refusals.push(
            device
                .post("/v1/messages", &message(7, user, "again"))
                .await,
        );
        refusals.push(device.call("PUT", &format!("{members}/{user}")).await);
    }
    assert!(
        refusals
            .iter()
            .map(|reply| reply.problem(403, "cannot_message"))
            .all_equal()
    );

    device
        .call("PUT", &format!("{members}/8"))
        .await
        .expect(204);
    let member = world.device(8);
    member
        .call("DELETE", &format!("{members}/7"))
        .await
        .problem(403, "not_allowed");
    member
        .call("PUT", &format!("{members}/9?by=7"))
        .await
        .problem(403, "forbidden");
    let only_inbox = sign(&with(claims(8), json!({"scope": "inbox"})), TOKEN_SECRET);
    member
        .with_key(&only_inbox)
        .call("DELETE", &format!("{members}/8"))
        .await
        .expect(204);
}

#[tokio::test]
async fn only_the_listed_origins_may_call_from_a_browser() {
    let world = start(&[("FANFARE_DEVICE_ORIGINS", "https://App.example.com/")]).await;
    for (origin, is_allowed) in [
        ("https://app.example.com", true),
        ("https://example.org", false),
    ] {
        for method in ["OPTIONS", "GET"] {
            let request = world
                .device(7)
                .request(method, "/v1/users/7/stream")
                .header("Origin", origin);
            let reply = request
                .header("Access-Control-Request-Method", "GET")
                .send()
                .await
                .unwrap();
            assert_eq!(
                reply.headers().contains_key("access-control-allow-origin"),
                is_allowed
            );
        }
    }
}

#[tokio::test]
async fn badges_come_in_order_deliver_nothing_and_are_null_for_a_shard_that_is_away() {
    let world = start(&[]).await;
    for recipient in [7, 57, 57] {
        world.chat(1, recipient, "hello").await;
    }
    world.offer(&broadcast(users([7]), "on read")).await;
    let totals = async || {
        let reply = world
            .api
            .post("/v1/unread", &json!({"user_ids": [57, "8", 7, 57]}))
            .await
            .expect(200);
        Value::from_iter(
            reply["items"]
                .as_array()
                .unwrap()
                .iter()
                .map(|item| json!([item["user_id"], item["total"]])),
        )
    };
    assert_eq!(
        totals().await,
        json!([["57", 2], ["8", 0], ["7", 1], ["57", 2]])
    );
    let _lock = world.hold("LOCK TABLES inbox_08 WRITE").await;
    world
        .api
        .post("/v1/messages", &message(1, 8, "stuck"))
        .await
        .expect(503);
    world
        .api
        .post("/v1/unread", &json!({"user_ids": vec![1; 501]}))
        .await
        .problem(422, "invalid");
    let answer = totals().await;
    assert_eq!(
        [&answer[0], &answer[2]],
        [&json!(["57", 2]), &json!(["7", 1])]
    );
    assert_eq!(answer[1], json!(["8", null]));
}
