//! Removing from a server all that belongs to shards that it does not hold.

use std::time::{Duration, Instant};

use anyhow::ensure;
use fanfare_db::catalogue::{Place, Share, Table, purge};
use fanfare_db::map::CONTROL;
use fanfare_db::map::moves::Move;
use fanfare_db::migrate::Schema;
use fanfare_db::sql::list;
use fanfare_db::{Executor, Pool, Sql, sql};
use fanfare_model::Shard;
use fanfare_runtime::TimeShare;
use futures::future::try_join_all;
use tokio::time::sleep;

use crate::foreign_rows::ForeignRows;
use crate::installation::{Installation, Progress};
use crate::replication;

const NEWS_PAUSE: Duration = Duration::from_secs(10);
const DROP_TIMEOUT: Duration = Duration::from_hours(1);
const PAUSE_WHILE_LOCKED: Duration = Duration::from_secs(2);
const QUEUED_ROWS_AT_ONCE: u64 = 100;

#[derive(Clone, Copy)]
pub struct CleanUp<'a> {
    pub installation: &'a Installation,
    /// Of each server's time.
    pub time_share: TimeShare,
    pub progress: Progress<'a>,
}

impl CleanUp<'_> {
    /// For what is left by a restore, or by a move that was made by hand.
    pub async fn everywhere(&self) -> anyhow::Result<()> {
        let Installation { cluster, .. } = self.installation;
        let work = async {
            self.installation.verify().await?;
            let layout = cluster.map().layout();
            ensure!(
                layout.unfinished_move().is_none(),
                "finish or abort the move first"
            );
            replication::ensure_apart(&cluster.servers()).await?;
            for server in layout.servers() {
                let pool = cluster.server(server);
                let claimed: Option<Shard> = pool
                    .optional(self.records_of_foreign_shards(server, sql!("SELECT shard")))
                    .await?;
                if let Some(shard) = claimed {
                    anyhow::bail!(
                        "both {} and another server are marked as holding shard {shard}: if the map \
                         is right, delete that shard's rows from schema_versions there",
                        pool.address()
                    );
                }
            }
            let all = layout.servers().into_iter();
            try_join_all(all.map(|server| self.clean(server, None)))
                .await
                .map(drop)
        };
        self.installation.alone(work).await
    }

    pub(crate) async fn after(&self, step: &Move, servers: [usize; 2]) -> anyhow::Result<()> {
        for server in servers {
            self.disown_foreign_shards(server).await?;
        }
        let both = servers.map(|server| self.clean(server, Some(step)));
        try_join_all(both).await.map(drop)
    }

    /// After this, a process whose settings lead there for another server's shard refuses to start.
    pub(crate) async fn disown_foreign_shards(&self, server: usize) -> fanfare_db::Result<()> {
        let pool = self.installation.cluster.server(server);
        pool.execute(self.records_of_foreign_shards(server, sql!("DELETE")))
            .await
            .map(drop)
    }

    /// The rows by which a server says that it holds the shards of others.
    fn records_of_foreign_shards(&self, server: usize, verb: Sql) -> Sql {
        let foreign = self.foreign(server, self.installation.shards());
        list(foreign).if_any(|shards| {
            sql!(
                "{verb} FROM schema_versions WHERE shard IN ({shards})",
                verb,
                shards
            )
        })
    }

    fn foreign(&self, server: usize, shards: impl Iterator<Item = Shard>) -> Vec<Shard> {
        let layout = self.installation.cluster.map().layout();
        shards
            .filter(|&shard| layout.home(shard).server != server)
            .collect()
    }

    async fn clean(&self, server: usize, step: Option<&Move>) -> anyhow::Result<()> {
        let Installation { cluster, schemas } = self.installation;
        let (pool, name) = (cluster.server(server), self.installation.name_of(server));
        let parts: Vec<String> = pool
            .all(sql!("SELECT DISTINCT name FROM schema_versions"))
            .await?;
        let is_ours = |part: &String| schemas.iter().any(|schema| schema.name == part);
        ensure!(
            parts.iter().all(is_ours),
            "{name} also has the tables of another installation"
        );

        (self.progress)(&format!("{name}: removing what belongs to other servers."));
        let done: Vec<u8> = match step {
            Some(step) => cluster.control().one(step.select_cleaned()).await?,
            None => Vec::new(),
        };
        let done = String::from_utf8_lossy(&done);
        for schema in schemas {
            for table in schema.tables {
                let entry = format!("{name}/{}", table.name);
                if !done.split(' ').any(|known| known == entry) {
                    self.clean_table(server, schema, table).await?;
                    let note = step.map(|step| step.note_cleaned(&entry));
                    cluster.control().execute(note.unwrap_or_default()).await?;
                }
            }
        }
        if server != CONTROL {
            let control_rows = sql!("DELETE FROM schema_versions WHERE shard < 0");
            pool.execute(control_rows).await?;
        }
        (self.progress)(&format!("{name}: has only its own rows."));
        Ok(())
    }

    async fn clean_table(
        &self,
        server: usize,
        schema: &Schema,
        table: &Table,
    ) -> anyhow::Result<()> {
        let pool = self.installation.cluster.server(server);
        let foreign = self.foreign(server, (0..schema.shards).map(Shard));
        let name = Sql::script(table.name);
        let shard_of_row = match table.place {
            Place::Control if server != CONTROL => return self.drop_table(pool, name).await,
            Place::EachShard => {
                for shard in foreign {
                    self.drop_table(pool, table.name_on(shard)).await?;
                }
                return Ok(());
            }
            Place::EachServer(Share::Queue) if foreign.len() == usize::from(schema.shards) => {
                return match purge(pool, name, QUEUED_ROWS_AT_ONCE).await {
                    Err(error) if error.is_missing_table() => Ok(()),
                    outcome => Ok(outcome?),
                };
            }
            Place::Control | Place::EachServer(Share::Queue | Share::Whole) => return Ok(()),
            Place::EachServer(Share::ByShard) => sql!("shard"),
            Place::EachServer(Share::ByUser(column)) => {
                sql!(
                    "{column} MOD {all}",
                    column = Sql::script(column),
                    all = Shard::INBOXES
                )
            }
        };
        let is_foreign = list(foreign)
            .if_any(|shards| sql!("{shard_of_row} IN ({shards})", shard_of_row, shards));
        match ForeignRows::find(pool, table.name, is_foreign).await? {
            Some(rows) => {
                self.remove(rows, self.installation.name_of(server), table.name)
                    .await
            }
            None => Ok(()),
        }
    }

    async fn remove(
        &self,
        mut rows: ForeignRows<'_>,
        server: &str,
        table: &str,
    ) -> anyhow::Result<()> {
        let mut told_at = Instant::now();
        while self.time_share.run(rows.remove_some()).await? {
            if told_at.elapsed() > NEWS_PAUSE {
                let (read, about) = (rows.read, rows.estimate.max(rows.read));
                (self.progress)(&format!(
                    "{server}: {table}: read {read} of about {about} rows."
                ));
                told_at = Instant::now();
            }
        }
        if rows.removed > 0 {
            (self.progress)(&format!(
                "{server}: {table}: removed {} rows.",
                rows.removed
            ));
        }
        Ok(())
    }

    async fn drop_table(&self, pool: &Pool, name: Sql) -> anyhow::Result<()> {
        let (pool, drop) = (
            pool.with_timeout(DROP_TIMEOUT),
            sql!("DROP TABLE IF EXISTS {name}", name),
        );
        loop {
            match self.time_share.run(pool.execute(drop.clone())).await {
                // A backup holds its tables for as long as it runs.
                Err(error) if error.is_lock_conflict() => sleep(PAUSE_WHILE_LOCKED).await,
                outcome => return Ok(outcome.map(|_| ())?),
            }
        }
    }
}
