//! Reads parts without loading them, to learn what no single row shows: the types of new columns, the decimal mark
//! and the date order.

pub mod findings;
pub mod headers;
pub mod spellings;

use super::input::{DownloadCache, PartInput, SMALL_AT_ONCE, file_info, is_small};
use crate::decode;
use crate::error::{Error, Result};
use crate::schema::{Survey, Target, settle};
use crate::source::{Fetcher, Object};
use futures::StreamExt;
use std::sync::Arc;
use tokio::sync::Semaphore;
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;

/// The parts that a survey could not read, each with its error.
pub type UnreadableParts = Vec<(Object, Error)>;

/// Surveys up to `parallel` parts at a time, and keeps their bytes in `cache` for the load that follows. Returns the
/// merged survey of the parts that can be read and pass `check`, and the others. If the parts name similar headers in
/// different ways, they are read once more with names that suit them all.
pub async fn survey(
    fetcher: &Fetcher,
    cache: &Arc<DownloadCache>,
    parallel: usize,
    target: Target,
    objects: Vec<Object>,
    check: &(dyn Fn(&Survey) -> Result<()> + Sync),
) -> (Survey, UnreadableParts) {
    let (whole, unreadable) = survey_once(fetcher, cache, parallel, target.clone(), objects.clone(), check).await;
    match settle(&whole.spellings, &target) {
        Ok(settled) if settled.is_empty() => (whole, unreadable),
        Ok(settled) => {
            let target = Target { spellings: target.spellings.with(&settled), ..target };
            survey_once(fetcher, cache, parallel, target, objects, check).await
        }
        Err(error) => (Survey::default(), objects.into_iter().map(|object| (object, error.clone())).collect()),
    }
}

async fn survey_once(
    fetcher: &Fetcher,
    cache: &Arc<DownloadCache>,
    parallel: usize,
    target: Target,
    objects: Vec<Object>,
    check: &(dyn Fn(&Survey) -> Result<()> + Sync),
) -> (Survey, UnreadableParts) {
    let (target, abandoned) = (Arc::new(target), CancellationToken::new());
    let _abandon_on_return = abandoned.clone().drop_guard();
    let at_once = if objects.iter().all(is_small) { SMALL_AT_ONCE } else { parallel };
    let (fetcher, cache, turns) = (fetcher.clone(), cache.clone(), Arc::new(Semaphore::new(parallel)));
    let survey_one = move |object: Object| {
        let (fetcher, cache, turns) = (fetcher.clone(), cache.clone(), turns.clone());
        let (target, abandoned, part) = (target.clone(), abandoned.clone(), object.clone());
        let surveying = AbortOnDropHandle::new(tokio::spawn(async move {
            cache.fetch(&fetcher, &part).await?;
            let mut input = PartInput::open(&fetcher, &cache, &part, 0, abandoned);
            if is_small(&part) {
                input.fetch_whole().await;
            }
            let _turn = turns.acquire().await;
            let ranges = input.ranges();
            let read = move || decode::survey(&mut input, file_info(&part).with_ranges(ranges.as_deref()), &target);
            tokio::task::spawn_blocking(read).await?
        }));
        async move { (object, surveying.await.unwrap_or_else(|panic| Err(panic.into()))) }
    };
    let (mut whole, mut unreadable) = (Survey::default(), Vec::new());
    let mut surveys = futures::stream::iter(objects).map(survey_one).buffered(at_once);
    while let Some((object, survey)) = surveys.next().await {
        if let Err(error) = survey.and_then(|survey| check(&survey).map(|()| whole.merge(survey))) {
            unreadable.push((object, error));
        }
    }
    (whole, unreadable)
}
