//! A job under a watcher, as the API and the event sources see it: they leave work in its inbox and wake its loop.

use super::events;
use crate::config::Store;
use crate::error::{Kind, Result};
use crate::import::{Importer, Request, Summary};
use crate::model::DropDate;
use std::collections::{BTreeSet, VecDeque};
use std::sync::{Mutex, MutexGuard};
use tokio::sync::{Notify, oneshot};

/// The most requests, and the most dates, that an inbox holds.
const MAX_WAITING: usize = 100;

pub struct WatchedJob {
    pub importer: Importer,
    inbox: Mutex<Inbox>,
    wake: Notify,
}

#[derive(Default)]
pub(super) struct Inbox {
    /// Imports that people have asked for, each with where its summary goes.
    pub requests: VecDeque<(Request, oneshot::Sender<Summary>)>,
    /// Dates that events have named.
    pub dates: BTreeSet<DropDate>,
    /// Whether every date that may have work is to be looked at, as it is on the job's schedule.
    pub wants_scan: bool,
}

impl WatchedJob {
    pub fn new(importer: Importer) -> Self {
        WatchedJob { importer, inbox: Mutex::new(Inbox { wants_scan: true, ..Inbox::default() }), wake: Notify::new() }
    }

    fn inbox(&self) -> MutexGuard<'_, Inbox> {
        self.inbox.lock().expect("nothing panics under this lock")
    }

    /// Queues a person's request. It runs whether or not the answer is waited for.
    pub fn request(&self, request: Request) -> Result<oneshot::Receiver<Summary>> {
        let (mut inbox, (sender, answer)) = (self.inbox(), oneshot::channel());
        if inbox.requests.len() >= MAX_WAITING {
            return Err(Kind::Busy.error("the job has too many requests waiting").remedy("Ask again later."));
        }
        inbox.requests.push_back((request, sender));
        self.wake.notify_one();
        Ok(answer)
    }

    pub fn request_scan(&self) {
        self.inbox().wants_scan = true;
        self.wake.notify_one();
    }

    /// Makes the job look at the drop that an event's file belongs to. Returns false if the file is not in the job's
    /// source.
    pub fn prompt(&self, file: &events::EventFile) -> bool {
        let Some(source) = &self.importer.job.source else { return false };
        let prefix = source.path.fixed_prefix().split(['*', '?']).next().unwrap_or_default();
        // A marker may lie beside the files that the source names.
        let folder = crate::source::folder_of(prefix);
        let keys: Vec<_> = file.spellings().into_iter().filter(|key| key.starts_with(folder)).collect();
        if keys.is_empty() || !matches!(&source.store, Store::Bucket { name, .. } if *name == file.bucket) {
            return false;
        }
        let mut inbox = self.inbox();
        match keys.iter().find_map(|key| source.path.date_of(key)) {
            Some(date) if inbox.dates.len() < MAX_WAITING => inbox.dates.extend([date]),
            _ => inbox.wants_scan = true,
        }
        self.wake.notify_one();
        true
    }

    pub(super) fn take_inbox(&self) -> Inbox {
        std::mem::take(&mut *self.inbox())
    }

    /// Waits until something is put in the inbox.
    pub(super) async fn woken(&self) {
        self.wake.notified().await;
    }
}
