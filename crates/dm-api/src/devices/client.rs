//! Who a request is from, for the routes that both ports have.

use std::convert::Infallible;
use std::sync::Arc;

use axum::extract::FromRequestParts;
use axum::http::StatusCode;
use axum::http::request::Parts;
use fanfare_http::{Problem, Result};
use fanfare_inbox::{Waiter, Waiters};
use fanfare_model::{Timestamp, UserId};
use fanfare_tokens::Token;

use super::allowances::Allowance;
use super::sign_outs::SignOuts;

/// A device's page of a sync is short, since its port has little memory for each user.
const LARGEST_PAGE: usize = 200;

#[derive(Clone, Default)]
pub enum Client {
    #[default]
    Backend,
    Device(Device),
}

#[derive(Clone)]
pub struct Device {
    pub(super) token: Token,
    pub(super) allowance: Arc<Allowance>,
    pub(super) sign_outs: Arc<SignOuts>,
}

impl Client {
    pub fn is_device(&self) -> bool {
        self.token().is_some()
    }

    /// A backend may act for anyone, and a device only for its own user.
    pub fn check_acts_for(&self, user: UserId, field: &str) -> Result<()> {
        match self.token() {
            Some(token) if token.user != user => Err(Problem::forbidden(format_args!(
                "`{field}` must be the token's user"
            ))),
            _ => Ok(()),
        }
    }

    /// Whose change a request is. Only a backend's can be nobody's.
    pub fn actor(&self, by: Option<UserId>) -> Result<Option<UserId>> {
        by.map_or(Ok(()), |by| self.check_acts_for(by, "by"))?;
        Ok(by.or(self.token().map(|token| token.user)))
    }

    /// One call can write to 255 people, so a device pays for each of them.
    pub fn pay_for_invitations(&self, users: usize) -> Result<()> {
        match self {
            Self::Backend => Ok(()),
            Self::Device(device) => device.allowance.invite(users),
        }
    }

    pub fn page_size(&self, wanted: usize) -> usize {
        if self.is_device() {
            wanted.min(LARGEST_PAGE)
        } else {
            wanted
        }
    }

    /// A device takes one of its user's places, and leaves the backends theirs.
    pub fn waiter(&self, waiters: &Arc<Waiters>, user: UserId) -> Result<Waiter> {
        let place = match self {
            Self::Backend => waiters.place()?,
            Self::Device(device) => device.allowance.begin_stream()?,
        };
        Ok(waiters.register(user, place))
    }

    pub fn expires_at(&self) -> Option<Timestamp> {
        self.token().map(|token| token.expires_at)
    }

    /// For a reply that is given long after its request got in.
    pub fn check_access(&self) -> Result<()> {
        let refuse = |code, detail| Err(Problem::new(StatusCode::UNAUTHORIZED, code, detail));
        match self {
            Self::Device(device) if device.token.expires_at <= Timestamp::now() => {
                refuse("token_expired", "the token has expired: get a new one")
            }
            Self::Device(device) if device.sign_outs.cover(&device.token) => {
                refuse("unauthorized", "this user has been signed out")
            }
            _ => Ok(()),
        }
    }

    fn token(&self) -> Option<&Token> {
        match self {
            Self::Backend => None,
            Self::Device(device) => Some(&device.token),
        }
    }
}

impl<S: Sync> FromRequestParts<S> for Client {
    type Rejection = Infallible;

    /// The device port's guard lets no request in without one.
    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, Infallible> {
        Ok(parts.extensions.get().cloned().unwrap_or_default())
    }
}
