//! A shard of many periods: syncs give what a scan of the log gives, whatever upkeep is doing.

use std::collections::BTreeSet;

use fanfare_model::page;
use fanfare_testkit::until;
use itertools::Itertools;
use rand::rngs::SmallRng;
use rand::{Rng, SeedableRng};

use super::*;

const PERIODS: u32 = 2200;
/// Each with one row in so many periods. The last has the highest id of shard 15.
const READERS: [(u64, u32); 4] = [(15, 3), (300_015, 40), (900_015, 700), (u64::MAX, 100)];
/// So many users that a block takes several steps. They are all in one period.
const CROWD: std::ops::Range<u64> = 1..9000;
const LAST_OF_CROWD: u64 = (CROWD.end - 1) * 100 + 15;
const CROWDED_PERIOD: u32 = 100;
/// A period is an hour, and the last one is now.
const HOUR: i64 = 3_600_000_000;

/// Rows of the kind `read`, which need no body. Each has its period as its `unread`.
async fn old_shard() -> World {
    let mut deployment = Deployment::new().await;
    deployment.set("FANFARE_HOUSEKEEPING_INTERVAL", "200ms");
    let mut world = World::of(deployment).await;
    world.planner.stop().await;
    let mut random = SmallRng::seed_from_u64(4);
    let edges = [0, 31, 32, 1023, 1024, 2047, 2048, PERIODS];
    let rows = (0..=PERIODS).cartesian_product(READERS);
    let rows = rows
        .filter(|&(period, (_, rarity))| edges.contains(&period) || random.random_ratio(1, rarity));
    let crowd = CROWD.map(|number| (CROWDED_PERIOD, number * 100 + 15, 2));
    let now = Timestamp::now().micros();
    let rows = rows
        .map(|(period, (user, _))| (period, user, 1))
        .chain(crowd)
        .map(|(period, user, seq)| {
            let at = now - i64::from(PERIODS - period) * HOUR;
            format!("({period}, {user}, {seq}, 5, 'sixteen bytes id', 1, {at}, {period})")
        });
    world
        .execute(format!(
            "INSERT INTO inbox_15 VALUES {};
             UPDATE shard_clocks SET position = ({PERIODS} << 32) + 1 WHERE shard = 15",
            rows.format(",")
        ))
        .await;
    world
}

async fn scan(world: &World, user: u64, after: (u32, u32)) -> Vec<u64> {
    let rows =
        format!("SELECT unread FROM inbox_15 WHERE user_id = {user} AND (period, seq) > {after:?}");
    world.query(rows + " ORDER BY period, seq").await
}

/// Follows a cursor to the end of the log. Without one, takes the newest items.
///
/// Gives `None` if the cursor is refused.
async fn sync(world: &World, mut device: Device, limit: usize) -> Option<Vec<u64>> {
    let mut all = Vec::new();
    loop {
        let reply = world.api.get(&device.path(&format!("limit={limit}"))).await;
        let page = (reply.status != 409).then(|| reply.expect(200))?;
        device.cursor = page["cursor"].as_str().unwrap().to_owned();
        let (items, has_more) = (page["items"].as_array().unwrap(), page["has_more"] == true);
        all.extend(items.iter().map(|item| item["unread"].as_u64().unwrap()));
        if !has_more {
            return Some(all);
        }
    }
}

/// While retention runs, a sync has to lie between the scans before and after it.
async fn assert_syncs_equal_scans(world: &World) {
    let epoch: u32 = world
        .query("SELECT epoch FROM shard_clocks WHERE shard = 15")
        .await[0];
    for user in READERS
        .map(|(user, _)| user)
        .into_iter()
        .chain([LAST_OF_CROWD])
    {
        for after @ (period, seq) in [(0, 0), (31, 1), (100, 1), (1023, 0), (1500, 7), (2190, 0)] {
            let cursor =
                page::encode(&(1, user, epoch, u64::from(period) << 32 | u64::from(seq), 0));
            let most = scan(world, user, after).await;
            let Some(synced) = sync(world, Device { user, cursor }, 300).await else {
                let first_kept = world.query::<u32>("SELECT MIN(period) FROM inbox_15").await[0];
                assert!(
                    period <= first_kept,
                    "{user} after {after:?} has missed nothing"
                );
                continue;
            };
            let least = scan(world, user, after).await;
            assert!(synced.is_sorted_by(|a, b| a < b), "{user} after {after:?}");
            let [least, synced, most] = [least, synced, most].map(BTreeSet::from_iter);
            assert!(
                least.is_subset(&synced) && synced.is_subset(&most),
                "{user} after {after:?}"
            );
        }
        for limit in [5, 2000] {
            let before = scan(world, user, (0, 0)).await;
            let synced = sync(world, Device::new(user), limit).await.unwrap();
            if before == scan(world, user, (0, 0)).await {
                assert_eq!(
                    synced,
                    before[before.len().saturating_sub(limit)..],
                    "{user}"
                );
            }
        }
    }
}

async fn await_mark(world: &World, condition: &str) {
    let query = format!("SELECT 1 FROM inbox_directory_marks WHERE shard = 15 AND {condition}");
    until(condition, async || {
        !world.query::<u8>(&query).await.is_empty()
    })
    .await;
}

#[tokio::test]
async fn u4_syncs_equal_a_scan_while_the_directory_is_half_built() {
    let mut world = old_shard().await;
    assert_syncs_equal_scans(&world).await;

    // The builder cannot get past a row that another transaction is inserting.
    let mut obstacles = Vec::new();
    for (level, block, reach) in [(1, 3, 96), (2, 0, 992)] {
        let row = format!(
            "INSERT INTO inbox_directory VALUES (15, {level}, {block}, {LAST_OF_CROWD}, '')"
        );
        obstacles.push((
            world.hold(row).await,
            format!("reach = {reach} AND level = {level} AND next_user > 0"),
        ));
    }
    for (obstacle, midway) in obstacles {
        world.planner.restart().await;
        await_mark(&world, &midway).await;
        assert_syncs_equal_scans(&world).await;
        world.planner.kill();
        drop(obstacle);
    }
    world.planner.restart().await;
    await_mark(&world, "reach = 2176").await;
    assert_syncs_equal_scans(&world).await;

    world.pass_periods(15, 31_000).await;
    await_mark(&world, "reach > 32768").await;
    assert_syncs_equal_scans(&world).await;
    let users = "SELECT COUNT(DISTINCT user_id) FROM inbox_15;
        SELECT COUNT(*) FROM inbox_directory WHERE level = 3";
    assert!(world.query::<u64>(users).await.iter().all_equal());

    // That syncs go by the directory shows when it is taken away.
    world
        .execute("DELETE FROM inbox_directory WHERE user_id = 15")
        .await;
    assert_eq!(world.inbox(15).await, [""; 0]);
}

#[tokio::test]
async fn u4_syncs_equal_a_scan_while_retention_runs_and_the_directory_goes_too() {
    let mut world = old_shard().await;
    // This is not the period's first row, which MariaDB locks while it removes the period before.
    let obstacle = world
        .hold("SELECT 1 FROM inbox_15 WHERE period = 1024 AND user_id = 900015 FOR UPDATE")
        .await;
    // Keeps the periods from 1,100 on.
    world.planner = world
        .deployment
        .start("broadcast-planner", &["--inbox-retention", "1100h 30m"])
        .await;
    let reaches = async |period: u32| {
        let first = "SELECT first_period FROM shard_clocks WHERE shard = 15";
        until("retention", async || {
            assert_syncs_equal_scans(&world).await;
            world.query::<u32>(first).await[0] >= period
        })
        .await;
    };
    reaches(1024).await;
    drop(obstacle);
    reaches(1100).await;
    await_mark(&world, "reach = 2176").await;
    assert_syncs_equal_scans(&world).await;

    let kept =
        "SELECT MIN(period) FROM inbox_15; SELECT COUNT(*) FROM inbox_15 WHERE period = 2047";
    assert!(matches!(
        world.query::<u32>(kept).await[..],
        [1100..1110, 4]
    ));
    let old = "SELECT 1 FROM inbox_directory WHERE (block + 1) * POW(32, level) <= 1088 LIMIT 1";
    until("the old blocks to go", async || {
        world.query::<u8>(old).await.is_empty()
    })
    .await;
}
