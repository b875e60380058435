//! What a process knows of the map, and how it learns of a change.

use std::sync::Arc;
use std::time::{Duration, Instant};

use fanfare_runtime::{Secret, Service};
use metrics::gauge;
use tokio::sync::{Mutex, watch};
use tokio::time::sleep_until;
use tracing::info;

use super::gates;
use super::layout::Layout;
use super::moves::{self, Move, Stage};
use super::settings::{CONTROL, MysqlArgs, ServerNames, Settings};
use crate::lookout::Lookout;
use crate::server::Server;
use crate::session::Reply;
use crate::{Error, Result, Row};

/// How often the map is read while requests wait for it to change.
const PAUSE_WHILE_WAITING: Duration = Duration::from_millis(20);
/// Requests wait for a fence that is younger than this, and fail at once after that.
const PATIENCE: Duration = Duration::from_secs(5);

#[derive(Clone)]
pub struct ShardMap(Arc<Shared>);

struct Shared {
    servers: Vec<Arc<Lookout>>,
    names: ServerNames,
    first_homes: Vec<Option<usize>>,
    layout: watch::Sender<Arc<Layout>>,
    /// When the last reading began, and what came of it. It is locked during one.
    reading: Mutex<Option<(Instant, Result<()>)>>,
}

impl MysqlArgs {
    pub fn shard_map(&self) -> anyhow::Result<ShardMap> {
        let [servers, shards] = [&self.mysql_servers, &self.mysql_shards]
            .map(|entries| entries.as_ref().map_or("", Secret::expose));
        let settings = Settings::read(self.mysql_url.expose(), servers, shards)?;
        ShardMap::new(settings, self.mysql_max_age)
    }
}

impl ShardMap {
    /// How often a service reads the map.
    pub const POLL: Duration = Duration::from_secs(1);

    /// From the texts of `--mysql-url`, `--mysql-servers` and `--mysql-shards`.
    pub fn parse(control_url: &str, servers: &str, shards: &str) -> anyhow::Result<Self> {
        Self::new(Settings::read(control_url, servers, shards)?, Duration::MAX)
    }

    fn new(Settings { urls, names, homes }: Settings, max_age: Duration) -> anyhow::Result<Self> {
        let lookout = |url| Lookout::new(Server::new(url, max_age));
        let layout = Layout::new(&names, &homes, Vec::new())?;
        Ok(Self(Arc::new(Shared {
            servers: urls.into_iter().map(lookout).collect(),
            names,
            first_homes: homes,
            layout: watch::Sender::new(Arc::new(layout)),
            reading: Mutex::default(),
        })))
    }

    pub fn names(&self) -> &ServerNames {
        &self.0.names
    }

    /// As it was last read.
    pub fn layout(&self) -> Arc<Layout> {
        self.0.layout.borrow().clone()
    }

    pub(crate) fn lookouts(&self) -> impl Iterator<Item = Arc<Lookout>> {
        self.0.servers.iter().cloned()
    }

    pub(crate) fn next_change(&self) -> impl Future<Output = ()> + use<> {
        let mut changes = self.0.layout.subscribe();
        async move { _ = changes.changed().await }
    }

    /// Keeps the map current, so that a move is known of before its fence.
    pub fn follow(&self, service: &mut Service) {
        service.repeat("reading the shard map", Self::POLL, self, async |map| {
            let layout = map.load().await?;
            let stage = layout.unfinished_move().map(|unfinished| unfinished.stage);
            gauge!("fanfare_shard_move_stage").set(stage.map_or(0, |stage| stage as u8));
            match layout.unfinished_move() {
                Some(announced) if announced.stage == Stage::Announced => map.vet(announced).await,
                _ => Ok(()),
            }
        });
    }

    /// Reads the map. Callers who come together share one reading.
    pub async fn load(&self) -> Result<Arc<Layout>> {
        let asked = Instant::now();
        let mut reading = self.0.reading.lock().await;
        if let Some((began, outcome)) = &*reading {
            if *began >= asked {
                return outcome.clone().map(|()| self.layout());
            }
            sleep_until((*began + PAUSE_WHILE_WAITING).into()).await;
        }
        let began = Instant::now();
        let outcome = self.read(!matches!(*reading, Some((_, Ok(()))))).await;
        *reading = Some((began, outcome.clone()));
        outcome.map(|()| self.layout())
    }

    /// Returns once the map is no longer `outdated`, which has led to a fence or to a closed gate.
    pub(super) async fn await_change(&self, outdated: &Arc<Layout>, server: usize) -> Result<()> {
        let stage = outdated.unfinished_move().map(|step| step.stage);
        let since = match stage {
            Some(Stage::Fenced) => outdated.learnt_at,
            _ => Instant::now(),
        };
        while Arc::ptr_eq(outdated, &self.layout()) {
            if since.elapsed() > PATIENCE {
                return Err(Error::Moving);
            }
            let is_the_same = Arc::ptr_eq(outdated, &self.load().await?);
            if is_the_same && !matches!(stage, Some(Stage::Announced | Stage::Fenced)) {
                let text = format!(
                    "{} does not answer for the shards that the map gives it: check its URL, \
                     and after a restore run `fanfare restored`",
                    self.server(server).address
                );
                return Err(Error::Misplaced(text.into()));
            }
        }
        Ok(())
    }

    async fn read(&self, is_first: bool) -> Result<()> {
        let stored = moves_in(self.server(CONTROL).probe(moves::select()).await)?;
        let known = self.layout();
        if stored == known.moves && !is_first {
            return Ok(());
        }
        let layout = Layout::new(&self.0.names, &self.0.first_homes, stored)?;
        let mut switched = known.moves.iter().filter(|step| step.stage.has_switched());
        if is_first || switched.any(|done| !has_switched(&layout.moves, done)) {
            self.refuse_if_behind(&layout, &known).await?;
        }
        if layout.moves != known.moves {
            if let Some(Move {
                shards, to, stage, ..
            }) = layout.moves.last()
            {
                info!(%shards, to, ?stage, "the shard map has changed");
            }
            self.0.layout.send_replace(Arc::new(layout));
        }
        Ok(())
    }

    /// A restore can make the control tables forget a move, and so lead back to old copies of its shards.
    async fn refuse_if_behind(&self, layout: &Layout, known: &Layout) -> Result<()> {
        let in_use = layout.servers();
        for server in (0..self.0.servers.len()).filter(|server| !in_use.contains(server)) {
            let theirs = moves_in(self.server(server).ask_quietly(moves::select()).await);
            // While that server is away, what this process remembers has to do.
            let theirs = theirs.unwrap_or_else(|_| known.moves.clone());
            let mut done = theirs.iter().filter(|step| step.stage.has_switched());
            let Some(lost) = done.find(|done| !has_switched(&layout.moves, done)) else {
                continue;
            };
            // The move may only just have been made.
            let stored = moves_in(self.server(CONTROL).probe(moves::select()).await)?;
            if !has_switched(&stored, lost) {
                let Move { shards, to, .. } = lost;
                let text = format!(
                    "the control tables are from before shards {shards} moved to {to}: \
                     run `fanfare restored`"
                );
                return Err(Error::Misplaced(text.into()));
            }
        }
        Ok(())
    }

    /// Objects to the move unless this process can reach the server that it leads to.
    async fn vet(&self, announced: &Move) -> Result<()> {
        let name = &announced.to;
        let why = match self.0.names.find(name) {
            None => format!("a service has no server {name} in its --mysql-servers"),
            Some(server) => match self.server(server).ask_quietly(gates::select_open()).await {
                Ok(_) => return Ok(()),
                Err(error) => format!("a service cannot use the server {name}: {error}"),
            },
        };
        let objection = announced.object(&why);
        self.server(CONTROL).probe(objection).await.map(drop)
    }

    fn server(&self, number: usize) -> &Arc<Server> {
        &self.0.servers[number].server
    }
}

/// There are none before the first migration.
fn moves_in(reply: Result<Reply>) -> Result<Vec<Move>> {
    match reply {
        Err(error) if error.is_missing_table() => Ok(Vec::new()),
        reply => Ok(Row::decode_all(reply?)?.0),
    }
}

fn has_switched(moves: &[Move], wanted: &Move) -> bool {
    let mut moves = moves.iter();
    moves.any(|step| step.began_at == wanted.began_at && step.stage.has_switched())
}
