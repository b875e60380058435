//! Bringing the map back after a restore to a time before a move.

use fanfare_db::Executor;
use fanfare_db::map::moves::{self, Move, Stage};
use fanfare_db::map::{CONTROL, gates};
use fanfare_runtime::TimeShare;

use crate::clean_up::CleanUp;
use crate::installation::{Installation, Progress};

/// Gives the control tables the moves that any server knows to have switched, and each server its gates.
///
/// Says whether a server may have rows of shards that have left it.
pub async fn mend_map(installation: &Installation, progress: Progress<'_>) -> anyhow::Result<bool> {
    let cluster = &installation.cluster;
    for server in (0..cluster.map().names().count()).filter(|&server| server != CONTROL) {
        // A server that holds nothing may be away, and one that does fails the steps below.
        let known = cluster.server(server).all::<Move>(moves::select()).await;
        let mut known = known.unwrap_or_default();
        known.retain(|step| step.stage.has_switched());
        cluster.control().execute(moves::save(&known)).await?;
    }
    let layout = cluster.map().load().await?;
    let is_before_switch = |step: &Move| step.stage != Stage::Switched;
    anyhow::ensure!(
        !layout.unfinished_move().is_some_and(is_before_switch),
        "the restore has brought back an unfinished move: run `fanfare shards move --abort`"
    );
    // No gate is opened on a server that lacks its shards.
    installation.verify().await?;

    let mut has_leftovers = false;
    for server in layout.servers() {
        let open = cluster.server(server).all(gates::select_open()).await?;
        if !layout
            .gates_of(server)
            .iter()
            .all(|gate| open.contains(gate))
        {
            let clean_up = CleanUp {
                installation,
                time_share: TimeShare(100),
                progress,
            };
            clean_up.disown_foreign_shards(server).await?;
            installation.bring_into_line(server).await?;
            let name = installation.name_of(server);
            progress(&format!(
                "{name} was from before a move, and now follows the map."
            ));
            has_leftovers = true;
        }
    }
    Ok(has_leftovers)
}
