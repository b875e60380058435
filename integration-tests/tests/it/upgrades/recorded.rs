//! Tables that a release wrote, under today's binaries.

use fanfare_db::{Executor, sql};
use fanfare_model::Timestamp;
use fanfare_releases::{
    Erasure, Exchange, LikeLoad, LiveSend, ParkedSend, Recording, Services, Unfinished,
};
use fanfare_testkit::{Deployment, Process, eventually, until};
use futures::future::join_all;
use serde_json::{Value, json};

use crate::counters::{add, read};
use crate::messaging::World;

#[tokio::test]
async fn u1_replies_cursors_and_keys_hold_and_unfinished_work_finishes() {
    join_all(Recording::all().iter().map(open_and_go_on)).await;
}

async fn open_and_go_on(release: &Recording) {
    let mut deployment = Deployment::new().await;
    release.load_tables(&deployment);
    // The record of an erasure of likes goes after 90 days, and no setting changes that.
    let renew = sql!(
        "UPDATE like_erasures SET stepped_at = {now}",
        now = Timestamp::now()
    );
    deployment.db.execute(renew).await.unwrap();
    deployment.cli(&["migrate"]).await;
    // Tests share few cores, and a slow moment must not pass for an outage.
    deployment.set("FANFARE_REDIS_TIMEOUT", "5s");
    let services = Services::start(&mut deployment).await;
    let exchanges = release.exchanges();
    assert!(exchanges.len() > 50);
    for recorded in exchanges {
        let today = ask_again(&recorded, &services).await;
        assert!(
            recorded.is_kept_by(&today),
            "in {}, {recorded:#?}\nis now {today:#?}",
            release.commit()
        );
    }

    let unfinished = release.unfinished();
    if let Some(load) = &unfinished.like_load {
        finish_load(&services.counters, load).await;
    }
    go_on_counting(&deployment, &services).await;

    let world = World::of(deployment).await;
    finish_sends(&world, &unfinished).await;
    if let Some(send) = &unfinished.live_send {
        deliver_on_read(&world, send).await;
    }
    if let Some(send) = &unfinished.parked_send {
        deliver_parked(&world, send).await;
    }
    for erasure in &unfinished.erasures {
        finish_erasure(&world, erasure).await;
    }
}

/// Repeats a request only while the reply says that a server was too slow. Any other reply is judged.
async fn ask_again(recorded: &Exchange, services: &Services) -> Exchange {
    eventually(&format!("an answer to {}", recorded.path), async || {
        let today = recorded.with(services).await;
        let lacks_counts = today.reply["items"][0].get("counts") == Some(&Value::Null);
        (today.status != 503 && !lacks_counts).then_some(today)
    })
    .await
}

async fn finish_load(counters: &Process, load: &LikeLoad) {
    let path = format!("/v1/counters/post/{}", load.item);
    until("the load to finish", async || {
        let reply = counters.api.insist(|api| api.request("GET", &path)).await;
        reply.expect(200)["counts"]["like"] == load.likes
    })
    .await;
}

async fn go_on_counting(deployment: &Deployment, services: &Services) {
    let Services {
        counters, likes, ..
    } = services;
    add(counters, [(1, 1)]).await;
    likes
        .api
        .call("PUT", "/v1/likes/post/1/users/11")
        .await
        .expect(200);
    until("the counts to go on", async || {
        read(counters, "view", [1]).await == [42] && read(counters, "like", [1]).await == [4]
    })
    .await;
    deployment.cli(&["likes", "check"]).await;
    // The page has a cache of its own, which can be behind the counter.
    until("the feed page to have the new like", async || {
        let path = "/v1/engagement/post?ids=1&viewer=7";
        let page = likes.api.insist(|api| api.request("GET", path)).await;
        let item = page.expect(200)["items"][0].take();
        assert_eq!(item["reaction"], "like", "{item}");
        item["reactions"] == json!({"like": 4})
    })
    .await;
    deployment
        .cli(&["likes", "pack", "--older-than", "0s"])
        .await;
    deployment.cli(&["likes", "check"]).await;
}

async fn finish_sends(world: &World, sends: &Unfinished) {
    world.patch(&sends.paused, json!({"rate": null})).await;
    world.act(&sends.paused, "resume").await;
    world
        .patch(&sends.scheduled, json!({"send_at": null}))
        .await;
    for id in [&sends.paused, &sends.scheduled] {
        world.reaches(id, "completed").await;
        assert_eq!(world.audit(id).await["exactly_once"], sends.audience);
    }
}

async fn deliver_on_read(world: &World, send: &LiveSend) {
    let text = world.get(&send.id).await["parts"][0]["text"].take();
    for user in [send.has_come, send.is_to_come] {
        until("one copy of the send on read", async || {
            let inbox = world.inbox(user).await;
            inbox.iter().filter(|&found| text == *found).count() == 1
        })
        .await;
    }
    assert_eq!(world.audit(&send.id).await["exactly_once"], 2);
}

async fn deliver_parked(world: &World, send: &ParkedSend) {
    let path = format!("/v1/users/{}/conversations/{}", send.recipient, send.sender);
    until("the parked send", async || {
        world.api.get(&path).await.status == 200
    })
    .await;
    assert_eq!(
        world.history(send.recipient, send.sender).await,
        [send.text.as_str()]
    );
}

async fn finish_erasure(world: &World, Erasure { id, user, peer }: &Erasure) {
    let get = async |path: String| {
        let reply = world.api.insist(|api| api.request("GET", &path)).await;
        reply.expect(200)
    };
    until("the erasure", async || {
        get(format!("/v1/erasures/{id}")).await["state"] == "completed"
    })
    .await;
    for list in ["conversations", "blocks", "followers"] {
        let page: Value = get(format!("/v1/users/{user}/{list}")).await;
        assert_eq!(page["items"], json!([]), "the {list} of {user}");
    }
    assert_eq!(
        get(format!("/v1/users/{peer}/followers")).await["items"],
        json!([])
    );
    assert_eq!(
        world.history(*peer, *user).await,
        [format!("from {peer} to {user}")]
    );
}
