//! The port for devices, their tokens and their streams.

mod limits;
mod routes;
mod streams;
mod tokens;

use fanfare_testkit::{
    Client, Deployment, Event, Events, Reply, TOKEN_SECRET, claims, eventually, sign, token, until,
};
use itertools::Itertools;
use serde_json::{Value, json};

use crate::messaging::{World, broadcast, id, message, texts, users, with};

/// With shards 50 to 99 in a database of their own. Its users may write as fast as a test does.
async fn start(settings: &[(&str, &str)]) -> World {
    let mut deployment = Deployment::new().await;
    deployment
        .set("FANFARE_TOKEN_SECRETS", TOKEN_SECRET)
        .set("FANFARE_DEVICE_SENDS_PER_SECOND", 50);
    for (name, value) in settings {
        deployment.set(name, value);
    }
    World::in_two_databases(deployment).await.0
}

impl World {
    fn device(&self, user: u64) -> Client {
        self.dm.devices.with_key(&token(user))
    }
}

/// Gives the stream after its first event, and that event. After a 503 it tries again, as a device does.
async fn stream(client: &Client, user: u64) -> (Events, Event) {
    let open =
        async || match Events::open(client.request("GET", &format!("/v1/users/{user}/stream")))
            .await
        {
            Err(Some(503)) => None,
            opened => Some(opened.unwrap()),
        };
    let mut events = eventually("room for a stream", open).await;
    let first = events.next().await.unwrap();
    (events, first)
}

fn texts_in(event: &Event) -> Vec<String> {
    texts(event.data["items"].as_array().unwrap())
}
