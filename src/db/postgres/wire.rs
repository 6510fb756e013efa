//! The driver's connection, which is polled by the task that waits on it.
//! A task of its own would cost a switch between threads for every few kilobytes of a table.

use crate::db::Fault;
use crate::error::{Error, Result, with_causes};
use futures::future::{BoxFuture, Fuse, FutureExt};
use std::task::{Context, Poll};
use std::{error::Error as _, io};
use tokio_postgres::error::DbError;

type Answer<T> = std::result::Result<T, tokio_postgres::Error>;

pub struct Wire(Fuse<BoxFuture<'static, Answer<()>>>);

impl Wire {
    pub fn new(connection: impl Future<Output = Answer<()>> + Send + 'static) -> Self {
        Wire(connection.boxed().fuse())
    }

    /// Sends and receives until the request has its answer.
    pub async fn run<T>(&mut self, request: impl Future<Output = Answer<T>>) -> Result<T> {
        let mut request = std::pin::pin!(request);
        std::future::poll_fn(|context| self.poll(context, |context| request.as_mut().poll(context)))
            .await
            .map_err(explain)
    }

    /// Sends as much of what is queued as the socket takes, so that the server works while more rows are made.
    pub async fn flush(&mut self) {
        let _ = futures::poll!(&mut self.0);
    }

    #[inline]
    pub fn poll<T>(&mut self, context: &mut Context, mut request: impl FnMut(&mut Context) -> Poll<T>) -> Poll<T> {
        if let Poll::Ready(answer) = request(context) {
            return Poll::Ready(answer);
        }
        // A connection that ends is dropped, and that fails its requests.
        let _ = self.0.poll_unpin(context);
        request(context)
    }
}

pub fn explain(error: tokio_postgres::Error) -> Error {
    if let Some(error) = error.as_db_error() {
        return of_server(error);
    }
    let message = with_causes(&error);
    // The driver tells its own faults apart only by their wording.
    match error.source().and_then(|cause| cause.downcast_ref::<io::Error>()) {
        Some(cause) if cause.kind() == io::ErrorKind::InvalidInput => Fault::Other.error(message),
        Some(cause) => Fault::of_network(cause),
        None if message.contains("TLS") => Fault::of_tls(message),
        None if message.contains("authentication") || message.contains("password") => Fault::Login.error(message),
        None => Fault::Passing.error(message),
    }
}

fn of_server(error: &DbError) -> Error {
    let code = error.code().code();
    let fault = match (code.get(..2).unwrap_or_default(), code) {
        // A row that a row-level security policy turns down.
        (_, "42501") if error.routine() == Some("ExecWithCheckOptions") => Fault::Refused,
        (_, "42501") => Fault::Privilege,
        (_, "25006" | "57P03") if error.message().contains("read-only") => Fault::ReadOnly,
        (_, "23505") => Fault::Duplicate,
        (_, "53100") => Fault::Full,
        (_, "53300") => Fault::ConnectionLimit,
        ("28" | "3D", _) => Fault::Login,
        ("08", _) if error.message().contains("authentication") => Fault::Login,
        ("08" | "40" | "57", _) | (_, "55P03" | "25P03") => Fault::Passing,
        ("22" | "23" | "27" | "44" | "P0", _) | (_, "54000") => Fault::Refused,
        _ => Fault::Other,
    };
    match (error.detail(), error.hint()) {
        (None, Some(hint)) if code == "55000" => fault.error(error.message()).remedy(hint),
        (Some(detail), _) => fault.error(format!("{}: {detail}", error.message())),
        (None, _) => fault.error(error.message()),
    }
}
