//! dm-api: the HTTP API of chat, inboxes and broadcasts.
//!
//! Replicas share nothing but MySQL and Kafka, so any of them can answer any request.

mod app;
mod list_files;
mod restorer;
mod routes;

use std::process::ExitCode;

use clap::Parser;
use fanfare_audience::FollowersArgs;
use fanfare_bus::KafkaArgs;
use fanfare_chat::RequestLimit;
use fanfare_db::MysqlArgs;
use fanfare_http::{HttpArgs, Server};
use fanfare_runtime::RuntimeArgs;
use fanfare_shard::Previews;

use crate::app::{App, Capacity};

#[derive(Parser)]
#[command(version, about)]
struct Args {
    #[command(flatten)]
    capacity: Capacity,
    #[command(flatten)]
    http: HttpArgs,
    #[command(flatten)]
    console: routes::ConsoleArgs,
    #[command(flatten)]
    previews: Previews,
    #[command(flatten)]
    request_limit: RequestLimit,
    #[command(flatten)]
    followers: FollowersArgs,
    #[command(flatten)]
    mysql: MysqlArgs,
    #[command(flatten)]
    kafka: KafkaArgs,
    #[command(flatten)]
    runtime: RuntimeArgs,
}

fn main() -> ExitCode {
    let Args {
        capacity,
        http,
        console,
        previews,
        request_limit,
        followers,
        mysql,
        kafka,
        runtime,
    } = Args::parse();
    fanfare_runtime::run(runtime, async |service| {
        let server = Server::bind(http).await?;
        let app = App::start(
            service,
            capacity,
            previews,
            request_limit,
            followers,
            &mysql,
            &kafka,
        )
        .await?;
        service.spawn("http", |stop| async move {
            server
                .serve(routes::all(app.clone(), console), stop)
                .await?;
            app.producer.flush().await;
            Ok(())
        });
        Ok(())
    })
}
