//! The monitor over HTTP.

use std::net::SocketAddr;

use axum::Router;
use axum::extract::State;
use axum::http::StatusCode;
use axum::http::header::CONTENT_TYPE;
use axum::response::IntoResponse;
use axum::routing::get;
use tokio::net::TcpListener;
use tokio_util::task::AbortOnDropHandle;

use super::{Health, Monitor};
use crate::engine;
use crate::error::RuntimeError;

const OPEN_METRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

/// Serves a [`Monitor`] until it is dropped.
#[derive(Debug)]
#[must_use = "dropping it closes the port"]
pub struct MonitorServer {
    address: SocketAddr,
    _task: AbortOnDropHandle<std::io::Result<()>>,
}

impl MonitorServer {
    /// Where it listens, with the port that it was given if it asked for 0.
    pub fn address(&self) -> SocketAddr {
        self.address
    }
}

impl Monitor {
    /// `/metrics`, `/health` and `/health/live`, to merge or nest in an application's own router.
    pub fn router<S: Clone + Send + Sync + 'static>(&self) -> Router<S> {
        let metrics = async |State(monitor): State<Self>| {
            ([(CONTENT_TYPE, OPEN_METRICS)], monitor.metrics().await)
        };
        let check = |passes: fn(&Health) -> bool| {
            get(move |State(monitor): State<Self>| async move { answer(&monitor.health(), passes) })
        };
        Router::new()
            .route("/metrics", get(metrics))
            .route("/health", check(|health| health.healthy))
            .route("/health/live", check(|health| health.live))
            .with_state(self.clone())
    }

    /// Serves [`router`](Self::router) from BlackOps's own thread, so that it answers even while
    /// handlers block every thread of the application. There is no authentication.
    ///
    /// # Errors
    ///
    /// If the address cannot be listened on.
    pub async fn serve(&self, address: SocketAddr) -> Result<MonitorServer, RuntimeError> {
        let router = self.router();
        let refusal = move |error| {
            RuntimeError::Configuration(format!("could not serve metrics on {address}: {error}"))
        };
        engine::run(async move {
            let listener = TcpListener::bind(address).await.map_err(refusal)?;
            let address = listener.local_addr().map_err(refusal)?;
            let task = tokio::spawn(axum::serve(listener, router).into_future());
            Ok(MonitorServer { address, _task: AbortOnDropHandle::new(task) })
        })
        .await
    }
}

fn answer(health: &Health, passes: fn(&Health) -> bool) -> impl IntoResponse + use<> {
    let status = if passes(health) { StatusCode::OK } else { StatusCode::SERVICE_UNAVAILABLE };
    (
        status,
        [(CONTENT_TYPE, "application/json")],
        serde_json::to_string(health).unwrap_or_default(),
    )
}
