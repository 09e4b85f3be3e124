//! Ways to write the attributes, all of which compile under strict lints and lose nothing.

#![deny(warnings, unused_imports, unused_qualifications, missing_docs, unreachable_pub)]
#![deny(clippy::pedantic)]
#![forbid(unsafe_code)]

use blackops::testing::TestApp;
use blackops::{Operation, State, Strategy};

use super::script::Gate;

macro_rules! handlers {
    ($($name:ident),+) => {$(
        impl blackops::Handler for $name {
            type Value = ();
            type Outcome = ();

            async fn handle(&self, (): (), _: &blackops::ExecutionContext) -> blackops::Result<()> {
                tokio::task::yield_now().await;
                Ok(())
            }
        }
    )+};
}

#[track_caller]
fn assert_complete<T: Operation>(name: &str) {
    let definition = T::definition();
    assert_eq!((definition.name, definition.strategy), (name, Strategy::Deferred));
    assert_eq!(definition.schedule.unwrap().timezone, "UTC");
    assert_eq!(definition.policy_name(), Some(std::any::type_name::<Gate>()));
}

#[test]
fn attributes_stack_in_any_order() {
    use blackops::{authorize, deferred, operation, scheduled_by};

    #[authorize(Gate)]
    #[deferred]
    #[derive(Debug)]
    #[scheduled_by(cron = "0 0 * * *", name = "attributes.first")]
    #[operation("attributes.reversed")]
    struct Reversed;

    #[derive(Clone)]
    #[deferred]
    /// Documented in the middle.
    #[scheduled_by(name = "attributes.implied", cron = "0 0 * * *")]
    #[derive(Debug)]
    #[authorize(Gate)]
    struct Implied;

    #[scheduled_by(name = "attributes.derived", cron = "0 0 * * *")]
    #[deferred]
    #[authorize(Gate)]
    #[derive(serde::Serialize)]
    #[serde(rename = "other")]
    struct Derived;

    handlers!(Reversed, Implied, Derived);
    assert_complete::<Derived>("attributes.derived");
    assert_complete::<Reversed>("attributes.reversed");
    assert_complete::<Implied>("attributes.implied");
}

#[test]
fn attributes_work_by_path_and_under_cfg_attr() {
    #[blackops::operation("attributes.paths")]
    #[cfg_attr(test, blackops::authorize(Gate), derive(Debug))]
    #[cfg_attr(not(test), blackops::authorize(Missing))]
    #[::blackops::deferred]
    #[blackops::prelude::scheduled_by(name = "attributes.paths", cron = "0 0 * * *")]
    struct Paths;

    handlers!(Paths);
    assert_complete::<Paths>("attributes.paths");
}

#[test]
fn an_alias_on_top_keeps_its_policy() {
    use blackops::{authorize as guard, deferred, scheduled_by};

    #[guard(Gate)]
    #[scheduled_by(name = "attributes.alias", cron = "0 0 * * *")]
    #[deferred]
    struct Alias;

    handlers!(Alias);
    assert_complete::<Alias>("attributes.alias");
}

#[test]
fn attributes_take_their_arguments_from_a_macro() {
    macro_rules! declare {
        ($name:literal, $cron:expr, $attempts:literal, $policy:ty) => {
            #[blackops::operation($name)]
            #[blackops::scheduled_by(name = $name, cron = $cron)]
            #[blackops::deferred(max_attempts = $attempts, priority = -1)]
            #[blackops::authorize($policy)]
            struct Declared;
        };
    }

    declare!("attributes.declared", "0 0 * * *", 3, Gate);
    handlers!(Declared);
    assert_complete::<Declared>("attributes.declared");
    let options = Declared::definition().options;
    assert_eq!((options.retry.max_attempts, options.priority), (3, -1));
}

#[tokio::test]
async fn fields_that_cfg_removes_need_no_service() {
    #[blackops::operation("attributes.tuple")]
    struct Tuple(#[cfg(not(test))] Missing, #[expect(dead_code)] u8);

    #[blackops::operation("attributes.fields")]
    struct Fields {
        #[cfg(not(test))]
        gone: Missing,
        #[cfg_attr(test, cfg(not(test)))]
        also_gone: Missing,
        #[cfg(test)]
        #[expect(dead_code)]
        r#type: u8,
    }

    handlers!(Tuple, Fields);
    let app = TestApp::start(only!(Tuple, Fields).provide(1_u8)).await.unwrap();
    assert_eq!(app.perform::<Tuple>(()).await.unwrap().state, State::Completed);
    assert_eq!(app.perform::<Fields>(()).await.unwrap().state, State::Completed);
}
