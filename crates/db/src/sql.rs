//! Statements, built so that no caller's text can become SQL.
//!
//! Hundreds of tables times every batch size would exhaust a server's prepared statements, so
//! statements go as text, often several to a round trip. That is safe because [`sql!`](crate::sql!)
//! takes only a literal template and [`Literal`] values, which print as digits or as hex.
//!
//! Nothing outside this file can put text into an [`Sql`] unless it is one plain word, or is `'static`
//! and so part of the program. Clippy refuses the calls that would make other text `'static`.

use std::fmt::Write;

use fanfare_model::engagement::{Name, Reaction};
use fanfare_model::messaging::{AccountState, Emoji, MessagesFrom, Phase, Role, SkipReason};
use fanfare_model::{
    BroadcastId, ErasureId, Fingerprint, IdempotencyKey, ItemId, ListId, MessageId, ReportId,
    Shard, Timestamp, UserId,
};
use uuid::Uuid;

/// Builds an [`Sql`] from a template and the [`Literal`]s that it names.
///
/// ```
/// # use fanfare_db::{sql, sql::list};
/// let name = "'; --";
/// let statement = sql!("DO {name} IN ({ids})", name, ids = list([1_u8, 2]));
/// assert_eq!(statement.as_str(), "DO x'273b202d2d' IN (1,2)");
/// ```
///
/// A template cannot be made at run time, nor capture a variable:
///
/// ```compile_fail
/// fanfare_db::Sql::fill(&String::from("DO 1"), &[]);
/// ```
/// ```compile_fail
/// let name = "'; --";
/// fanfare_db::sql!("DO {name}");
/// ```
#[macro_export]
macro_rules! sql {
    (@value $name:ident) => { $name };
    (@value $name:ident $value:expr) => { $value };
    ($template:literal $(, $name:ident $(= $value:expr)?)* $(,)?) => {{
        // Only for the compiler's check that the template and the names match.
        _ = format_args!(concat!($template) $(, $name = "")*);
        let statement = $crate::Sql::fill(
            $template,
            &[$((stringify!($name), &$crate::sql!(@value $name $($value)?))),*],
        );
        statement
    }};
}

/// One or more statements, or a fragment of one. Has no `Debug`, because it holds users' data.
#[derive(Clone, Default)]
pub struct Sql {
    pub(crate) text: String,
    /// The shards' tables that it names, so that one that is locked need not be waited for.
    pub(crate) tables: Vec<Table>,
}

/// One shard's table.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Table {
    pub stem: &'static str,
    pub shard: Shard,
}

impl Sql {
    /// What [`sql!`](crate::sql!) expands to: the template, with each plain `{name}` filled in.
    pub fn fill(template: &'static str, values: &[(&str, &dyn Literal)]) -> Self {
        let mut filled = Self::default();
        let mut rest = template;
        filled.text.reserve(2 * template.len());
        while let Some((text, placeholder)) = rest.split_once('{')
            && let Some((name, after)) = placeholder.split_once('}')
            && let Some((_, value)) = values.iter().find(|(known, _)| *known == name)
        {
            filled.text.push_str(text);
            value.write(&mut filled);
            rest = after;
        }
        filled.text.push_str(rest);
        filled
    }

    /// Statements that take no values.
    pub fn script(statements: &'static str) -> Self {
        Self {
            text: statements.trim().to_owned(),
            tables: Vec::new(),
        }
    }

    /// Appends a statement to run in the same round trip, unless an earlier one fails.
    pub fn push(&mut self, next: Self) {
        if self.is_empty() {
            *self = next;
        } else if !next.is_empty() {
            self.text.push(';');
            next.write(self);
        }
    }

    /// `statement` around this fragment, or nothing if the fragment is an empty list.
    pub fn if_any(self, statement: impl FnOnce(Self) -> Self) -> Self {
        if self.is_empty() {
            self
        } else {
            statement(self)
        }
    }

    pub fn is_empty(&self) -> bool {
        self.text.is_empty()
    }

    /// Whether none of its statements changes anything. No value can hold a semicolon.
    pub(crate) fn only_reads(&self) -> bool {
        self.text.split(';').all(|statement| {
            let statement = statement.trim_start_matches([' ', '\n', '(']);
            statement.starts_with("SELECT") || statement.starts_with("DO ")
        })
    }

    pub fn as_str(&self) -> &str {
        &self.text
    }
}

impl FromIterator<Self> for Sql {
    fn from_iter<I: IntoIterator<Item = Self>>(statements: I) -> Self {
        let mut all = Self::default();
        statements
            .into_iter()
            .for_each(|statement| all.push(statement));
        all
    }
}

/// The values, separated by commas. Tuples print as rows, for `VALUES` and `IN`.
pub fn list(values: impl IntoIterator<Item: Literal>) -> Sql {
    join(",", values)
}

pub fn join(separator: &'static str, values: impl IntoIterator<Item: Literal>) -> Sql {
    let mut joined = Sql::default();
    for (index, value) in values.into_iter().enumerate() {
        joined
            .text
            .push_str(if index == 0 { "" } else { separator });
        value.write(&mut joined);
    }
    joined
}

/// The name of a shard's table, such as `inbox_07`.
pub fn table(stem: &'static str, shard: Shard) -> Sql {
    Sql {
        text: format!("{stem}_{shard}"),
        tables: vec![Table { stem, shard }],
    }
}

/// The name of a table or a column that the server has given. `None` unless it is a plain word.
pub fn identifier(name: &str) -> Option<Sql> {
    let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || byte == b'_';
    (!name.is_empty() && name.bytes().all(is_plain)).then(|| Sql {
        text: format!("`{name}`"),
        tables: Vec::new(),
    })
}

/// A value that can be written into a statement, which other crates can do only through another one.
pub trait Literal {
    fn write(&self, out: &mut Sql);
}

impl Literal for Sql {
    fn write(&self, out: &mut Sql) {
        out.text.push_str(&self.text);
        out.tables.extend(&self.tables);
    }
}

impl Literal for [u8] {
    fn write(&self, out: &mut Sql) {
        let mut digits = vec![0; 2 * self.len()];
        // Several times as fast as `hex::encode`.
        _ = hex::encode_to_slice(self, &mut digits);
        out.text
            .extend(["x'", str::from_utf8(&digits).unwrap_or_default(), "'"]);
    }
}

impl<T: Literal> Literal for Option<T> {
    fn write(&self, out: &mut Sql) {
        match self {
            Some(value) => value.write(out),
            None => out.text.push_str("NULL"),
        }
    }
}

impl<T: Literal + ?Sized> Literal for &T {
    fn write(&self, out: &mut Sql) {
        (**self).write(out);
    }
}

macro_rules! numbers {
    ($($number:ty),*) => {$(
        impl Literal for $number {
            fn write(&self, out: &mut Sql) {
                _ = write!(out.text, "{self}");
            }
        }
    )*};
}
numbers!(u8, u16, u32, u64, usize, i32, i64);

macro_rules! by_way_of {
    ($($type:ty => |$it:ident| $inner:expr,)*) => {$(
        impl Literal for $type {
            fn write(&self, out: &mut Sql) {
                let $it = self;
                $inner.write(out);
            }
        }
    )*};
}
by_way_of! {
    bool => |flag| u8::from(*flag),
    str => |text| text.as_bytes(),
    String => |text| text.as_bytes(),
    Vec<u8> => |bytes| bytes.as_slice(),
    u128 => |number| number.to_be_bytes(),
    Uuid => |id| id.as_bytes().as_slice(),
    AccountState => |state| state.code(),
    BroadcastId => |id| id.0,
    ErasureId => |id| id.0,
    Fingerprint => |fingerprint| fingerprint.0.as_slice(),
    IdempotencyKey => |key| key.as_str(),
    ItemId => |id| id.0,
    ListId => |id| id.0,
    MessageId => |id| id.0,
    Name => |name| name.as_str(),
    Phase => |phase| phase.code(),
    Reaction => |reaction| reaction.stored(),
    Emoji => |emoji| emoji.as_str(),
    MessagesFrom => |senders| senders.code(),
    ReportId => |id| id.0,
    Role => |role| role.code(),
    Shard => |shard| shard.0,
    SkipReason => |reason| reason.code(),
    Timestamp => |time| time.micros(),
    UserId => |id| id.0,
}

macro_rules! rows {
    ($last:ident) => {};
    ($first:ident $($rest:ident)+) => {
        #[expect(non_snake_case)]
        impl<$first: Literal, $($rest: Literal),+> Literal for ($first, $($rest),+) {
            fn write(&self, out: &mut Sql) {
                let ($first, $($rest),+) = self;
                out.text.push('(');
                $first.write(out);
                $(out.text.push(','); $rest.write(out);)+
                out.text.push(')');
            }
        }
        rows!($($rest)+);
    };
}
rows!(A B C D E F G H I J K);
