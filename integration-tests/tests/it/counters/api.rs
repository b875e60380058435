//! The routes.

use fanfare_db::{Executor, sql};
use fanfare_testkit::{Deployment, until};
use futures::future::join_all;
use itertools::Itertools;
use serde_json::json;

use super::{INCREMENTS, Setup, add, await_count, read, views};

#[tokio::test]
async fn counts_come_in_the_order_asked_with_fields_added_while_running() {
    let setup = Setup::new().await;
    let (a, b) = tokio::join!(setup.start(&[]), setup.start(&[]));
    add(&a, [(u64::MAX, i64::MAX), (u64::MAX, 1), (0, -3), (0, 1)]).await;
    await_count(&b, "view", 0, -2).await;
    let counts = |view| json!({"like": 0, "forward": 0, "comment": 0, "view": view});
    assert_eq!(
        b.api
            .get("/v1/counters/post?ids=18446744073709551615,5,0,5&fields=")
            .await
            .expect(200),
        json!({"items": [
            {"id": "18446744073709551615", "counts": counts(i64::MAX)},
            {"id": "5", "counts": counts(0)},
            {"id": "0", "counts": counts(-2)},
            {"id": "5", "counts": counts(0)},
        ]})
    );
    let unknown = b
        .api
        .get("/v1/counters/video/0?fields=play")
        .await
        .expect(200);
    assert_eq!(unknown, json!({"id": "0", "counts": {}}));

    let additions = [
        (&a, "post/fields/share"),
        (&b, "video/fields/play"),
        (&b, "post/fields/share"),
    ];
    let additions = additions.map(async |(replica, path)| {
        replica
            .api
            .call("PUT", &format!("/v1/counter-types/{path}"))
            .await
            .expect(204)
    });
    join_all(additions).await;
    let play = json!({"increments": [{"id": "0", "field": "play", "delta": 9}]});
    a.api
        .post("/v1/counters/video/increments", &play)
        .await
        .expect(202);
    let video = async || b.api.get("/v1/counters/video/0").await.expect(200);
    until("the play", async || {
        video().await["counts"] == json!({"play": 9})
    })
    .await;
    let post = b
        .api
        .get("/v1/counters/post/0?fields=share,view")
        .await
        .expect(200);
    assert_eq!(post["counts"], json!({"share": 0, "view": -2}));
    assert_eq!(
        a.api.get("/v1/counter-types").await.expect(200),
        json!({"items": [
            {"type": "post", "fields": ["like", "forward", "comment", "view", "share"]},
            {"type": "video", "fields": ["play"]},
        ]})
    );

    add(&a, [(0, 2)]).await;
    let stored = a.api.get("/v1/counter-types/post/items").await.expect(200);
    assert_eq!(
        stored["items"].as_array().unwrap().len(),
        1,
        "a row of zeros is not kept"
    );
    await_count(&b, "view", 0, 0).await;
}

#[tokio::test]
async fn bad_requests_are_refused_and_change_nothing() {
    let mut setup = Setup::new().await;
    let keys = format!(
        "{} a-key-that-only-reads:read",
        setup.deployment.setting("FANFARE_API_KEYS")
    );
    setup.deployment.set("FANFARE_API_KEYS", keys);
    let service = setup.start(&[]).await;
    let api = &service.api;

    let second = |field: &str, delta| json!({"increments": [{"id": 1, "field": "view", "delta": 1}, {"id": 1, "field": field, "delta": delta}]});
    for (body, code, field) in [
        (second("like", json!(1)), "invalid", "increments[1].field"),
        (
            second("veiw", json!(1)),
            "unknown_field",
            "increments[1].field",
        ),
        (second("view", json!(1.5)), "invalid", "increments[1].delta"),
        (
            second("view", json!(u64::MAX)),
            "invalid",
            "increments[1].delta",
        ),
        (views([]), "invalid", "increments"),
        (views([(1, 1); 1001]), "invalid", "increments"),
    ] {
        assert_eq!(
            api.post_keyed(INCREMENTS, "key", &body)
                .await
                .problem(422, code)["field"],
            field
        );
    }
    for (query, code, field) in [
        (String::new(), "invalid", "ids"),
        ("ids=1,x".into(), "invalid", "ids"),
        (format!("ids={}", (0..201).join(",")), "invalid", "ids"),
        ("ids=1&fields=veiw".into(), "unknown_field", "fields"),
    ] {
        let reply = api.get(&format!("/v1/counters/post?{query}")).await;
        assert_eq!(reply.problem(422, code)["field"], field);
    }
    api.get("/v1/counters/Post/1").await.problem(422, "invalid");
    let reader = api.with_key("a-key-that-only-reads");
    reader
        .post(INCREMENTS, &views([(1, 1)]))
        .await
        .problem(403, "forbidden");
    reader
        .call("PUT", "/v1/counter-types/post/fields/x")
        .await
        .problem(403, "forbidden");

    let add_field = async |name| {
        api.call("PUT", &format!("/v1/counter-types/wide/fields/{name}"))
            .await
    };
    for number in 0..31 {
        add_field(format!("f{number}")).await.expect(204);
    }
    add_field("more".into())
        .await
        .problem(422, "too_many_fields");
    add_field("like".into()).await.expect(204);

    api.post_keyed(INCREMENTS, "key", &views([(1, 1); 1000]))
        .await
        .expect(202);
    await_count(&service, "view", 1, 1000).await;
}

#[tokio::test]
async fn a_key_counts_once_across_replicas_and_servers() {
    let setup = Setup::split("counters").await;
    let replicas: [_; 2] = tokio::join!(setup.start(&[]), setup.start(&[])).into();
    let body = views((0..40).map(|id| (id, 1)));
    let sends = (0..60).map(async |number| {
        let key = format!("key-{}", number / 10);
        replicas[number % 2]
            .api
            .post_keyed(INCREMENTS, &key, &body)
            .await
            .expect(202)
    });
    assert_eq!(join_all(sends).await, vec![json!({"accepted": 40}); 60]);
    for id in 40..48 {
        let other = replicas[0]
            .api
            .post_keyed(INCREMENTS, "key-0", &views([(id, 1)]))
            .await;
        other.problem(409, "idempotency_conflict");
    }
    join_all((0..20).map(|number| add(&replicas[number % 2], (0..48).map(|id| (id, 100))))).await;

    let expected = [[2006; 40].as_slice(), &[2000; 8]].concat();
    for replica in &replicas {
        until("the counts", async || {
            read(replica, "view", 0..48).await == expected
        })
        .await;
    }
    let mut listed = Vec::new();
    let mut cursor = Some(String::new());
    while let Some(after) = cursor {
        let path = format!("/v1/counter-types/post/items?limit=7&cursor={after}");
        let page = replicas[0].api.get(&path).await.expect(200);
        let ids = page["items"]
            .as_array()
            .unwrap()
            .iter()
            .map(|it| it["id"].as_str().unwrap());
        listed.extend(ids.map(|id| id.parse::<u64>().unwrap()));
        cursor = page["next_cursor"].as_str().map(str::to_owned);
    }
    assert_eq!(
        listed.into_iter().sorted().collect_vec(),
        (0..48).collect_vec()
    );
}

#[tokio::test]
async fn only_keys_past_the_replay_horizon_are_forgotten() {
    let setup = Setup::new().await;
    let mut service = setup.start(&[]).await;
    let db = &setup.deployment.db;
    for key in ["old", "recent"] {
        service
            .api
            .post_keyed(INCREMENTS, key, &views([(1, 1)]))
            .await
            .expect(202);
        db.execute(sql!(
            "UPDATE counter_keys SET created_at = created_at - 4 * 86400e6"
        ))
        .await
        .unwrap();
    }
    service.restart().await;
    let keys = async || {
        db.one::<u64>(sql!("SELECT COUNT(DISTINCT digest) FROM counter_keys"))
            .await
    };
    until("the old key to go", async || keys().await.unwrap() == 1).await;
    let again = service
        .api
        .post_keyed(INCREMENTS, "recent", &views([(1, 2)]))
        .await;
    again.problem(409, "idempotency_conflict");
}

#[tokio::test]
async fn an_import_sets_values_and_leaves_blank_cells_alone() {
    let setup = Setup::new().await;
    let service = setup.start(&[]).await;
    add(&service, [(1, 50), (2, 50)]).await;
    let import = async |file: &'static str| {
        service
            .api
            .post_csv("/v1/counters/post/import?existing=replace", file)
            .await
    };
    for file in [
        "item_id,view,comment\n1,7,-1\n2,,3\n3,0,0\n",
        "\u{feff}Counts, all time\r\n\r\nComment; Item ID ;VIEW\r\n-1;1;\"7\"\r\n3;2\r\n;;\r\n0;3;0",
    ] {
        assert_eq!(import(file).await.expect(200)["imported"], 3);
        fanfare_testkit::until("every imported value", async || {
            read(&service, "view", 1..=3).await == [7, 50, 0]
                && read(&service, "comment", 1..=3).await == [-1, 3, 0]
        })
        .await;
    }
    for (file, code, cause) in [
        ("item_id,like\n1,1\n", "invalid", "like graph"),
        ("item_id,views\n1,1\n", "unknown_field", "views"),
        ("item_id\n1\n", "invalid", "a column for each field"),
        ("item_id,view,View\n1,1,2\n", "invalid", "could each be"),
        ("item_id,view\n1,1\n2,1.5\n", "invalid", "line 3"),
    ] {
        let problem = import(file).await.problem(422, code);
        assert!(
            problem["detail"].as_str().unwrap().contains(cause),
            "{problem}"
        );
    }
}

#[tokio::test]
async fn the_tables_must_exist_and_their_number_is_fixed() {
    let deployment = Deployment::new().await;
    let mut early = fanfare_testkit::Process::spawn(deployment.command("counter-service"));
    assert!(!early.exited().await.success());
    assert!(
        early.log().contains("run `fanfare migrate`"),
        "{}",
        early.log()
    );

    let Setup { deployment, .. } = Setup::install(deployment, "counters").await;
    assert!(
        deployment
            .cli(&["migrate", "--parts", "counters"])
            .await
            .contains("already")
    );
    let resized = deployment
        .try_cli(&["migrate", "--parts", "counters", "--item-shards", "8"])
        .await;
    assert!(String::from_utf8_lossy(&resized.stderr).contains("installed with 4 shards"));
}
