//! Where each shard is, given the settings and the moves. No I/O happens here.

use std::collections::BTreeSet;
use std::time::Instant;

use fanfare_model::Shard;
use itertools::Itertools;

use super::gates::Gate;
use super::moves::{Move, Stage};
use super::settings::{CONTROL, ServerNames};
use crate::{Error, Result};

pub struct Layout {
    homes: Vec<Home>,
    /// Oldest first.
    pub moves: Vec<Move>,
    pub(super) learnt_at: Instant,
}

/// Shards with the same home can share a statement.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Home {
    pub server: usize,
    pub gate: Gate,
    /// The server no longer answers for the shard, and no other does yet.
    pub is_fenced: bool,
}

impl Layout {
    /// Only the servers that hold a shard in the end need to be among `names`.
    pub(super) fn new(
        names: &ServerNames,
        first_homes: &[Option<usize>],
        moves: Vec<Move>,
    ) -> Result<Self> {
        let homes = (0..).zip(first_homes).map(|(number, first_home)| {
            home_after(&moves, Shard(number), first_home.unwrap_or(CONTROL), names)
        });
        Ok(Self {
            homes: homes.try_collect()?,
            moves,
            learnt_at: Instant::now(),
        })
    }

    pub fn home(&self, shard: Shard) -> Home {
        self.homes[shard.index()]
    }

    /// The control server, and those that hold any shard.
    pub fn servers(&self) -> BTreeSet<usize> {
        let holders = self.homes.iter().map(|home| home.server).dedup();
        holders.chain([CONTROL]).collect()
    }

    /// Those that should be open on the server.
    pub fn gates_of(&self, server: usize) -> Vec<Gate> {
        let homes = self.homes.iter();
        let here = homes.filter(|home| home.server == server && !home.is_fenced);
        here.map(|home| home.gate).dedup().unique().collect()
    }

    pub fn unfinished_move(&self) -> Option<&Move> {
        self.moves.last().filter(|last| !last.stage.has_ended())
    }
}

fn home_after(moves: &[Move], shard: Shard, first: usize, names: &ServerNames) -> Result<Home> {
    // A server that the settings do not have goes by its name.
    let find = |name: &String| names.find(name).ok_or_else(|| name.clone());
    let mut server = Ok(first);
    let mut gate = Gate::default();
    let mut is_fenced = false;
    for step in moves {
        if step.shards.contains(shard) && step.stage != Stage::Aborted {
            let has_switched = step.stage.has_switched();
            server = find(if has_switched { &step.to } else { &step.from });
            (gate, is_fenced) = (step.leaving_gate(), step.stage == Stage::Fenced);
        } else if server == find(&step.from) {
            gate = step.staying_gate();
        }
    }
    let server = server.map_err(|name| {
        let text = format!("shard {shard} is on the server {name}: add it to --mysql-servers");
        Error::Misplaced(text.into())
    })?;
    Ok(Home {
        server,
        gate,
        is_fenced,
    })
}

#[cfg(test)]
mod tests {
    use fanfare_model::Timestamp;

    use super::*;

    fn step(time: i64, shards: &str, from: &str, to: &str, stage: Stage) -> Move {
        Move {
            began_at: Timestamp::from_micros(time),
            shards: shards.parse().unwrap(),
            from: from.to_owned(),
            to: to.to_owned(),
            stage,
        }
    }

    /// The server, the gate and the fence of each of four shards. The settings have `main` and `c`.
    fn homes(moves: &[Move]) -> Result<Vec<(usize, u64, bool)>> {
        let names = ServerNames(vec![("main".to_owned(), 0), ("c".to_owned(), 1)]);
        let homes = Layout::new(&names, &[None; 4], moves.to_vec())?.homes;
        let plain = |home: Home| (home.server, home.gate.0, home.is_fenced);
        Ok(homes.into_iter().map(plain).collect())
    }

    #[test]
    fn the_shards_that_leave_have_a_gate_of_their_own_until_an_abort() {
        let staying = (0, 20, false);
        for (stage, leaving) in [
            (Stage::Announced, (0, 21, false)),
            (Stage::Fenced, (0, 21, true)),
            (Stage::Switched, (1, 21, false)),
            (Stage::Finished, (1, 21, false)),
            (Stage::Aborted, staying),
        ] {
            let found = homes(&[step(10, "2-3", "main", "c", stage)]).unwrap();
            assert_eq!(found, [staying, staying, leaving, leaving], "{stage:?}");
        }
    }

    #[test]
    fn a_server_needs_a_url_only_while_it_holds_a_shard() {
        let first = step(10, "2-3", "main", "b", Stage::Finished);
        let part = step(20, "3", "b", "c", Stage::Finished);
        let error = homes(&[first.clone(), part]).unwrap_err().to_string();
        assert!(error.contains("shard 02 is on the server b"), "{error}");

        let all = step(20, "2-3", "b", "c", Stage::Finished);
        let found = homes(&[first, all]).unwrap();
        assert_eq!(found[1..3], [(0, 20, false), (1, 41, false)]);
    }
}
