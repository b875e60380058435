//! Groups: their ids, their roles, and the requests that make and change them.

use serde::{Deserialize, Serialize};
use serde_json::value::{RawValue, to_raw_value};
use utoipa::ToSchema;
use uuid::Uuid;

use super::content::check_data;
use super::{Content, Part, PartType};
use crate::json::present;
use crate::{Invalid, UserId};

pub const MAX_MEMBERS: usize = 256;
const MAX_NAME_BYTES: usize = 255;
const MAX_URL_BYTES: usize = 2048;
const MAX_DATA_BYTES: usize = 4096;
/// Every group's id has this bit set.
pub const GROUP_BIT: u64 = 1 << 63;

impl UserId {
    pub fn for_a_new_group() -> Self {
        let (first, second) = Uuid::new_v4().as_u64_pair();
        Self((first ^ second) | GROUP_BIT)
    }

    /// A user's id may look like this too. Only the groups' table can tell.
    pub fn may_be_group(self) -> bool {
        self.0 & GROUP_BIT != 0
    }
}

/// Each can do all that those before it can.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    Member,
    Admin,
    Owner,
}

impl Role {
    pub fn code(self) -> u8 {
        self as u8
    }

    /// A later release's role reads as the weakest.
    pub fn from_code(code: u8) -> Self {
        match code {
            1 => Self::Admin,
            2 => Self::Owner,
            _ => Self::Member,
        }
    }
}

/// What a group's members see of it.
#[derive(Debug, Clone, Default, Serialize, Deserialize, ToSchema)]
pub struct GroupDetails {
    pub name: Option<String>,
    pub image_url: Option<String>,
    /// Any object of the caller's, returned as written.
    #[schema(value_type = Option<Object>)]
    pub data: Option<Box<RawValue>>,
}

impl GroupDetails {
    pub fn validate(&self) -> Result<(), Invalid> {
        let data = self.data.as_deref();
        for (field, text, most) in [
            ("name", self.name.as_deref(), MAX_NAME_BYTES),
            ("image_url", self.image_url.as_deref(), MAX_URL_BYTES),
            ("data", data.map(RawValue::get), MAX_DATA_BYTES),
        ] {
            if text.is_some_and(|text| text.len() > most) {
                let detail = format_args!("a group's {field} has at most {most} bytes");
                return Err(Invalid::field(field, detail));
            }
        }
        data.map_or(Ok(()), check_data)
            .map_err(|why| Invalid::field("data", why))
    }
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct GroupRequest {
    pub owner_id: UserId,
    /// Up to 255 besides the owner.
    pub member_ids: Option<Vec<UserId>>,
    /// Up to 255 bytes.
    name: Option<String>,
    /// Up to 2 KiB.
    image_url: Option<String>,
    /// Any object of the caller's, up to 4 KiB.
    #[schema(value_type = Option<Object>)]
    data: Option<Box<RawValue>>,
}

impl GroupRequest {
    pub fn details(&self) -> Result<GroupDetails, Invalid> {
        let details = GroupDetails {
            name: self.name.clone(),
            image_url: self.image_url.clone(),
            data: self.data.clone(),
        };
        details.validate().map(|()| details)
    }

    /// Each once, in the order given, and without the owner.
    pub fn invited(&self) -> Result<Vec<UserId>, Invalid> {
        let mut invited = Vec::new();
        for &user in self.member_ids.iter().flatten() {
            if user != self.owner_id && !invited.contains(&user) {
                invited.push(user);
            }
            if invited.len() == MAX_MEMBERS {
                let detail =
                    format_args!("a group has at most {MAX_MEMBERS} members, with its owner");
                return Err(Invalid::field("member_ids", detail));
            }
        }
        Ok(invited)
    }
}

/// Those left out stay as they are, and null removes one.
#[derive(Debug, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct GroupPatch {
    #[serde(default, deserialize_with = "present")]
    #[schema(value_type = Option<String>)]
    name: Option<Option<String>>,
    #[serde(default, deserialize_with = "present")]
    #[schema(value_type = Option<String>)]
    image_url: Option<Option<String>>,
    #[serde(default, deserialize_with = "present")]
    #[schema(value_type = Option<Object>)]
    data: Option<Option<Box<RawValue>>>,
}

impl GroupPatch {
    pub fn apply(&self, old: &GroupDetails) -> Result<GroupDetails, Invalid> {
        let details = GroupDetails {
            name: self.name.as_ref().unwrap_or(&old.name).clone(),
            image_url: self.image_url.as_ref().unwrap_or(&old.image_url).clone(),
            data: self.data.as_ref().unwrap_or(&old.data).clone(),
        };
        details.validate().map(|()| details)
    }
}

/// The `data` of a part of the type `group_change`.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct GroupChange {
    pub change: ChangeKind,
    pub user_ids: Vec<UserId>,
    /// Null for the backend.
    pub by: Option<UserId>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, strum::IntoStaticStr)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum ChangeKind {
    Created,
    Added,
    Left,
    Removed,
    Role,
    Details,
    Ended,
}

impl GroupChange {
    /// The message in which the group tells its members of it.
    pub fn message_from(&self, group: UserId) -> Content {
        let part = Part {
            kind: PartType::GroupChange,
            text: None,
            image_url: None,
            url: None,
            title: None,
            data: to_raw_value(self).ok(),
            strong_notify: None,
            strong_notify_until: None,
        };
        Content {
            group: true,
            ..Content::new(group, vec![part])
        }
    }
}
