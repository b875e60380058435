//! What a route costs MySQL follows its reply, and not how much the user has.

use std::collections::BTreeSet;

use fanfare_db::Executor;
use fanfare_testkit::{Client, Deployment, Reply, Servers};
use futures::{StreamExt, stream};
use itertools::{Itertools, iproduct};
use serde_json::{Value, json};

use crate::accounts::line;
use crate::counters::Setup;
use crate::likes::Graph;
use crate::messaging::{Device, World, broadcast, id, message, users};

/// The counts include the services' own polling, so the larger user is judged by one of their best tries.
const TRIES: u64 = 9;
const SMALL: u64 = 100;
const LARGE: u64 = 10 * SMALL;
/// The other side of the one long conversation.
const FRIEND: u64 = 5;

#[derive(Debug, Clone, Copy)]
struct Cost {
    statements: u64,
    rows_read: u64,
}

#[derive(Clone, Copy, PartialEq)]
enum Rows {
    Steady,
    /// The reply has all of them, or a limit bounds them: that on blocks, opt-outs or pins, or the
    /// broadcasts that a page of deliveries examines.
    InProportion,
}

impl Cost {
    async fn so_far(deployment: &Deployment) -> Self {
        let status = "SHOW GLOBAL STATUS WHERE variable_name = 'Questions' OR variable_name LIKE 'Handler_read%'";
        let counters: Vec<(String, u64)> =
            deployment.db.all(Deployment::raw(status)).await.unwrap();
        let sum = |prefix| {
            counters
                .iter()
                .filter(|(name, _)| name.starts_with(prefix))
                .map(|(_, count)| count)
                .sum()
        };
        Self {
            statements: sum("Questions"),
            rows_read: sum("Handler"),
        }
    }

    async fn of(deployment: &Deployment, api: &Client, request: &str) -> Self {
        let mut words = request.splitn(3, ' ');
        let request = api.request(words.next().unwrap(), words.next().unwrap());
        let request = words.fold(request, |request, body| {
            request.json(&body.parse::<Value>().unwrap())
        });
        let earlier = Self::so_far(deployment).await;
        let before = Self::so_far(deployment).await;
        let reply = Reply::to(request).await;
        let after = Self::so_far(deployment).await;
        assert!(reply.status < 300, "{reply:?}");
        // Asking for the counts reads rows too.
        after.since(before).since(before.since(earlier))
    }

    fn since(self, earlier: Self) -> Self {
        Self {
            statements: self.statements.saturating_sub(earlier.statements),
            rows_read: self.rows_read.saturating_sub(earlier.rows_read),
        }
    }

    /// The count of each kind that has this many below it.
    fn ranked(costs: &[Self], rank: usize) -> Self {
        let ranked = |count: fn(&Self) -> u64| costs.iter().map(count).sorted().nth(rank).unwrap();
        Self {
            statements: ranked(|cost| cost.statements),
            rows_read: ranked(|cost| cost.rows_read),
        }
    }

    fn is_in_line_with(self, small: Self, rows: Rows) -> bool {
        let (times, more_statements) = match rows {
            Rows::Steady => (1, 8),
            Rows::InProportion => (11, 8 + 4 * small.statements),
        };
        self.statements <= small.statements + more_statements
            && self.rows_read <= times * small.rows_read + 50
    }
}

/// Says which routes cost the larger user too much. `fill` makes a request of a template, for a size and a try.
async fn too_costly(
    deployment: &Deployment,
    api: &Client,
    routes: &[(&str, Rows)],
    fill: impl Fn(&str, u64, u64) -> String,
) -> Vec<String> {
    let mut found = Vec::new();
    for &(template, rows) in routes {
        let cost =
            async |size, attempt| Cost::of(deployment, api, &fill(template, size, attempt)).await;
        let mut small = Vec::new();
        for attempt in 0..TRIES {
            small.push(cost(SMALL, attempt).await);
        }
        let small = Cost::ranked(&small, small.len() / 2);
        let mut large = Vec::new();
        for attempt in 0..TRIES {
            large.push(cost(LARGE, attempt).await);
        }
        let large = Cost::ranked(&large, 1);
        if !large.is_in_line_with(small, rows) {
            found.push(format!("{template}: {small:?} became {large:?}"));
        }
    }
    found
}

/// The routes of the service's document that have this text in their path, and that no template stands for.
async fn unmeasured(api: &Client, text: &str, routes: &[(&str, Rows)]) -> BTreeSet<String> {
    let document = api.get("/openapi.json").await.expect(200);
    let paths = document["paths"]
        .as_object()
        .unwrap()
        .iter()
        .filter(|(path, _)| path.contains(text));
    let all = paths.flat_map(|(path, methods)| {
        methods
            .as_object()
            .unwrap()
            .keys()
            .map(move |method| format!("{} {path}", method.to_uppercase()))
    });
    let stands_for = |template: &str, route: &str| {
        let template = template.split([' ', '?']).take(2).join(" ");
        let segments = template.split('/').zip_longest(route.split('/'));
        segments.map(itertools::EitherOrBoth::both).all(|pair| {
            pair.is_some_and(|(ours, theirs)| ours == theirs || theirs.starts_with('{'))
        })
    };
    all.filter(|route| {
        !routes
            .iter()
            .any(|(template, _)| stands_for(template, route))
    })
    .collect()
}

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

#[tokio::test]
async fn no_route_of_likes_costs_more_for_a_user_or_an_item_with_ten_times_as_many() {
    use Rows::*;
    let mysql = Servers::start(&["mysql"]);
    let graph = Graph::on(
        Setup::install(
            Deployment::on(&mysql, Servers::shared()).await,
            "counters,likes",
        )
        .await,
    )
    .await;
    // Each try has a user and an item of its own, so that no cache knows them.
    for (size, attempt) in iproduct!([SMALL, LARGE], 0..TRIES) {
        let others = 10_000..10_000 + size;
        graph
            .import(others.flat_map(|other| [(size + attempt, other), (other, size + attempt)]))
            .await;
    }
    for attempt in 0..TRIES {
        graph.await_likes(LARGE + attempt, LARGE as usize).await;
    }
    // Of the items that those users like, the small owner has the first tenth and the large one the rest.
    let owner_of = |number: u64| if number < SMALL { SMALL } else { LARGE };
    let owners = (0..LARGE).map(|number| format!("{},{}", 10_000 + number, owner_of(number)));
    let file = format!("item_id,owner_id\n{}", owners.format("\n"));
    let api = &graph.service.api;
    api.post_csv("/v1/items/post/import", file)
        .await
        .expect(200);
    graph.await_idle().await;

    let routes = [
        // The first look at a user reads up to 1,000 of their likes into the cache.
        (
            "GET /v1/users/ONE/likes/post/status?ids=10001,10002,3",
            InProportion,
        ),
        ("GET /v1/users/ONE/likes/post?limit=5", Steady),
        ("GET /v1/likes/post/ONE/users?limit=5", Steady),
        ("GET /v1/engagement/post?ids=ONE&viewer=ONE", Steady),
        ("GET /v1/users/ONE/likes", InProportion),
        ("PUT /v1/likes/post/ONE/users/ONE", Steady),
        ("DELETE /v1/likes/post/ONE/users/ONE", Steady),
        (
            r#"POST /v1/likes/post/among {"ids":[ONE],"user_ids":[10001,10002,3]}"#,
            Steady,
        ),
        ("GET /v1/users/OWNER/received", Steady),
        ("GET /v1/users/OWNER/items?limit=5", Steady),
        ("GET /v1/users/OWNER/activity?limit=5", Steady),
        ("GET /v1/users/OWNER/activity/unread", Steady),
        ("POST /v1/users/OWNER/activity/read", Steady),
        (r#"PUT /v1/items/post/ONE {"owner_id":OWNER}"#, Steady),
    ];
    let fill = |template: &str, size: u64, attempt: u64| {
        template
            .replace("ONE", &(size + attempt).to_string())
            .replace("OWNER", &size.to_string())
    };
    assert_eq!(
        too_costly(&graph.setup.deployment, api, &routes, fill).await,
        [""; 0]
    );
    assert_eq!(
        unmeasured(api, "/users", &routes).await,
        ["DELETE /v1/users/{user}/likes".to_owned()].into()
    );
    // A deletion goes on in the background, and an import follows its file.
    assert_eq!(
        unmeasured(api, "/items/", &routes).await,
        [
            "DELETE /v1/items/{type}/{id}",
            "POST /v1/items/{type}/import"
        ]
        .map(str::to_owned)
        .into()
    );
}
