//! The one PostgreSQL pool that every contestant on sqlx 0.9 gets, so that none wins by its pool.
//! It is apart from the harness because awa needs another version of sqlx.

use bench_harness::CONNECTIONS;
use sqlx::postgres::{PgPool, PgPoolOptions};

/// Opens a pool that does not spend a round trip on testing each connection it hands out.
pub async fn postgres(url: &str) -> sqlx::Result<PgPool> {
    PgPoolOptions::new().max_connections(CONNECTIONS).test_before_acquire(false).connect(url).await
}
