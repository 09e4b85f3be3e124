//! A shop that stores an order and enqueues its invoice in one transaction.
//!
//! ```sh
//! cargo run -p web    # optionally: -- SQLITE_FILE ADDRESS
//! curl localhost:3000/orders --json '{"item":"tea","quantity":2}'
//! curl localhost:3000/orders/1
//! ```

use axum::extract::{Path, State};
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use axum::{Json, Router};
use blackops::prelude::*;
use blackops::{Client, Database, RuntimeError};
use serde::{Deserialize, Serialize};
use sqlx::sqlite::SqliteConnectOptions;
use sqlx::{Sqlite, SqlitePool};
use tokio::net::TcpListener;

const SCHEMA: &str = "
    CREATE TABLE IF NOT EXISTS orders (id INTEGER PRIMARY KEY, item TEXT NOT NULL, quantity INTEGER NOT NULL);
    CREATE TABLE IF NOT EXISTS invoices (id INTEGER PRIMARY KEY, order_id INTEGER NOT NULL)";

#[operation("invoice.issue")]
#[deferred(queue = "billing", timeout = "30s")]
struct IssueInvoice;

impl Handler for IssueInvoice {
    type Value = i64;
    type Outcome = ();

    async fn handle(&self, order_id: i64, context: &ExecutionContext) -> blackops::Result<()> {
        // This commits with the completion, so no retry can issue a second invoice.
        let mut tx = context.transaction::<Sqlite>().await?;
        let insert = sqlx::query("INSERT INTO invoices (order_id) VALUES (?)").bind(order_id);
        insert.execute(&mut *tx).await?;
        Ok(())
    }
}

#[derive(Clone)]
struct Shop {
    pool: SqlitePool,
    client: Client,
}

#[derive(Deserialize)]
struct NewOrder {
    item: String,
    quantity: u32,
}

#[derive(Serialize)]
struct Order {
    id: i64,
    invoice: Option<i64>,
}

async fn place_order(
    State(shop): State<Shop>,
    Json(order): Json<NewOrder>,
) -> Result<(StatusCode, Json<Order>), Failure> {
    let mut tx = shop.pool.begin_with("BEGIN IMMEDIATE").await?;
    let insert =
        sqlx::query_scalar("INSERT INTO orders (item, quantity) VALUES (?, ?) RETURNING id");
    let id = insert.bind(order.item).bind(order.quantity).fetch_one(&mut *tx).await?;
    shop.client.enqueue::<IssueInvoice>(id).within(&mut tx).await?;
    tx.commit().await?;
    Ok((StatusCode::CREATED, Json(Order { id, invoice: None })))
}

async fn show_order(State(shop): State<Shop>, Path(id): Path<i64>) -> Result<Json<Order>, Failure> {
    let select =
        "SELECT i.id FROM orders o LEFT JOIN invoices i ON i.order_id = o.id WHERE o.id = ?";
    let invoice = sqlx::query_scalar(select).bind(id).fetch_one(&shop.pool).await?;
    Ok(Json(Order { id, invoice }))
}

enum Failure {
    NotFound,
    Internal(String),
}

impl From<sqlx::Error> for Failure {
    fn from(error: sqlx::Error) -> Self {
        match error {
            sqlx::Error::RowNotFound => Self::NotFound,
            error => Self::Internal(error.to_string()),
        }
    }
}

impl From<RuntimeError> for Failure {
    fn from(error: RuntimeError) -> Self {
        Self::Internal(error.to_string())
    }
}

impl IntoResponse for Failure {
    fn into_response(self) -> Response {
        let Self::Internal(cause) = self else { return StatusCode::NOT_FOUND.into_response() };
        eprintln!("a request failed: {cause}");
        StatusCode::INTERNAL_SERVER_ERROR.into_response()
    }
}

/// Ctrl-C, or the SIGTERM of a process manager.
async fn stop_signal() {
    #[cfg(unix)]
    {
        use tokio::signal::unix::{SignalKind, signal};
        let mut terminate = signal(SignalKind::terminate()).expect("signals can be handled");
        tokio::select! {
            _ = tokio::signal::ctrl_c() => {}
            _ = terminate.recv() => {}
        }
    }
    #[cfg(not(unix))]
    let _ = tokio::signal::ctrl_c().await;
}

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let mut arguments = std::env::args().skip(1);
    let file = arguments.next().unwrap_or("web.db".into());
    let address = arguments.next().unwrap_or("127.0.0.1:3000".into());

    let options = SqliteConnectOptions::new().filename(file).create_if_missing(true);
    let pool = SqlitePool::connect_with(options).await?;
    let database = Database::from_pool(pool.clone())?;
    database.migrate().await?;
    sqlx::raw_sql(SCHEMA).execute(&pool).await?;

    let runtime = App::new().connect(database).await?;
    let listener = TcpListener::bind(address).await?;
    let worker = runtime.worker().start();
    let routes = Router::new()
        .route("/orders", post(place_order))
        .route("/orders/{id}", get(show_order))
        .with_state(Shop { pool: pool.clone(), client: runtime.client() });
    eprintln!("listening on {}", listener.local_addr()?);
    axum::serve(listener, routes).with_graceful_shutdown(stop_signal()).await?;

    // The requests have ended. Running attempts get their grace; the rest waits for the next start.
    let report = worker.shutdown().await?;
    eprintln!("stopped after {} invoices", report.completed);
    runtime.close().await;
    pool.close().await;
    Ok(())
}
