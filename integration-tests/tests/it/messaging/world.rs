//! A running deployment, and what tests do to it through its API and behind it.

use super::*;

/// A migrated deployment with one of each service.
pub struct World {
    pub deployment: Deployment,
    pub api: Client,
    pub dm: Process,
    pub planner: Process,
    pub writer: Process,
}

impl World {
    pub async fn start() -> Self {
        Self::of(Deployment::new().await).await
    }

    pub async fn of(mut deployment: Deployment) -> Self {
        deployment.cli(&["migrate", "--parts", "messaging"]).await;
        let start = |service| deployment.start(service, &[]);
        let (dm, planner, writer) = tokio::join!(
            start("dm-api"),
            start("broadcast-planner"),
            start("shard-writer")
        );
        deployment.set("FANFARE_DM_URL", &dm.api.url);
        Self {
            deployment,
            api: dm.api.clone(),
            dm,
            planner,
            writer,
        }
    }

    /// With shards 50 to 99 in a database of their own, which is given too.
    pub async fn in_two_databases(mut deployment: Deployment) -> (Self, Pool) {
        let name = format!("{}_far", deployment.name);
        let far = Deployment::create_database(Servers::shared(), &name).await;
        deployment.set(
            "FANFARE_MYSQL_SHARDS",
            format!("50-99={}", Servers::shared().mysql_url(&name)),
        );
        (Self::of(deployment).await, far)
    }

    /// With every shard in a second database, so that the control database can be cut off alone.
    pub async fn with_shards_apart_from_control() -> Self {
        let mut deployment = Deployment::new().await;
        let name = format!("{}_shards", deployment.name);
        Deployment::create_database(Servers::shared(), &name).await;
        deployment.set(
            "FANFARE_MYSQL_SHARDS",
            format!("0-99={}", Servers::shared().mysql_url(&name)),
        );
        Self::of(deployment).await
    }

    /// Posts a broadcast, and returns its id.
    pub async fn post(&self, body: &Value) -> String {
        id(&self.api.post("/v1/broadcasts", body).await.expect(202))
    }

    /// Posts a broadcast, and returns it once it has completed.
    pub async fn deliver(&self, body: &Value) -> Value {
        self.reaches(&self.post(body).await, "completed").await
    }

    /// Posts a send on read, and returns its id once it is live.
    pub async fn offer(&self, body: &Value) -> String {
        id(&self
            .reaches(&self.post(&on_read(body.clone())).await, "live")
            .await)
    }

    pub async fn brake(&self, paused: bool) {
        self.api
            .send("PUT", "/v1/sending", &json!({"paused": paused}))
            .await
            .expect(200);
    }

    pub async fn cap(&self, category: &str, cap: Value) {
        let reply = self
            .api
            .send(
                "PUT",
                &format!("/v1/categories/{category}"),
                &json!({"cap": cap}),
            )
            .await;
        assert_eq!(reply.expect(200), json!({"category": category, "cap": cap}));
    }

    /// Asserts that the audit passes, and returns it.
    pub async fn audit(&self, id: &str) -> Value {
        serde_json::from_str(&self.deployment.cli(&["audit", "--json", id]).await).unwrap()
    }

    pub async fn get(&self, id: &str) -> Value {
        adding_up(
            self.api
                .get(&format!("/v1/broadcasts/{id}"))
                .await
                .expect(200),
        )
    }

    pub async fn act(&self, id: &str, action: &str) -> Value {
        adding_up(
            self.api
                .call("POST", &format!("/v1/broadcasts/{id}/{action}"))
                .await
                .expect(200),
        )
    }

    pub async fn patch(&self, id: &str, patch: Value) -> Value {
        self.api
            .send("PATCH", &format!("/v1/broadcasts/{id}"), &patch)
            .await
            .expect(200)
    }

    /// Waits for the broadcast to satisfy `check`. Rides out 503s.
    pub async fn when(&self, id: &str, what: &str, check: impl Fn(&Value) -> bool) -> Value {
        eventually(what, async || {
            let reply = self.api.get(&format!("/v1/broadcasts/{id}")).await;
            (reply.status != 503)
                .then(|| adding_up(reply.expect(200)))
                .filter(&check)
        })
        .await
    }

    pub async fn reaches(&self, id: &str, state: &str) -> Value {
        let is_over = |it: &Value| {
            !it["finished_at"].is_null() && it["progress"]["pending"].as_u64() < Some(1)
        };
        let is_there =
            |it: &Value| is_over(it) || (it["state"] == state && it["finished_at"].is_null());
        let broadcast = self.when(id, state, is_there).await;
        assert_eq!(broadcast["state"], state, "{broadcast}");
        broadcast
    }

    pub async fn delivers_at_least(&self, id: &str, count: u64) -> u64 {
        delivered(
            &self
                .when(id, "deliveries", |it| delivered(it) >= count)
                .await,
        )
    }

    pub async fn status(&self, id: &str, user: u64) -> Value {
        self.api
            .get(&format!("/v1/broadcasts/{id}/recipients/{user}"))
            .await
            .expect(200)["status"]
            .take()
    }

    /// Uploads a list, and returns it as an audience.
    pub async fn list(&self, users: impl IntoIterator<Item = u64>) -> Value {
        let file: String = users.into_iter().map(|user| format!("{user}\n")).collect();
        json!({"list": self.api.post_csv("/v1/lists", file).await.expect(201)["id"]})
    }

    pub async fn chat(&self, sender: u64, recipient: u64, text: &str) -> String {
        id(&self
            .api
            .post("/v1/messages", &message(sender, recipient, text))
            .await
            .expect(201))
    }

    /// Every item of a list, a page at a time.
    pub async fn all_of(&self, path: &str) -> Vec<Value> {
        let (mut items, mut cursor) = (Vec::new(), Some(String::new()));
        while let Some(after) = cursor {
            let separator = if path.contains('?') { '&' } else { '?' };
            let mut page = self
                .api
                .get(&format!("{path}{separator}cursor={after}"))
                .await
                .expect(200);
            items.append(page["items"].as_array_mut().unwrap());
            cursor = page["next_cursor"].as_str().map(str::to_owned);
        }
        items
    }

    /// The texts of a conversation, newest first.
    pub async fn history(&self, user: u64, peer: u64) -> Vec<String> {
        texts(
            &self
                .all_of(&format!(
                    "/v1/users/{user}/conversations/{peer}/messages?limit=200"
                ))
                .await,
        )
    }

    pub async fn block(&self, user: u64, sender: u64) {
        self.api
            .call("PUT", &format!("/v1/users/{user}/blocks/{sender}"))
            .await
            .expect(204);
    }

    pub async fn unread(&self, user: u64) -> Value {
        self.api
            .get(&format!("/v1/users/{user}/unread"))
            .await
            .expect(200)["total"]
            .take()
    }

    /// Runs statements behind the API.
    pub async fn execute(&self, statements: impl std::fmt::Display) {
        self.deployment
            .db
            .execute(Deployment::raw(statements))
            .await
            .unwrap();
    }

    pub async fn query<T: FromRow>(&self, query: impl std::fmt::Display) -> Vec<T> {
        self.deployment
            .db
            .all(Deployment::raw(query))
            .await
            .unwrap()
    }

    /// Runs statements in a transaction that keeps its locks until it is dropped.
    pub async fn hold(&self, statements: impl std::fmt::Display) -> Transaction {
        let mut transaction = self.deployment.db.begin().await.unwrap();
        let statements = format!("SET SESSION wait_timeout = 600; {statements}");
        transaction
            .execute(Deployment::raw(statements))
            .await
            .unwrap();
        transaction
    }

    /// Closes periods of a shard, as other users' traffic would.
    pub async fn pass_periods(&self, shard: u16, periods: u32) {
        self.execute(format!(
            "UPDATE shard_clocks SET position = position + ({periods} << 32) WHERE shard = {shard}"
        ))
        .await;
    }

    /// What a new device of the user's is shown.
    pub async fn inbox(&self, user: u64) -> Vec<String> {
        texts(&Device::new(user).sync(&self.api).await)
    }

    /// Asserts, from the tables themselves, that these users and no others have one row each.
    pub async fn assert_one_each(&self, users: impl IntoIterator<Item = u64>) {
        let expected: BTreeMap<_, _> = users.into_iter().map(|user| (user, 1)).collect();
        let rows = rows(&self.deployment.db, 0..100).await;
        let wrong = rows
            .iter()
            .find(|(user, count)| expected.get(user) != Some(count));
        assert_eq!((wrong, rows.len()), (None, expected.len()));
    }
}

/// How many inbox rows each user has. Asserts that they are in their own shard's table.
pub async fn rows(db: &Pool, shards: std::ops::Range<u16>) -> BTreeMap<u64, u64> {
    let mut all = BTreeMap::new();
    for shard in shards.map(Shard) {
        let count = Deployment::raw(format!(
            "SELECT user_id, COUNT(*) FROM inbox_{shard} GROUP BY user_id"
        ));
        let counts: Vec<(u64, u64)> = db.all(count).await.unwrap();
        assert!(
            counts
                .iter()
                .all(|(user, _)| user % 100 == u64::from(shard.0))
        );
        all.extend(counts);
    }
    all
}

/// Every report that any test sees must add up.
fn adding_up(broadcast: Value) -> Value {
    if let Some(progress) = broadcast["progress"].as_object() {
        let skipped = progress["skipped"].as_object().unwrap().values();
        let parts = skipped.chain([&progress["delivered"], &progress["pending"]]);
        assert_eq!(
            progress["targeted"],
            parts.map(|it| it.as_u64().unwrap()).sum::<u64>(),
            "{broadcast}"
        );
        assert!(
            broadcast["state"] != "completed" || progress["pending"] == 0,
            "{broadcast}"
        );
    }
    broadcast
}
