//! Whether mass sends can move, and if not, why.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

/// How sending stands. While the server of the control tables is away, only that is known.
#[derive(Debug, Default, Serialize, ToSchema)]
pub struct Health {
    /// There are no `problems`.
    pub ok: bool,
    /// Each is a sentence for an operator.
    pub problems: Vec<String>,
    pub planner_leads: Option<bool>,
    pub writers_alive: Option<u32>,
    /// Broadcasts whose time has come, and that are neither paused nor finished.
    pub broadcasts_due: Option<u64>,
    /// Null unless a planner leads.
    pub pace: Option<Pace>,
    /// MySQL servers that do not answer, as `HOST:PORT/DATABASE`.
    pub servers_away: Vec<String>,
}

/// How fast mass sends go.
#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
pub struct Pace {
    pub recipients_per_second: u64,
    /// Why no faster: `idle`, `brake`, `rate`, `ceiling`, `chat`, `commits` or `writers`. More may be added.
    pub limited_by: String,
    /// Inbox shards that a send is waiting for in vain.
    pub stuck_shards: Vec<u16>,
}
