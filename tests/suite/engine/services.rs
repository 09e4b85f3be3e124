//! What handlers take from the application.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};

use blackops::State::{Completed, Failed};
use blackops::prelude::*;
use blackops::testing::TestApp;
use blackops::{Error, Result, RuntimeError};

#[derive(Clone)]
struct Mailer(u32);

#[operation("services.send")]
struct SendMail {
    mailer: Mailer,
}

impl Handler for SendMail {
    type Value = ();
    type Outcome = u32;

    async fn handle(&self, (): (), _: &ExecutionContext) -> Result<u32> {
        Ok(self.mailer.0)
    }
}

#[tokio::test]
async fn a_missing_service_names_its_type_and_the_operation() {
    let Err(RuntimeError::Configuration(message)) = TestApp::start(only!(SendMail)).await else {
        panic!("it started");
    };
    assert!(message.contains("Mailer") && message.contains("`services.send`"), "{message}");
}

#[tokio::test]
async fn a_lazy_service_is_built_on_first_use_and_again_only_after_a_failure() {
    let builds = Arc::new(AtomicU32::new(0));
    let app = only!(SendMail).provide(builds.clone()).provide_with(|services| async move {
        match services.get::<Arc<AtomicU32>>().await?.fetch_add(1, Ordering::SeqCst) {
            0 => Err(Error::retryable("no network")),
            earlier => Ok(Mailer(earlier)),
        }
    });
    let app = TestApp::start(app).await.unwrap();
    assert_eq!(builds.load(Ordering::SeqCst), 0);
    assert_eq!(app.perform::<SendMail>(()).await.unwrap().state, Failed);
    for _ in 0..2 {
        let operation = app.perform::<SendMail>(()).await.unwrap();
        assert_eq!(
            (operation.state, operation.reveal().outcome.as_deref()),
            (Completed, Some("1"))
        );
    }
}

#[tokio::test]
async fn a_service_that_needs_itself_fails_instead_of_hanging() {
    let app =
        only!(SendMail).provide_with(|services| async move { services.get::<Mailer>().await });
    let operation = TestApp::start(app).await.unwrap().perform::<SendMail>(()).await.unwrap();
    assert!(operation.reveal().errors[0].1.contains("needs itself"));
}
