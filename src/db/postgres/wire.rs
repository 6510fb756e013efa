//! The driver's connection, which is polled by the task that waits on it.
//! Giving it a task of its own would cost a switch between threads for every few kilobytes of a table.

use super::error::explain;
use crate::error::Result;
use futures::future::{BoxFuture, Fuse, FutureExt};
use std::task::{Context, Poll};

/// The binary format counts days and microseconds from 2000, and not from 1970.
pub const EPOCH_DAYS: i32 = 10_957;
pub const EPOCH_MICROS: i64 = EPOCH_DAYS as i64 * crate::model::calendar::DAY;
pub const COPY_HEADER: &[u8] = b"PGCOPY\n\xff\r\n\0\0\0\0\0\0\0\0\0";

type DriverResult<T> = std::result::Result<T, tokio_postgres::Error>;

pub struct Wire(Fuse<BoxFuture<'static, DriverResult<()>>>);

impl Wire {
    pub fn new(connection: impl Future<Output = DriverResult<()>> + Send + 'static) -> Self {
        Wire(connection.boxed().fuse())
    }

    /// Sends and receives until the request has its answer.
    pub async fn run<T>(&mut self, request: impl Future<Output = DriverResult<T>>) -> Result<T> {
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
