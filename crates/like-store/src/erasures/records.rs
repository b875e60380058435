//! The record of each erasure in `like_erasures`, which says whose it is and whether it is completed.
//!
//! Records without a job, which earlier releases stored, are given one.

use fanfare_db::{Executor, FromRow, Result, Row, Sql, sql};
use fanfare_fleet::{jobs, journal};
use fanfare_model::engagement::Name;
use fanfare_model::{ErasureId, ItemId, Timestamp, UserId};
use uuid::Uuid;

use super::entry::ErasureEntry;
use super::job::{Erasure, Stage, Subject};
use crate::{FOREVER, Item, ListOwner, Side, Store};

const WALKING: u8 = 0;
const SETTLING: u8 = 1;
const COMPLETED: u8 = 2;

/// What the records say of a user's erasure.
pub(super) enum Completion {
    /// It, or another of theirs, is under way.
    Pending,
    At(Timestamp),
    /// Its record is gone.
    Unknown,
}

impl FromRow for Erasure {
    fn from_row(row: &mut Row) -> Result<Self> {
        let owner_id: u64 = row.take()?;
        let item_type: Option<Name> = row.take()?;
        let through = row.take()?;
        let stage: u8 = row.take()?;
        let after_type: Option<Name> = row.take()?;
        let after_id: Option<u64> = row.take()?;

        let (side, subject) = match item_type {
            Some(kind) => (Side::Item, Subject::Item((ItemId(owner_id), kind))),
            None => (Side::User, Subject::User(UserId(owner_id))),
        };
        let after = after_type.zip(after_id).map(|(kind, other)| {
            let id = owner_id;
            ListOwner { side, id, kind }.pair(other)
        });
        let stage = match stage {
            WALKING => Stage::Walking { after },
            _ => Stage::Settling,
        };
        Ok(Self {
            subject,
            through,
            stage,
            is_repeat: false,
        })
    }
}

impl Store {
    pub async fn begin_erasure(&self, subject: Subject) -> Result<ErasureId> {
        let through = match &subject {
            Subject::User(user) => {
                let through = self.cut_off_user(*user).await?;
                self.cut_off_owner(*user, through).await?;
                through
            }
            Subject::Item(item) => self.cut_off_item(item, None).await?,
        };
        self.record_erasure(subject, through).await
    }

    /// Erases the item's likes, those yet to come included. Its job removes all else of it.
    pub async fn begin_deletion(&self, item: Item) -> Result<ErasureId> {
        self.cut_off_item(&item, Some(FOREVER)).await?;
        self.record_erasure(Subject::Item(item), FOREVER).await
    }

    async fn record_erasure(&self, subject: Subject, through: u64) -> Result<ErasureId> {
        let entry = ErasureEntry {
            id: ErasureId::generate(),
            subject,
            through,
            is_finished: false,
        };
        let all = Sql::from_iter([start(&entry, false), journal::write(&entry)]);
        self.control().begin().await?.commit(all).await?;
        Ok(entry.id)
    }

    pub(super) async fn restart_erasure(&self, entry: &ErasureEntry) -> Result<()> {
        self.control()
            .begin()
            .await?
            .commit(start(entry, true))
            .await
    }

    /// `None` if there is no such erasure.
    pub async fn is_erased(&self, ErasureId(id): ErasureId) -> Result<Option<bool>> {
        let query = sql!(
            "SELECT stage = {COMPLETED} FROM like_erasures WHERE id = {id}",
            COMPLETED,
            id
        );
        match self.control().optional(query).await? {
            // The record of one that was stuck for long can go before its job does.
            None => jobs::is_finished::<Erasure>(self.control(), id).await,
            found => Ok(found),
        }
    }

    pub async fn count_walking_erasures(&self) -> Result<u64> {
        let count = sql!(
            "SELECT COUNT(*) FROM like_erasures WHERE stage = {WALKING}",
            WALKING
        );
        self.control().one(count).await
    }

    /// Gives a job to each unfinished erasure that has none.
    pub async fn adopt_erasures(&self) -> Result<()> {
        let without_job = sql!(
            "SELECT id, owner_id, item_type, through, stage, after_type, after_id
             FROM like_erasures
             WHERE stage < {COMPLETED}
                AND NOT EXISTS (SELECT 1 FROM jobs WHERE jobs.id = like_erasures.id)
             LIMIT 500",
            COMPLETED,
        );
        loop {
            let found: Vec<(Uuid, Erasure)> = self.control().all(without_job.clone()).await?;
            if found.is_empty() {
                return Ok(());
            }
            let submit = found.iter().map(|(id, job)| jobs::submit(*id, job));
            self.control().execute(submit.collect()).await?;
        }
    }

    pub async fn record_settling(&self, id: Uuid) -> Result<()> {
        let update = sql!(
            "UPDATE like_erasures SET stage = {SETTLING}, stepped_at = {now}
             WHERE id = {id} AND stage = {WALKING}",
            SETTLING,
            WALKING,
            now = Timestamp::now(),
            id,
        );
        self.control().execute(update).await.map(drop)
    }

    /// The time that it records is no less than the version of any tombstone that a user's erasure
    /// made, even on a replica with a fast clock.
    pub async fn record_completed(&self, id: Uuid, erasure: &Erasure) -> Result<()> {
        let version = match &erasure.subject {
            Subject::User(user) => {
                let server = self.shards.pool_of(user.0);
                Self::user_versions(server, &[*user]).await?.remove(user)
            }
            Subject::Item(_) => None,
        };
        let update = sql!(
            "UPDATE like_erasures
             SET stage = {COMPLETED}, stepped_at = GREATEST({now}, {version}),
                after_type = NULL, after_id = NULL
             WHERE id = {id}",
            COMPLETED,
            now = Timestamp::now(),
            version = version.unwrap_or(0),
            id,
        );
        let entry = ErasureEntry {
            id: ErasureId(id),
            subject: erasure.subject.clone(),
            through: erasure.through,
            is_finished: true,
        };
        let both = Sql::from_iter([update, journal::write(&entry)]);
        self.control().begin().await?.commit(both).await
    }

    pub(super) async fn completion(&self, user: UserId, through: u64) -> Result<Completion> {
        let query = sql!(
            "SELECT
                COUNT(CASE WHEN stage < {COMPLETED} THEN 1 END),
                MAX(CASE WHEN through = {through} THEN stepped_at END)
             FROM like_erasures
             WHERE owner_id = {user} AND item_type IS NULL",
            COMPLETED,
            through,
            user,
        );
        let found: (u64, Option<Timestamp>) = self.control().one(query).await?;
        Ok(match found {
            (1.., _) => Completion::Pending,
            (0, Some(at)) => Completion::At(at),
            (0, None) => Completion::Unknown,
        })
    }

    /// The records that earlier releases completed name the last item that the user liked.
    pub(super) async fn forget_last_items(&self, user: UserId) -> Result<()> {
        let update = sql!(
            "UPDATE like_erasures SET after_type = NULL, after_id = NULL
             WHERE owner_id = {user} AND item_type IS NULL AND stage = {COMPLETED}",
            user,
            COMPLETED,
        );
        self.control().execute(update).await.map(drop)
    }
}

/// Stores its record and its job, each at its beginning.
fn start(entry: &ErasureEntry, is_repeat: bool) -> Sql {
    let ErasureEntry {
        id,
        subject,
        through,
        ..
    } = entry;
    let kind = match subject {
        Subject::User(_) => None,
        Subject::Item((_, kind)) => Some(kind),
    };
    let record = sql!(
        "INSERT INTO like_erasures (id, owner_id, item_type, through, stage, stepped_at)
         VALUES ({id}, {owner}, {kind}, {through}, {WALKING}, {now})
         ON DUPLICATE KEY UPDATE stage = {WALKING}, stepped_at = {now}",
        id,
        kind,
        through,
        WALKING,
        owner = subject.owner(),
        now = Timestamp::now(),
    );
    let job = Erasure {
        subject: subject.clone(),
        through: *through,
        stage: Stage::Walking { after: None },
        is_repeat,
    };
    Sql::from_iter([record, jobs::restart(id.0, &job)])
}
