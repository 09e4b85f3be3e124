//! The stated limits, and bad rows among good ones.

use blackops::prelude::*;
use blackops::{RuntimeError, State};
use futures_util::future::join_all;
use serde_json::{Value, json};

use super::desk::{assert_refused, execute, stored};
use crate::support::Store;

const MAX_BYTES: usize = 8 << 20;

#[operation("queue.sizes.echo")]
#[deferred]
struct Echo;

impl Handler for Echo {
    type Value = Value;
    type Outcome = Value;

    async fn handle(&self, value: Value, _: &ExecutionContext) -> blackops::Result<Value> {
        Ok(match value.as_str() {
            Some("too large") => text(MAX_BYTES + 1),
            Some("too deep") => nested(101),
            _ => value,
        })
    }
}

/// A string whose JSON has so many bytes.
fn text(bytes: usize) -> Value {
    "x".repeat(bytes - 2).into()
}

fn nested(depth: usize) -> Value {
    (0..depth).fold(json!("[{\\\"["), |inner, _| Value::Array(vec![inner]))
}

on_both_stores!(
    what_is_accepted_is_read_back,
    what_is_over_a_limit_is_refused_at_once,
    a_bad_outcome_fails_only_its_operation,
    a_row_that_the_database_refuses_fails_only_its_enqueue,
);

async fn what_is_accepted_is_read_back(store: Store) {
    let app = store.start(only!(Echo)).await;
    for (value, key) in [(text(MAX_BYTES), "a"), (nested(100), "b"), (json!({ "\0": "\0" }), "\0")]
    {
        let enqueue = app.enqueue::<Echo>(value.clone()).idempotency_key(key.repeat(1024));
        let handle = enqueue.actor(Actor::new(key, "user")).await.unwrap();
        app.run_worker().await.unwrap();
        assert!(handle.outcome().await.unwrap() == value, "the value with the key {key:?}");
    }
}

async fn what_is_over_a_limit_is_refused_at_once(store: Store) {
    let app = store.start(only!(Echo)).await;
    let echo = |value| app.enqueue::<Echo>(value);
    assert_refused(echo(text(MAX_BYTES + 1)).await, "8 MiB");
    assert_refused(echo(nested(101)).await, "100 levels");
    assert_refused(echo(json!(1)).idempotency_key("k".repeat(1025)).await, "1 to 1024 bytes");
    assert_refused(echo(json!(1)).idempotency_key("").await, "1 to 1024 bytes");
    assert_refused(echo(json!(1)).actor(Actor::new("a".repeat(1024), "b")).await, "1024 bytes");
    assert_refused(app.enqueue_many::<Echo>([json!(1), nested(101)]).await, "at index 1");
    assert_eq!(stored(&app).await, 0);
}

async fn a_bad_outcome_fails_only_its_operation(store: Store) {
    let app = store.start(only!(Echo)).await;
    let values = ["good", "too large", "too deep", "good"].map(Value::from);
    let handles = app.enqueue_many::<Echo>(values).await.unwrap();
    let report = app.run_worker().await.unwrap();
    assert_eq!((report.completed, report.failed), (2, 2));
    let failed = handles[1].outcome().await;
    assert!(matches!(failed, Err(RuntimeError::Ended { state: State::Failed, .. })));
    assert!(app.inspect(handles[1].id()).await.unwrap().reveal().errors[0].1.contains("8 MiB"));
}

async fn a_row_that_the_database_refuses_fails_only_its_enqueue(store: Store) {
    let app = store.start(only!(Echo)).await;
    // It stands for data that only the server objects to, such as text outside its encoding.
    let objection = match store {
        Store::Postgres => "ALTER TABLE blackops.operations ADD CHECK (1 / (value::int - 13) < 9)",
        Store::Sqlite => {
            "CREATE TRIGGER unlucky BEFORE INSERT ON blackops.operations WHEN new.value = '13'
             BEGIN SELECT zeroblob(2000000000); END"
        }
    };
    execute(&app, objection).await;
    let results = join_all((0..30).map(|n| app.enqueue::<Echo>(json!(n)).into_future())).await;
    assert!(results[13].is_err());
    assert_eq!((results.iter().flatten().count(), stored(&app).await), (29, 29));
}
