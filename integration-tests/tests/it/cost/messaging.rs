//! What the routes of dm-api cost.

use fanfare_testkit::{Deployment, Servers};
use futures::{StreamExt, stream};
use itertools::Itertools;
use serde_json::json;

use super::{LARGE, Rows, SMALL, TRIES, too_costly, unmeasured};
use crate::accounts::line;
use crate::messaging::{Device, World, broadcast, id, message, users};

/// The other side of the one long conversation.
const FRIEND: u64 = 5;

/// A user whose id is their size, with that much of everything.
struct Account {
    received: Vec<String>,
    sent: Vec<String>,
    broadcast: String,
    cursor: String,
}

impl Account {
    async fn of_size(world: &World, user: u64) -> Self {
        let peers = 10_000..10_000 + user;
        let history = peers
            .clone()
            .map(|peer| line(peer, user, "old", 5))
            .join("\n");
        world.import("", history).await.expect(200);
        for (route, header, rows) in [
            (
                "blocks",
                "user_id,blocked_id",
                peers
                    .clone()
                    .map(|peer| format!("{user},1{peer}"))
                    .join("\n"),
            ),
            (
                "follows",
                "followee_id,follower_id",
                peers
                    .clone()
                    .map(|peer| format!("{user},{peer}\n2{peer},{user}"))
                    .join("\n"),
            ),
            (
                "opt-outs",
                "user_id,category",
                (0..user / 2)
                    .map(|number| format!("{user},topic_{number}"))
                    .join("\n"),
            ),
        ] {
            world
                .api
                .post_csv(&format!("/v1/{route}/import"), format!("{header}\n{rows}"))
                .await
                .expect(200);
        }
        for peer in peers.take(user as usize / 10) {
            world.set(user, peer, json!({"pinned": true})).await;
        }
        let send = async |_| id(&world.deliver(&broadcast(users([user]), "news")).await);
        let mut broadcasts: Vec<_> = stream::iter(0..user / 10)
            .map(send)
            .buffered(16)
            .collect()
            .await;
        let mut received = Vec::new();
        for _ in 0..2 * TRIES {
            received.push(world.chat(FRIEND, user, "early").await);
        }
        stream::iter(0..user)
            .for_each_concurrent(16, async |_| drop(world.chat(FRIEND, user, "unread").await))
            .await;
        let mut sent = Vec::new();
        for _ in 0..TRIES {
            sent.push(world.chat(user, FRIEND, "own").await);
        }
        world.unread(user).await;
        Self {
            received,
            sent,
            broadcast: broadcasts.remove(0),
            cursor: Device::synced(user, &world.api).await.cursor,
        }
    }
}

#[tokio::test]
async fn g3_g5_no_route_of_dm_api_costs_more_for_a_user_with_ten_times_as_much() {
    use Rows::*;
    let mysql = Servers::start(&["mysql"]);
    let mut world = World::of(Deployment::on(&mysql, Servers::shared()).await).await;
    let accounts = [
        Account::of_size(&world, SMALL).await,
        Account::of_size(&world, LARGE).await,
    ];
    tokio::join!(world.planner.stop(), world.writer.stop());

    let chat =
        format!("POST /v1/messages {}", message(FRIEND, 424_242, "hi")).replace("424242", "USER");
    let routes = [
        ("GET /v1/users/USER/sync?limit=5", Steady),
        ("GET /v1/users/USER/sync?cursor=CURSOR", Steady),
        ("GET /v1/users/USER/unread", Steady),
        ("GET /v1/users/USER/conversations?limit=5", Steady),
        (
            "GET /v1/users/USER/conversations?limit=5&pinned=true",
            InProportion,
        ),
        (
            "GET /v1/users/USER/conversations?limit=5&pinned=false",
            Steady,
        ),
        ("GET /v1/users/USER/conversations/5", Steady),
        (
            "GET /v1/users/USER/conversations/5/messages?limit=5",
            Steady,
        ),
        (
            r#"POST /v1/users/USER/conversations/5/read {"message_id":"RECEIVED","receipt":true}"#,
            Steady,
        ),
        (
            r#"PATCH /v1/users/USER/conversations/PEER {"muted":true}"#,
            Steady,
        ),
        (
            r#"PATCH /v1/users/USER/conversations/PEER {"pinned":true}"#,
            InProportion,
        ),
        ("DELETE /v1/users/USER/conversations/PEER", Steady),
        ("GET /v1/users/USER/messages/RECEIVED", Steady),
        ("POST /v1/users/USER/messages/BROADCAST/click", Steady),
        (
            r#"PATCH /v1/users/USER/messages/SENT {"parts":[{"type":"text","text":"edited"}]}"#,
            Steady,
        ),
        (
            r#"PUT /v1/users/USER/messages/RECEIVED/reaction {"reaction":"👍"}"#,
            Steady,
        ),
        ("DELETE /v1/users/USER/messages/RECEIVED/reaction", Steady),
        (
            r#"POST /v1/users/USER/reports {"message_id":"RECEIVED","reason":"spam"}"#,
            Steady,
        ),
        ("POST /v1/users/USER/conversations/5/typing", Steady),
        ("GET /v1/users/USER/groups", Steady),
        ("POST /v1/users/USER/sign-out", Steady),
        ("POST /v1/users/USER/messages/SENT/recall", Steady),
        ("DELETE /v1/users/USER/messages/RECEIVED", Steady),
        (&chat, Steady),
        ("GET /v1/users/USER/deliveries?limit=5", InProportion),
        ("GET /v1/broadcasts/BROADCAST/recipients/USER", Steady),
        ("GET /v1/users/USER/blocks?limit=5", Steady),
        ("PUT /v1/users/USER/blocks/PEER", InProportion),
        ("GET /v1/users/USER/blocks/PEER", Steady),
        ("DELETE /v1/users/USER/blocks/PEER", InProportion),
        ("GET /v1/users/USER/followers?limit=5", Steady),
        ("GET /v1/users/USER/following?limit=5", Steady),
        ("GET /v1/users/USER/followers/PEER", Steady),
        ("DELETE /v1/users/USER/followers/PEER", Steady),
        ("PUT /v1/users/USER/followers/PEER", Steady),
        ("GET /v1/users/USER/opt-outs", InProportion),
        ("PUT /v1/users/USER/opt-outs/newPEER", InProportion),
        ("DELETE /v1/users/USER/opt-outs/newPEER", InProportion),
        ("GET /v1/users/USER/preferences", Steady),
        (
            r#"PUT /v1/users/USER/preferences {"messages_from":"followed"}"#,
            InProportion,
        ),
        ("GET /v1/users/USER/state", Steady),
        ("GET /v1/users/USER/export", InProportion),
        (r#"PUT /v1/users/USER/state {"state":"suspended"}"#, Steady),
    ];
    let fill = |template: &str, user: u64, attempt: u64| {
        let Account {
            received,
            sent,
            broadcast,
            cursor,
        } = &accounts[usize::from(user == LARGE)];
        let peer = 10_000 + user - 1 - attempt;
        (template
            .replace("USER", &user.to_string())
            .replace("PEER", &peer.to_string()))
        .replace("RECEIVED", &received[attempt as usize])
        .replace("SENT", &sent[attempt as usize])
        .replace("BROADCAST", broadcast)
        .replace("CURSOR", cursor)
    };
    assert_eq!(
        too_costly(&world.deployment, &world.api, &routes, fill).await,
        [""; 0]
    );
    // An erasure goes on in the background, and `make bench` counts its statements. A stream is a sync that never ends.
    assert_eq!(
        unmeasured(&world.api, "/users/", &routes).await,
        ["DELETE /v1/users/{id}", "GET /v1/users/{id}/stream"]
            .map(str::to_owned)
            .into()
    );
}
