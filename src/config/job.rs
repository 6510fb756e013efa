//! A job whose settings have been checked against each other, with the defaults filled in.

use super::{Format, Settings, SourceUrl, options::*};
use crate::error::{Kind, Result};
use crate::model::{DropDate, Extract, Grain, Hold, Mode, stable_id};
use jiff::tz::TimeZone;
use std::{path::Path, sync::Arc, time::Duration};

/// A field that has the name of a setting is described in `Settings`.
#[derive(Debug, Clone)]
pub struct Job {
    pub name: String,
    /// Whether the job comes from the config file. A job that is given by flags takes its table's name, so several such
    /// jobs may have the same name.
    pub is_named: bool,
    /// None for a job that gets its files only as lists of links.
    pub source: Option<SourceUrl>,
    pub table: String,
    pub mode: Mode,
    pub key: Vec<String>,
    pub latest_by: Option<String>,
    pub scope: Vec<ScopeRule>,
    pub select: Option<String>,
    pub changes: bool,
    pub publish: Publish,
    pub new_columns: Option<NewColumns>,
    pub files: Option<String>,
    pub ready: Option<Ready>,
    pub on_change: Option<OnChange>,
    pub allow: Vec<Hold>,
    pub max_shrink: Limit,
    pub max_rejects: Limit,
    pub format: Arc<Format>,
    /// The name of the `timezone` setting, if it is set. `settings_hash` uses this and never the machine's own zone,
    /// which machines that share a job may name differently.
    stated_zone: Option<String>,
    pub parallel: usize,
    pub max_rate: Option<u64>,
    pub checkpoint: u64,
    pub retries: u32,
    pub timeout: Duration,
    pub endpoint: Option<String>,
    pub region: Option<String>,
    pub profile: Option<String>,
    pub path_style: Option<bool>,
    pub schedule: Schedule,
    pub start: Option<DateRange>,
    pub lookback: usize,
    pub due: Option<Due>,
    pub notify: Option<url::Url>,
    pub link_hosts: Vec<String>,
}

impl Job {
    pub const DEFAULT_TIMEOUT: Duration = Duration::from_secs(60);

    /// Checks the settings and fills in the defaults. A job with no name takes its table's. A relative source starts at
    /// `folder`.
    pub fn new(name: Option<&str>, settings: Settings, folder: &Path) -> Result<Self> {
        let format = Arc::new(Format::new(&settings));
        let source = settings.source.map(|source| SourceUrl::parse(&source, folder)).transpose()?;
        let table = settings.table.filter(|table| !table.is_empty());
        let table = table.ok_or_else(|| Kind::Usage.error("name the table to load, with --table"))?;
        let dated = source.as_ref().is_some_and(|source| source.path.grain().is_some());
        let mode = settings.mode.or((!dated).then_some(Mode::Append)).ok_or_else(|| {
            Kind::Usage.error(
                "a source with {date} needs --mode: replace if each drop is a whole snapshot, \
                 append if it holds only new rows, upsert if it holds new and changed rows",
            )
        })?;
        let notify = settings.notify.map(|address| {
            let url = url::Url::parse(&address).ok().filter(|url| url.scheme().starts_with("http"));
            url.ok_or_else(|| Kind::Usage.error("notify must be an http:// or https:// URL"))
        });
        let cores = std::thread::available_parallelism().map_or(2, usize::from);
        let job = Job {
            name: name.unwrap_or(&table).to_string(),
            is_named: name.is_some(),
            source,
            table,
            mode,
            key: settings.key.iter().map(|column| column.trim().to_string()).collect(),
            latest_by: settings.latest_by,
            scope: settings.scope,
            select: settings.select.map(|query| query.trim().trim_end_matches(';').to_string()),
            changes: settings.changes.unwrap_or(false),
            publish: settings.publish.unwrap_or(Publish::Diff),
            new_columns: settings.new_columns,
            files: settings.files,
            ready: settings.ready,
            on_change: settings.on_change,
            allow: settings.allow,
            max_shrink: settings.max_shrink.unwrap_or(Limit::Percent(50.0)),
            max_rejects: settings.max_rejects.unwrap_or(Limit::Rows(0)),
            format,
            stated_zone: settings.timezone.and_then(|zone| zone.iana_name().map(String::from)),
            parallel: settings.parallel.map_or(cores.clamp(2, 8), |most| most.get().into()),
            max_rate: settings.max_rate.map(Into::into),
            checkpoint: settings.checkpoint.unwrap_or(256 << 20),
            retries: settings.retries.unwrap_or(5).max(1),
            timeout: settings.timeout.unwrap_or(Self::DEFAULT_TIMEOUT).max(Duration::from_secs(1)),
            endpoint: settings.endpoint,
            region: settings.region,
            profile: settings.profile,
            path_style: settings.path_style,
            schedule: settings.schedule.unwrap_or(Schedule::Every(Duration::from_secs(60))),
            start: settings.start,
            lookback: settings.lookback.unwrap_or(3),
            due: settings.due,
            notify: notify.transpose()?,
            link_hosts: settings.link_hosts,
        };
        match job.conflict() {
            Some(conflict) => Err(Kind::Usage.error(conflict)),
            None => Ok(job),
        }
    }

    /// The message for the first combination of settings that cannot work, if there is one.
    fn conflict(&self) -> Option<&'static str> {
        let (append, rebuild) = (self.mode == Mode::Append, self.publish == Publish::Rebuild);
        let conflicts = [
            (
                append && self.select.is_some(),
                "select runs over a whole drop when it is published, but append adds each part as it arrives: \
                 use upsert, or replace with --scope dt={date}",
            ),
            (
                self.select.as_ref().is_some_and(|query| !query.contains("{rows}")),
                "select must read from {rows}, as in: SELECT * FROM {rows} WHERE id > 0",
            ),
            (append && self.changes, "changes needs replace or upsert: under append every row is an added one"),
            (
                append && (!self.key.is_empty() || self.latest_by.is_some()),
                "append keeps every row, so key and latest_by mean nothing to it: use --mode upsert",
            ),
            (rebuild && self.mode != Mode::Replace, "publish = rebuild is for replace"),
            (
                rebuild && (self.changes || !self.scope.is_empty()),
                "publish = rebuild rewrites the whole table without comparing, so it cannot serve scope or changes",
            ),
        ];
        conflicts.into_iter().find_map(|(applies, conflict)| applies.then_some(conflict))
    }

    /// The period that one drop covers. None for a job without dates, which has only one drop.
    pub fn grain(&self) -> Option<Grain> {
        let source = self.source.as_ref().map_or(Some(Grain::Day), |source| source.path.grain());
        source.or_else(|| self.scope.iter().filter_map(|rule| rule.value.grain()).min())
    }

    /// Whether each drop takes the place of the one before it.
    pub fn keeps_only_latest(&self) -> bool {
        self.mode == Mode::Replace && self.scope.iter().all(|rule| rule.value.grain().is_none())
    }

    /// The first date that a watcher imports: the `start` setting, or else the day on which a watcher first ran the
    /// job.
    pub fn first_date(&self, first_watched_at: jiff::Timestamp) -> DropDate {
        match &self.start {
            Some(start) => start.bounds(self.zone()).0,
            None => DropDate::containing(self.zone().to_datetime(first_watched_at), Grain::Day),
        }
    }

    pub fn zone(&self) -> &TimeZone {
        &self.format.zone
    }

    /// The drops that `--date` selects, by default those of today. A job without dates has the single drop None.
    pub fn dates(&self, when: Option<&DateRange>) -> Result<Vec<Option<DropDate>>> {
        match (self.grain(), when) {
            (None, None) => Ok(vec![None]),
            (None, Some(_)) => {
                Err(Kind::Usage.error("--date needs {date} in the source, to say where that date's files are"))
            }
            (Some(grain), when) => match when.unwrap_or(&DateRange::TODAY).dates(self.zone(), grain) {
                dates if dates.is_empty() => Err(Kind::Usage.error("the range ends before it starts")),
                dates => Ok(dates.into_iter().map(Some).collect()),
            },
        }
    }

    /// Each scope column with its value for a date.
    pub fn scope_on(&self, date: Option<DropDate>) -> Vec<(String, String)> {
        let mut scope: Vec<_> = self.scope.iter().map(|rule| (rule.column.clone(), rule.value.fill(date))).collect();
        scope.sort();
        scope
    }

    /// The settings that choose which rows the job takes from its source.
    pub fn extract(&self) -> Extract {
        let undated = self.scope.iter().filter(|rule| rule.value.grain().is_none());
        Extract {
            sheet: self.format.sheet.as_deref().map(str::to_lowercase),
            member: self.format.member.as_deref().map(str::to_lowercase),
            records: self.format.records.clone(),
            scope: undated.map(|rule| (rule.column.to_lowercase(), rule.value.to_string())).collect(),
            files: self.files.clone(),
        }
    }

    /// A hash of the settings that shape a drop's rows. The ledger stores it, so it must not change between releases.
    /// Settings that are unset are left out, so adding one to the program changes no hash.
    pub fn settings_hash(&self, date: Option<DropDate>) -> i64 {
        let format = &self.format;
        let mut shaping = serde_json::json!({
            "mode": self.mode, "key": self.key, "latest_by": self.latest_by, "scope": self.scope_on(date),
            "select": self.select, "new_columns": self.new_columns, "encoding": format.encoding.name(),
            "delimiter": format.delimiter, "escape": format.escape, "quotes": format.quotes, "header": format.header,
            "footer": format.footer, "sheet": format.sheet, "decimal": format.decimal, "round": format.round,
            "date_format": format.date_format, "nulls": format.nulls, "columns": format.columns,
            "timezone": self.stated_zone, "member": format.member, "records": format.records,
            "lineage": format.lineage.then_some(true), "totals": format.totals,
        });
        if let Some(settings) = shaping.as_object_mut() {
            settings.retain(|_, value| !value.is_null() && value.as_array().is_none_or(|list| !list.is_empty()));
        }
        stable_id(&[&shaping.to_string()])
    }
}
