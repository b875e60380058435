//! The stages of a move, one after another.

use std::time::{Duration, Instant};

use anyhow::{Context, bail, ensure};
use fanfare_db::map::gates::{self, Gate};
use fanfare_db::map::moves::{self, Move, Stage};
use fanfare_db::map::{ShardMap, ShardRange};
use fanfare_db::{Executor, Pool};
use fanfare_model::Timestamp;
use itertools::Itertools;
use tokio::time::sleep;

use crate::clean_up::CleanUp;
use crate::installation::{Installation, Progress, close, close_all_but};
use crate::promotion::Promotion;
use crate::{checks, replication};

/// In this time every service has read the map twice, and has had its say.
const TIME_TO_NOTICE: Duration = ShardMap::POLL.saturating_mul(3);
/// A replica that is further behind would make requests wait too long.
const CLOSE_BEHIND: Duration = Duration::from_millis(300);
/// If the replica does not have the fence after this, the old server goes on, and the move begins again.
const FENCE_PATIENCE: Duration = Duration::from_secs(1);
const ATTEMPTS: usize = 5;

pub struct Mover<'a> {
    pub installation: &'a Installation,
    pub shards: ShardRange,
    pub to: &'a str,
    /// It is not needed once the new server has taken over.
    pub promotion: Option<Promotion>,
    /// For the replica to catch up, and to be promoted.
    pub patience: Duration,
    pub clean_up: CleanUp<'a>,
    pub progress: Progress<'a>,
}

impl Mover<'_> {
    /// Changes nothing. Returns the name of the server that the shards leave, or `None` if they have moved.
    pub async fn check(&self) -> anyhow::Result<Option<String>> {
        let Self {
            installation,
            shards,
            to,
            ..
        } = *self;
        let layout = installation.cluster.map().load().await?;
        if let Some(unfinished) = layout.unfinished_move() {
            ensure!(
                (unfinished.shards, &*unfinished.to) == (shards, to),
                "the move of shards {} to {} is unfinished: run that again, or abort it",
                unfinished.shards,
                unfinished.to
            );
            return Ok(Some(unfinished.from.clone()));
        }
        installation.verify().await?;
        ensure!(
            installation.shards().any(|shard| shards.contains(shard)),
            "there is no shard in {shards}"
        );
        let target = installation.find(to)?;
        let mut homes = shards.shards().map(|shard| layout.home(shard).server);
        let source = homes.all_equal_value().ok();
        let source =
            source.with_context(|| format!("shards {shards} are on more than one server"))?;
        if source == target {
            return Ok(None);
        }
        ensure!(
            !layout.servers().contains(&target),
            "{to} is in use: shards can move only to a replica that holds none"
        );
        let [source_pool, replica] =
            [source, target].map(|server| installation.cluster.server(server));
        checks::replica_is_fit(source_pool, replica).await?;
        checks::has_no_strangers(source_pool).await?;
        self.await_close_replica(source_pool, replica).await?;
        self.promotion()?.check(replica).await?;
        Ok(Some(installation.name_of(source).to_owned()))
    }

    /// Call [`Self::check`] first.
    pub async fn run(&self) -> anyhow::Result<()> {
        self.installation.alone(self.run_alone()).await
    }

    async fn run_alone(&self) -> anyhow::Result<()> {
        for _ in 0..ATTEMPTS {
            let layout = self.installation.cluster.map().load().await?;
            let mut step = match layout.unfinished_move() {
                Some(unfinished) => unfinished.clone(),
                None => self.announce().await?,
            };
            ensure!(
                (step.shards, &*step.to) == (self.shards, self.to),
                "another move has begun"
            );
            match self.hand_over(&mut step).await {
                Ok(true) => return self.finish(step).await,
                Ok(false) => {
                    self.say("The replica was too slow to get the fence. Beginning again.")
                }
                Err(error) => {
                    let aborted = abort(self.installation).await;
                    return Err(error.context(match aborted {
                        Ok(_) => format!("the move was aborted, and {} goes on", step.from),
                        Err(_) => "the move is unfinished: run this again, or with --abort".into(),
                    }));
                }
            }
            abort(self.installation).await?;
        }
        bail!(
            "{} does not keep up: try again when there are fewer writes",
            self.to
        )
    }

    async fn announce(&self) -> anyhow::Result<Move> {
        let from = self
            .check()
            .await?
            .context("the shards have moved meanwhile")?;
        let layout = self.installation.cluster.map().layout();
        // Moves are put in order by this, whatever the clocks of the machines that began them.
        let after_the_last = layout
            .moves
            .last()
            .map(|last| last.began_at + Duration::from_micros(1));
        let step = Move {
            began_at: Timestamp::now().max(after_the_last.unwrap_or(Timestamp::now())),
            shards: self.shards,
            from,
            to: self.to.to_owned(),
            stage: Stage::Announced,
        };
        let both = gates::open(&[step.staying_gate(), step.leaving_gate()]);
        self.installation.server(&step.from)?.execute(both).await?;
        let save = moves::save(std::slice::from_ref(&step));
        self.installation.cluster.control().execute(save).await?;
        self.say("Told the services.");
        Ok(step)
    }

    /// Brings the move to [`Stage::Switched`]. Says false if the replica fell behind at the fence.
    async fn hand_over(&self, step: &mut Move) -> anyhow::Result<bool> {
        if step.stage == Stage::Switched {
            return Ok(true);
        }
        let source = self.installation.server(&step.from)?;
        let replica = self.installation.server(&step.to)?;
        let fence = Gate::marker(step.began_at);
        if !replication::has(source, fence).await? {
            self.prepare(step, source, replica).await?;
            close(source, step.leaving_gate(), &[fence]).await?;
        }
        let fenced_at = Instant::now();
        if step.stage == Stage::Announced {
            self.advance(step, Stage::Fenced).await?;
        }
        self.say(&format!("Fenced shards {} on {}.", step.shards, step.from));

        if !replication::await_marker(replica, fence, FENCE_PATIENCE).await? {
            return Ok(false);
        }
        self.promotion()?.run(replica, self.patience).await?;
        replica.execute(gates::open(&[step.leaving_gate()])).await?;
        self.say(&format!("Promoted {}.", step.to));
        self.advance(step, Stage::Switched).await?;
        let waited = fenced_at.elapsed().as_secs_f64();
        self.say(&format!(
            "Switched to {}, after {waited:.2} seconds.",
            step.to
        ));
        Ok(true)
    }

    /// After this, the shards that leave are written only through their own gate.
    async fn prepare(&self, step: &Move, source: &Pool, replica: &Pool) -> anyhow::Result<()> {
        sleep(TIME_TO_NOTICE).await;
        close_all_but(source, &[step.staying_gate(), step.leaving_gate()]).await?;
        checks::has_no_strangers(source).await?;
        self.await_close_replica(source, replica).await?;
        let control = self.installation.cluster.control();
        match control
            .one::<Option<Vec<u8>>>(step.select_objection())
            .await?
        {
            Some(objection) => bail!("{}", String::from_utf8_lossy(&objection)),
            None => Ok(()),
        }
    }

    async fn await_close_replica(&self, source: &Pool, replica: &Pool) -> anyhow::Result<()> {
        let started = Instant::now();
        loop {
            let lag = replication::lag(source, replica, self.patience).await?;
            if lag <= CLOSE_BEHIND {
                return Ok(());
            }
            let behind = format!("{} is {:.1} seconds behind", self.to, lag.as_secs_f64());
            ensure!(started.elapsed() < self.patience, behind);
            self.say(&format!("{behind}."));
        }
    }

    async fn finish(&self, mut step: Move) -> anyhow::Result<()> {
        let Self { installation, .. } = self;
        installation.cluster.map().load().await?;
        let servers = [installation.find(&step.to)?, installation.find(&step.from)?];
        replication::ensure_apart(&servers.map(|server| installation.cluster.server(server)))
            .await?;
        for server in servers {
            installation.bring_into_line(server).await?;
        }
        self.clean_up.after(&step, servers).await?;
        self.advance(&mut step, Stage::Finished).await?;
        for server in servers {
            let copy = moves::save(std::slice::from_ref(&step));
            installation.cluster.server(server).execute(copy).await?;
        }
        self.say(&format!("Shards {} are on {}.", step.shards, step.to));
        Ok(())
    }

    async fn advance(&self, step: &mut Move, next: Stage) -> anyhow::Result<()> {
        let control = self.installation.cluster.control();
        let changed = control.execute(step.advance_to(next)).await?;
        ensure!(changed == 1, "another command has aborted the move");
        step.stage = next;
        Ok(())
    }

    fn promotion(&self) -> anyhow::Result<&Promotion> {
        let promotion = self.promotion.as_ref();
        promotion.context("give --admin-url or --promote-command, to promote the replica with")
    }

    fn say(&self, sentence: &str) {
        (self.progress)(sentence);
    }
}

/// Leaves the shards of the unfinished move where they were, and returns that move.
///
/// Nothing writes to the new server before the switch, so this is safe even once that has been promoted.
pub async fn abort(installation: &Installation) -> anyhow::Result<Option<Move>> {
    let cluster = &installation.cluster;
    loop {
        let layout = cluster.map().load().await?;
        let Some(step) = layout.unfinished_move() else {
            return Ok(None);
        };
        ensure!(
            step.stage != Stage::Switched,
            "{} has taken over shards {} already: run the move again to finish its clean-up",
            step.to,
            step.shards
        );
        if cluster
            .control()
            .execute(step.advance_to(Stage::Aborted))
            .await?
            == 1
        {
            return Ok(Some(step.clone()));
        }
    }
}
