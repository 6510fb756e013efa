//! The watcher's HTTP side: events, the API, metrics and the status page.

mod api;
mod guard;

use crate::config::WatchSettings;
use crate::error::{Error, Kind, Result};
use crate::watch::Watcher;
use axum::extract::{DefaultBodyLimit, Request, State};
use axum::http::{StatusCode, header};
use axum::response::{Html, IntoResponse, Response};
use axum::routing::{get, post};
use axum::{Json, Router, middleware::Next};
use std::sync::Arc;
use tokio::{net::TcpListener, sync::Semaphore};

/// Room for some ten thousand signed links.
const MAX_BODY_BYTES: usize = 16 << 20;
/// How many requests read the ledger at once. Imports have a limit of their own.
const MAX_CONNECTIONS: usize = 2;

pub async fn bind(settings: &WatchSettings) -> Result<TcpListener> {
    let cannot = |error| Kind::Usage.error(format!("cannot listen on {}: {error}", settings.listen));
    let addresses: Vec<_> = tokio::net::lookup_host(&settings.listen).await.map_err(cannot)?.collect();
    if settings.token.is_none() && addresses.iter().any(|address| !address.ip().is_loopback()) {
        return Err(Kind::Usage
            .error(format!("{} can be reached from other machines, so [watch] needs a token", settings.listen)));
    }
    TcpListener::bind(&addresses[..]).await.map_err(cannot)
}

pub async fn serve(listener: TcpListener, watcher: Arc<Watcher>, token: Option<String>) -> Result<()> {
    let guard = Arc::new(guard::Guard::new(token));
    let asset =
        |kind: &'static str, text: &'static str| get(move || async move { ([(header::CONTENT_TYPE, kind)], text) });
    let ledger_routes = Router::new()
        .route("/metrics", get(api::metrics))
        .route("/api/status", get(api::status))
        .route("/api/jobs/{name}", get(api::job))
        .route("/api/jobs/{name}/pause", post(api::pause))
        .route("/api/jobs/{name}/resume", post(api::resume))
        .route("/api/jobs/{name}/drops/{date}", get(api::drop))
        .route_layer(axum::middleware::from_fn_with_state(
            Arc::new(Semaphore::new(MAX_CONNECTIONS)),
            limit_concurrency,
        ));
    let routes = ledger_routes
        .route("/", get(|| async { Html(include_str!("page/index.html")) }))
        .route("/page.js", asset("text/javascript; charset=utf-8", include_str!("page/page.js")))
        .route("/page.css", asset("text/css; charset=utf-8", include_str!("page/page.css")))
        .route("/events", post(api::events).get(|| async { "POST bucket events here\n" }))
        .route("/api/jobs/{name}/drops/{date}", post(api::import))
        .with_state(watcher.clone())
        .route("/healthz", get(|| async { "ok\n" }))
        .route("/sign-in", post(guard::sign_in).layer(DefaultBodyLimit::max(4096)).with_state(guard.clone()))
        .layer(DefaultBodyLimit::max(MAX_BODY_BYTES))
        .layer(axum::middleware::from_fn_with_state(guard, guard::check));
    let served = watcher.stop.run_until_cancelled(axum::serve(listener, routes).into_future()).await;
    served.transpose().map(drop).map_err(|error| Kind::Unavailable.error(error))
}

async fn limit_concurrency(State(slots): State<Arc<Semaphore>>, request: Request, next: Next) -> Response {
    let _slot = slots.acquire().await;
    next.run(request).await
}

fn error_response(status: StatusCode, reason: impl ToString) -> Response {
    (status, Json(serde_json::json!({"error": reason.to_string()}))).into_response()
}

impl IntoResponse for Error {
    fn into_response(self) -> Response {
        let status = match self.kind {
            Kind::Usage => StatusCode::BAD_REQUEST,
            Kind::Busy => StatusCode::TOO_MANY_REQUESTS,
            _ => StatusCode::SERVICE_UNAVAILABLE,
        };
        error_response(status, self)
    }
}
