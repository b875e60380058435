//! Which reactions a request may use.

use std::collections::HashMap;

use fanfare_cache::Budget;
use fanfare_http::Result;
use fanfare_like_store::Store;
use fanfare_model::engagement::{Name, Reaction};
use fanfare_model::{Excerpt, Invalid};
use itertools::Itertools;
use parking_lot::RwLock;

pub struct Reactions {
    reads: Store,
    budget: Budget,
    /// Of the types that have declared any. None is ever removed, so only a miss needs MySQL.
    known: RwLock<HashMap<Name, Declared>>,
}

/// A type's reactions.
#[derive(Clone)]
pub struct Declared(pub Vec<Reaction>);

impl Declared {
    pub fn find(&self, kind: &Name, name: &str) -> Result<Reaction, Invalid> {
        self.0.iter().copied().find(|reaction| reaction.as_str() == name).ok_or_else(|| {
            let detail = format!(
                "the type {kind} has no reaction {}: declare it with PUT /v1/reactions/{kind}/NAME, or use one of [{}]",
                Excerpt(name),
                self.0.iter().join(", ")
            );
            Invalid::field("reaction", detail).with_code("unknown_reaction")
        })
    }
}

impl Reactions {
    pub fn new(reads: Store, budget: Budget) -> Self {
        Self {
            reads,
            budget,
            known: RwLock::default(),
        }
    }

    pub async fn of(&self, kind: &Name) -> Result<Declared> {
        let _permit = self.budget.admit(1)?;
        let declared = Declared(self.reads.reactions(kind).await?);
        if declared.0.len() > 1 {
            self.known.write().insert(kind.clone(), declared.clone());
        }
        Ok(declared)
    }

    pub async fn find(&self, kind: &Name, name: &str) -> Result<Reaction> {
        if name == Reaction::LIKE.as_str() {
            return Ok(Reaction::LIKE);
        }
        let known = self
            .known
            .read()
            .get(kind)
            .and_then(|declared| declared.find(kind, name).ok());
        match known {
            Some(reaction) => Ok(reaction),
            None => Ok(self.of(kind).await?.find(kind, name)?),
        }
    }
}
