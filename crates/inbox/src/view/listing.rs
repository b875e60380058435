//! Pages of a user's conversations.

use fanfare_db::sql::list;
use fanfare_db::{Sql, sql};
use fanfare_model::UserId;
use fanfare_model::messaging::Folder;
use fanfare_shard::conversation::{Conversation, Key, Totals};
use fanfare_shard::log::Settings;

use super::order::before;

/// So few are quicker to sort than to look for among all the others.
const FEW_REQUESTS: u64 = 1000;

/// Which conversations a list has.
#[derive(Debug, Clone, Copy)]
pub struct Filter {
    pub folder: Folder,
    pub pinned: Option<bool>,
}

impl Filter {
    pub fn admits(self, conversation: &Conversation) -> bool {
        let settings = conversation.settings;
        settings.folder == self.folder && self.pinned.is_none_or(|pinned| pinned == settings.pinned)
    }

    /// Latest first.
    pub(super) fn select_page(
        self,
        user: UserId,
        totals: Totals,
        key: Option<Key>,
        without: &[UserId],
        limit: usize,
    ) -> Sql {
        let setting = |bit, is_wanted| {
            let not = if is_wanted {
                Sql::default()
            } else {
                sql!("NOT")
            };
            sql!(
                "AND {not} {test}",
                not,
                test = Conversation::has_setting(bit)
            )
        };
        let is_requests = self.folder == Folder::Requests;
        let rest = sql!(
            "user_id = {user} AND {before} {without} {folder} {pinned}
             ORDER BY last_at DESC, last_id DESC LIMIT {limit}",
            user,
            limit,
            before = before(sql!("last_at"), sql!("last_id"), key),
            folder = setting(Settings::REQUESTS, is_requests),
            pinned = self
                .pinned
                .map(|wanted| setting(Settings::PINNED, wanted))
                .unwrap_or_default(),
            without = list(without).if_any(|peers| sql!("AND peer_id NOT IN ({peers})", peers)),
        );
        let are_few = self.pinned == Some(true) || (is_requests && totals.requests <= FEW_REQUESTS);
        let index = if are_few {
            sql!("by_settings")
        } else {
            sql!("by_last")
        };
        Conversation::select(index, rest)
    }
}

/// Every one that is stored, with or without messages, by peer.
pub(super) fn select_by_peer(user: UserId, after: Option<UserId>, limit: usize) -> Sql {
    let after = list(after).if_any(|peer| sql!("AND peer_id > {peer}", peer));
    let rest = sql!(
        "user_id = {user} {after} ORDER BY peer_id LIMIT {limit}",
        user,
        after,
        limit
    );
    Conversation::select(sql!("PRIMARY"), rest)
}
