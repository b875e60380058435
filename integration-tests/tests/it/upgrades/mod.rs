//! What earlier releases offered and stored, and what later ones may store.

mod future;
mod interface;
mod migration;
mod recorded;
