//! A1: the other tests again, with every edge packed after each step.

use std::cell::{Cell, RefCell};
use std::time::Duration;

use fanfare_db::Shards;
use fanfare_like_store::archive::Packing;
use fanfare_like_store::{SCHEMA, Side, Store};
use fanfare_model::Timestamp;
use fanfare_testkit::Deployment;
use itertools::Itertools;

// A test runs on one thread.
thread_local! {
    static IS_ON: Cell<bool> = const { Cell::new(false) };
    static STORE: RefCell<Option<Store>> = const { RefCell::new(None) };
    static PACKED: Cell<usize> = const { Cell::new(0) };
}

pub async fn store_of(deployment: &Deployment) -> Store {
    Store {
        shards: Shards::open(SCHEMA, &deployment.cluster())
            .await
            .ok()
            .unwrap(),
    }
}

/// Says how many rows that was.
pub async fn pack_everything(store: &Store) -> usize {
    let cutoff = Timestamp::now() + Duration::from_hours(1);
    let mut rows = 0;
    for (shard, side) in store.shards.all().cartesian_product(Side::BOTH) {
        let mut packing = Packing::new(side, shard, None);
        while !packing.is_finished() {
            rows += packing.step(store, cutoff).await.unwrap();
        }
    }
    rows
}

pub async fn begin(deployment: &Deployment) {
    if IS_ON.get() {
        STORE.set(Some(store_of(deployment).await));
    }
}

pub async fn after_a_step() {
    if let Some(store) = STORE.with_borrow(Clone::clone) {
        let rows = pack_everything(&store).await;
        PACKED.set(PACKED.get() + rows);
    }
}

macro_rules! again {
    ($($module:ident::$test:ident,)*) => {$(
        #[test]
        fn $test() {
            IS_ON.set(true);
            super::$module::$test();
            STORE.take();
            assert!(IS_ON.take() && PACKED.take() > 0);
        }
    )*};
}

again! {
    api::l1_l2_parallel_repeats_change_a_like_once,
    api::users_see_their_own_changes_at_once_on_any_replica,
    api::l4_likes_with_one_timestamp_page_once_each_in_both_lists,
    api::the_engagement_call_gives_a_feed_page_with_or_without_counts,
    erasure::l10_a_user_stays_erased_through_a_restart_a_replay_and_an_import,
    erasure::an_erased_item_leaves_its_likers_lists_and_can_be_liked_again,
    faults::l3_a_like_and_its_unlike_in_every_order_twice,
    import::an_import_takes_real_files_and_yields_to_live_calls,
    reactions::a_reaction_replaces_another_and_shows_everywhere,
}
