//! Telling the operator what no replay can bring back.

use fanfare_model::Timestamp;

use crate::catalog::Part;
use crate::shards::say;

/// `horizon` is given if the replays would have had to begin before it.
pub fn list(server: Option<&str>, parts: &[Part], at: Timestamp, horizon: Option<Timestamp>) {
    let place = server.unwrap_or("every server");
    say(&format!(
        "\nLost on {place}, from {at} until it was restored:"
    ));
    for part in parts {
        say(match part {
            Part::Messaging => {
                "- Chat that was sent over HTTP, with edits, unsends, deletions and read marks.\n\
                 - Blocks, opt-outs, follows, settings, clicks and imports. Set them again from your own records."
            }
            Part::Counters => "- Increments and imports of counters that came over HTTP.",
            Part::Likes => {
                "- Imports of likes that published no events.\n\
                 - Read marks of activity, and items' owners. Set those again from your own records."
            }
        });
    }
    if parts.contains(&Part::Messaging) {
        say(match server {
            Some(_) => "- Lists' personal values for its users, who are shown the defaults.",
            None => {
                "- Broadcasts, lists and caps that came over HTTP, and pauses and edits of broadcasts.\n\
                 - Changes to the brake and the ceiling."
            }
        });
    }
    if let Some(horizon) = horizon {
        say(&format!(
            "- All that came through Kafka before {horizon}, which is past the replay horizon."
        ));
    }
}
