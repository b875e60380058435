//! A file's columns, from which a route picks its own.

use std::collections::{BTreeMap, BTreeSet};

use fanfare_model::{Excerpt, Invalid};
use itertools::Itertools;

use crate::column_map::{ColumnChoice, ColumnMap};
use crate::unread::{WarningSign, Watched};
use crate::{cell, times, titles};

/// A column that a route has picked.
#[derive(Debug, Clone)]
pub struct Column {
    pub(crate) index: usize,
    pub(crate) name: String,
}

/// Names match in any case and spacing, and `?columns=` overrides them.
#[derive(Debug)]
pub struct Header {
    line: u64,
    /// One for each column, and blank where it has none.
    names: Vec<String>,
    first_rows: Vec<Vec<String>>,
    map: ColumnMap,
    /// Our name for each column that is read.
    picked: BTreeMap<usize, String>,
    /// The columns of `?where=`, and those of `?ignore=`.
    filtering: BTreeSet<usize>,
    dismissed: BTreeSet<usize>,
    /// Columns that a route would read if it were asked to.
    unasked: BTreeMap<usize, WarningSign>,
}

impl Header {
    pub(crate) fn new(
        line: u64,
        names: Vec<String>,
        first_rows: Vec<Vec<String>>,
        map: ColumnMap,
    ) -> Self {
        Self {
            line,
            names,
            first_rows,
            map,
            picked: BTreeMap::new(),
            filtering: BTreeSet::new(),
            dismissed: BTreeSet::new(),
            unasked: BTreeMap::new(),
        }
    }

    pub fn required(&mut self, ours: &str) -> Result<Column, Invalid> {
        self.optional(ours)?
            .ok_or_else(|| self.refuse(format_args!("add a {ours} column")))
    }

    pub fn optional(&mut self, ours: &str) -> Result<Option<Column>, Invalid> {
        let Some(index) = self.find(ours)? else {
            return Ok(None);
        };
        if let Some(other) = self.picked.insert(index, ours.to_owned()) {
            return Err(self.refuse(format_args!(
                "the column {} would be both {other} and {ours}: give each its own in ?columns=",
                Excerpt(&self.label(index))
            )));
        }
        Ok(Some(Column {
            index,
            name: ours.to_owned(),
        }))
    }

    /// A column of `?keep=`, which may also be read as something else.
    pub fn kept(&mut self, ours: &str) -> Result<Column, Invalid> {
        let index = self.find(ours)?.ok_or_else(|| {
            if self.first_rows.is_empty() {
                return Invalid::new("the file has no rows of data");
            }
            self.refuse(format_args!(
                "the file has the columns {}, and none is named {ours}: correct ?keep=, or say \
                 which it is with ?columns={ours}:COLUMN",
                listed(&self.names)
            ))
        })?;
        self.picked.entry(index).or_insert_with(|| ours.to_owned());
        Ok(Column {
            index,
            name: ours.to_owned(),
        })
    }

    /// A column of times, without which rows are dated today. So if the file seems to have its
    /// times under another name, it is refused. Pick the other columns first.
    pub fn optional_times(&mut self, ours: &str) -> Result<Option<Column>, Invalid> {
        let column = self.optional(ours)?;
        if column.is_some() || self.map.get(ours).is_some() {
            return Ok(column);
        }
        let by_name = || {
            self.unexplained()
                .find(|&index| titles::names_times(&self.names[index]))
        };
        let by_values = self.unexplained().find(|&index| self.holds_times(index));
        let Some(theirs) = by_values.or_else(by_name) else {
            return Ok(None);
        };
        let theirs = self.label(theirs);
        Err(self.refuse(format_args!(
            "there is no {ours} column, but the column {} seems to hold times: read it with \
             ?columns={ours}:{theirs:.40}, or date every row today with ?columns={ours}:",
            Excerpt(&theirs)
        )))
    }

    /// A column that is read only if `?columns=` names it. Otherwise every row has the value `assumed`,
    /// and a file with another value under one of `headings` is refused.
    pub fn if_asked_for(
        &mut self,
        ours: &'static str,
        headings: &[&str],
        assumed: &'static str,
    ) -> Result<Option<Column>, Invalid> {
        if self.map.get(ours).is_some() {
            return self.optional(ours);
        }
        for index in headings
            .iter()
            .flat_map(|heading| self.called(heading))
            .collect_vec()
        {
            self.unasked
                .insert(index, WarningSign::OtherThan { ours, assumed });
        }
        Ok(None)
    }

    /// The column of a condition in `?where=`.
    pub(crate) fn filter_by(&mut self, theirs: &str) -> Result<usize, Invalid> {
        let [index] = self.called(theirs)[..] else {
            return Err(self.refuse(format_args!(
                "the file has the columns {}, and not just one is named {}: correct ?where=",
                listed(&self.names),
                Excerpt(theirs)
            )));
        };
        self.filtering.insert(index);
        Ok(index)
    }

    /// A column of `?ignore=`, which the file need not have.
    pub(crate) fn dismiss(&mut self, theirs: &str) {
        self.dismissed.extend(self.called(theirs));
    }

    /// The columns that are not read and may matter. Ask once the route has picked its own.
    pub(crate) fn watched(&self, doubts_yes_and_no: bool) -> Vec<Watched> {
        let watch = |index: usize| {
            let name = &self.names[index];
            // The first two rows of an index have 0 and 1.
            let is_index = titles::same_name(name, "id") || (index == 0 && name.is_empty());
            let of_opt_outs = (doubts_yes_and_no && !is_index)
                .then(|| WarningSign::for_heading_of_opt_outs(name));
            let by_name = self
                .unasked
                .get(&index)
                .cloned()
                .or_else(|| WarningSign::for_heading(name));
            by_name
                .into_iter()
                .chain(of_opt_outs)
                .map(move |sign| Watched::new(index, self.label(index), sign))
        };
        self.unexplained().flat_map(watch).collect()
    }

    /// Those of our columns that `?columns=` speaks of.
    pub fn mapped(&self) -> Vec<String> {
        self.map.names().map(str::to_owned).collect()
    }

    /// The file's names for the columns that nothing has picked or dismissed.
    pub fn other_names(&self) -> Vec<String> {
        self.unexplained()
            .map(|index| self.names[index].clone())
            .filter(|name| !name.is_empty())
            .collect()
    }

    /// The columns that are not read, with numbers for those that have values but no name.
    pub(crate) fn ignored(&self) -> Vec<String> {
        let is_used = |&index: &usize| {
            !self.names[index].is_empty() || self.cells(index).any(|cell| !cell.is_empty())
        };
        self.unpicked()
            .filter(is_used)
            .map(|index| self.label(index))
            .collect()
    }

    fn find(&self, ours: &str) -> Result<Option<usize>, Invalid> {
        match self.map.source(ours) {
            ColumnChoice::Nowhere => Ok(None),
            ColumnChoice::At(index) if index < self.names.len() => Ok(Some(index)),
            ColumnChoice::At(index) => Err(self.refuse(format_args!(
                "?columns= has {ours} in column {}, but the file has {}; cells are separated by \
                 commas, semicolons, tabs, bars or ::",
                index + 1,
                self.names.len()
            ))),
            ColumnChoice::Named(theirs) => {
                let found = self
                    .names
                    .iter()
                    .positions(|name| titles::same_name(name, &theirs));
                let found = found.filter(|index| {
                    self.map.get(ours).is_some() || !self.dismissed.contains(index)
                });
                match found.collect_vec()[..] {
                    [index] => Ok(Some(index)),
                    [] if self.map.get(ours).is_none() => Ok(None),
                    [] => Err(self.refuse(format_args!(
                        "the file has the columns {}, and none is named {}: correct ?columns=",
                        listed(&self.names),
                        Excerpt(&theirs)
                    ))),
                    ref several @ [first, ..] => Err(self.refuse(format_args!(
                        "the columns {} could each be {ours}: choose one by its number, as in \
                         ?columns={ours}:{}",
                        listed(several.iter().map(|&index| &self.names[index])),
                        first + 1
                    ))),
                }
            }
        }
    }

    /// Whether most of a column's first values look like times. Ids can look like Unix seconds, so
    /// numbers count only under a name that allows it.
    fn holds_times(&self, index: usize) -> bool {
        let numbers_count = titles::may_name_times(&self.names[index]);
        let (times, others): (Vec<_>, Vec<_>) = (self.cells(index))
            .filter(|cell| !cell::is_null(cell))
            .partition(|text| {
                times::has_date(text) || (numbers_count && times::has_size_of_time(text))
            });
        times.len() > others.len()
    }

    fn unpicked(&self) -> impl Iterator<Item = usize> {
        (0..self.names.len())
            .filter(|index| !self.picked.contains_key(index) && !self.filtering.contains(index))
    }

    fn unexplained(&self) -> impl Iterator<Item = usize> {
        self.unpicked()
            .filter(|index| !self.dismissed.contains(index))
    }

    /// The columns with this name, or the one with this number.
    fn called(&self, theirs: &str) -> Vec<usize> {
        match theirs.parse::<usize>() {
            Ok(number) if (1..=self.names.len()).contains(&number) => vec![number - 1],
            _ => self
                .names
                .iter()
                .positions(|name| titles::same_name(name, theirs))
                .collect(),
        }
    }

    pub(crate) fn names(&self) -> &[String] {
        &self.names
    }

    pub(crate) fn cells(&self, index: usize) -> impl Iterator<Item = &str> {
        self.first_rows
            .iter()
            .filter_map(move |row| row.get(index))
            .map(String::as_str)
    }

    /// What `?columns=` would call a column.
    fn label(&self, index: usize) -> String {
        let name = &self.names[index];
        if name.is_empty() {
            (index + 1).to_string()
        } else {
            name.clone()
        }
    }

    fn refuse(&self, why: std::fmt::Arguments) -> Invalid {
        Invalid::new(format_args!("line {}: {why}", self.line))
    }
}

/// Names for a message, as many as leave it room for the remedy.
pub(crate) fn listed<'a>(names: impl IntoIterator<Item = &'a String>) -> String {
    const MAX_CHARS: usize = 250;
    let mut list = String::new();
    for (index, name) in names.into_iter().enumerate() {
        list += if index == 0 { "" } else { ", " };
        if list.chars().count() > MAX_CHARS {
            return list + "and more";
        }
        list += &if name.is_empty() {
            "(unnamed)".to_owned()
        } else {
            Excerpt(name).to_string()
        };
    }
    list
}
