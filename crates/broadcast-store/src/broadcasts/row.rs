//! A broadcast's record as a row.

use fanfare_db::sql::list;
use fanfare_db::{FromRow, Result, Row, Sql, sql};
use fanfare_model::json;
use fanfare_model::messaging::{Delivery, Priority, State, Stats};
use strum::VariantArray;

use super::Broadcast;
use crate::categories::take_cap;
use crate::ledger::{Tally, skip_counts};
use crate::sending::rate_of;

impl FromRow for Broadcast {
    fn from_row(row: &mut Row) -> Result<Self> {
        let state_name: String = row.get("state")?;
        let priority = row.get::<String>("priority")?.parse::<Priority>().ok();
        // Saving it would lose a priority that is unknown, so that too leaves it alone.
        let state = priority
            .and(state_name.parse().ok())
            .unwrap_or(State::Unknown);
        let delivery = match (row.get("to_all")?, row.get("on_read")?) {
            (true, _) => Delivery::ToAll,
            (false, true) if row.get("is_triggered")? => Delivery::Triggered,
            (false, true) => Delivery::OnRead,
            (false, false) => Delivery::Immediate,
        };
        let readers: Option<u64> = row.get("readers")?;
        let stats = readers
            .zip(row.get("clickers")?)
            .map(|(read, clicked)| Stats {
                read,
                clicked,
                partial: false,
            });
        let skipped = skip_counts(row.get("blocked")?, row.get("other_skips")?)?;
        Ok(Self {
            id: row.get("id")?,
            sender: row.get("sender_id")?,
            key: row.get("idempotency_key")?,
            fingerprint: row.get("fingerprint")?,
            biz_code: row.get("biz_code")?,
            delivery,
            category: row.get("category")?,
            cap: take_cap(row.go_to("cap")?)?,
            preview: None,
            strong_until: row.get("strong_until")?,
            created_at: row.get("created_at")?,
            state,
            unknown_state: (state == State::Unknown).then_some(state_name),
            version: row.get("version")?,
            patches: row.get("patches")?,
            priority: priority.unwrap_or_default(),
            rate: rate_of(row.get("rate")?),
            send_at: row.get("send_at")?,
            expires_at: row.get("expires_at")?,
            started_at: row.get("started_at")?,
            finished_at: row.get("finished_at")?,
            set: row.get("set_id")?,
            arrivals_set: row.get("arrivals_set_id")?,
            targeted: row.get("targeted")?,
            tally: Tally {
                delivered: row.get("delivered")?,
                skipped,
                is_partial: false,
            },
            stats,
            settled: row.get("settled")?,
            recalling: row.get("recalling")?,
            revision: row.get("revision")?,
            editing: row.get("editing")?,
            cleaned: row.get("cleaned")?,
            live_at: row.get("live_at")?,
            live_number: row.get("live_number")?,
            edit_number: row.get("edit_number")?,
            recall_number: row.get("recall_number")?,
            error: row.go_to("error")?.take_json()?,
        })
    }
}

/// The condition that leaves out what only a later release understands. It uses no index.
pub(crate) fn has_known_state() -> Sql {
    sql!(
        "(FIELD(state, {states}) AND FIELD(priority, {priorities}))",
        states = list(State::VARIANTS.iter().map(<&str>::from)),
        priorities = list(Priority::VARIANTS.iter().map(<&str>::from)),
    )
}

pub(crate) fn is_unfinished_on_read() -> Sql {
    sql!("cleaned = 0 AND finished_at IS NULL AND on_read AND NOT is_triggered")
}

impl Broadcast {
    pub(crate) fn select(condition: Sql) -> Sql {
        sql!(
            "SELECT *, (SELECT cap FROM categories WHERE name = category) AS cap
             FROM broadcasts WHERE {condition}",
            condition,
        )
    }

    pub(super) fn insert(&self) -> Sql {
        let Self {
            id,
            sender,
            key,
            fingerprint,
            biz_code,
            category,
            created_at,
            ..
        } = self;
        sql!(
            "INSERT INTO broadcasts SET id = {id}, sender_id = {sender}, idempotency_key = {key},
                fingerprint = {fingerprint}, biz_code = {biz_code}, to_all = {to_all}, on_read = {on_read},
                is_triggered = {is_triggered},
                 category = {category}, readers = {none}, clickers = {none}, created_at = {created_at}, {changing}",
            id,
            sender,
            key,
            fingerprint,
            biz_code,
            to_all = self.delivery == Delivery::ToAll,
            on_read = self.delivery.has_arrivals(), is_triggered = self.delivery == Delivery::Triggered,
            category,
            none = self.stats.map(|_| 0),
            created_at,
            changing = self.changing_columns(),
        )
    }

    pub(super) fn update(&self) -> Sql {
        sql!(
            "UPDATE broadcasts SET {changing} WHERE id = {id}",
            changing = self.changing_columns(),
            id = self.id
        )
    }

    fn changing_columns(&self) -> Sql {
        let Self {
            version,
            send_at,
            expires_at,
            finished_at,
            set,
            targeted,
            ..
        } = self;
        let Self {
            settled,
            recalling,
            cleaned,
            live_at,
            live_number,
            recall_number,
            ..
        } = self;
        let (delivered, (blocked, other_skips)) =
            (self.tally.delivered, self.tally.skipped.to_columns());
        sql!(
            "state = {state}, version = {version}, priority = {priority}, rate = {rate},
             send_at = {send_at}, expires_at = {expires_at}, finished_at = {finished_at},
             due_at = {due_at}, set_id = {set}, targeted = {targeted}, delivered = {delivered},
             blocked = {blocked}, settled = {settled}, recalling = {recalling}, cleaned = {cleaned},
             live_at = {live_at}, live_number = {live_number}, recall_number = {recall_number},
             other_skips = {other_skips}, arrivals_set_id = {arrivals_set}, error = {error},
             strong_until = {strong_until}, revision = {revision}, editing = {editing}, edit_number = {edit_number},
             started_at = {started_at}, patches = {patches}", started_at = self.started_at, patches = self.patches,
            version,
            send_at,
            expires_at,
            finished_at,
            set,
            targeted,
            delivered,
            blocked,
            other_skips,
            settled,
            recalling,
            cleaned,
            live_at,
            live_number,
            recall_number,
            state = <&str>::from(self.state),
            priority = <&str>::from(self.priority),
            rate = self.rate.map(|rate| rate.0.get()),
            due_at = self.due_at(),
            strong_until = self.strong_until,
            revision = self.revision,
            editing = self.editing,
            edit_number = self.edit_number,
            arrivals_set = self.arrivals_set,
            error = self.error.as_ref().map(json::to_vec),
        )
    }
}
