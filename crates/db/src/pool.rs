//! Where statements go: to one server, or to wherever some shards are.

use std::sync::Arc;
use std::time::Duration;

use fanfare_model::Shard;
use futures::FutureExt;
use futures::future::BoxFuture;

use crate::connections::{Connection, Connections, Patience, Role};
use crate::map::{Check, Destination, Route, ShardMap};
use crate::server::Server;
use crate::session::Reply;
use crate::{Error, Executor, FromRow, Result, Row, Sql, sql};

/// A pool of some shards follows them when they move, and its statements wait while they do.
#[derive(Clone)]
pub struct Pool {
    lane: Arc<Lane>,
    pub(crate) route: Route,
    patience: Patience,
}

/// The connections that one kind of work has to each server.
pub(crate) struct Lane {
    pub map: ShardMap,
    pub servers: Vec<Arc<Connections>>,
}

impl Pool {
    pub(crate) fn new(lane: &Arc<Lane>, route: Route, patience: Patience) -> Self {
        Self {
            lane: lane.clone(),
            route,
            patience,
        }
    }

    /// The same connections, for statements that are meant to take long.
    pub fn with_timeout(&self, statement_timeout: Duration) -> Self {
        Self {
            patience: Patience::Long(statement_timeout),
            ..self.clone()
        }
    }

    /// The same connections, for work that many shards share. It fails as soon as a table turns out
    /// to be locked, so that it can go on without that shard. Write only in transactions.
    pub fn impatient(&self) -> Self {
        Self {
            patience: Patience::None,
            ..self.clone()
        }
    }

    /// The same server, for a reader of its own tables who must not overlook that shards have left it.
    pub fn watching_its_shards(&self) -> Self {
        Self {
            route: Route::WatchedServer(self.server_number()),
            ..self.clone()
        }
    }

    /// Whether it is a pool of this shard, among others.
    pub fn serves(&self, shard: Shard) -> bool {
        self.route.has(shard)
    }

    /// The server and database, without credentials.
    pub fn address(&self) -> String {
        self.server().address.clone()
    }

    /// For when a reply seems out of date, as one from a former primary would. Asks `question` on a new
    /// connection, and gives up all the open ones if it says yes and they do not.
    pub async fn reconnect_if(&self, question: Sql) -> Result<bool> {
        let server = self.server();
        let is_so = server.ask_on_a_new_connection(question.clone()).await?;
        // It may have become so meanwhile, which a device with a made-up cursor could arrange.
        if is_so && self.optional(question).await? != Some(true) {
            server.retire_connections();
        }
        Ok(is_so)
    }

    pub async fn ping(&self) -> Result<()> {
        self.execute(sql!("DO 1")).await.map(drop)
    }

    /// The number of its server, after waiting for shards that are between two.
    pub async fn settled_server(&self) -> Result<usize> {
        Ok(self.destination().await?.server)
    }

    fn server_number(&self) -> usize {
        self.route.server(&self.lane.map.layout())
    }

    fn server(&self) -> &Arc<Server> {
        &self.lane.servers[self.server_number()].lookout.server
    }

    pub(crate) async fn destination(&self) -> Result<Destination> {
        self.route.resolve(&self.lane.map).await
    }

    /// For when the gate was closed there.
    pub(crate) async fn destination_after(&self, refused: &Destination) -> Result<Destination> {
        refused.await_news(&self.lane.map).await?;
        self.destination().await
    }

    pub(crate) async fn connect(&self, destination: &Destination) -> Result<Connection> {
        let connections = &self.lane.servers[destination.server];
        connections.acquire(self.patience).await
    }

    fn run_alone(&self, sql: Sql) -> BoxFuture<'_, Result<Reply>> {
        let run = async move {
            self.route.admit(&sql)?;
            let mut destination = self.destination().await?;
            loop {
                let (checked, role) = with_check(sql.clone(), &destination);
                let connections = &self.lane.servers[destination.server];
                let mut reply = connections.run(checked, role, self.patience).await;
                // A read comes before its check, and the clean-up of a move may have dropped its table.
                if reply.as_ref().is_err_and(Error::is_missing_table) && destination.has_gates() {
                    let look = destination.check(Check::Look);
                    reply = (connections.run(look, Role::Alone, self.patience).await).and(reply);
                }
                match reply {
                    Err(Error::GateClosed) => {
                        destination = self.destination_after(&destination).await?;
                    }
                    reply => return reply,
                }
            }
        };
        run.boxed()
    }
}

fn with_check(sql: Sql, destination: &Destination) -> (Sql, Role) {
    if !destination.has_gates() {
        (sql, Role::Alone)
    } else if sql.only_reads() {
        // A gate never opens again, so if it is open after the read, the read was in time.
        let checked = [sql, destination.check(Check::Look)];
        (Sql::from_iter(checked), Role::Alone)
    } else {
        let hold = destination.check(Check::Hold);
        let checked = [sql!("BEGIN"), hold, sql, sql!("COMMIT")];
        (Sql::from_iter(checked), Role::Commit)
    }
}

impl Executor for &Pool {
    async fn run<T: FromRow>(self, sql: Sql) -> Result<(Vec<T>, u64)> {
        if sql.is_empty() {
            Ok((Vec::new(), 0))
        } else {
            Row::decode_all(self.run_alone(sql).await?)
        }
    }
}
