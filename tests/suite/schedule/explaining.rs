//! Why a slot ran or did not, and expressions in plain English.

use blackops::SlotReason::*;
use blackops::{ScheduleTime, SlotReason, authorize, deferred, scheduled_by};
use blackops_core::calendar::Cron;

use super::reason;
use crate::engine::script::{Gate, Move, Script, history, tick};
use crate::support::{Store, minutes, seconds, time};

scripted! {
    #[scheduled_by(name = "explain.tens", cron = "*/10 * * * *")]
    #[deferred]
    #[authorize(Gate)]
    struct Tens;

    #[scheduled_by(name = "explain.bank", cron = "30 1,2 * * *", timezone = "America/Los_Angeles")]
    struct Bank;

    #[scheduled_by(name = "explain.samoa", cron = "0 12 30 12 *", timezone = "Pacific/Apia", dst_gap = "run_after")]
    struct Samoa;
}

on_both_stores!(
    every_fate_of_a_slot_has_its_reason,
    clock_changes_are_named,
    a_slot_missed_before_a_pause_is_not_put_down_to_it,
    a_trigger_does_not_answer_for_the_slot_of_its_minute,
    a_retried_slot_names_its_first_and_last_operations,
    the_end_of_a_gap_is_found_however_long_the_gap,
);

async fn every_fate_of_a_slot_has_its_reason(store: Store) {
    const NAME: &str = "explain.tens";
    let (app, script) = Script::start(store, only!(Tens)).await;
    let start = app.now();
    assert_eq!(reason(&app, NAME, start).await, NotEvaluated);
    script.policy.plan([Move::Refuse]);
    for minute in [10, 30, 40] {
        app.set_time(start + minutes(minute));
        tick(&app).await;
    }
    assert_eq!(reason(&app, NAME, start + minutes(30)).await, Unfinished);
    app.run_worker().await.unwrap();
    app.pause_schedule(NAME).await.unwrap();
    app.set_time(start + minutes(50));
    assert_eq!(reason(&app, NAME, start + minutes(60)).await, Paused);
    app.resume_schedule(NAME).await.unwrap();
    app.set_time(start + minutes(65));

    let slots = history(&app, NAME).await;
    let (refused, ran) = (slots[0].operation_id.unwrap(), slots[2].operation_id.unwrap());
    let expected = [
        (BeforeFirstEvaluation, "00:00Z did not run, because it came before the schedule's first evaluation, at 2030-01-01 00:10Z.".into()),
        (Rejected, format!("00:10Z did not run, because its operation {refused} was rejected as forbidden with the code `script.denied`.")),
        (Misfire, "00:20Z did not run, because it misfired: nobody evaluated the schedule until 10m later, when a newer slot had come.".into()),
        (Ran, format!("00:30Z ran as the operation {ran}, which completed.")),
        (Overlap, format!("00:40Z did not run, because it would have overlapped the operation {ran}, which had not ended.")),
        (Paused, "00:50Z did not run, because the schedule was paused.".into()),
        (NotEvaluated, "01:00Z has not run, because nobody has evaluated the schedule since 2030-01-01 00:50Z; check that `schedule daemon` or `schedule run` is running.".into()),
        (Coming, "01:10Z is due in 5m.".into()),
    ];
    let mut all = Vec::new();
    for (index, (reason, sentence)) in (0..).zip(expected) {
        let at = start + minutes(10 * index) + seconds(20);
        let said = app.explain_schedule(NAME, Some(at.into())).await.unwrap();
        assert_eq!(
            (said.reason, &said.sentence),
            (reason, &format!("The slot at 2030-01-01 {sentence}"))
        );
        all.push(said);
    }
    assert_eq!(app.explain_schedule(NAME, None).await.unwrap(), all[6]);
    assert_eq!(app.schedule_timeline(NAME, 100, 1).await.unwrap(), all[1..]);
    assert_eq!(app.schedule_timeline(NAME, 2, 0).await.unwrap(), all[5..7]);

    let said = app.explain_schedule(NAME, Some((start + minutes(15)).into())).await.unwrap();
    let sentence = "2030-01-01 00:15Z does not match `*/10 * * * *`, which is every 10 minutes in UTC; \
                    the next slot is 2030-01-01 00:20Z.";
    assert_eq!((said.reason, &*said.sentence), (NoMatch, sentence));
}

async fn clock_changes_are_named(store: Store) {
    const NAME: &str = "explain.bank";
    let (app, _) = Script::start(store, only!(Bank)).await;
    app.set_time(time("2027-03-13T12:00:00Z"));
    app.run_for(minutes(24 * 60)).await.unwrap();
    let explain = async |at| app.explain_schedule(NAME, at).await.unwrap();
    let local = |text| Some(ScheduleTime::Local(time(text).naive_utc()));

    for at in [None, local("2027-03-14T02:30:00Z"), Some(time("2027-03-14T02:30:00-08:00").into())]
    {
        let said = explain(at).await;
        let start =
            "2027-03-14 02:30 has no run, because a clock change in America/Los_Angeles skips";
        assert!(said.reason == ClockChange && said.sentence.starts_with(start), "{said:?}");
    }
    assert_eq!(explain(local("2027-03-14T02:15:00Z")).await.reason, NoMatch);
    assert_eq!(explain(local("2027-03-14T01:30:00Z")).await.reason, Ran);
    let timeline = app.schedule_timeline(NAME, 9, 1).await.unwrap();
    assert_eq!(
        timeline.iter().map(|it| it.reason).collect::<Vec<SlotReason>>(),
        [Ran, ClockChange, Coming]
    );

    let repeated = explain(Some(time("2027-11-07T01:30:00-08:00").into())).await;
    assert!(
        repeated.sentence.ends_with("only the first counts: 2027-11-07 01:30-07:00."),
        "{repeated:?}"
    );
}

#[test]
fn expressions_read_as_plain_english() {
    for (cron, english) in [
        ("* * * * *", "every minute"),
        ("*/15 * * * *", "every 15 minutes"),
        ("*/25 * * * *", "at minutes 0, 25 and 50 of every hour"),
        ("0 * * * *", "every hour"),
        ("5 * * * *", "at minute 5 of every hour"),
        ("0 */2 * * *", "every 2 hours from midnight"),
        ("30 9-17 * * *", "every hour from 09:30 to 17:30"),
        ("*/10 9-17 * * 1-5", "every 10 minutes from 09:00 to 17:50 on Monday to Friday"),
        ("5,10 1,3,5,7 * * *", "at minutes 5 and 10 of hours 1, 3, 5 and 7"),
        ("0 9 * * *", "at 09:00 every day"),
        ("0 9,18 * * 0,6,7", "at 09:00 and 18:00 on Saturday and Sunday"),
        ("0 0 * * 5-7", "at 00:00 on Friday to Sunday"),
        ("0 0 1,15 * *", "at 00:00 on days 1 and 15 of the month"),
        ("0 0 29 2 *", "at 00:00 on day 29 of February"),
        ("0 0 */2 * 1", "at 00:00 on odd days of the month, and also on Monday"),
        ("0 0 1-31 * 1", "at 00:00 every day"),
        ("0 0 31 4 1", "at 00:00 on Monday in April"),
        ("0 6 * 6-8 *", "at 06:00 in June to August"),
    ] {
        assert_eq!(cron.parse::<Cron>().unwrap().describe(), english, "{cron}");
    }
}

async fn a_retried_slot_names_its_first_and_last_operations(store: Store) {
    let (app, script) = Script::start(store, only!(Tens)).await;
    script.handler.plan([Move::FailForGood; 2]);
    tick(&app).await;
    let first = history(&app, "explain.tens").await[0].operation_id.unwrap();
    let mut last = first;
    for _ in 0..2 {
        app.run_worker().await.unwrap();
        last = app.retry(last).await.unwrap();
    }
    app.run_worker().await.unwrap();
    let said = app.explain_schedule("explain.tens", None).await.unwrap();
    let end = format!(
        "first had the operation {first}, and on a retry ran as the operation {last}, which completed."
    );
    assert!(said.reason == Ran && said.sentence.ends_with(&end), "{said:?}");
}

async fn a_trigger_does_not_answer_for_the_slot_of_its_minute(store: Store) {
    const NAME: &str = "explain.tens";
    let (app, _) = Script::start(store, only!(Tens)).await;
    let start = app.now();
    app.advance(seconds(30));
    app.scheduler().trigger(NAME).await.unwrap();
    assert_eq!(reason(&app, NAME, start).await, NotEvaluated);
    assert_eq!(reason(&app, NAME, start + seconds(30)).await, Unfinished);

    app.advance(minutes(1));
    app.scheduler().trigger(NAME).await.unwrap();
    assert_eq!(reason(&app, NAME, start + minutes(1)).await, Overlap, "that minute has no slot");
}

async fn a_slot_missed_before_a_pause_is_not_put_down_to_it(store: Store) {
    const NAME: &str = "explain.tens";
    let (app, _) = Script::start(store, only!(Tens)).await;
    let missed = app.now() + minutes(10);
    tick(&app).await;
    app.advance(minutes(15));
    app.pause_schedule(NAME).await.unwrap();
    assert_eq!(reason(&app, NAME, missed).await, NotEvaluated);
    assert_eq!(tick(&app).await, [0, 1, 0, 0]);
    let said = app.explain_schedule(NAME, Some(missed.into())).await.unwrap();
    assert!(
        said.reason == Misfire && said.sentence.ends_with("before the schedule was paused."),
        "{said:?}"
    );
}

/// Samoa skipped the whole of this day.
async fn the_end_of_a_gap_is_found_however_long_the_gap(store: Store) {
    let (app, _) = Script::start(store, only!(Samoa)).await;
    let noon = time("2011-12-30T12:00:00-10:00");
    let said = app.explain_schedule("explain.samoa", Some(noon.into())).await.unwrap();
    assert!(said.sentence.ends_with("the end of the gap, at 2011-12-31 00:00+14:00."), "{said:?}");
}
