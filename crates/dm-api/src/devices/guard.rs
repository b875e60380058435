//! Letting a device's request in, and keeping from it what only a backend may know.

use std::sync::Arc;
use std::time::Duration;

use axum::extract::{MatchedPath, Request, State};
use axum::http::StatusCode;
use axum::http::request::Parts;
use axum::middleware::Next;
use axum::response::Response;
use fanfare_http::{Guard, Pass, Problem, Result, auth};
use fanfare_model::messaging::AccountState;
use fanfare_model::{Timestamp, UserId};
use fanfare_tokens::{Refusal, Token, Verifier};
use futures::future::BoxFuture;
use metrics::counter;

use super::allowances::Allowances;
use super::client::{Client, Device};
use super::routes::{self, Need, Route};
use super::sign_outs::{CLOCKS_DIFFER_BY, SignOuts};
use crate::app::App;

/// Closing an account signs it out, which ends this at once. The limit is for a close that a restore has repeated.
const OPEN_ACCOUNT_TRUSTED_FOR: Duration = Duration::from_mins(10);
/// Told apart, these would show a user who blocks them.
const CANNOT_MESSAGE: [&str; 3] = ["blocked", "recipient_closed", "not_accepting"];

pub struct Doorkeeper {
    pub verifier: Verifier,
    pub allowances: Allowances,
    pub sign_outs: Arc<SignOuts>,
}

impl Guard for Doorkeeper {
    fn admit<'a>(&'a self, request: &'a mut Parts) -> BoxFuture<'a, Result<Pass>> {
        Box::pin(async {
            let token = self
                .authenticate(auth::bearer(&request.headers).unwrap_or_default())
                .await?;
            let route = listed_route(request)?;
            let allowance = self.allowances.of(token.user);
            let pass = allowance.begin_request(route.cost)?;
            authorize(&token, route, request.uri.path())?;
            let sign_outs = self.sign_outs.clone();
            request.extensions.insert(Client::Device(Device {
                token,
                allowance,
                sign_outs,
            }));
            Ok(pass)
        })
    }
}

impl Doorkeeper {
    async fn authenticate(&self, token: &str) -> Result<Token> {
        match self.verifier.verify(token).await {
            Ok(token) if self.sign_outs.cover(&token) => Err(signed_out()),
            Ok(token) => Ok(token),
            Err(refusal @ Refusal::Expired) => {
                Err(turn_away("token_expired", "token_expired", refusal))
            }
            Err(refusal) => Err(turn_away("unauthorized", "unauthorized", refusal)),
        }
    }
}

fn listed_route(request: &Parts) -> Result<&'static Route> {
    let path = request.extensions.get::<MatchedPath>();
    let route = path.and_then(|path| routes::find(&request.method, path.as_str()));
    route.ok_or_else(|| Problem::not_found("devices have no such route: see /openapi.json"))
}

fn authorize(token: &Token, route: &Route, path: &str) -> Result<()> {
    let is_own = |id: &str| id.parse().is_ok_and(|user: UserId| user == token.user);
    if route
        .parameter("/v1/users/{id}", path)
        .is_some_and(|id| !is_own(id))
    {
        return Err(Problem::forbidden("this token is another user's"));
    }
    let needs_send = match route.need {
        Need::Inbox => false,
        Need::Send => true,
        Need::SendUnlessOwn => !route
            .parameter("/v1/groups/{id}/members/{user}", path)
            .is_some_and(is_own),
    };
    if needs_send && !token.may_send {
        return Err(Problem::forbidden("use a token with the scope `send`"));
    }
    Ok(())
}

/// The checks that need MySQL, which are made once the request has its place among the port's.
pub async fn confine(
    State(app): State<Arc<App>>,
    request: Request,
    next: Next,
) -> Result<Response> {
    let (head, body) = request.into_parts();
    let (route, Some(Client::Device(device))) = (listed_route(&head)?, head.extensions.get())
    else {
        return Err(Problem::not_found("devices have no such route"));
    };
    check_account(&app, device).await?;
    if let Some(group) = route.parameter("/v1/groups/{id}", head.uri.path()) {
        let no_group = || Problem::not_found("there is no such group");
        let group = group.parse().map_err(|_| no_group())?;
        app.chat
            .groups
            .role_of(group, device.token.user)
            .await?
            .ok_or_else(no_group)?;
    }
    let reply = next.run(Request::from_parts(head, body)).await;
    if Problem::code_of(&reply).is_some_and(|code| CANNOT_MESSAGE.contains(&code)) {
        return Err(Problem::new(
            StatusCode::FORBIDDEN,
            "cannot_message",
            "this user cannot be written to",
        ));
    }
    Ok(reply)
}

async fn check_account(
    app: &App,
    Device {
        token,
        allowance,
        sign_outs,
    }: &Device,
) -> Result<()> {
    let now = Timestamp::now();
    let signed_out_at = sign_outs
        .last_of(token.user)
        .map(|at| at + CLOCKS_DIFFER_BY);
    if *allowance.found_open_at.lock() > signed_out_at.max(Some(now - OPEN_ACCOUNT_TRUSTED_FOR)) {
        return Ok(());
    }
    if app.chat.state_of(token.user).await? == AccountState::Closed {
        return Err(signed_out());
    }
    *allowance.found_open_at.lock() = Some(now);
    Ok(())
}

fn signed_out() -> Problem {
    turn_away(
        "signed_out",
        "unauthorized",
        "this user has been signed out",
    )
}

fn turn_away(reason: &'static str, code: &'static str, detail: impl std::fmt::Display) -> Problem {
    counter!("fanfare_device_refusals_total", "reason" => reason).increment(1);
    Problem::new(StatusCode::UNAUTHORIZED, code, detail)
}
