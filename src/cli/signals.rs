//! Stopping on Ctrl-C and SIGTERM.

use tokio_util::sync::CancellationToken;

/// Cancels `stop` on Ctrl-C or SIGTERM. A second Ctrl-C ends the process at once, which is just as safe for the data. A
/// second SIGTERM does not, because some supervisors signal both a process and its group.
pub fn stop_on_signal(stop: &CancellationToken) {
    let stop = stop.clone();
    #[cfg(unix)]
    let mut terminate = tokio::signal::unix::signal(tokio::signal::unix::SignalKind::terminate()).ok();
    tokio::spawn(async move {
        loop {
            #[cfg(unix)]
            let terminated = futures::future::OptionFuture::from(terminate.as_mut().map(|signal| signal.recv()));
            #[cfg(not(unix))]
            let terminated = std::future::pending::<Option<()>>();
            tokio::select! {
                _ = tokio::signal::ctrl_c() => if stop.is_cancelled() { std::process::exit(130) },
                Some(_) = terminated => {}
            }
            let is_first = !stop.is_cancelled();
            stop.cancel();
            if is_first {
                crate::db::interrupt_statements();
            }
        }
    });
}
