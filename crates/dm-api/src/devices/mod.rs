//! The port for end users' devices. A request gets in only if [`routes`] lists it, and its token says who it is from.

mod allowances;
mod client;
mod guard;
mod port;
pub mod routes;
mod sign_outs;

pub use client::Client;
pub use port::{DeviceArgs, DevicePort};
