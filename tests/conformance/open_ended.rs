//! A source that knows neither the size nor the version of a part, and lists each part only after the one before it
//! has been read.

use crate::support::*;
use bucketload::config::{DatabaseUrl, Job, Settings};
use bucketload::db::Database;
use bucketload::error::{Kind, Result};
use bucketload::import::{Importer, Request};
use bucketload::model::{DropDate, Outcome};
use bucketload::source::{ByteStream, Evidence, Listing, Object, Source};
use futures::StreamExt;
use std::sync::{Arc, Mutex};

on_every_database!(local: pages_that_appear_one_by_one_load_once_each);

const PAGES: u32 = 3;

/// The first answer for page 1 is cut after a row that its second answer does not have.
#[derive(Default)]
struct Pages {
    opened: Mutex<Vec<u32>>,
}

#[async_trait::async_trait]
impl Source for Pages {
    async fn list(&self, _: &Job, _: Option<DropDate>) -> Result<Listing> {
        let known = self.opened.lock().unwrap().iter().map(|page| page + 2).max().unwrap_or(1);
        let page = |number: u32| Object {
            handle: Arc::new(number),
            ..Object::new(format!("page:{number}"), format!("page {number}"))
        };
        let evidence = if known > PAGES { Evidence::Whole } else { Evidence::Partial };
        Ok(Listing::new((0..known.min(PAGES)).map(page).collect(), evidence))
    }

    async fn open(&self, object: &Object, offset: u64) -> Result<(ByteStream, u64)> {
        assert_eq!(offset, 0, "a part with no version was resumed");
        let (page, mut opened) = (*object.handle.downcast_ref::<u32>().unwrap(), self.opened.lock().unwrap());
        let answer = match page == 1 && !opened.contains(&1) {
            true => vec![Ok("id,name\n99,stale\n".into()), Err(Kind::Transient.error("the connection was cut"))],
            false => vec![Ok(numbered(page * 2..page * 2 + 2, "a").into())],
        };
        opened.push(page);
        Ok((futures::stream::iter(answer).boxed(), 0))
    }
}

fn pages_that_appear_one_by_one_load_once_each(w: &World) {
    for mode in ["append", "replace"] {
        w.sql(&format!("CREATE TABLE by_{mode} (id int, name text)"));
        let settings = Settings { table: Some(format!("by_{mode}")), mode: mode.parse().ok(), ..Settings::default() };
        let (job, pages) = (Job::new(None, settings, "".as_ref()).unwrap(), Arc::new(Pages::default()));
        block_on(async {
            let database = Database::new(DatabaseUrl::parse(&w.url).unwrap(), job.timeout);
            let importer = Importer::new(job, &database, String::new(), Default::default()).with_source(pages.clone());
            let first = importer.import(Request::default()).await;
            assert_eq!((first.outcome, first.rows.added), (Outcome::Published, 6), "{}", first.message);
            assert_eq!(importer.import(Request::default()).await.outcome, Outcome::Unchanged);
        });
        assert_eq!(w.rows(&format!("SELECT id FROM by_{mode}")), ["0", "1", "2", "3", "4", "5"]);
        let mut opened = pages.opened.lock().unwrap().clone();
        opened.sort();
        assert_eq!(opened, [0, 1, 1, 2]);
    }
}
