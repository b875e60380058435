//! Opening the device port, with the tasks that keep its guard current.

use std::sync::Arc;
use std::time::Duration;

use axum::middleware::from_fn_with_state;
use fanfare_http::{PublicArgs, PublicServer, Server, describe};
use fanfare_runtime::{CancellationToken, Service, every, wait_for};
use fanfare_tokens::{TokenArgs, Verifier};
use futures::FutureExt;
use utoipa_axum::router::OpenApiRouter;

use super::allowances::{Allowances, UserLimits};
use super::guard::{Doorkeeper, confine};
use super::routes;
use crate::app::App;
use crate::signals::Signal;

/// A sign-out holds on every replica within two seconds.
const SIGN_OUT_PAUSE: Duration = Duration::from_millis(500);
const KEY_SET_PAUSE: Duration = Duration::from_secs(5);
const FORGETTING_PAUSE: Duration = Duration::from_secs(30);

#[derive(clap::Args)]
#[command(next_help_heading = "Devices")]
pub struct DeviceArgs {
    #[command(flatten)]
    port: PublicArgs,
    #[command(flatten)]
    tokens: TokenArgs,
    #[command(flatten)]
    limits: UserLimits,
}

pub struct DevicePort {
    server: PublicServer,
    keeper: Arc<Doorkeeper>,
}

impl DevicePort {
    /// Gives `None` unless it is configured.
    pub async fn bind(args: DeviceArgs, first: &mut Server) -> anyhow::Result<Option<Self>> {
        let Some(server) = PublicServer::bind(args.port, first).await? else {
            return Ok(None);
        };
        let keeper = Doorkeeper {
            verifier: Verifier::new(args.tokens)?,
            allowances: Allowances::new(args.limits),
            sign_outs: Arc::default(),
        };
        Ok(Some(Self {
            server,
            keeper: Arc::new(keeper),
        }))
    }

    /// Serves those of `api`'s routes that are listed for devices.
    pub async fn start(
        self,
        service: &mut Service,
        app: Arc<App>,
        api: OpenApiRouter,
    ) -> anyhow::Result<()> {
        let Self { server, keeper } = self;
        let read_sign_outs = async |(app, keeper): (Arc<App>, Arc<Doorkeeper>)| {
            let end_streams = |user| app.signals.send(&[user], Signal::SignedOut);
            keeper
                .sign_outs
                .read(app.background.control(), end_streams)
                .await
        };
        let both = (app.clone(), keeper.clone());
        wait_for("MySQL", || read_sign_outs(both.clone())).await?;
        service.repeat(
            "keeping the key set",
            KEY_SET_PAUSE,
            &keeper,
            async |keeper| keeper.verifier.keep_fresh().map(anyhow::Ok).await,
        );
        service.repeat(
            "forgetting devices",
            FORGETTING_PAUSE,
            &keeper,
            async |keeper| {
                keeper.allowances.forget_the_idle();
                keeper.sign_outs.forget_the_old();
                anyhow::Ok(())
            },
        );
        let (router, openapi) = api.split_for_parts();
        let router = router.route_layer(from_fn_with_state(app.clone(), confine));
        let document = routes::describe(describe(&openapi));
        service.spawn("devices", |stop| async move {
            // Streams go on for a while after the stop, and a sign-out must end those too.
            let read = move || read_sign_outs(both.clone());
            tokio::select! {
                () = server.serve(router, &document, keeper, stop) => {}
                outcome = every("reading sign-outs", SIGN_OUT_PAUSE, CancellationToken::new(), read) => outcome?,
            }
            app.producer.flush().await;
            Ok(())
        });
        Ok(())
    }
}
