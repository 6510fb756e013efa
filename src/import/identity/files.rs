//! Notices that a file's bytes are already loaded, under another version or another URL.

use super::{Finding, has_same_extract, is_independent};
use crate::config::SourceUrl;
use crate::db::Connection;
use crate::error::Result;
use crate::import::run::{Ending, LINKS, Run};
use crate::import::snapshot::{LedgerSnapshot, lock_all};
use crate::ledger::{DropRecord, Part, drops, parts};
use crate::model::text::listed;
use crate::model::{Hold, Mode, PartState};
use crate::source::{self, Listing, Object, Source};
use futures::{StreamExt, TryStreamExt};
use std::collections::{BTreeSet, HashMap, HashSet};

/// The digest of each file that was read only to compare it, by its URL, with the version that was read.
#[derive(Default)]
pub struct Digests(HashMap<String, (String, Option<String>)>);

/// A listed file, and the part that has its bytes under another URL.
type Twin<'a> = (&'a Object, Part);

impl Run<'_> {
    async fn digests(&self, objects: Vec<Object>) -> Result<Vec<Option<String>>> {
        let (importer, fetcher) = (self.importer, &self.importer.fetcher(&self.request).await?);
        let digest = |object: Object| async move {
            let known = importer
                .memory()
                .digests
                .0
                .get(&object.url)
                .filter(|(read, _)| *read == object.recorded_version())
                .cloned();
            if let Some((_, digest)) = known {
                return Ok(digest);
            }
            let digest = fetcher.download(&object, 0).finish().await.map_err(|error| error.at(&object.name))?.digest;
            importer.memory().digests.0.insert(object.url.clone(), (object.recorded_version().into(), digest.clone()));
            Ok(digest)
        };
        futures::stream::iter(objects).map(digest).buffered(importer.job.parallel).try_collect().await
    }

    /// A second upload of the same bytes may have another ETag, and a copied file has another time. Such a part takes
    /// the new version and is otherwise left alone.
    pub(super) async fn follow_versions(
        &self,
        db: &mut Connection,
        listing: &Listing,
        snapshot: &LedgerSnapshot,
    ) -> Result<Finding> {
        let suspect = |object: &Object| {
            let part = snapshot.part_at(&object.url)?;
            let is_suspect = part.state.is_finished()
                && part.version != object.recorded_version()
                && Some(part.size) == object.size
                && part.digest.is_some();
            is_suspect.then(|| (part.clone(), object.clone()))
        };
        let (suspects, objects): (Vec<_>, Vec<_>) = listing.parts.iter().filter_map(suspect).unzip();
        let digests = self.digests(objects.clone()).await?;
        let same = suspects.into_iter().zip(objects).zip(digests).filter(|((part, _), digest)| part.digest == *digest);
        let (before, after): (Vec<_>, Vec<_>) =
            same.map(|((part, object), _)| (part.clone(), with_version(part, &object))).unzip();
        if before.is_empty() {
            return Ok(Finding::Agrees);
        }
        drops::lock_table(db, &snapshot.name).await?;
        lock_all(db, &before).await?;
        parts::save(db, &after).await?;
        db.commit().await.map(|()| Finding::Corrected)
    }

    /// Pairs files with parts that have their bytes, one to one, and by name where it can.
    async fn twins<'a>(&self, objects: &[&'a Object], parts: Vec<Part>) -> Result<Vec<Twin<'a>>> {
        let sizes: HashSet<_> = parts.iter().map(|part| part.size).collect();
        // An ETag of this length is a hash of the bytes, so an equal one saves the download.
        let is_hash = |version: &str| version.len() == 32 && version.bytes().all(|byte| byte.is_ascii_hexdigit());
        let by_version: HashMap<_, _> = parts
            .iter()
            .filter(|part| is_hash(&part.version))
            .map(|part| (part.version.clone(), part.digest.clone()))
            .collect();
        let (known, unknown): (Vec<&Object>, Vec<_>) = objects
            .iter()
            .filter(|object| object.size.is_some_and(|size| sizes.contains(&size)))
            .partition(|object| by_version.contains_key(object.recorded_version()));
        let read = self.digests(unknown.iter().copied().cloned().collect()).await?;
        let known = known.into_iter().map(|object| (object, by_version[object.recorded_version()].clone()));
        let mut files: Vec<_> = known.chain(unknown.into_iter().zip(read)).collect();

        let mut by_digest = HashMap::<_, Vec<Part>>::new();
        parts
            .into_iter()
            .filter(|part| part.digest.is_some())
            .for_each(|part| by_digest.entry(part.digest.clone()).or_default().push(part));
        let mut twins = Vec::new();
        for needs_same_name in [true, false] {
            files.retain(|(object, digest)| {
                let Some(parts) = by_digest.get_mut(digest) else { return false };
                let place = parts.iter().position(|part| !needs_same_name || part.name == object.name);
                twins.extend(place.map(|place| (*object, parts.swap_remove(place))));
                place.is_none()
            });
        }
        Ok(twins)
    }

    /// Runs before parts are loaded.
    pub(super) async fn follow_moves(
        &mut self,
        db: &mut Connection,
        listing: &Listing,
        snapshot: &LedgerSnapshot,
    ) -> Result<Finding> {
        let mode = self.importer.job.mode;
        if mode == Mode::Append {
            return self.follow_appended(db, listing, snapshot).await;
        }
        // To publish the same rows again does no harm, so this only saves loading a file that has a new link.
        let urls: HashSet<_> = listing.parts.iter().map(|object| &object.url).collect();
        let vanished = snapshot.own_parts().filter(|part| part.state.is_finished() && !urls.contains(&part.url));
        let vanished: Vec<_> = vanished.cloned().collect();
        let names: HashSet<_> = vanished.iter().map(|part| &part.name).collect();
        let is_new = |object: &&Object| names.contains(&object.name) && snapshot.part_at(&object.url).is_none();
        let new: Vec<_> = listing.parts.iter().filter(is_new).collect();
        let mut twins = self.twins(&new, vanished).await?;
        twins.retain(|(object, part)| object.name == part.name);
        match mode {
            _ if !twins.is_empty() => {
                self.move_parts(db, snapshot, twins.into_iter().map(|twin| moved(twin, snapshot)).collect()).await
            }
            Mode::Replace => self.find_withdrawn(db, listing, snapshot).await,
            _ => Ok(Finding::Agrees),
        }
    }

    /// A copy of a withdrawn drop is withdrawn too.
    async fn find_withdrawn(
        &self,
        db: &mut Connection,
        listing: &Listing,
        snapshot: &LedgerSnapshot,
    ) -> Result<Finding> {
        let Some(live) = snapshot.older_live().filter(|_| !self.allows(Hold::Withdrawn) && !self.allows(Hold::Older))
        else {
            return Ok(Finding::Agrees);
        };
        let objects: Vec<_> = listing.parts.iter().collect();
        for other in drops::overlapping(db, &snapshot.drop).await? {
            let is_withdrawn = other.scope_id == snapshot.drop.scope_id
                && other.date > live.date
                && other.published_fingerprint.is_some();
            if is_withdrawn
                && other.parts == objects.len() as u64
                && has_same_extract(db, &self.importer.job, &other).await?
            {
                let parts = parts::of_drop(db, other.id).await?;
                if self.twins(&objects, parts).await?.len() == objects.len() {
                    return Ok(Finding::Stop(Ending::withdrawn(&live.date)));
                }
            }
        }
        Ok(Finding::Agrees)
    }

    async fn follow_appended(
        &mut self,
        db: &mut Connection,
        listing: &Listing,
        snapshot: &LedgerSnapshot,
    ) -> Result<Finding> {
        let job = &self.importer.job;
        let is_new = |object: &&Object| snapshot.part_at(&object.url).is_none_or(|part| part.live_version.is_none());
        let new: Vec<_> = listing.parts.iter().filter(is_new).collect();
        if new.is_empty() {
            return Ok(Finding::Agrees);
        }
        let respelled =
            respelled_links(db, &*self.importer.fetcher(&self.request).await?.source, listing, snapshot, &new).await?;
        if !respelled.is_empty() {
            return self.move_parts(db, snapshot, respelled).await;
        }
        let mut others = drops::overlapping(db, &snapshot.drop).await?;
        others.retain(|other| !is_independent(job, other));
        // The drops that this same job made of the same rows, while it had another source.
        let mut earlier = HashSet::new();
        for other in others.iter().filter(|other| job.is_named && other.job_id == snapshot.drop.job_id) {
            if other.date == snapshot.drop.date && has_same_extract(db, job, other).await? {
                earlier.insert(other.id);
            }
        }
        let urls: HashSet<_> = listing.parts.iter().map(|object| &object.url).chain(&listing.left_out).collect();
        let has_moved = |part: &Part| part.live_version.is_some() && part.rows_read > 0 && !urls.contains(&part.url);
        let sizes: BTreeSet<_> = new.iter().filter_map(|object| Some(object.size? as i64)).collect();
        let ids = others.iter().map(|other| other.id).collect();
        let mut parts = parts::published_with_sizes(db, ids, sizes.iter().copied().collect()).await?;
        parts.retain(has_moved);
        parts.extend(
            snapshot.own_parts().filter(|part| sizes.contains(&(part.size as i64)) && has_moved(part)).cloned(),
        );

        let is_dated = !snapshot.drop.date.is_empty();
        let file_name = |name: &str| name.rsplit('/').next().unwrap_or_default().to_string();
        let is_plainly_moved = |(object, part): &Twin| {
            let is_same_job = part.drop_id == snapshot.drop.id || earlier.contains(&part.drop_id);
            is_same_job && (is_dated || file_name(&part.name) == file_name(&object.name))
        };
        let (mut moves, doubtful): (Vec<_>, Vec<_>) =
            self.twins(&new, parts).await?.into_iter().partition(is_plainly_moved);
        if moves.is_empty() && self.allows(Hold::Copies) && !self.allows(Hold::Moved) {
            return Ok(Finding::Agrees);
        }
        if moves.is_empty() && !doubtful.is_empty() {
            if !self.allows(Hold::Moved) {
                let pairs = listed(doubtful.iter().map(|(object, part)| format!("{} of {}", object.name, part.url)));
                return Ok(held(format!("some of its files are exact copies of files that were appended: {pairs}")));
            }
            moves = doubtful;
        }
        if !moves.is_empty() {
            return self.move_parts(db, snapshot, moves.into_iter().map(|twin| moved(twin, snapshot)).collect()).await;
        }

        // What is left of an earlier drop may have been corrected or repacked on its way to the new source.
        let (stems, mut left) = (new.iter().map(|object| stem(&object.name)).collect::<HashSet<_>>(), Vec::new());
        for other in others.iter().filter(|other| other.date == snapshot.drop.date) {
            let is_earlier = earlier.contains(&other.id);
            // With no date, any number of drops overlap.
            if !is_earlier && (!is_dated || new.len() < listing.parts.len()) {
                continue;
            }
            let mut parts = parts::of_drop(db, other.id).await?;
            parts.retain(|part| has_moved(part) && part.rows_live > 0);
            let is_alike = parts.iter().any(|part| stems.contains(stem(&part.name)));
            if (is_earlier && (is_dated || is_alike)) || (is_alike && self.has_no_files_left(other).await) {
                left.append(&mut parts);
            }
        }
        match left.first() {
            None => Ok(Finding::Agrees),
            Some(first) if !self.allows(Hold::Moved) => Ok(held(format!(
                "other files that may be earlier versions of its own were appended, such as {}",
                first.url
            ))),
            Some(_) => {
                let mut by_name: HashMap<_, _> = new.iter().map(|object| (&object.name, *object)).collect();
                let carried = |part: Part| match by_name.remove(&part.name) {
                    Some(object) => (part.clone(), at(part, object, snapshot)),
                    None => (part.clone(), Part { drop_id: snapshot.drop.id, ..part }),
                };
                self.move_parts(db, snapshot, left.into_iter().map(carried).collect()).await
            }
        }
    }

    /// False also where this job may not look there.
    async fn has_no_files_left(&self, drop: &DropRecord) -> bool {
        let job = &self.importer.job;
        let list = async {
            let url = SourceUrl::parse(&drop.source, "".as_ref())?;
            source::connect(&url, job).await?.list(job, self.request.date).await
        };
        drop.source != LINKS && list.await.is_ok_and(|listing| listing.parts.is_empty() && listing.left_out.is_empty())
    }

    /// Each part comes as it is and as it is to be.
    async fn move_parts(
        &mut self,
        db: &mut Connection,
        snapshot: &LedgerSnapshot,
        moves: Vec<(Part, Part)>,
    ) -> Result<Finding> {
        drops::lock_table(db, &snapshot.name).await?;
        let pending = moves.iter().filter_map(|(_, new)| snapshot.part_at(&new.url));
        lock_all(db, &moves.iter().map(|(old, _)| old).chain(pending).cloned().collect::<Vec<_>>()).await?;
        let drop = drops::find(db, snapshot.drop.id).await?.unwrap_or_else(|| snapshot.drop.clone());
        // The totals of an appended drop are summed again when it is next found complete.
        let drop = DropRecord {
            published_fingerprint: drop.published_fingerprint.filter(|_| self.importer.job.mode.is_staged()),
            ..drop
        };
        self.enter_drop(db, snapshot, drop).await?;
        self.note(format!("followed files that were moved: {}", listed(moves.iter().map(|(old, _)| &old.url))));
        let emptied: BTreeSet<_> = moves.iter().map(|(old, _)| old.drop_id).collect();
        parts::relocate(db, moves.into_iter().map(|(old, new)| (old.id, new)).collect()).await?;
        drops::forget_if_empty(db, emptied.into_iter().collect()).await?;
        db.commit().await.map(|()| Finding::Corrected)
    }
}

/// The parts, of any date, that a ledger of format 1 has for these very links under other URLs. Each comes as it is and
/// as it is to be.
async fn respelled_links(
    db: &mut Connection,
    source: &dyn Source,
    listing: &Listing,
    snapshot: &LedgerSnapshot,
    new: &[&Object],
) -> Result<Vec<(Part, Part)>> {
    let mut former: HashMap<_, _> =
        new.iter().filter_map(|object| Some((source.former_url(object)?, *object))).collect();
    if !former.is_empty() {
        listing.parts.iter().for_each(|object| _ = former.remove(&object.url));
    }
    let namespaces = snapshot.table_record.namespaces();
    let ids = former.keys().flat_map(|url| namespaces.iter().map(|namespace| parts::id(*namespace, url))).collect();
    let found = parts::find(db, ids).await?;
    let respell =
        |part: Part| (part.clone(), Part { drop_id: part.drop_id, ..at(part.clone(), former[&part.url], snapshot) });
    Ok(found.into_iter().filter(|part| part.live_version.is_some()).map(respell).collect())
}

/// A file's name without its folder and its extensions.
fn stem(name: &str) -> &str {
    name.rsplit('/').next().and_then(|name| name.split('.').next()).unwrap_or_default()
}

fn held(reason: String) -> Finding {
    let ways = "If the source has moved, pass --allow moved. To append these files as well, pass --allow copies";
    Finding::Stop(Ending::held(Hold::Moved, format!("{reason}. {ways}")))
}

/// A part with the version of a file that has its bytes.
fn with_version(part: Part, object: &Object) -> Part {
    let live_version = part
        .live_version
        .clone()
        .map(|live| if live == part.version { object.recorded_version().to_string() } else { live });
    Part { version: object.recorded_version().to_string(), modified_at: object.modified, live_version, ..part }
}

fn moved((object, part): Twin, snapshot: &LedgerSnapshot) -> (Part, Part) {
    (part.clone(), at(with_version(part, object), object, snapshot))
}

/// A part with the place of a listed file.
fn at(part: Part, object: &Object, snapshot: &LedgerSnapshot) -> Part {
    Part {
        id: snapshot.part_at(&object.url).map_or(snapshot.part_id(object), |pending| pending.id),
        drop_id: snapshot.drop.id,
        url: object.url.clone(),
        name: object.name.clone(),
        state: if part.state == PartState::Expired { PartState::Published } else { part.state },
        ..part
    }
}
