//! Union, intersection and difference of sorted streams.

use fanfare_model::messaging::SetOp;
use futures::stream::{self, Fuse};
use futures::{StreamExt, TryStreamExt};
use itertools::{EitherOrBoth, Itertools};

use crate::Result;
use crate::sets::{Member, Members};

struct Operand {
    rest: Fuse<Members>,
    batch: Vec<Member>,
    taken: usize,
}

impl Operand {
    /// The last member in hand, after fetching more if need be. `None` at the end.
    async fn reach(&mut self) -> Result<Option<Member>> {
        while self.taken == self.batch.len() {
            let Some(batch) = self.rest.try_next().await? else {
                return Ok(None);
            };
            (self.batch, self.taken) = (batch, 0);
        }
        Ok(self.batch.last().copied())
    }

    fn take_through(&mut self, bound: Member) -> &[Member] {
        let from = self.taken;
        self.taken = self.batch.partition_point(|&member| member <= bound);
        &self.batch[from..self.taken]
    }
}

pub fn combine(op: SetOp, operands: Vec<Members>) -> Members {
    let operands = operands.into_iter().map(|source| Operand {
        rest: source.fuse(),
        batch: Vec::new(),
        taken: 0,
    });
    let windows = stream::try_unfold(operands.collect_vec(), move |mut operands| async move {
        // Every operand is known up to the nearest of their reaches.
        let mut reaches = Vec::new();
        for operand in &mut operands {
            reaches.extend(operand.reach().await?);
        }
        let Some(bound) = reaches.into_iter().min() else {
            return Ok(None);
        };
        let window = operands
            .iter_mut()
            .map(|operand| operand.take_through(bound))
            .collect_vec();
        let members = apply(op, &window);
        Ok(Some((members, operands)))
    });
    windows.boxed()
}

fn apply(op: SetOp, operands: &[&[Member]]) -> Vec<Member> {
    let Some((first, others)) = operands.split_first() else {
        return Vec::new();
    };
    let narrow = |keep_common: bool| {
        others.iter().fold(first.to_vec(), |members, other| {
            let pairs = members.into_iter().merge_join_by(*other, |a, b| a.cmp(b));
            let kept = pairs.filter_map(|pair| match pair {
                EitherOrBoth::Both(member, _) => keep_common.then_some(member),
                EitherOrBoth::Left(member) => (!keep_common).then_some(member),
                EitherOrBoth::Right(_) => None,
            });
            kept.collect()
        })
    };
    match op {
        SetOp::Union => operands.iter().copied().kmerge().dedup().copied().collect(),
        SetOp::Intersection => narrow(true),
        SetOp::Difference => narrow(false),
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use fanfare_model::UserId;
    use proptest::prelude::*;
    use proptest::sample::select;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[derive(Debug, Clone)]
    enum Tree {
        Leaf { ids: Vec<u64>, batch: usize },
        Node(SetOp, Vec<Tree>),
    }

    impl Tree {
        fn model(&self) -> BTreeSet<Member> {
            match self {
                Self::Leaf { ids, .. } => ids.iter().map(|&id| Member(UserId(id))).collect(),
                Self::Node(op, operands) => {
                    let fold = |a: BTreeSet<_>, b| match op {
                        SetOp::Union => &a | &b,
                        SetOp::Intersection => &a & &b,
                        SetOp::Difference => &a - &b,
                    };
                    operands.iter().map(Self::model).reduce(fold).unwrap()
                }
            }
        }

        fn stream(&self) -> Members {
            match self {
                Self::Leaf { batch, .. } => {
                    stream::iter(self.model()).chunks(*batch).map(Ok).boxed()
                }
                Self::Node(op, operands) => {
                    combine(*op, operands.iter().map(Self::stream).collect())
                }
            }
        }
    }

    fn tree() -> impl Strategy<Value = Tree> {
        let id = prop_oneof![(0..40_u64).prop_map(|it| it * 25), (u64::MAX - 5)..];
        let leaf = (prop::collection::vec(id, 0..50), 1..12_usize)
            .prop_map(|(ids, batch)| Tree::Leaf { ids, batch });
        leaf.prop_recursive(4, 24, 4, |inner| {
            let op = select(&[SetOp::Union, SetOp::Intersection, SetOp::Difference][..]);
            (op, prop::collection::vec(inner, 1..4))
                .prop_map(|(op, operands)| Tree::Node(op, operands))
        })
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn streams_agree_with_sets_however_they_are_batched(tree in tree()) {
            let streamed = futures::executor::block_on(tree.stream().try_concat()).unwrap();
            prop_assert_eq!(streamed, Vec::from_iter(tree.model()));
        }
    }
}
