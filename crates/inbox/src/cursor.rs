//! Where a device stands in a user's inbox.

use fanfare_model::{UserId, page};

use crate::log::{Clock, Position};
use crate::{Error, Result};

const FORMAT: u8 = 1;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Cursor {
    pub user: UserId,
    pub epoch: u32,
    pub log: Position,
    /// The last number seen among the messages to all users.
    pub announcements: u64,
}

impl Cursor {
    pub fn encode(self) -> String {
        page::encode(&(FORMAT, self.user.0, self.epoch, self.log.0, self.announcements))
    }

    pub fn decode(text: &str, user: UserId) -> Result<Self> {
        match page::decode::<(u8, u64, _, _, _)>(text) {
            Some((FORMAT, owner, epoch, log, announcements)) if owner == user.0 => {
                Ok(Self { user, epoch, log: Position(log), announcements })
            }
            _ => Err(Error::CursorInvalid("this is not a cursor of this user's")),
        }
    }

    pub fn check(self, clock: &Clock) -> Result<()> {
        let is_valid = self.epoch == clock.epoch && self.log <= clock.position;
        if is_valid {
            Ok(())
        } else {
            Err(Error::CursorInvalid("the database has been restored since this cursor"))
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn cursors_that_devices_hold_stay_readable() {
        let cursor =
            Cursor { user: UserId(7), epoch: 9, log: Position::new(1, 2), announcements: 3 };
        let held = "WzEsNyw5LDQyOTQ5NjcyOTgsM10";
        assert_eq!(cursor.encode(), held);
        assert_eq!(Cursor::decode(held, UserId(7)).unwrap(), cursor);
        assert!(Cursor::decode(held, UserId(107)).is_err());
    }
}
