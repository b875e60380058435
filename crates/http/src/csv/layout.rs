//! Working out a file's separator and header from its first lines.

use fanfare_model::Invalid;
use itertools::Itertools;

const SEPARATORS: [u8; 4] = *b",;\t|";
/// How many rows of titles and notes may stand above the header.
const MAX_PREAMBLE: usize = 30;

/// What a route needs to find in a file.
pub enum Columns {
    /// A header with all of these.
    Named(&'static [&'static str]),
    /// A header with this one, or else a file of one column.
    Only(&'static str),
    /// A header with the column that the caller chose.
    Chosen(String),
}

/// A column's place in the rows.
#[derive(Debug, Clone)]
pub struct Column {
    pub(super) index: usize,
    pub(super) name: String,
}

/// The names of a file's columns, which match in any case and spacing.
#[derive(Debug)]
pub struct Header(pub(super) Vec<String>);

impl Header {
    /// The names as the file has them, blank ones left out.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.0.iter().map(String::as_str).filter(|name| !name.is_empty())
    }

    pub fn optional(&self, name: &str) -> Result<Option<Column>, Invalid> {
        let matches = self.0.iter().enumerate().filter(|(_, it)| same_name(it, name));
        match matches.at_most_one() {
            Ok(found) => Ok(found.map(|(index, _)| Column { index, name: name.to_owned() })),
            Err(all) => Err(Invalid::new(format_args!(
                "the columns {} could each be {name}: remove or rename all but one",
                quoted(all.map(|(_, it)| it))
            ))),
        }
    }

    pub fn required(&self, name: &str) -> Result<Column, Invalid> {
        self.optional(name)?.ok_or_else(|| Invalid::new(format_args!("add a {name} column")))
    }
}

pub struct Layout {
    pub separator: u8,
    pub header: Header,
    /// Rows that are not blank and come before the data.
    pub preamble: usize,
}

pub fn reader(separator: u8) -> csv::ReaderBuilder {
    let mut builder = csv::ReaderBuilder::new();
    builder.delimiter(separator).has_headers(false).flexible(true);
    builder
}

/// A cell without the spaces around it, nor the quotes that a space before them hid from csv.
pub fn tidy(cell: &str) -> &str {
    let cell = cell.trim();
    cell.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')).map_or(cell, str::trim)
}

/// The first rows that are not blank, as one separator splits them.
struct Split {
    separator: u8,
    rows: Vec<Vec<String>>,
}

impl Split {
    fn new(sample: &[u8], separator: u8) -> Self {
        let records =
            reader(separator).from_reader(sample).into_byte_records().map_while(Result::ok);
        let cell = |bytes: &[u8]| tidy(&String::from_utf8_lossy(bytes)).to_owned();
        let rows = records.map(|record| record.iter().map(cell).collect_vec());
        let rows = rows.filter(|row| filled(row) > 0).take(2 * MAX_PREAMBLE);
        Self { separator, rows: rows.collect() }
    }

    fn with_header(&self, names: &[&str]) -> Option<Layout> {
        let has = |row: &[String], name| row.iter().any(|cell| same_name(cell, name));
        let above_data = self.rows.iter().take(MAX_PREAMBLE);
        let mut above_data = above_data.take_while(|row| !is_only_numbers(row));
        let (index, row) = above_data.find_position(|row| names.iter().all(|it| has(row, it)))?;
        Some(Layout { separator: self.separator, header: Header(row.clone()), preamble: index + 1 })
    }

    /// The widest of the rows above the first that holds a number: most likely the header.
    fn headings(&self) -> Option<&Vec<String>> {
        let above = self.rows.iter().take_while(|row| !row.iter().any(|it| is_number(it)));
        above.max_by_key(|row| filled(row))
    }

    fn numbers(&self) -> usize {
        self.rows.iter().flatten().filter(|cell| is_number(cell)).count()
    }
}

pub fn detect(sample: &[u8], columns: &Columns) -> Result<Layout, Invalid> {
    if sample.contains(&0) {
        return Err(Invalid::new("this is not a text file: save it as CSV, in UTF-8"));
    }
    let mut splits = SEPARATORS.map(|separator| Split::new(sample, separator));
    splits.sort_by_key(|split| std::cmp::Reverse(split.numbers()));
    let names = match columns {
        Columns::Named(names) => names.to_vec(),
        Columns::Only(name) => vec![*name],
        Columns::Chosen(name) => vec![name.as_str()],
    };
    if let Some(layout) = splits.iter().find_map(|split| split.with_header(&names)) {
        return Ok(layout);
    }

    let [best, ..] = &splits;
    let first_data = best.rows.iter().position(|row| !is_words(row)).unwrap_or(best.rows.len());
    let first_row = best.rows.get(first_data);
    if let Columns::Only(name) = columns
        && first_row.is_none_or(|row| filled(row) == 1)
        && best.rows[..first_data].last().is_none_or(|header| {
            filled(header) == 1 || (is_prose(header) && first_row.is_none_or(|row| row.len() == 1))
        })
    {
        let index = first_row.and_then(|row| row.iter().position(|it| !it.is_empty())).unwrap_or(0);
        let mut header = vec![String::new(); index];
        header.push((*name).to_owned());
        return Ok(Layout {
            separator: best.separator,
            header: Header(header),
            preamble: first_data,
        });
    }

    let wanted = names.join(" and ");
    let remedy = match columns {
        Columns::Named(_) => format!("the header must name {wanted}"),
        Columns::Only(_) => format!("name the one to use {wanted}, or choose it with ?column="),
        Columns::Chosen(_) => format!("none is named \"{wanted:.40}\""),
    };
    Err(Invalid::new(match (best.headings(), first_row) {
        (Some(row), _) => format!("the file has the columns {}: {remedy}", quoted(row)),
        (None, Some(row)) => {
            format!("the file has {} columns and no header: {remedy}", filled(row))
        }
        (None, None) => "the file is empty".to_owned(),
    }))
}

fn same_name(a: &str, b: &str) -> bool {
    let letters = |name: &str| name.to_lowercase().replace(|it: char| !it.is_alphanumeric(), "");
    letters(a) == letters(b) && !letters(a).is_empty()
}

fn filled(row: &[String]) -> usize {
    row.iter().filter(|cell| !cell.is_empty()).count()
}

fn is_number(cell: &str) -> bool {
    !cell.is_empty() && cell.bytes().all(|byte| byte.is_ascii_digit())
}

fn is_only_numbers(row: &[String]) -> bool {
    row.iter().all(|cell| cell.is_empty() || is_number(cell))
}

/// Whether a row is a title or a header. `u123`, `1.2E+17` and `NULL` are bad ids, not titles.
fn is_words(row: &[String]) -> bool {
    let is_word = |word: &str| {
        let is_gap = word.starts_with('#')
            || ["null", "nan", "none", "n/a", "\\n"].contains(&&*word.to_lowercase());
        !is_gap
            && word.chars().any(char::is_alphabetic)
            && !word.chars().any(|it| it.is_ascii_digit())
    };
    !row.iter().any(|cell| is_number(cell)) && row.iter().flat_map(|it| it.split(' ')).any(is_word)
}

/// A title that the separator happened to split, such as `Spring sale, first wave`.
fn is_prose(row: &[String]) -> bool {
    row.iter().all(|cell| !cell.to_lowercase().ends_with("id"))
        && row.iter().any(|it| it.contains(' '))
}

fn quoted<'a>(names: impl IntoIterator<Item = &'a String>) -> String {
    names
        .into_iter()
        .filter(|it| !it.is_empty())
        .take(12)
        .map(|it| format!("\"{it:.30}\""))
        .join(", ")
}
