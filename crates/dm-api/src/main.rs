//! dm-api: the HTTP API of chat, inboxes and broadcasts.
//!
//! Replicas share nothing but MySQL and Kafka, so any of them can answer any request.

mod app;
mod background;
mod devices;
mod list_files;
mod restorer;
mod routes;
mod signals;
mod stream;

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
use crate::devices::{DeviceArgs, DevicePort};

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
    devices: DeviceArgs,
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
        devices,
        followers,
        mysql,
        kafka,
        runtime,
    } = Args::parse();
    fanfare_runtime::run(runtime, async |service| {
        let mut server = Server::bind(http).await?;
        let devices = DevicePort::bind(devices, &mut server).await?;
        let app = App::open(
            service,
            capacity.within(server.files()),
            previews,
            request_limit,
            followers,
            &mysql,
            &kafka,
        )
        .await?;
        background::start(&app, service).await;
        if let Some(devices) = devices {
            devices
                .start(service, app.clone(), routes::api(app.clone()))
                .await?;
        }
        service.spawn("http", |stop| async move {
            server
                .serve(routes::with_console(app.clone(), console), stop)
                .await?;
            app.producer.flush().await;
            Ok(())
        });
        Ok(())
    })
}
