//! A user's device, which syncs.

use super::*;

/// A client that follows its cursor.
#[derive(Clone)]
pub struct Device {
    pub user: u64,
    pub cursor: String,
}

impl Device {
    pub fn new(user: u64) -> Self {
        Self {
            user,
            cursor: String::new(),
        }
    }

    /// A device that has synced, and so has a cursor.
    pub async fn synced(user: u64, api: &Client) -> Self {
        let mut device = Self::new(user);
        device.sync(api).await;
        device
    }

    pub fn path(&self, query: &str) -> String {
        format!(
            "/v1/users/{}/sync?cursor={}&{query}",
            self.user, self.cursor
        )
    }

    /// One sync. Returns its items, and whether there are more.
    pub async fn page(&mut self, api: &Client, query: &str) -> (Vec<Value>, bool) {
        let page = api.get(&self.path(query)).await.expect(200);
        self.cursor = page["cursor"].as_str().unwrap().to_owned();
        (
            page["items"].as_array().unwrap().clone(),
            page["has_more"].as_bool().unwrap(),
        )
    }

    pub async fn sync(&mut self, api: &Client) -> Vec<Value> {
        self.page(api, "").await.0
    }

    /// One waiting sync, which has to be woken: at its deadline it would read anyway.
    pub async fn woken(&mut self, api: &Client) -> Vec<Value> {
        let page = tokio::time::timeout(Duration::from_secs(29), self.page(api, "wait=30"));
        page.await.expect("the sync was not woken").0
    }

    /// Syncs until something comes.
    pub async fn next(&mut self, api: &Client) -> Vec<Value> {
        eventually("an item", async || {
            Some(self.sync(api).await).filter(|items| !items.is_empty())
        })
        .await
    }
}
