//! Reports of abuse.

use super::*;
use crate::accounts::tables_with;

#[tokio::test]
async fn a_report_keeps_21_messages_until_it_has_long_been_resolved_or_a_user_is_erased() {
    let mut deployment = Deployment::new().await;
    deployment.set("FANFARE_HOUSEKEEPING_INTERVAL", "200ms");
    let (world, _) = World::in_two_databases(deployment).await;
    let group = world.group(&[7, 8, 57]).await;
    let mut sent = Vec::new();
    for number in 0..30 {
        sent.push(
            world
                .chat([8, 57][number % 2], group, &number.to_string())
                .await,
        );
    }
    let first = id(&world.report(7, &sent[25]).await.expect(201));
    let report = world
        .api
        .get(&format!("/v1/reports/{first}"))
        .await
        .expect(200);
    let kept = report["messages"].as_array().unwrap().iter().map(text_of);
    assert!(kept.eq((5..=25).map(|number| number.to_string())));
    assert_eq!(
        [&report["state"], &report["reporter_id"], &report["user_id"]],
        ["open", "7", "57"]
    );
    world.report(57, &sent[25]).await.problem(422, "invalid");
    world.report(9, &sent[25]).await.problem(404, "not_found");
    world
        .report(7, &id(&world.messages(7, group).await[0]))
        .await
        .problem(422, "invalid");

    let second = id(&world.report(7, &sent[0]).await.expect(201));
    let third = id(&world
        .report(8, &world.chat(57, 8, "EVIDENCE").await)
        .await
        .expect(201));
    let listed = async |query: &str| {
        world
            .all_of(&format!("/v1/reports?limit=1&{query}"))
            .await
            .iter()
            .map(id)
            .collect_vec()
    };
    assert_eq!(listed("user_id=57").await, [&*third, &first]);
    world
        .deployment
        .cli(&["reports", "resolve", &first, "Warned"])
        .await;
    let resolve = async |resolution: &str| {
        world
            .api
            .send(
                "PATCH",
                &format!("/v1/reports/{first}"),
                &json!({"resolution": resolution}),
            )
            .await
    };
    assert_eq!(resolve("Warned").await.expect(200)["state"], "resolved");
    resolve("Nothing").await.problem(409, "wrong_state");
    assert_eq!(listed("state=open").await, [&*third, &second]);
    assert!(
        world
            .deployment
            .cli(&["reports", "list", "--state", "resolved"])
            .await
            .contains("7 reports 57: spam")
    );
    assert!(
        world
            .deployment
            .cli(&["reports", "show", &third])
            .await
            .contains("57: EVIDENCE")
    );

    world
        .execute("UPDATE reports SET created_at = 1, resolved_at = 1 + 0 * resolved_at")
        .await;
    until("the resolved one to go", async || {
        listed("").await == [&*third, &second]
    })
    .await;

    // The erasure passes the reports, and then waits to take this message from its recipient.
    let late = world.chat(57, 8, "LATE EVIDENCE").await;
    let lock = world
        .hold("SELECT 1 FROM chat_messages WHERE user_id = 8 AND peer_id = 57 FOR UPDATE")
        .await;
    let report_meanwhile = async {
        until("the erasure to pass the reports", async || {
            listed("user_id=57").await.is_empty()
        })
        .await;
        world.report(8, &late).await.expect(201);
        drop(lock);
    };
    tokio::join!(world.erase(57, "sent=true"), report_meanwhile);
    assert_eq!(tables_with(&world.deployment.db, "EVIDENCE").await, [""; 0]);
    world.erase(7, "").await;
    assert!(listed("").await.is_empty());
}
