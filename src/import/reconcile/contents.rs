//! Recognises a loaded file by its bytes when it has another version or another URL, and updates its record.

use super::amend;
use crate::db::Connection;
use crate::error::Result;
use crate::format::digest_mask;
use crate::import::context::PassContext;
use crate::import::record;
use crate::import::snapshot::{LedgerSnapshot, lock_all};
use crate::ledger::{DropRecord, Part, drops, parts, tables};
use crate::model::{PartState, text::listed};
use crate::source::Object;
use futures::{StreamExt, TryStreamExt};
use std::collections::{BTreeSet, HashMap, HashSet};

/// A listed file, and a part that has the same bytes under another URL.
pub type ContentMatch<'a> = (&'a Object, Part);

/// A part's record as it is, and as it is to be.
pub struct PartMove {
    pub old: Part,
    pub new: Part,
}

/// The columns that a part's digest covers, if it was a Parquet file of which only some were downloaded.
fn mask_of(part: &Part) -> Option<&str> {
    part.digest.as_deref().and_then(digest_mask)
}

/// The digest of each file, over the columns of its mask.
async fn digests(pass: PassContext<'_>, objects: &[(&Object, Option<&str>)]) -> Result<Vec<Option<String>>> {
    let fetcher = pass.importer.fetcher(pass.request).await?;
    let reads: Vec<_> =
        objects.iter().map(|(object, mask)| pass.importer.digests.digest(&fetcher, object, *mask)).collect();
    futures::stream::iter(reads).buffered(pass.job.parallel).try_collect().await
}

/// Gives the new version to each finished part whose bytes have not changed, so that it is not loaded again. A second
/// upload of the same bytes may have another ETag, and a copied file has another time.
pub async fn follow_versions(db: &mut Connection, pass: PassContext<'_>, snapshot: &LedgerSnapshot) -> Result<()> {
    let may_be_same = |object: &Object, part: &Part| {
        part.state.is_finished()
            && part.version != object.recorded_version()
            && Some(part.size) == object.size
            && part.digest.is_some()
    };
    let known = pass.listing.parts.iter().filter_map(|object| Some((object, snapshot.part_at(&object.url)?)));
    let (objects, suspects): (Vec<_>, Vec<_>) = known.filter(|(object, part)| may_be_same(object, part)).unzip();
    let masked: Vec<_> = objects.iter().zip(&suspects).map(|(object, part)| (*object, mask_of(part))).collect();
    let digests = digests(pass, &masked).await?;
    let same = suspects.into_iter().zip(objects).zip(digests).filter(|((part, _), digest)| part.digest == *digest);
    let (before, after): (Vec<_>, Vec<_>) =
        same.map(|((part, object), _)| (part, with_version(part.clone(), object))).unzip();
    if before.is_empty() {
        return Ok(());
    }
    tables::lock(db, &snapshot.name).await?;
    lock_all(db, &before).await?;
    parts::save(db, &after).await?;
    amend::commit(db).await
}

/// Pairs files with parts that have the same bytes, one to one. Pairs that also share a name are made first.
pub async fn match_contents<'a>(
    pass: PassContext<'_>,
    objects: &[&'a Object],
    parts: Vec<Part>,
) -> Result<Vec<ContentMatch<'a>>> {
    let mut masks = HashMap::<_, BTreeSet<_>>::new();
    parts.iter().for_each(|part| _ = masks.entry(part.size).or_default().insert(mask_of(part)));
    let masks_for = |object: &Object| object.size.and_then(|size| masks.get(&size));
    // An ETag of this length is a hash of the bytes, so an equal one saves the download.
    let is_hash = |version: &str| version.len() == 32 && version.bytes().all(|byte| byte.is_ascii_hexdigit());
    let by_version: HashMap<_, _> = parts
        .iter()
        .filter(|part| is_hash(&part.version))
        .map(|part| (part.version.clone(), part.digest.clone()))
        .collect();
    let (known, unknown): (Vec<&Object>, Vec<_>) = objects
        .iter()
        .filter(|object| masks_for(object).is_some())
        .partition(|object| by_version.contains_key(object.recorded_version()));
    let mut masked = Vec::new();
    for object in unknown {
        masked.extend(masks_for(object).into_iter().flatten().map(|mask| (object, *mask)));
    }
    let read = digests(pass, &masked).await?;
    let known = known.into_iter().map(|object| (object, by_version[object.recorded_version()].clone()));
    let mut files: Vec<_> = known.chain(masked.into_iter().map(|(object, _)| object).zip(read)).collect();

    let mut by_digest = HashMap::<_, Vec<Part>>::new();
    for part in parts.into_iter().filter(|part| part.digest.is_some()) {
        by_digest.entry(part.digest.clone()).or_default().push(part);
    }
    let (mut matches, mut matched) = (Vec::new(), HashSet::new());
    for needs_same_name in [true, false] {
        files.retain(|(object, digest)| {
            let Some(parts) = by_digest.get_mut(digest).filter(|_| !matched.contains(&object.url)) else {
                return false;
            };
            let place = parts.iter().position(|part| !needs_same_name || part.name == object.name);
            matches.extend(place.map(|place| (*object, parts.swap_remove(place))));
            matched.extend(place.map(|_| &object.url));
            place.is_none()
        });
    }
    Ok(matches)
}

pub fn as_moves(matches: Vec<ContentMatch>, snapshot: &LedgerSnapshot) -> Vec<PartMove> {
    let as_move = |(object, old): ContentMatch| PartMove {
        new: relocated(with_version(old.clone(), object), object, snapshot),
        old,
    };
    matches.into_iter().map(as_move).collect()
}

/// Commits the moves, and starts over.
pub async fn move_parts<T>(
    db: &mut Connection,
    pass: PassContext<'_>,
    snapshot: &LedgerSnapshot,
    moves: Vec<PartMove>,
) -> Result<T> {
    tables::lock(db, &snapshot.name).await?;
    let pending = moves.iter().filter_map(|moved| snapshot.part_at(&moved.new.url));
    lock_all(db, &moves.iter().map(|moved| &moved.old).chain(pending).collect::<Vec<_>>()).await?;
    let drop = drops::find(db, snapshot.drop.id).await?.unwrap_or_else(|| snapshot.drop.clone());
    // Without a fingerprint, an appended drop is completed again, which sums its totals anew.
    let published_fingerprint = drop.published_fingerprint.filter(|_| pass.rules().is_idempotent);
    record::save_drop(db, snapshot, &DropRecord { published_fingerprint, ..drop }).await?;
    pass.log.note(format!("followed files that were moved: {}", listed(moves.iter().map(|moved| &moved.old.url))));
    let emptied: BTreeSet<_> = moves.iter().map(|moved| moved.old.drop_id).collect();
    parts::relocate(db, moves.into_iter().map(|moved| (moved.old.id, moved.new)).collect()).await?;
    drops::delete_if_empty(db, emptied.into_iter().collect()).await?;
    amend::commit(db).await
}

/// Gives a part the version of a file that has the same bytes.
fn with_version(part: Part, object: &Object) -> Part {
    let version = object.recorded_version().to_string();
    let live_version = part.live_version.clone().map(|live| if live == part.version { version.clone() } else { live });
    Part { version, modified_at: object.modified, live_version, ..part }
}

/// Gives a part the URL, name and drop of a listed file.
pub fn relocated(part: Part, object: &Object, snapshot: &LedgerSnapshot) -> Part {
    Part {
        id: snapshot.part_at(&object.url).map_or(snapshot.part_id(object), |pending| pending.id),
        drop_id: snapshot.drop.id,
        url: object.url.clone(),
        name: object.name.clone(),
        state: if part.state == PartState::Expired { PartState::Published } else { part.state },
        ..part
    }
}
