//! Audiences that are filtered by a list's columns, and the forecast of skips.

use super::*;

impl World {
    async fn forecast(&self, audience: &Value) -> Value {
        self.api
            .post(
                "/v1/audiences/count",
                &json!({"audience": audience, "sender_id": 1, "category": "offers"}),
            )
            .await
            .expect(200)
    }

    async fn opt_out(&self, users: impl Iterator<Item = u64>) {
        let rows = users.map(|user| format!("{user},offers")).join("\n");
        self.api
            .post_csv("/v1/opt-outs/import", format!("user_id,category\n{rows}"))
            .await
            .expect(200);
    }
}

#[tokio::test]
async fn k3_the_forecast_equals_the_report() {
    let (world, _far) = World::in_two_databases(Deployment::new().await).await;
    world
        .cap("offers", json!({"messages": 1, "per": "1d"}))
        .await;
    world
        .deliver(&in_category(
            broadcast(users((100..2100).step_by(3)), "earlier"),
            "offers",
        ))
        .await;
    world.opt_out((100..2100).step_by(7)).await;
    for user in (100..2100).step_by(99) {
        world.block(user, 1).await;
    }
    for user in (100..2100).step_by(198) {
        world.set_state(user, "closed").await.expect(200);
    }

    let audience = world.list(100..2100).await;
    let mut forecast = world.forecast(&audience).await;
    assert_eq!(
        json!([forecast["count"], forecast["estimated"]]),
        json!([2000, false])
    );
    assert!(
        forecast["skipped"]
            .as_object()
            .unwrap()
            .values()
            .all(|count| count != 0),
        "{forecast}"
    );
    let printed = world
        .deployment
        .cli(&[
            "count",
            "--audience",
            &audience.to_string(),
            "--sender",
            "1",
            "--category",
            "offers",
        ])
        .await;
    assert!(
        printed.starts_with("2000\n") && printed.contains("closed: 11"),
        "{printed}"
    );
    let report = world
        .deliver(&in_category(broadcast(audience.clone(), "offer"), "offers"))
        .await;
    assert_eq!(
        with(forecast["skipped"].take(), json!({"stopped": 0})),
        report["progress"]["skipped"]
    );
    assert_eq!(
        world
            .api
            .post("/v1/audiences/count", &json!({"audience": audience}))
            .await
            .expect(200),
        json!({"count": 2000})
    );
}

#[tokio::test]
async fn above_a_hundred_thousand_it_is_an_estimate_within_a_point() {
    let world = World::start().await;
    world.opt_out(0..30_000).await;
    let exact = world.forecast(&world.list(0..100_000).await).await;
    assert_eq!(
        json!([exact["estimated"], exact["skipped"]["opted_out"]]),
        json!([false, 30_000])
    );
    let estimate = world.forecast(&world.list(0..300_000).await).await;
    assert_eq!(
        json!([estimate["count"], estimate["estimated"]]),
        json!([300_000, true])
    );
    assert!(
        estimate["skipped"]["opted_out"]
            .as_u64()
            .unwrap()
            .abs_diff(30_000)
            < 3000,
        "{estimate}"
    );
}

#[tokio::test]
async fn a_filter_takes_the_members_whose_columns_have_those_values() {
    let (world, _far) = World::in_two_databases(Deployment::new().await).await;
    let file = "user_id,Country,Plan\n7,DE,pro\n57,at,PRO\n8,DE,free\n9,FR,pro\n10,,pro\n11,Österreich,\n12,,\n";
    let list = world.keep("Country,Plan", file).await;
    let filter = |conditions: Value| json!({"filter": {"list": list["id"], "where": conditions}});
    for (conditions, count) in [
        (json!({"country": ["de"]}), 2),
        (json!({"Country": ["", "ÖSTERREICH"]}), 3),
        (json!({"country": [""], "plan": [""]}), 1),
        (json!({"plan": ["gold"]}), 0),
    ] {
        assert_eq!(
            world.count(&filter(conditions.clone())).await,
            count,
            "{conditions}"
        );
    }
    let audience = filter(json!({"country": ["DE", "AT"], "plan": ["pro"]}));
    assert_eq!(
        world
            .count(&json!({"difference": [{"list": list["id"]}, audience]}))
            .await,
        5
    );
    let later = world
        .post(&with(
            broadcast(audience.clone(), "hi"),
            json!({"send_at": crate::messaging::from_now(3600)}),
        ))
        .await;
    world
        .api
        .call("DELETE", &format!("/v1/lists/{}", id(&list)))
        .await
        .problem(409, "list_in_use");
    world.patch(&later, json!({"send_at": null})).await;
    assert_eq!(
        world.reaches(&later, "completed").await["audience"],
        audience
    );
    assert_eq!(
        world.recipients(&later, "").await,
        ["7,delivered,false,false", "57,delivered,false,false"]
    );

    for (conditions, cause) in [
        (json!({"city": ["Wien"]}), "it keeps country, plan"),
        (json!({}), "at least one"),
        (json!({"plan": []}), "at least one"),
    ] {
        crate::files::assert_refused(
            &world
                .api
                .post("/v1/broadcasts", &broadcast(filter(conditions), "hi"))
                .await,
            &[cause],
        );
    }
    let saved = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&saved, file).unwrap();
    assert_eq!(
        world
            .deployment
            .cli(&[
                "count",
                "--list",
                saved.path().to_str().unwrap(),
                "--filter",
                "Country=de,at",
                "--filter",
                "plan=pro"
            ])
            .await,
        "2\n"
    );
}

#[tokio::test]
async fn c12_a_preview_shows_the_columns_that_an_upload_then_reads() {
    let world = World::start().await;
    for (file, headings, ids) in [
        (
            "Spring,\nuser_id;name\n7;Ann, Bo\n8;Cy\n",
            json!(["user_id", "name"]),
            json!(1),
        ),
        (
            "user_id,2024,,Address 1,Address 2\n7,a,b,c,d\n8,a,b,c,d\n",
            json!(["user_id", "2024", null, "Address 1", "Address 2"]),
            json!(1),
        ),
        (
            "Customer,2024,Name\n7,5,Ann\n8,6,Bo\n",
            json!(["Customer", "2024", "Name"]),
            Value::Null,
        ),
        ("7,Ann\n8,Bo\n", json!([null, null]), Value::Null),
    ] {
        let preview = world
            .api
            .post_csv("/v1/lists/preview", file)
            .await
            .expect(200);
        let columns = preview["columns"].as_array().unwrap();
        assert_eq!(
            (
                Value::from_iter(columns.iter().map(|column| column["heading"].clone())),
                &preview["id_column"]
            ),
            (headings, &ids),
            "{file}"
        );
        assert_eq!(columns[0]["examples"], json!(["7", "8"]));
        let places = columns[1..]
            .iter()
            .map(|column| (column["field"].as_str().unwrap(), &column["number"]))
            .collect_vec();
        let query = format!(
            "{}&columns=user_id:{},{}",
            places.iter().map(|(field, _)| field).join(","),
            columns[0]["reference"].as_str().unwrap(),
            places
                .iter()
                .map(|(field, number)| format!("{field}:{number}"))
                .join(","),
        );
        assert_eq!(world.keep(&query, file).await["size"], 2, "{file}");
    }
}
