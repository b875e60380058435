//! The job that turns the likes from before a cut-off into tombstones.

use fanfare_db::{Result, sql};
use fanfare_fleet::jobs::Job;
use fanfare_model::UserId;
use serde::{Deserialize, Serialize};

use crate::scan::IfDamaged;
use crate::{Act, Edge, Item, Pair, Side, Store};

#[derive(Serialize, Deserialize)]
pub struct Erasure {
    pub subject: Subject,
    /// The cut-off: likes up to this version are erased.
    pub through: u64,
    pub stage: Stage,
    /// It follows a restore, so either side may have a like that the other has taken back.
    #[serde(default)]
    pub is_repeat: bool,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Subject {
    User(UserId),
    Item(Item),
}

impl Subject {
    pub(super) fn owner(&self) -> u64 {
        match self {
            Self::User(user) => user.0,
            Self::Item((item, _)) => item.0,
        }
    }
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Stage {
    /// Going through the edges that come after this pair.
    Walking { after: Option<Pair> },
    /// Waiting for its changes, and for likes that were on their way, to reach the item side.
    Settling,
}

impl Job for Erasure {
    const KIND: &'static str = "likes erasure";
}

impl Store {
    /// Up to `limit` of the subject's edges, tombstones included.
    pub async fn edges_of(
        &self,
        subject: &Subject,
        after: Option<&Pair>,
        limit: usize,
    ) -> Result<Vec<Edge>> {
        let (side, owner, of_type) = match subject {
            Subject::User(user) => (Side::User, user.0, sql!("TRUE")),
            Subject::Item((item, kind)) => (Side::Item, item.0, sql!("type = {kind}", kind)),
        };
        let within = |column| sql!("{column} = {owner} AND {of_type}", column, owner, of_type);
        self.scan_within(
            side,
            self.shards.of(owner),
            within,
            after,
            limit,
            IfDamaged::Fail,
        )
        .await
    }

    /// Takes back those of the edges that are likes from before the cut-off.
    pub async fn erase(&self, edges: &[Edge], erasure: &Erasure) -> Result<()> {
        let Erasure {
            through, is_repeat, ..
        } = *erasure;
        let doomed = edges.iter().filter(|(_, state)| match state.liked {
            true => state.version <= through,
            false => is_repeat,
        });
        let to_each = |act| Vec::from_iter(doomed.clone().map(|(pair, _)| (pair.clone(), act)));
        self.act_anywhere(to_each(Act::Erase { through })).await?;
        if is_repeat {
            self.act_anywhere(to_each(Act::Repair { theirs: None }))
                .await?;
        }
        Ok(())
    }
}
