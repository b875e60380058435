//! The types and their fields.
//!
//! `counter_fields` only grows, and its ids have no gaps. A type is numbered by its first row, and
//! a field's index is its place among the rows of its type.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use fanfare_cache::Scope;
use fanfare_db::sql::list;
use fanfare_db::{Executor, FromRow, Pool, Result, Row, sql};
use fanfare_model::engagement::Name;
use fanfare_model::{Invalid, Timestamp};
use integer_encoding::VarInt;
use itertools::Itertools;

const MAX_FIELDS: usize = 32;
/// Anyone who can like can invent a type, so the ids above this are kept for declared fields.
const LAST_ID_FOR_LIKED_TYPES: u16 = 50_000;
/// A field counts as new for this long, which allows for its commit and for producers' clocks.
const NEW_FOR: Duration = Duration::from_mins(1);

pub type KindId = u16;
/// A field's place in an item's counts.
pub type FieldIndex = usize;

/// A type of item.
#[derive(Debug, Clone)]
pub struct Kind {
    pub id: KindId,
    pub scope: Scope,
    /// By index.
    pub fields: Vec<Name>,
    /// When each of those was added, if that is known.
    added_at: Vec<Option<Timestamp>>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Field {
    pub kind: KindId,
    pub index: FieldIndex,
}

#[derive(Debug, Default, Clone)]
pub struct Catalog {
    pub kinds: BTreeMap<Name, Arc<Kind>>,
    last_id: u16,
}

pub(crate) fn scope(kind: KindId) -> Scope {
    kind.encode_var_vec().into()
}

struct StoredField {
    id: u16,
    kind: Name,
    field: Name,
    added_at: Option<Timestamp>,
}

impl FromRow for StoredField {
    fn from_row(row: &mut Row) -> Result<Self> {
        Ok(Self {
            id: row.take()?,
            kind: row.take()?,
            field: row.take()?,
            added_at: row.take()?,
        })
    }
}

impl Catalog {
    pub fn field(&self, kind: &Name, name: &str) -> Result<Field, Invalid> {
        let found = self.kinds.get(kind);
        let fields = found.map_or([].as_slice(), |kind| &kind.fields);
        let field = found.zip(fields.iter().position(|field| field.as_str() == name));
        field
            .map(|(kind, index)| Field {
                kind: kind.id,
                index,
            })
            .ok_or_else(|| {
                let detail = format!(
                    "the type {kind} has no field \"{name:.40}\": add it with PUT \
                 /v1/counter-types/{kind}/fields/NAME, or use one of [{}]",
                    fields.iter().join(", ")
                );
                Invalid::new(detail).with_code("unknown_field")
            })
    }

    /// Whether the type may have lacked this field at that time, by a clock that is up to a minute ahead.
    pub fn may_have_lacked(&self, kind: &Name, field: Field, time: Timestamp) -> bool {
        let added_at = (self.kinds.get(kind)).and_then(|kind| *kind.added_at.get(field.index)?);
        added_at.is_some_and(|added_at| time <= added_at + NEW_FOR)
    }

    /// Over all types. It only grows.
    pub fn field_count(&self) -> u16 {
        self.last_id
    }

    /// A field that callers may change.
    pub fn writable(&self, kind: &Name, name: &str) -> Result<Field, Invalid> {
        if name == "like" {
            return Err(Invalid::new(
                "`like` follows the like graph: use like-graph-service",
            ));
        }
        self.field(kind, name)
    }

    /// This catalog with the fields that have been added since, if there are any.
    pub async fn extended(&self, control: &Pool) -> Result<Option<Self>> {
        let query = sql!(
            "SELECT id, type, field, added_at FROM counter_fields WHERE id > {last} ORDER BY id",
            last = self.last_id,
        );
        let rows: Vec<StoredField> = control.all(query).await?;
        Ok((!rows.is_empty()).then(|| {
            let mut next = self.clone();
            for StoredField {
                id,
                kind,
                field,
                added_at,
            } in rows
            {
                let new = || {
                    Arc::new(Kind {
                        id,
                        scope: scope(id),
                        fields: Vec::new(),
                        added_at: Vec::new(),
                    })
                };
                let kind = Arc::make_mut(next.kinds.entry(kind).or_insert_with(new));
                kind.fields.push(field);
                kind.added_at.push(added_at);
                next.last_id = id;
            }
            next
        }))
    }

    /// Whether one more field may be added to `kind`. The last index is kept for `like`.
    pub fn has_room(&self, kind: &Name, field: &Name) -> Result<(), Invalid> {
        let others = |kind: &Arc<Kind>| kind.fields.iter().filter(|field| !field.is_like()).count();
        let limit = if self.last_id == u16::MAX {
            format!("all types together have at most {} fields", u16::MAX)
        } else if !field.is_like() && self.kinds.get(kind).map_or(0, others) >= MAX_FIELDS - 1 {
            format!(
                "a type has at most {} fields besides `like`",
                MAX_FIELDS - 1
            )
        } else {
            return Ok(());
        };
        Err(Invalid::field("field", limit).with_code("too_many_fields"))
    }

    /// Of types that have been liked and have no `like` field, those that there is room to give one.
    pub fn with_room_for_likes<'a>(&self, kinds: impl Iterator<Item = &'a Name>) -> Vec<&'a Name> {
        let (declared, invented): (Vec<_>, Vec<_>) = kinds
            .unique()
            .partition(|&kind| self.kinds.contains_key(kind));
        let room_up_to = |last: u16| usize::from(last.saturating_sub(self.last_id));
        let invented = invented
            .into_iter()
            .take(room_up_to(LAST_ID_FOR_LIKED_TYPES));
        invented
            .chain(declared)
            .take(room_up_to(u16::MAX))
            .collect()
    }

    /// The `like` field of a type that has been given one if there was room.
    pub fn like(&self, kind: &Name) -> Result<Field, Invalid> {
        self.field(kind, "like").map_err(|_| {
            let detail = format!(
                "there is no room for more types that nobody has declared: add this one with PUT \
                 /v1/counter-types/{kind}/fields/like"
            );
            Invalid::field("type", detail).with_code("too_many_fields")
        })
    }

    /// Adds a field to each of the types, unless any has been added since this catalog was read.
    pub async fn try_add(&self, control: &Pool, kinds: &[&Name], field: &Name) -> Result<()> {
        let ids = (self.last_id..u16::MAX).map(|id| id + 1);
        let now = Timestamp::now();
        let rows = list(ids.zip(kinds).map(|(id, kind)| (id, kind, field, now)));
        let add = sql!(
            "INSERT INTO counter_fields (id, type, field, added_at) VALUES {rows}",
            rows
        );
        match control.execute(add).await {
            Err(error) if !error.is_duplicate_key() => Err(error),
            _ => Ok(()),
        }
    }
}
