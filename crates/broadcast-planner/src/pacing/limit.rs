//! The reasons that the pace is reported with.

/// Why sending is no faster than it is.
#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::IntoStaticStr, strum::VariantArray)]
#[strum(serialize_all = "snake_case")]
pub enum Limit {
    Idle,
    Brake,
    /// Every broadcast is at its own rate.
    Rate,
    Ceiling,
    /// Backed off because chat slowed down.
    Chat,
    /// Backed off because the writers' commits slowed down.
    Commits,
    /// As fast as the writers go.
    Writers,
}
