//! Actors and policies.

use blackops::State::{Accepted, Claimed, Completed, Failed, Rejected, RetryScheduled};
use blackops::prelude::*;
use blackops::testing::TestApp;
use blackops::{Event, Inspection, RuntimeError};

use super::script::{Gate, Move, Script, ending, history, states, tick};
use crate::support::{Store, minutes};

scripted! {
    #[scheduled_by(name = "authorization.inline", cron = "0 0 * * *")]
    #[authorize(Gate)]
    struct Inline;

    #[scheduled_by(name = "authorization.queued", cron = "0 0 * * *")]
    #[deferred]
    #[authorize(Gate)]
    struct Queued;

    #[scheduled_by(name = "authorization.other", cron = "0 0 * * *")]
    struct Other;
}

on_both_stores!(
    the_policy_is_asked_at_acceptance_and_before_every_attempt,
    no_actor_is_a_rejection,
    a_denial_at_acceptance_is_a_rejection,
    a_later_denial_stops_accepted_work,
    an_error_is_no_denial,
    a_slow_provider_delays_no_other_schedule,
    errors_are_tried_a_bounded_number_of_times,
    an_error_before_an_inline_attempt_is_tried_again,
    an_error_before_a_deferred_attempt_is_tried_again,
    manual_runs_have_a_provider_of_their_own,
);

async fn first(app: &TestApp, schedule: &str) -> Inspection {
    app.inspect(history(app, schedule).await[0].operation_id.unwrap()).await.unwrap()
}

#[tokio::test]
async fn an_authorized_schedule_needs_a_provider() {
    let start = TestApp::start(only!(Inline).provide(Script::default())).await;
    let Err(RuntimeError::Configuration(message)) = start else { panic!("it started") };
    assert!(message.contains("`authorization.inline`"), "{message}");
    assert!(message.contains("ScheduledActorProvider"), "{message}");
}

async fn the_policy_is_asked_at_acceptance_and_before_every_attempt(store: Store) {
    let (app, script) = Script::start(store, only!(Queued)).await;
    script.handler.plan([Move::Fail("once")]);
    app.run_for(minutes(1)).await.unwrap();
    assert_eq!(script.policy.attempts(), [0, 1, 2]);
    let [slot] = &script.provider.calls()[..] else { panic!("not asked once") };
    for call in script.policy.calls().into_iter().chain(script.handler.calls()) {
        assert_eq!(call.actor, Some(Actor::new("robot", "system")));
        assert_eq!(call.schedule.as_ref(), Some(slot));
    }
}

async fn no_actor_is_a_rejection(store: Store) {
    let (app, script) = Script::start(store, only!(Inline, Queued)).await;
    script.provider.plan([Move::Refuse; 2]);
    assert_eq!(tick(&app).await, [0, 0, 0, 2]);
    app.run_for(minutes(1)).await.unwrap();
    for name in ["authorization.inline", "authorization.queued"] {
        assert_eq!(states(&app, name).await, [Rejected]);
        assert_eq!(ending(&first(&app, name).await), (Rejected, 0, Some("unauthorized")));
    }
    assert_eq!((script.policy.calls(), script.handler.calls()), (vec![], vec![]));
}

async fn a_denial_at_acceptance_is_a_rejection(store: Store) {
    let (app, script) = Script::start(store, only!(Queued)).await;
    script.policy.plan([Move::Refuse]);
    assert_eq!(tick(&app).await, [0, 0, 0, 1]);
    app.run_for(minutes(1)).await.unwrap();
    let operation = first(&app, "authorization.queued").await;
    assert_eq!(operation.events(), [Event::Received, Event::Rejected]);
    assert_eq!(operation.timeline[1].code.as_deref(), Some("script.denied"));
    assert_eq!(script.handler.calls(), []);
}

async fn a_later_denial_stops_accepted_work(store: Store) {
    let (app, script) = Script::start(store, only!(Queued)).await;
    script.policy.plan([Move::Pass, Move::Refuse]);
    assert_eq!(tick(&app).await, [1, 0, 0, 0]);
    assert_eq!(app.run_worker().await.unwrap().rejected, 1);
    assert_eq!(states(&app, "authorization.queued").await, [Rejected]);
    assert_eq!(script.handler.calls(), []);
}

async fn an_error_is_no_denial(store: Store) {
    let (app, script) = Script::start(store, only!(Queued)).await;
    script.provider.plan([Move::Fail("down\0"), Move::Panic("broken\0")]);
    script.policy.plan([Move::FailForGood, Move::Panic("broken")]);
    for _ in 0..4 {
        assert_eq!(tick(&app).await, [0, 0, 0, 1]);
        assert_eq!(states(&app, "authorization.queued").await, [Claimed]);
    }
    let id = first(&app, "authorization.queued").await.id;
    assert_eq!(tick(&app).await, [1, 0, 0, 0]);
    assert_eq!(app.inspect(id).await.unwrap().state, Accepted);
}

async fn a_slow_provider_delays_no_other_schedule(store: Store) {
    let (app, script) = Script::start(store, only!(Inline, Other)).await;
    script.provider.plan([Move::Hold]);
    let run = app.scheduler().run_once();
    script.handler.called(1).await;
    script.provider.release();
    assert_eq!(run.await.unwrap().accepted, 2);
}

async fn errors_are_tried_a_bounded_number_of_times(store: Store) {
    let (app, script) = Script::start(store, only!(Inline)).await;
    script.provider.plan([Move::Fail("down"); 5]);
    for _ in 0..5 {
        assert_eq!(tick(&app).await, [0, 0, 0, 1]);
        app.advance(minutes(1));
    }
    assert_eq!(tick(&app).await, [0; 4]);
    let operation = first(&app, "authorization.inline").await;
    assert_eq!(ending(&operation), (Failed, 0, Some("authorization_error")));
    assert_eq!(script.handler.calls(), []);
}

async fn an_error_before_an_inline_attempt_is_tried_again(store: Store) {
    let (app, script) = Script::start(store, only!(Inline)).await;
    script.policy.plan([Move::Pass, Move::Fail("down")]);
    assert_eq!(tick(&app).await, [0, 0, 0, 1]);
    assert_eq!(script.handler.calls(), []);
    assert_eq!(tick(&app).await, [1, 0, 0, 0]);
}

async fn an_error_before_a_deferred_attempt_is_tried_again(store: Store) {
    let (app, script) = Script::start(store, only!(Queued)).await;
    script.policy.plan([Move::Pass, Move::FailForGood]);
    app.run_for(minutes(0)).await.unwrap();
    let operation = first(&app, "authorization.queued").await;
    assert_eq!(ending(&operation), (RetryScheduled, 1, Some("authorization_error")));
    app.run_for(minutes(1)).await.unwrap();
    assert_eq!(script.handler.attempts(), [2]);
}

async fn manual_runs_have_a_provider_of_their_own(store: Store) {
    struct Operator;

    impl ManualActorProvider for Operator {
        async fn actor(&self, operation_type: &str) -> blackops::Result<Option<Actor>> {
            Ok((operation_type == "authorization.inline").then(|| Actor::new("ada", "user")))
        }
    }

    let (app, _) = Script::start(store, only!(Inline)).await;
    assert!(matches!(app.perform::<Inline>(()).await, Err(RuntimeError::Configuration(_))));

    let app = only!(Inline, Queued).manual_actor_provider(Operator);
    let (app, script) = Script::start(store, app).await;
    assert_eq!(app.perform::<Queued>(()).await.unwrap().state, Rejected);
    assert_eq!(app.perform::<Inline>(()).await.unwrap().state, Completed);
    assert_eq!(script.handler.calls()[0].actor, Some(Actor::new("ada", "user")));
    assert_eq!(script.provider.calls(), []);
}
