//! Starting the work that no request waits for: erasures, healing, loads that were cut off, packing and housekeeping.

use std::time::Duration;

use fanfare_db::{Lease, ShardMap};
use fanfare_runtime::{Service, TimeShare};

use crate::args::LikeArgs;
use crate::eraser::{Eraser, PacedEdges};
use crate::healer::Healer;
use crate::housekeeping;
use crate::loader::Loader;
use crate::packer::Packer;
use crate::pipeline::Pipeline;
use crate::tombstone_remover::TombstoneRemover;

/// Returns the loader, which imports use too.
pub fn start(
    args: &LikeArgs,
    archive_after: Option<Duration>,
    pipeline: &Pipeline,
    map: &ShardMap,
    service: &mut Service,
) -> Loader {
    housekeeping::start(&pipeline.store, pipeline.bus.replay_horizon(), service);
    let jobs = map.pools("jobs", 1).control().clone();
    let edges = PacedEdges {
        store: pipeline.store.clone(),
        rate: args.erasure_rate,
    };
    Eraser::new(pipeline.clone(), edges.clone()).start(&jobs, service);
    let remover = TombstoneRemover {
        pipeline: pipeline.clone(),
        edges,
    };
    remover.start(&jobs, service);

    let time_share = TimeShare(args.archive_pace);
    let healer = Healer {
        pipeline: pipeline.clone(),
        time_share,
    };
    healer.start(&jobs, service);
    if let Some(after) = archive_after {
        let packer = Packer {
            lease: Lease::new(map.pools("lease", 1).control().clone(), "like-packing"),
            store: pipeline.store.clone(),
            after,
            time_share,
        };
        service.spawn("packing", |stop| packer.run(stop));
    }

    let loader = Loader {
        pipeline: pipeline.clone(),
        archive_after,
        jobs,
    };
    loader.start(service);
    loader
}
