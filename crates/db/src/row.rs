//! Reading rows into Rust values.

use std::any::type_name;

use fanfare_model::engagement::{Name, Reaction};
use fanfare_model::messaging::{AccountState, Emoji, MessagesFrom, Phase, Role, SkipReason};
use fanfare_model::{
    BroadcastId, ErasureId, Fingerprint, ItemId, ListId, MessageId, ReportId, Shard, Timestamp,
    UserId,
};
use serde::de::DeserializeOwned;
use sqlx::mysql::MySqlRow;
use sqlx::{Column as _, Row as _};
use uuid::Uuid;

use crate::session::Reply;
use crate::{Error, Result};

/// A row, read from left to right.
pub struct Row {
    row: MySqlRow,
    next: usize,
}

impl Row {
    pub(crate) fn decode<T: FromRow>(row: MySqlRow) -> Result<T> {
        T::from_row(&mut Self { row, next: 0 })
    }

    pub(crate) fn decode_all<T: FromRow>(Reply { rows, changed }: Reply) -> Result<(Vec<T>, u64)> {
        Ok((
            rows.into_iter().map(Self::decode).collect::<Result<_>>()?,
            changed,
        ))
    }

    /// The next column.
    pub fn take<T: Column>(&mut self) -> Result<T> {
        let bytes: Option<&[u8]> = self.row.try_get_unchecked(self.next)?;
        self.next += 1;
        parse(bytes)
    }

    /// The column of this name. For rows so wide that their order would be hard to keep right.
    pub fn get<T: Column>(&mut self, name: &'static str) -> Result<T> {
        self.go_to(name)?.take()
    }

    /// Makes the column of this name the next.
    pub fn go_to(&mut self, name: &'static str) -> Result<&mut Self> {
        self.next = self.row.try_column(name)?.ordinal();
        Ok(self)
    }

    /// The next column, which is JSON or null.
    pub fn take_json<T: DeserializeOwned>(&mut self) -> Result<Option<T>> {
        self.take::<Option<Vec<u8>>>()?
            .as_deref()
            .map(from_json)
            .transpose()
    }
}

/// Parses stored JSON. The error leaves the text out, since it may be a user's.
pub fn from_json<T: DeserializeOwned>(json: &[u8]) -> Result<T> {
    serde_json::from_slice(json).or(Err(Error::Corrupt(type_name::<T>())))
}

pub trait FromRow: Sized + Send {
    fn from_row(row: &mut Row) -> Result<Self>;
}

/// A value as the text protocol sends it.
pub trait Column: Sized + Send {
    fn parse(bytes: &[u8]) -> Option<Self>;

    fn null() -> Option<Self> {
        None
    }
}

/// A column's value, for a caller that learns only at run time what type it has.
pub struct Cell(Option<Vec<u8>>);

impl Cell {
    pub fn parse<T: Column>(&self) -> Result<T> {
        parse(self.0.as_deref())
    }
}

impl FromRow for Vec<Cell> {
    fn from_row(row: &mut Row) -> Result<Self> {
        (row.next..row.row.len())
            .map(|_| row.take().map(Cell))
            .collect()
    }
}

fn parse<T: Column>(bytes: Option<&[u8]>) -> Result<T> {
    bytes
        .map_or_else(T::null, T::parse)
        .ok_or(Error::Corrupt(type_name::<T>()))
}

impl<T: Column> FromRow for T {
    fn from_row(row: &mut Row) -> Result<Self> {
        row.take()
    }
}

impl<T: Column> Column for Option<T> {
    fn parse(bytes: &[u8]) -> Option<Self> {
        T::parse(bytes).map(Some)
    }

    fn null() -> Option<Self> {
        Some(None)
    }
}

macro_rules! columns {
    ($($($type:ty),+ => |$bytes:ident| $parse:expr;)*) => {$($(
        impl Column for $type {
            fn parse($bytes: &[u8]) -> Option<Self> {
                $parse
            }
        }
    )+)*};
}
columns! {
    u8, u16, u32, u64, i32, i64, Name, String => |bytes| str::from_utf8(bytes).ok()?.parse().ok();
    bool => |bytes| Some(bytes != b"0");
    Emoji => |bytes| String::parse(bytes)?.try_into().ok();
    AccountState, MessagesFrom, Phase, Role, SkipReason => |bytes| u8::parse(bytes).map(Self::from_code);
    Vec<u8> => |bytes| Some(bytes.to_vec());
    u128 => |bytes| bytes.try_into().ok().map(Self::from_be_bytes);
    Reaction => |bytes| Self::from_stored(bytes);
    Uuid => |bytes| Self::from_slice(bytes).ok();
    Fingerprint => |bytes| bytes.try_into().ok().map(Self);
    Timestamp => |bytes| i64::parse(bytes).map(Self::from_micros);
    BroadcastId, ErasureId, ItemId, ListId, MessageId, ReportId, Shard, UserId => |bytes| Column::parse(bytes).map(Self);
}

macro_rules! tuples {
    ($last:ident) => {};
    ($first:ident $($rest:ident)+) => {
        impl<$first: FromRow, $($rest: FromRow),+> FromRow for ($first, $($rest),+) {
            fn from_row(row: &mut Row) -> Result<Self> {
                Ok(($first::from_row(row)?, $($rest::from_row(row)?),+))
            }
        }
        tuples!($($rest)+);
    };
}
tuples!(A B C D E F G H);
