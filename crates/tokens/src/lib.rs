//! The tokens that end users' devices carry: JWTs that a product's backend signs.

mod claims;
mod key_set;
mod secrets;
mod verifier;

pub use claims::{Claims, LONGEST_LIFE, Refusal, Token};
pub use secrets::Secrets;
pub use verifier::{TokenArgs, Verifier};
