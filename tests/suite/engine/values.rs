//! Values and outcomes on their way through the store.

use blackops::Event::{Received, Rejected};
use blackops::State::{Completed, DeadLettered};
use blackops::prelude::*;
use blackops::{Operation, Result, RuntimeError};
use serde::{Deserialize, Serialize};

use super::script::{Script, accept, ending, states, tick};
use crate::support::Store;

#[derive(Default, Serialize, Deserialize)]
struct Sample {
    wide: (u64, u64, i64, u128),
    float: f64,
    optional: Option<f64>,
    text: String,
}

#[scheduled_by(name = "values.echo", cron = "* * * * *")]
#[deferred]
struct Echo;

impl Handler for Echo {
    type Value = Sample;
    type Outcome = Sample;

    fn validate(value: &Sample) -> Result<(), Rejection> {
        let empty = Rejection::new(Category::Validation, "text.empty");
        if value.text.is_empty() { Err(empty) } else { Ok(()) }
    }

    async fn handle(&self, value: Sample, _: &ExecutionContext) -> Result<Sample> {
        Ok(value)
    }
}

#[operation("values.token", ephemeral)]
struct Token;

impl Handler for Token {
    type Value = ();
    type Outcome = String;

    async fn handle(&self, (): (), _: &ExecutionContext) -> Result<String> {
        Ok("secret".into())
    }
}

scripted! {
    #[operation("values.unit")]
    #[deferred]
    struct Unit;
}

/// An earlier version of [`Echo`], whose value had another shape.
struct OldEcho;

impl Operation for OldEcho {
    fn definition() -> blackops::__private::Definition {
        let mut definition = Unit::definition();
        definition.name = "values.echo";
        definition
    }
}

on_both_stores!(
    wide_numbers_and_nul_arrive_unchanged,
    a_number_without_a_json_form_is_refused,
    an_optional_nan_does_not_turn_into_none,
    validation_comes_before_acceptance,
    an_ephemeral_outcome_reaches_only_its_caller,
    an_undecodable_value_is_kept_and_stops_nothing_else,
);

async fn wide_numbers_and_nul_arrive_unchanged(store: Store) {
    let app = store.start(only!(Echo)).await;
    let wide = ((1 << 53) + 1, u64::MAX, i64::MIN, u128::MAX);
    let sample = Sample { wide, float: 0.1 + 0.2, optional: None, text: "a\0'\\語".into() };
    let json = serde_json::to_string(&sample).ok();
    let operation = app.perform::<Echo>(sample).await.unwrap();
    assert_eq!((&operation.reveal().value, &operation.reveal().outcome), (&json, &json));
}

async fn a_number_without_a_json_form_is_refused(store: Store) {
    let app = store.start(only!(Echo)).await;
    let sample = Sample { float: f64::NAN, text: "a".into(), ..Sample::default() };
    assert!(matches!(app.perform::<Echo>(sample).await, Err(RuntimeError::Input(_))));
}

async fn an_optional_nan_does_not_turn_into_none(store: Store) {
    let app = store.start(only!(Echo)).await;
    let sample = Sample { optional: Some(f64::NAN), text: "a".into(), ..Sample::default() };
    assert!(matches!(app.perform::<Echo>(sample).await, Err(RuntimeError::Input(_))));
}

async fn validation_comes_before_acceptance(store: Store) {
    let app = store.start(only!(Echo)).await;
    let operation = app.perform::<Echo>(Sample::default()).await.unwrap();
    assert_eq!(operation.events(), [Received, Rejected]);
    assert_eq!(operation.timeline[1].code.as_deref(), Some("text.empty"));
    assert_eq!(tick(&app).await, [0, 0, 0, 1]);
    assert_eq!(states(&app, "values.echo").await, [blackops::State::Rejected]);
}

async fn an_ephemeral_outcome_reaches_only_its_caller(store: Store) {
    let app = store.start(only!(Token)).await;
    assert_eq!(app.run::<Token>(()).await.unwrap(), "secret");
    let id = app.search(blackops::Filter::new(), 1).await.unwrap().operations[0].id;
    let operation = app.inspect(id).await.unwrap();
    assert_eq!((operation.state, &operation.reveal().outcome), (Completed, &None));
}

async fn an_undecodable_value_is_kept_and_stops_nothing_else(store: Store) {
    let (app, script) = Script::start(store, only!(OldEcho, Unit)).await;
    let id = accept::<OldEcho>(&app).await;
    accept::<Unit>(&app).await;
    let new = script.join(&app, only!(Echo, Unit)).await;
    assert_eq!(new.worker().until_idle().start().await.unwrap().completed, 1);
    let operation = app.inspect(id).await.unwrap();
    assert_eq!(ending(&operation), (DeadLettered, 1, Some("undecodable")));
    assert_eq!(operation.reveal().value.as_deref(), Some("null"));

    let redriven = new.retry(id).await.unwrap();
    app.run_worker().await.unwrap();
    assert_eq!(app.inspect(redriven).await.unwrap().state, Completed, "by code that can read it");
}

#[tokio::test]
async fn the_linked_sqlite_is_safe_to_share_between_processes() {
    use sqlx::Connection;

    let mut connection = sqlx::SqliteConnection::connect("sqlite::memory:").await.unwrap();
    let query = sqlx::query_scalar("SELECT sqlite_version()");
    let version: String = query.fetch_one(&mut connection).await.unwrap();
    let parts: Vec<u32> = version.split('.').map(|part| part.parse().unwrap()).collect();
    assert!(parts >= vec![3, 51, 3], "{version}");
}
