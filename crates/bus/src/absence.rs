//! Noticing a consumer that stays out of its group.
//!
//! librdkafka rejoins by itself, but after a broker has stalled it can fail to, without a word.

use std::time::Duration;

/// A rebalance waits for one session to run out, or for a few if members keep dying.
const SESSIONS: u32 = 5;

pub(crate) struct AbsenceWatch {
    patience: Duration,
    /// The first and the latest report of being out.
    span: Option<(Duration, Duration)>,
}

impl AbsenceWatch {
    pub fn new(session_timeout: Duration) -> Self {
        Self {
            patience: SESSIONS * session_timeout,
            span: None,
        }
    }

    /// `at` is on the client's own clock, since its reports may wait to be read.
    pub fn observe(&mut self, at: Duration, is_absent: bool) {
        self.span = is_absent.then(|| (self.span.map_or(at, |(first, _)| first), at));
    }

    pub fn is_too_long(&self) -> bool {
        self.span
            .is_some_and(|(first, latest)| latest.saturating_sub(first) >= self.patience)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_an_unbroken_absence_counts() {
        let mut absence = AbsenceWatch::new(Duration::from_secs(6));
        let verdicts = [
            (0, true),
            (25, true),
            (30, false),
            (35, true),
            (60, true),
            (65, true),
        ];
        let verdicts = verdicts.map(|(second, is_absent)| {
            absence.observe(Duration::from_secs(second), is_absent);
            absence.is_too_long()
        });
        assert_eq!(verdicts, [false, false, false, false, false, true]);
    }
}
