//! Keeps files from being appended again after they, or the whole source, have been moved.

use super::contents::{self, ContentMatch, PartMove, match_contents, move_parts, relocated};
use crate::config::SourceUrl;
use crate::db::Connection;
use crate::error::Result;
use crate::import::context::PassContext;
use crate::import::ending::Ending;
use crate::import::request::LINKS;
use crate::import::snapshot::LedgerSnapshot;
use crate::import::snapshot::identity::{has_same_extract, is_independent};
use crate::ledger::{DropRecord, Part, drops, parts};
use crate::model::{Hold, text::listed};
use crate::schema::{find_column, folder_values};
use crate::source::{self, Object};
use std::collections::{BTreeSet, HashMap, HashSet};

/// The drop's files that have never been appended, and where their rows could have come from before.
struct MoveSearch<'a> {
    new: Vec<&'a Object>,
    /// The table's other drops that may have the same rows.
    others: Vec<DropRecord>,
    /// The ids of those that this same job loaded for this date, while it had another source.
    earlier: HashSet<i64>,
    /// Every URL that is still in the listing.
    urls: HashSet<&'a String>,
}

impl MoveSearch<'_> {
    /// Whether a part appended rows from a URL that is not in the listing.
    fn may_have_moved(&self, part: &Part) -> bool {
        part.live_version.is_some() && part.rows_read > 0 && !self.urls.contains(&part.url)
    }
}

pub async fn follow(db: &mut Connection, pass: PassContext<'_>, snapshot: &LedgerSnapshot) -> Result<Option<Ending>> {
    let PassContext { job, listing, .. } = pass;
    let is_new = |object: &&Object| snapshot.part_at(&object.url).is_none_or(|part| part.live_version.is_none());
    let new: Vec<_> = listing.parts.iter().filter(is_new).collect();
    if new.is_empty() {
        return Ok(None);
    }
    let respelled = respelled_links(db, pass, snapshot, &new).await?;
    if !respelled.is_empty() {
        return move_parts(db, pass, snapshot, respelled).await;
    }
    let mut others = drops::overlapping(db, &snapshot.drop).await?;
    others.retain(|other| !is_independent(job, other));
    let mut earlier = HashSet::new();
    for other in others.iter().filter(|other| job.is_named && other.job_id == snapshot.drop.job_id) {
        if other.date == snapshot.drop.date && has_same_extract(db, job, other).await? {
            earlier.insert(other.id);
        }
    }
    let urls = listing.parts.iter().map(|object| &object.url).chain(&listing.left_out).collect();
    let search = MoveSearch { new, others, earlier, urls };

    let (certain, doubtful) = exact_copies(db, pass, snapshot, &search).await?;
    if !certain.is_empty() {
        return move_parts(db, pass, snapshot, contents::as_moves(certain, snapshot)).await;
    }
    if pass.allows(Hold::Copies) && !pass.allows(Hold::Moved) {
        return Ok(None);
    }
    if !doubtful.is_empty() {
        if pass.allows(Hold::Moved) {
            return move_and_correct(db, pass, snapshot, contents::as_moves(doubtful, snapshot)).await;
        }
        let pairs = listed(doubtful.iter().map(|(object, part)| format!("{} of {}", object.name, part.url)));
        return Ok(Some(held(format!("some of its files are exact copies of files that were appended: {pairs}"))));
    }

    let left = earlier_versions(db, pass, snapshot, &search).await?;
    let Some(first) = left.first() else { return Ok(None) };
    if !pass.allows(Hold::Moved) {
        let reason =
            format!("other files that may be earlier versions of its own were appended, such as {}", first.url);
        return Ok(Some(held(reason)));
    }
    let mut by_name: HashMap<_, _> = search.new.iter().map(|object| (&object.name, *object)).collect();
    let carry_over = |part: Part| match by_name.remove(&part.name) {
        Some(object) => PartMove { old: part.clone(), new: relocated(part, object, snapshot) },
        None => PartMove { old: part.clone(), new: Part { drop_id: snapshot.drop.id, ..part } },
    };
    move_and_correct(db, pass, snapshot, left.into_iter().map(carry_over).collect()).await
}

/// Whether two files get the same values from their `key=value` folders. If not, the same bytes are other rows.
fn has_same_folders(pass: PassContext<'_>, snapshot: &LedgerSnapshot, one: &str, other: &str) -> bool {
    let is_loaded = |key: &str| {
        snapshot.table.as_ref().is_some_and(|table| find_column(&table.columns, key).is_some())
            || pass.job.format.columns.iter().any(|rule| !rule.skip && rule.header.eq_ignore_ascii_case(key))
    };
    let loaded = |name: &str| folder_values(name).into_iter().filter(|(key, _)| is_loaded(key));
    loaded(one).eq(loaded(other))
}

/// Commits the moves. A file whose folders give other values gets a version that no file has, so that it counts as
/// corrected.
async fn move_and_correct(
    db: &mut Connection,
    pass: PassContext<'_>,
    snapshot: &LedgerSnapshot,
    mut moves: Vec<PartMove>,
) -> Result<Option<Ending>> {
    for PartMove { old, new } in &mut moves {
        if !has_same_folders(pass, snapshot, &old.name, &new.name) {
            new.version = format!("moved from {}", old.id);
            (new.live_version, new.digest) = (Some(new.version.clone()), None);
        }
    }
    move_parts(db, pass, snapshot, moves).await
}

/// New files that have the bytes of appended ones: first those that have certainly been moved, and then the rest.
async fn exact_copies<'a>(
    db: &mut Connection,
    pass: PassContext<'_>,
    snapshot: &LedgerSnapshot,
    search: &MoveSearch<'a>,
) -> Result<(Vec<ContentMatch<'a>>, Vec<ContentMatch<'a>>)> {
    let sizes: BTreeSet<_> = search.new.iter().filter_map(|object| Some(object.size? as i64)).collect();
    let ids = search.others.iter().map(|other| other.id).collect();
    let mut parts = parts::published_with_sizes(db, ids, sizes.iter().copied().collect()).await?;
    parts.extend(
        snapshot.own_parts().filter(|part| sizes.contains(&(part.size as i64)) && search.may_have_moved(part)).cloned(),
    );
    parts.retain(|part| search.may_have_moved(part));
    let is_certain = |(object, part): &ContentMatch| {
        let is_same_job = part.drop_id == snapshot.drop.id || search.earlier.contains(&part.drop_id);
        is_same_job
            && has_same_folders(pass, snapshot, &part.name, &object.name)
            && (!snapshot.drop.date.is_empty() || file_name(&part.name) == file_name(&object.name))
    };
    Ok(match_contents(pass, &search.new, parts).await?.into_iter().partition(is_certain))
}

/// Appended parts of the same date that the new files may be corrected or repacked versions of.
async fn earlier_versions(
    db: &mut Connection,
    pass: PassContext<'_>,
    snapshot: &LedgerSnapshot,
    search: &MoveSearch<'_>,
) -> Result<Vec<Part>> {
    let (is_dated, mut found) = (!snapshot.drop.date.is_empty(), Vec::new());
    let stems: HashSet<_> = search.new.iter().map(|object| stem(&object.name)).collect();
    for other in search.others.iter().filter(|other| other.date == snapshot.drop.date) {
        let is_earlier = search.earlier.contains(&other.id);
        // Any number of undated drops overlap, so another job's drop counts only for a dated one that is wholly new.
        if !is_earlier && (!is_dated || search.new.len() < pass.listing.parts.len()) {
            continue;
        }
        let mut parts = parts::of_drop(db, other.id).await?;
        parts.retain(|part| search.may_have_moved(part) && part.rows_live > 0);
        let is_alike = parts.iter().any(|part| stems.contains(stem(&part.name)));
        if (is_earlier && (is_dated || is_alike)) || (is_alike && has_no_files_left(pass, other).await) {
            found.append(&mut parts);
        }
    }
    Ok(found)
}

/// Whether the drop's source is empty now. A source that this job cannot list counts as not empty.
async fn has_no_files_left(pass: PassContext<'_>, drop: &DropRecord) -> bool {
    let list = async {
        let url = SourceUrl::parse(&drop.source, "".as_ref())?;
        source::connect(&url, pass.job).await?.list(pass.job, pass.request.date).await
    };
    drop.source != LINKS && list.await.is_ok_and(|listing| listing.parts.is_empty() && listing.left_out.is_empty())
}

/// The parts, of any date, that a ledger of format 1 recorded for these same links under other URLs.
async fn respelled_links(
    db: &mut Connection,
    pass: PassContext<'_>,
    snapshot: &LedgerSnapshot,
    new: &[&Object],
) -> Result<Vec<PartMove>> {
    let source = pass.importer.fetcher(pass.request).await?.source;
    let mut former: HashMap<_, _> =
        new.iter().filter_map(|object| Some((source.former_url(object)?, *object))).collect();
    if !former.is_empty() {
        pass.listing.parts.iter().for_each(|object| _ = former.remove(&object.url));
    }
    let namespaces = snapshot.table_record.namespaces();
    let ids = former.keys().flat_map(|url| namespaces.iter().map(|namespace| parts::id(*namespace, url))).collect();
    let respell = |old: Part| {
        let new = Part { drop_id: old.drop_id, ..relocated(old.clone(), former[&old.url], snapshot) };
        PartMove { old, new }
    };
    Ok(parts::find(db, ids).await?.into_iter().filter(|part| part.live_version.is_some()).map(respell).collect())
}

fn file_name(name: &str) -> &str {
    name.rsplit('/').next().unwrap_or_default()
}

/// A file's name without its folder and its extensions.
fn stem(name: &str) -> &str {
    file_name(name).split('.').next().unwrap_or_default()
}

fn held(reason: String) -> Ending {
    let ways = "If the source has moved, pass --allow moved. To append these files as well, pass --allow copies";
    Ending::held(vec![Hold::Moved], format!("{reason}. {ways}"))
}
