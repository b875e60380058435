//! The start of a message's text, for push gateways to show.

use fanfare_model::messaging::{Notification, NotificationKind, StoredContent};
use fanfare_model::{MessageId, Timestamp, UserId};

#[derive(Debug, Clone, Copy, Default, clap::Args)]
#[command(next_help_heading = "Push hints")]
pub struct Previews {
    /// Put this many characters of a message's first text or title into its push hint, up to 1000.
    /// By default hints have no text
    #[arg(long, env = "FANFARE_NOTIFICATION_PREVIEW", value_name = "CHARACTERS", value_parser = clap::value_parser!(u16).range(..=1000))]
    notification_preview: Option<u16>,
}

impl Previews {
    pub fn are_wanted(self) -> bool {
        self.characters().is_some()
    }

    pub fn of(self, content: &StoredContent) -> Option<String> {
        content.opening(self.characters()?)
    }

    /// The hint that is worth a visible push, for no user yet.
    pub fn hint(self, content: &StoredContent, id: MessageId, sender: UserId) -> Notification {
        Notification {
            biz_code: content.biz_code(),
            preview: self.of(content),
            strong_notify: content.is_strong(Timestamp::now()),
            ..Notification::new(NotificationKind::Message, Vec::new(), id, sender)
        }
    }

    fn characters(self) -> Option<usize> {
        self.notification_preview
            .filter(|&count| count > 0)
            .map(usize::from)
    }
}
