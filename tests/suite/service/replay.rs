//! Replays, and code that changes under an open call.

use std::collections::HashMap;

use blackops::State;
use blackops::prelude::*;
use blackops::service::Contract;
use serde_json::Value;

use super::teams::Teams;
use crate::queue::desk::state;
use crate::support::{Store, seconds};
use crate::workflow::probe::{Go, Refusal, finish, waiting_for};

handlers! {
    Old "again.old" serves Before("again" / "a" / "old") { allow = ["shop"] };
    New "again.new" serves After("again" / "a" / "new") { allow = ["shop"] };
}

workflows! {
    #[workflow]
    #[operation("again.edited")]
    fn Edited(probe, flow, _: ()) -> String {
        let before = || flow.call::<Before>("a".into());
        let response = match probe.release() {
            1 => flow.call::<After>("a".into()).completed().await?.response,
            2 => flow.call_by_name("other/again/a/old", String::from("a")).completed().await?.response,
            3 => flow.call::<Before>("b".into()).completed().await?.response,
            4 => before().accepted().await.map(|_| String::new())?,
            5 => before().wait_timeout(seconds(1)).completed().await?.response,
            6 => before().idempotency_key("k").completed().await?.response,
            7 => flow.call_by_name::<u32, Refusal>(Before::ADDRESS, String::from("a")).completed().await?.response.to_string(),
            8 if flow.version("new", 1) == 1 => flow.call::<After>("b".into()).completed().await?.response,
            _ => before().completed().await?.response,
        };
        flow.signal::<Go>().await?;
        Ok(response)
    }

    #[workflow]
    #[operation("again.mapped")]
    fn Mapped(_, flow, _: ()) -> String {
        let request: HashMap<_, _> = (0..20).map(|key| (key.to_string(), key)).collect();
        let error = flow.call_by_name::<Value, Refusal>("billing/again/a/none", request).await.unwrap_err();
        // An error that came out differently on a replay would change this request.
        Ok(flow.call::<Before>(error.to_string()).completed().await?.response)
    }
}

on_both_stores!(
    a_changed_call_parks_the_run_and_calls_nothing,
    a_version_branch_changes_a_call,
    a_replay_gives_the_same_request_and_error,
);

async fn a_changed_call_parks_the_run_and_calls_nothing(store: Store) {
    let teams = Teams::start(store, only!(Edited), only!(Old, New)).await;
    let run = teams.shop.start::<Edited>(()).await.unwrap();
    teams.shop.run_worker().await.unwrap();
    for release in 1..=6 {
        teams.probe.deploy(release);
        assert_eq!(
            teams.shop.replay_workflows().await.unwrap().problems.len(),
            1,
            "release {release}"
        );
    }
    teams.serve().await;
    for (release, why) in
        [(1, "but the code asked for call"), (3, "another request"), (7, "does not fit")]
    {
        teams.probe.deploy(release);
        teams.shop.run_worker().await.unwrap();
        assert_eq!(state(&teams.shop, run.id()).await, State::Parked);
        let reason = waiting_for(&teams.shop, run.id()).await;
        assert!(reason.contains(why), "{reason}");
    }
    teams.probe.deploy(0);
    teams.shop.signal(run.id(), Go).await.unwrap();
    assert_eq!(finish(&teams.shop, &run).await, Ok("A".into()));
    assert_eq!((teams.calls().await.len(), teams.probe.notes().len()), (1, 1));
}

async fn a_version_branch_changes_a_call(store: Store) {
    let teams = Teams::start(store, only!(Edited), only!(Old, New)).await;
    let mut runs = Vec::new();
    for release in [0, 8] {
        teams.probe.deploy(release);
        let run = teams.shop.start::<Edited>(()).await.unwrap();
        teams.shop.signal(run.id(), Go).await.unwrap();
        teams.shop.run_worker().await.unwrap();
        runs.push(run);
    }
    teams.serve().await;
    assert_eq!(finish(&teams.shop, &runs[0]).await, Ok("A".into()));
    assert_eq!(finish(&teams.shop, &runs[1]).await, Ok("B".into()));
}

async fn a_replay_gives_the_same_request_and_error(store: Store) {
    let teams = Teams::start(store, only!(Mapped), only!(Old)).await;
    let run = teams.shop.start::<Mapped>(()).await.unwrap();
    teams.shop.run_worker().await.unwrap();
    teams.serve().await;
    assert!(finish(&teams.shop, &run).await.unwrap().ends_with("ENDED AS REJECTED_NOT_FOUND"));
    assert_eq!(teams.calls().await.len(), 2);
}
