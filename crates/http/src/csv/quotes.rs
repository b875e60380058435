//! Noticing a stray quote, which the csv crate would let swallow the rows after it.

use std::io::{self, Read};

use fanfare_model::Invalid;

use super::lines::carry;

#[derive(Clone, Copy, PartialEq)]
enum State {
    CellStart,
    Plain,
    Quoted,
    /// Just after a quote in a quoted cell: its end, or half of an escaped one.
    Closing,
}

/// Passes text through, and fails on a cell of several lines that does not end as a quoted one must.
pub struct Quotes<R> {
    pub text: R,
    separator: u8,
    state: State,
    line: u64,
    opened_on: u64,
}

impl<R> Quotes<R> {
    pub fn new(text: R, separator: u8) -> Self {
        Self { text, separator, state: State::CellStart, line: 1, opened_on: 0 }
    }

    fn stray(&self) -> io::Error {
        let detail =
            format!("line {}: a quote opens a cell here and does not close it", self.opened_on);
        carry(Invalid::new(detail).into())
    }
}

impl<R: Read> Read for Quotes<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let read = self.text.read(buffer)?;
        if read == 0 && self.state == State::Quoted {
            return Err(self.stray());
        }
        for &byte in &buffer[..read] {
            self.state = match (self.state, byte) {
                (State::Quoted, b'"') => State::Closing,
                (State::Quoted, _) | (State::Closing, b'"') => State::Quoted,
                _ if byte == self.separator || byte == b'\n' => State::CellStart,
                (State::CellStart, b'"') => {
                    self.opened_on = self.line;
                    State::Quoted
                }
                (State::Closing, _) if self.line > self.opened_on => return Err(self.stray()),
                _ => State::Plain,
            };
            self.line += u64::from(byte == b'\n');
        }
        Ok(read)
    }
}
