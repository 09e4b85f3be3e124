//! The events of each way to end, and what is kept of errors.

use blackops::Event::{
    Accepted, AttemptFailed, AttemptStarted, AttemptSucceeded, Completed, DeadLettered, Failed,
    Received, Rejected, RetryScheduled,
};
use blackops::{State, deferred, operation};

use super::script::{Move, Script, accept};
use crate::support::{Store, minutes, seconds};

scripted! {
    #[operation("journal.inline")]
    struct Inline;

    #[operation("journal.queued")]
    #[deferred(max_attempts = 2)]
    struct Queued;
}

on_both_stores!(
    an_inline_operation_has_one_attempt,
    a_deferred_operation_records_every_attempt,
    any_error_text_is_stored_and_shown_only_on_request,
    a_nul_in_a_rejection_code_does_not_stop_the_worker,
);

async fn an_inline_operation_has_one_attempt(store: Store) {
    let (app, script) = Script::start(store, only!(Inline)).await;
    for (step, ending, category) in [
        (Move::Pass, &[AttemptSucceeded, Completed][..], None),
        (Move::Reject("taken"), &[Rejected], Some("conflict")),
        (Move::Fail("error"), &[AttemptFailed, Failed], Some("error")),
        (Move::FailForGood, &[AttemptFailed, Failed], Some("permanent")),
        (Move::Panic("panic"), &[AttemptFailed, Failed], Some("panic")),
    ] {
        script.handler.plan([step]);
        let operation = app.perform::<Inline>(()).await.unwrap();
        assert_eq!(operation.events(), [&[Received, AttemptStarted], ending].concat(), "{step:?}");
        assert_eq!(operation.timeline.last().unwrap().category.as_deref(), category);
    }
}

async fn a_deferred_operation_records_every_attempt(store: Store) {
    let (app, script) = Script::start(store, only!(Queued)).await;
    let start = [Received, Accepted, AttemptStarted];
    let retry = [AttemptFailed, RetryScheduled, AttemptStarted];
    for (moves, middle, ending) in [
        (&[Move::Pass][..], &[][..], &[AttemptSucceeded, Completed][..]),
        (&[Move::Reject("taken")], &[], &[Rejected]),
        (&[Move::FailForGood], &[], &[AttemptFailed, Failed]),
        (&[Move::Panic("once"), Move::Pass], &retry, &[AttemptSucceeded, Completed]),
        (&[Move::Fail("twice"); 2], &retry, &[AttemptFailed, DeadLettered]),
    ] {
        script.handler.plan(moves.iter().copied());
        let id = accept::<Queued>(&app).await;
        app.run_for(minutes(1)).await.unwrap();
        let operation = app.inspect(id).await.unwrap();
        assert_eq!(operation.events(), [&start, middle, ending].concat(), "{moves:?}");
        assert!((1..).zip(&operation.timeline).all(|(number, it)| it.sequence == number));
    }
}

async fn any_error_text_is_stored_and_shown_only_on_request(store: Store) {
    let (app, script) = Script::start(store, only!(Queued)).await;
    let long = format!("secret\0{}", "語".repeat(1 << 20)).leak();
    script.handler.plan([Move::Fail(long), Move::Panic("secret\0panic")]);
    let id = accept::<Queued>(&app).await;
    app.run_for(minutes(1)).await.unwrap();
    let operation = app.inspect(id).await.unwrap();
    assert_eq!(operation.state, State::DeadLettered);
    let [(1, error), (2, panic)] = &operation.reveal().errors[..] else { panic!("not two errors") };
    assert!(error.starts_with("secret\u{fffd}語") && error.len() < 20_000);
    assert!(panic.contains("secret\u{fffd}panic"), "{panic}");
    assert!(!format!("{operation:?}").contains("secret"));
}

async fn a_nul_in_a_rejection_code_does_not_stop_the_worker(store: Store) {
    let (app, script) = Script::start(store, only!(Queued)).await;
    script.handler.plan([Move::Reject("a\0b")]);
    accept::<Queued>(&app).await;
    let worker = app.worker().lease(seconds(5)).until_idle().start();
    assert_eq!(worker.await.unwrap().rejected, 1);
}
