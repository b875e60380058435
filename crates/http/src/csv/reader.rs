//! Reading the rows of a file, on a thread that may block.

use std::borrow::Cow;
use std::fmt::Display;
use std::io::{self, Read};
use std::str::FromStr;

use csv::ByteRecord;
use encoding_rs_io::DecodeReaderBytesBuilder;
use fanfare_model::Invalid;

use super::layout::{self, Column, Columns, Header};
use super::lines::{self, Lines};
use super::quotes::Quotes;
use crate::{Problem, Result};

const MAX_ROWS: u64 = 50_000_000;
const MAX_ROW_BYTES: usize = 1 << 20;
const SAMPLE_BYTES: u64 = 64 << 10;
const BATCH_ROWS: usize = 4096;

/// A row that is not blank.
pub struct Row(ByteRecord);

impl Row {
    /// The cell, trimmed. Empty if the row is too short to have it.
    pub fn text(&self, column: &Column) -> Cow<'_, str> {
        self.cell(column.index)
    }

    pub fn parse<T: FromStr<Err: Display>>(&self, column: &Column) -> Result<T, Invalid> {
        self.optional(column)?.ok_or_else(|| Invalid::field(&column.name, "the cell is empty"))
    }

    pub fn optional<T: FromStr<Err: Display>>(
        &self,
        column: &Column,
    ) -> Result<Option<T>, Invalid> {
        let text = self.text(column);
        let parsed = (!text.is_empty()).then(|| text.parse()).transpose();
        parsed.map_err(|error| {
            let rounded = text.to_lowercase().contains("e+");
            let cause = "; a spreadsheet has rounded it, so export the column again as text";
            Invalid::field(
                &column.name,
                format_args!("{error}{}", if rounded { cause } else { "" }),
            )
        })
    }

    fn cell(&self, index: usize) -> Cow<'_, str> {
        match String::from_utf8_lossy(self.0.get(index).unwrap_or_default()) {
            Cow::Borrowed(cell) => layout::tidy(cell).into(),
            Cow::Owned(cell) => layout::tidy(&cell).to_owned().into(),
        }
    }

    fn is_blank_from(&self, first: usize) -> bool {
        (first..self.0.len()).all(|index| self.cell(index).is_empty())
    }

    fn line_breaks(&self) -> u64 {
        self.0.as_slice().iter().filter(|&&byte| byte == b'\n').count() as u64
    }
}

/// Parses every row and passes them to `emit` in batches, until it returns false.
pub fn read<T, P: FnMut(&Row) -> Result<T, Invalid>>(
    input: impl Read,
    columns: &Columns,
    prepare: impl FnOnce(&Header) -> Result<P, Invalid>,
    mut emit: impl FnMut(Vec<T>) -> bool,
) -> Result<()> {
    let mut text = Lines::new(DecodeReaderBytesBuilder::new().strip_bom(true).build(input));
    let mut sample = Vec::new();
    (&mut text).take(SAMPLE_BYTES).read_to_end(&mut sample).map_err(|it| unreadable(&it, 1))?;
    let layout = layout::detect(&sample, columns)?;
    let mut parse = prepare(&layout.header)?;
    let width =
        layout.header.0.iter().rposition(|name| !name.is_empty()).map_or(0, |last| last + 1);

    let input = Quotes::new(sample.as_slice().chain(text), layout.separator);
    let mut reader = layout::reader(layout.separator).from_reader(input);
    let (mut row, mut batch) = (Row(ByteRecord::new()), Vec::new());
    let (mut preamble, mut rows) = (layout.preamble, 0);
    loop {
        reader.get_mut().text.get_mut().1.allowance = MAX_ROW_BYTES;
        let start = reader.position().line();
        match reader.read_byte_record(&mut row.0).map_err(csv::Error::into_kind) {
            Ok(true) if row.is_blank_from(0) => continue,
            Ok(true) => {}
            Ok(false) => break,
            Err(csv::ErrorKind::Io(error)) => return Err(unreadable(&error, start)),
            Err(other) => return Err(Problem::internal(format_args!("{other:?}"))),
        }
        let end = reader.position().line();
        let at_line = |line: u64, invalid: Invalid| {
            let column =
                invalid.field.as_ref().map(|it| format!(", column {it}")).unwrap_or_default();
            Invalid { detail: format!("line {line}{column}: {}", invalid.detail), ..invalid }
        };
        if preamble > 0 {
            preamble -= 1;
            continue;
        }
        rows += 1;
        if rows > MAX_ROWS {
            return Err(Problem::too_large("an uploaded file has at most 50 million rows"));
        }
        let parsed = if row.is_blank_from(width) {
            parse(&row)
        } else {
            Err(Invalid::new(format_args!(
                "the row has more than the file's {width} column(s): quote a cell that holds a \
                 separator, and write numbers without one"
            )))
        };
        let line = || end.saturating_sub(1 + row.line_breaks()).max(start);
        batch.push(parsed.map_err(|invalid| at_line(line(), invalid))?);
        if batch.len() == BATCH_ROWS && !emit(std::mem::take(&mut batch)) {
            return Ok(());
        }
    }
    if !batch.is_empty() {
        emit(batch);
    }
    Ok(())
}

fn unreadable(error: &io::Error, line: u64) -> Problem {
    lines::carried(error).unwrap_or_else(|| {
        let detail =
            format_args!("line {line}: the row runs on for over 1 MiB; is a quote left open?");
        Invalid::new(detail).into()
    })
}
