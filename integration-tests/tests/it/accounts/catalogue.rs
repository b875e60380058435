//! The catalogue of tables is whole, the privacy guide follows from it, and tables end as it says.

use std::fs;
use std::time::Duration;

use fanfare_db::catalogue::{Age, COMMON_TABLES, End, Erasure, Export, Place, Table, UserRows};
use fanfare_db::migrate::Schema;
use fanfare_model::Timestamp;
use fanfare_testkit::{Deployment, repository, until};
use itertools::Itertools;
use serde_json::json;

use crate::messaging::{World, broadcast, id, users, with};
use crate::schemas::assert_committed;

pub const SCHEMAS: [Schema; 3] = [
    fanfare_messaging_schema::SCHEMA,
    fanfare_like_store::SCHEMA,
    fanfare_counter_store::SCHEMA,
];

pub fn all_tables() -> impl Iterator<Item = &'static Table> {
    let tables = SCHEMAS.into_iter().flat_map(|schema| schema.tables);
    tables.chain(COMMON_TABLES).unique_by(|table| table.name)
}

pub fn declaration_of(name: &str) -> &'static Table {
    let declared = all_tables().find(|table| table.is_called(name));
    declared.unwrap_or_else(|| {
        panic!("{name} is not in the catalogue: declare it beside its migration")
    })
}

#[tokio::test]
async fn every_table_is_declared_with_every_column_that_names_a_user() {
    let deployment = Deployment::new().await;
    deployment.cli(&["migrate", "--item-shards", "2"]).await;
    let query = "SELECT table_name, column_name FROM information_schema.columns WHERE table_schema = DATABASE()";
    let columns: Vec<(String, String)> =
        fanfare_db::Executor::all(&deployment.db, Deployment::raw(query))
            .await
            .unwrap();
    let declared_columns = |table: &'static Table| {
        table
            .owners
            .iter()
            .map(|owner| owner.column)
            .chain(table.mentions.iter().copied())
    };
    for (name, column) in &columns {
        let names_a_user = ["user", "sender", "peer", "recipient", "follow", "blocked"]
            .iter()
            .any(|role| column.contains(role));
        let is_declared = declared_columns(declaration_of(name)).contains(&&**column);
        assert!(
            is_declared || !names_a_user || !column.ends_with("_id"),
            "{name}.{column} is not declared"
        );
    }
    for table in all_tables() {
        let own = columns
            .iter()
            .filter(|(name, _)| table.is_called(name))
            .map(|(_, column)| &**column)
            .collect_vec();
        assert!(!own.is_empty(), "no migration creates {}", table.name);
        let missing = declared_columns(table).find(|column| !own.contains(column));
        assert_eq!(missing, None, "in {}", table.name);
    }
}

#[test]
fn the_reference_of_tables_follows_from_the_catalogue() {
    let path = "docs/reference/tables.md";
    let written = fs::read_to_string(repository(path)).unwrap();
    let (introduction, _) = written.split_once("## ").unwrap();
    let (personal, others): (Vec<&Table>, Vec<&Table>) =
        all_tables().partition(|table| !table.owners.is_empty());
    let personal = personal
        .iter()
        .flat_map(|table| table.owners.iter().map(|owner| personal_row(table, owner)));
    let others = others
        .iter()
        .map(|table| format!("| {} | {} | {} |\n", name(table), holds(table), end(table)));
    let page = format!(
        "{introduction}## Tables with a user's own rows\n\n\
         | Table and column | What it holds | In an export | An erasure | Rows are removed |\n|---|---|---|---|---|\n{}\n\
         ## Other tables\n\n| Table | What it holds | Rows are removed |\n|---|---|---|\n{}",
        personal.collect::<String>(),
        others.collect::<String>(),
    );
    assert_committed(path, &page);
}

fn personal_row(table: &Table, owner: &UserRows) -> String {
    let mut exported = owner.export.iter().map(|export| match export {
        Export::Lines(lines) => format!("`{}`", lines.record),
        Export::Within(record) => format!("`{record}`"),
        Export::Nothing(why) => format!("Nothing. {why}"),
    });
    let erasure = match owner.erasure {
        Erasure::Deletes => "Deletes them".to_owned(),
        Erasure::OwnStage(what) => what.to_owned(),
        Erasure::Keeps(why) => format!("Keeps them. {why}"),
    };
    format!(
        "| {}, `{}` | {} | {} | {erasure} | {} |\n",
        name(table),
        owner.column,
        holds(table),
        exported.join(", "),
        end(table)
    )
}

fn name(table: &Table) -> String {
    format!(
        "`{}{}`",
        table.name,
        if table.place == Place::EachShard {
            "_NN"
        } else {
            ""
        }
    )
}

fn holds(table: &Table) -> String {
    let columns = table
        .mentions
        .iter()
        .map(|column| format!("`{column}`"))
        .join(", ");
    if columns.is_empty() {
        table.holds.to_owned()
    } else {
        format!("{}. Mentions users in {columns}", table.holds)
    }
}

fn end(table: &Table) -> String {
    let span = |age: Duration| match age.as_secs() / 3600 {
        0..=1 => "an hour".to_owned(),
        24..48 => "a day".to_owned(),
        hours => format!("{} days", hours / 24),
    };
    match table.end {
        End::After {
            age: Age::Of(age) | Age::ByDatabase(age),
            ..
        } => format!("After {}", span(age)),
        End::After {
            age: Age::ReplayHorizon { at_least },
            ..
        } => format!("After the replay horizon, and {} at least", span(at_least)),
        End::With(parent) => parent.goes.to_owned(),
        End::When(when) => when.to_owned(),
        End::Never(why) => format!("Never. {why}"),
    }
}

#[tokio::test]
async fn a14_old_capped_deliveries_and_the_tombstones_of_announcements_go() {
    let mut deployment = Deployment::new().await;
    deployment.set("FANFARE_HOUSEKEEPING_INTERVAL", "100ms");
    let world = World::of(deployment).await;
    world
        .cap("news", json!({"messages": 1, "per": "90d"}))
        .await;
    world
        .deliver(&with(
            broadcast(users(0..5000), "capped"),
            json!({"category": "news"}),
        ))
        .await;
    let long_ago = (Timestamp::now() - Duration::from_hours(91 * 24)).micros();
    world
        .execute(format!(
            "UPDATE capped_deliveries SET times = x'{long_ago:016x}' WHERE user_id >= 10"
        ))
        .await;
    let count = async |rows: &str| {
        world
            .query::<u64>(format!("SELECT COUNT(*) FROM {rows}"))
            .await[0]
    };
    until("the old rows to go", async || {
        count("capped_deliveries").await <= 10
    })
    .await;

    let mut announcements = Vec::new();
    for text in ["old", "live"] {
        let to_all = with(
            broadcast(json!({"all": true}), text),
            json!({"sender_id": 2}),
        );
        announcements.push(id(&world.reaches(&world.post(&to_all).await, "live").await));
    }
    world
        .api
        .call("DELETE", "/v1/users/7/conversations/2")
        .await
        .expect(204);
    world
        .api
        .call(
            "DELETE",
            &format!("/v1/users/8/messages/{}", announcements[0]),
        )
        .await
        .expect(204);
    assert_eq!(count("chat_messages").await, 3);
    world.act(&announcements[0], "cancel").await;
    world
        .execute("UPDATE broadcasts SET finished_at = 1 WHERE state = 'cancelled'")
        .await;
    until("the tombstones to go", async || {
        count("hidden_announcements").await == 1
    })
    .await;
    assert_eq!(
        [
            count("chat_messages").await,
            count("capped_deliveries WHERE user_id < 10").await
        ],
        [1, 10]
    );
    assert_eq!(world.history(7, 2).await, [""; 0]);
}
