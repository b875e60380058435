//! A member of a group.

use fanfare_db::{FromRow, Row};
use fanfare_model::messaging::Role;
use fanfare_model::{Timestamp, UserId};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Member {
    pub user: UserId,
    pub role: Role,
    pub joined_at: Timestamp,
}

impl FromRow for Member {
    fn from_row(row: &mut Row) -> fanfare_db::Result<Self> {
        let (user, role, joined_at) = FromRow::from_row(row)?;
        Ok(Self {
            user,
            role,
            joined_at,
        })
    }
}
