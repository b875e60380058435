//! The catalogue of messaging's tables.
//!
//! A new table is one declaration here. Export, erasure, housekeeping and the privacy guide follow from it.

mod accounts;
mod audiences;
mod broadcasts;
mod chat;
mod deliveries;
mod groups;
mod inboxes;
mod processes;
mod relations;
mod safety;

use fanfare_db::catalogue::Table;
use fanfare_fleet::{jobs, journal, replays};

pub use audiences::VALUE_LIST;
pub use deliveries::BROADCAST;

pub const ALL: &[Table] = &[
    inboxes::LOG,
    inboxes::CLOCKS,
    inboxes::ENDED_TERMS,
    inboxes::DIRECTORY,
    inboxes::DIRECTORY_REACH,
    inboxes::VIEWS,
    inboxes::CONVERSATIONS,
    inboxes::HISTORY,
    inboxes::HIDDEN_ANNOUNCEMENTS,
    inboxes::DELIVERED_UP_TO,
    chat::COPIES,
    chat::OUTBOX,
    chat::CHANGES,
    chat::CLAIMS,
    chat::PARKED,
    chat::IMPORTED,
    chat::IMPORT_OUTBOX,
    groups::GROUPS,
    groups::MEMBERS,
    groups::FORMER_MEMBERS,
    groups::MESSAGES,
    groups::KEYS,
    groups::OUTBOX,
    groups::REACTIONS,
    safety::PREFERENCES,
    safety::REQUESTS,
    safety::REQUESTS_MADE,
    safety::REPORTS,
    safety::SIGN_OUTS,
    relations::BLOCKS,
    relations::OPT_OUTS,
    relations::FOLLOWS,
    relations::MUTES,
    broadcasts::STATE,
    broadcasts::LOST_NUMBERS,
    broadcasts::BROADCASTS,
    broadcasts::BODIES,
    broadcasts::HISTORY,
    broadcasts::EVENTS,
    broadcasts::USED_LISTS,
    broadcasts::CATEGORIES,
    broadcasts::STOPPED_REQUESTS,
    deliveries::LEDGERS,
    deliveries::SKIPS,
    deliveries::ARRIVALS,
    deliveries::READS,
    deliveries::READ_TOTALS,
    deliveries::CAPPED,
    deliveries::TIMELINE_POINTS,
    deliveries::TIMELINE_LOOKS,
    deliveries::PARKED_TRIGGERS,
    audiences::LISTS,
    audiences::SETS,
    audiences::CHUNKS,
    audiences::FOLLOWER_PAGES,
    audiences::VALUE_LISTS,
    audiences::VALUE_USES,
    audiences::VALUE_RUNS,
    audiences::VALUES,
    accounts::STATES,
    accounts::CHANGES,
    accounts::BARRED_SENDERS,
    accounts::CUT_OFFS,
    accounts::ERASURES,
    accounts::EARLIER_ERASURES,
    accounts::LEFTOVERS,
    processes::HEARTBEATS,
    processes::LOAD_REPORTS,
    jobs::TABLE,
    journal::OUTBOX,
    journal::FIRST_MARKS,
    journal::LAST_MARKS,
    replays::TABLE,
    replays::LEFT_OUT,
];
