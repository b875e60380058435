//! Dividing a batch into two that need no clock in common, so that they can commit at once.
//!
//! It suits jobs that lock two shards, and so cannot be given a lane beforehand.

use std::cmp::Reverse;

use fanfare_model::Shard;
use itertools::Itertools;

/// What one job locks, and how much of a commit it takes up.
#[derive(Clone, Copy)]
pub struct Footprint {
    /// They are the same if it has only one.
    pub shards: [Shard; 2],
    pub weight: usize,
}

/// Says for each job whether it is in the first half. It gives `None` if either half would weigh less
/// than `least` or than a quarter of the whole, and so would not be worth a commit of its own.
pub fn divide(jobs: &[Footprint], least: usize) -> Option<Vec<bool>> {
    let total: usize = jobs.iter().map(|job| job.weight).sum();
    if total / 2 < least {
        return None;
    }
    // Shards that a chain of jobs links get the same label.
    let mut labels = Shard::inboxes().collect_vec();
    for job in jobs {
        let [kept, replaced] = job.shards.map(|shard| labels[shard.index()]);
        for label in labels.iter_mut().filter(|label| **label == replaced) {
            *label = kept;
        }
    }
    let label_of = |job: &Footprint| labels[job.shards[0].index()];
    let weights = jobs.iter().map(|job| (label_of(job), job.weight));
    let weights = weights.into_grouping_map().sum();

    let mut in_first = Vec::new();
    let (mut first, mut second) = (0, 0);
    for (label, weight) in weights
        .into_iter()
        .sorted_by_key(|&(_, weight)| Reverse(weight))
    {
        if first <= second {
            in_first.push(label);
            first += weight;
        } else {
            second += weight;
        }
    }
    let is_first = |job| in_first.contains(&label_of(job));
    (first.min(second) >= least.max(total / 4)).then(|| jobs.iter().map(is_first).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn divided(jobs: &[[u16; 2]], least: usize) -> Option<Vec<bool>> {
        let footprint = |shards: &[u16; 2]| Footprint {
            shards: shards.map(Shard),
            weight: 1,
        };
        divide(&jobs.iter().map(footprint).collect_vec(), least)
    }

    #[test]
    fn jobs_that_a_chain_of_shards_links_stay_together() {
        let jobs = [[1, 2], [3, 4], [7, 8], [9, 9], [2, 3]];
        assert_eq!(
            divided(&jobs, 2),
            Some(vec![true, true, false, false, true])
        );
        assert_eq!(divided(&jobs, 3), None);
        assert_eq!(divided(&[[1, 2], [3, 4], [2, 3]], 1), None);
    }
}
