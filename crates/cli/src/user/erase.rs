//! `fanfare user erase`: saying what will go, asking, and waiting until it has gone.

use anyhow::ensure;
use reqwest::Method;
use serde_json::Map;

use super::Services;
use crate::api::call;
use crate::{ask, erasure};

impl Services {
    pub(super) async fn erase(&self, unsends: bool, is_confirmed: bool) -> anyhow::Result<()> {
        ensure!(
            !unsends || self.messaging.is_some(),
            "--sent unsends messages, but --parts leaves messaging out"
        );
        eprintln!("{}", self.describe_erasure(unsends));
        ensure!(is_confirmed || ask::agrees("Erase?")?, "nothing was erased");

        let mut begun = Vec::new();
        if let Some(messaging) = &self.messaging {
            let request = messaging.request(Method::DELETE, &["users", &self.user])?;
            let erasure = call(request.query(&[("sent", unsends)])).await?;
            begun.push(("messaging", messaging, erasure));
        }
        if let Some(likes) = &self.likes {
            let request = likes.request(Method::DELETE, &["users", &self.user, "likes"])?;
            begun.push(("likes", likes, call(request).await?));
        }
        let mut finished = Map::new();
        for (part, api, begun) in begun {
            let last = erasure::await_completed(api, part, begun).await?;
            finished.insert(part.to_owned(), last);
        }
        let extent = match (&self.messaging, &self.likes) {
            (Some(_), Some(_)) => "",
            (Some(_), None) => " from messaging",
            (None, _) => " from likes",
        };
        self.access.print(&finished.into(), |_| {
            format!("User {} is erased{extent}.", self.user)
        })
    }

    fn describe_erasure(&self, unsends: bool) -> String {
        let user = &self.user;
        if self.messaging.is_none() {
            return format!("This erases user {user}'s likes and activity, for good.");
        }
        let likes = if self.likes.is_some() {
            "likes, activity, "
        } else {
            ""
        };
        let peers = if unsends {
            "Every chat message that they sent is unsent, and their broadcasts are recalled."
        } else {
            "Their peers keep their own copies."
        };
        format!(
            "This erases user {user}'s {likes}messages, settings, blocks, follows and personal values, for good, and closes their account. {peers}"
        )
    }
}
