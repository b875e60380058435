//! Every route of the three OpenAPI documents, called with a key of each single scope.
//!
//! A new route is covered without a change here. If it takes `write`, the call has to succeed, or
//! its reply would prove nothing. When it does not, teach `Stored` the value that it lacks.

use fanfare_testkit::{API_KEY, Client, Deployment, Process, Reply, repository};
use itertools::Itertools;
use serde_json::{Map, Value, json};

use crate::messaging::{World, broadcast, id, message, users, with};

/// In every text that is stored, and in none that the key with only `write` sends.
const PRIVATE: &str = "PRIVATE";

fn document(service: &str) -> Value {
    let path = repository(&format!("schemas/openapi/{service}.json"));
    serde_json::from_slice(&std::fs::read(path).unwrap()).unwrap()
}

fn list(array: &Value) -> impl Iterator<Item = &Value> {
    array.as_array().into_iter().flatten()
}

fn names(array: &Value) -> impl Iterator<Item = &str> {
    list(array).map(|name| name.as_str().unwrap())
}

fn scopes() -> Vec<String> {
    let document = document("dm-api");
    let scopes = names(&document["components"]["schemas"]["Scope"]["examples"]);
    scopes.map(str::to_owned).collect()
}

fn key_with_only(scope: &str) -> String {
    format!("a-key-with-only-{scope}")
}

struct Route<'a> {
    api: &'a Client,
    method: String,
    path: &'a str,
    operation: &'a Value,
    document: &'a Value,
}

impl Route<'_> {
    fn admits(&self, scope: &str) -> bool {
        let security = &self.operation["security"];
        assert!(list(security).next().is_some(), "{self} states no scope");
        list(security).any(|choice| names(&choice["key"]).all(|needed| needed == scope))
    }

    /// `value` is given each parameter's name, and the segment before it.
    fn path_with(&self, value: impl Fn(&str, &str) -> String) -> String {
        let segments = self.path.split('/').tuple_windows();
        let filled = segments.map(|(before, segment)| match segment.strip_prefix('{') {
            Some(name) => format!("/{}", value(name.trim_end_matches('}'), before)),
            None => format!("/{segment}"),
        });
        filled.collect()
    }

    /// The code with which the key is turned away, if it is. The reply of one that gets in is not
    /// read, since it may be a stream.
    async fn refusal_of(&self, key: &str) -> Option<Value> {
        let path = self.path_with(|_, _| "1".to_owned());
        let request = self.api.with_key(key).request(&self.method, &path);
        let reply = request.send().await.unwrap();
        assert!(!reply.status().is_server_error(), "{self}: {reply:?}");
        if !matches!(reply.status().as_u16(), 401 | 403) {
            return None;
        }
        Some(reply.json::<Value>().await.unwrap()["code"].take())
    }

    fn resolve<'a>(&'a self, schema: &'a Value) -> &'a Value {
        match schema["$ref"].as_str() {
            Some(target) => self.document.pointer(&target[1..]).unwrap(),
            None => schema,
        }
    }
}

impl std::fmt::Display for Route<'_> {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(formatter, "{} {}", self.method, self.path)
    }
}

/// Two users with private text of every kind, made afresh for each call.
struct Stored {
    user: u64,
    peer: u64,
    /// One that the user sent.
    message: String,
    received: String,
    triggered_send: String,
    group: String,
}

impl Stored {
    async fn new(world: &World, user: u64) -> Self {
        let peer = user + 1;
        let send = async |sender, recipient| {
            let more = json!({"attachment": PRIVATE, "biz_code": PRIVATE, "client_ref": PRIVATE});
            let body = with(message(sender, recipient, PRIVATE), more);
            id(&world.api.post("/v1/messages", &body).await.expect(201))
        };
        let message = send(user, peer).await;
        let received = send(peer, user).await;
        let parts = json!([{"type": "text", "text": PRIVATE}]);
        let triggered = json!({"sender_id": user, "delivery": "triggered", "parts": parts});
        let triggered_send = world.post(&triggered).await;
        let group = json!({"owner_id": user, "name": PRIVATE, "data": {"topic": PRIVATE}});
        Self {
            group: id(&world.api.post("/v1/groups", &group).await.expect(201)),
            user,
            peer,
            message,
            received,
            triggered_send,
        }
    }

    fn parameter(&self, name: &str, before: &str) -> String {
        match (name, before) {
            ("id", "users") | ("user", _) => self.user.to_string(),
            ("peer" | "sender" | "follower", _) => self.peer.to_string(),
            ("message", _) => self.message.clone(),
            ("id", "broadcasts") => self.triggered_send.clone(),
            ("id", "groups") => self.group.clone(),
            ("category", _) => "offers".to_owned(),
            ("type", _) => "post".to_owned(),
            _ => "1".to_owned(),
        }
    }

    /// The least that the schema takes, for a field of this name.
    fn field(&self, route: &Route, name: &str, schema: &Value) -> Value {
        let schema = route.resolve(schema);
        match name {
            "message_id" => self.received.clone().into(),
            "reason" => "spam".into(),
            "messages_from" => "followed".into(),
            "sender_id" | "owner_id" => self.user.into(),
            "recipient_id" => self.peer.into(),
            "parts" => json!([{"type": "text", "text": "harmless"}]),
            "field" => "view".into(),
            "reaction" => "like".into(),
            _ if schema["type"] == "array" => json!([self.field(route, "", &schema["items"])]),
            _ if schema["type"] == "object" => {
                let fields = names(&schema["required"]).map(|name| {
                    (
                        name.to_owned(),
                        self.field(route, name, &schema["properties"][name]),
                    )
                });
                Map::from_iter(fields).into()
            }
            _ => 1.into(),
        }
    }

    async fn call(&self, route: &Route<'_>, key: &str) -> Reply {
        let path = route.path_with(|name, before| self.parameter(name, before));
        let mut request = route.api.with_key(key).request(&route.method, &path);
        let schema = &route.operation["requestBody"]["content"]["application/json"]["schema"];
        if !schema.is_null() {
            request = request.json(&self.field(route, "", schema));
        }
        Reply::to(request).await
    }
}

async fn start() -> (World, [Process; 2]) {
    let mut deployment = Deployment::new().await;
    let scopes = scopes();
    let keys = scopes
        .iter()
        .map(|scope| format!("{}:{scope}", key_with_only(scope)));
    let keys = format!("{API_KEY}:{} {}", scopes.join(","), keys.format(" "));
    deployment.set("FANFARE_API_KEYS", keys);
    deployment.cli(&["migrate", "--item-shards", "1"]).await;
    let counters = deployment.start("counter-service", &[]).await;
    let likes = deployment.start("like-graph-service", &[]).await;
    (World::of(deployment).await, [counters, likes])
}

#[tokio::test]
async fn s2_only_the_stated_scopes_get_in_and_write_alone_reads_no_text() {
    let (world, [counters, likes]) = start().await;
    let services = [
        (&world.api, document("dm-api")),
        (&counters.api, document("counter-service")),
        (&likes.api, document("like-graph-service")),
    ];
    let mut routes = Vec::new();
    for (api, document) in &services {
        for (path, methods) in document["paths"].as_object().unwrap() {
            for (method, operation) in methods.as_object().unwrap() {
                let method = method.to_uppercase();
                routes.push(Route {
                    api,
                    method,
                    path,
                    operation,
                    document,
                });
            }
        }
    }
    assert!(routes.len() > 70);
    // An erasure closes the account, which other routes would then refuse.
    routes.sort_by_key(|route| route.path == "/v1/users/{id}");

    let writing = routes
        .iter()
        .filter(|route| route.admits("write"))
        .collect_vec();
    let inboxes = (100..).step_by(2).take(writing.len());
    world
        .deliver(&broadcast(users(inboxes.clone()), PRIVATE))
        .await;
    for (route, user) in writing.into_iter().zip(inboxes) {
        let stored = Stored::new(&world, user).await;
        let reply = stored.call(route, &key_with_only("write")).await;
        assert!(
            reply.status < 300,
            "teach this test to call {route}: {reply:?}"
        );
        assert!(
            !format!("{reply:?}").contains(PRIVATE),
            "{route} shows stored text: {reply:?}"
        );
    }

    // These calls come last, since those that get in erase and stop things.
    let scopes = scopes();
    for route in &routes {
        assert_eq!(
            route.refusal_of("no-key-of-this-service").await,
            Some("unauthorized".into()),
            "{route}"
        );
        for scope in &scopes {
            let expected = (!route.admits(scope)).then(|| "forbidden".into());
            assert_eq!(
                route.refusal_of(&key_with_only(scope)).await,
                expected,
                "{route} with {scope}"
            );
        }
    }
}

#[tokio::test]
async fn a_patch_works_for_any_key_with_write_but_shows_the_message_only_with_read() {
    let mut deployment = Deployment::new().await;
    let keys = format!("{API_KEY}:read,write {}:write", key_with_only("write"));
    deployment.set("FANFARE_API_KEYS", keys);
    let world = World::of(deployment).await;
    let writer = world.api.with_key(&key_with_only("write"));
    let sent = format!("/v1/users/7/messages/{}", world.chat(7, 8, "first").await);
    let edit = |text| json!({"parts": [{"type": "text", "text": text}]});

    let reply = writer.send("PATCH", &sent, &edit("second")).await;
    assert_eq!(reply.expect(204), Value::Null);
    assert_eq!(world.history(8, 7).await, ["second"]);
    let reply = world.api.send("PATCH", &sent, &edit("third")).await;
    assert_eq!(reply.expect(200)["parts"][0]["text"], "third");

    let conversation = "/v1/users/8/conversations/7";
    let blind = writer
        .send("PATCH", conversation, &json!({"muted": true}))
        .await
        .expect(200);
    assert_eq!(blind.get("last_message"), Some(&Value::Null));
    assert_eq!(blind["muted"], true);
    let whole = world
        .api
        .send("PATCH", conversation, &json!({}))
        .await
        .expect(200);
    assert_eq!(whole["last_message"]["parts"][0]["text"], "third");
}
