//! Publishing, through deploys. Handlers that come later in this file were compiled later.

use blackops::prelude::*;
use blackops::service::{CallOutcome, CatalogChange, Contract};
use blackops::{Runtime, RuntimeError};

use super::teams::{ACCEPTED, Plan, Teams, completed, dial, plan};
use crate::support::Store;
use crate::workflow::probe::{Probe, finish};

handlers! {
    First "book.first" serves Book("book" / "a" / "b") { allow = ["shop"] };
    Second "book.second" serves Book2("book" / "a" / "b") { allow = ["shop", "ads"], mode = "async" };
    Third "book.third" serves Book3("book" / "a" / "b") { allow = ["shop"] };
    Private "book.private" serves Secret("book" / "c" / "d") { allow = ["audit"] };
}

workflows! {
    #[workflow]
    #[operation("book.both")]
    fn Both(_, flow, _: ()) -> () {
        use self::Secret as Hidden;
        flow.call::<Book>("a".into()).await?;
        flow.call::<Hidden>("a".into(),).await?;
        Ok(())
    }
}

on_both_stores!(
    an_old_binary_neither_undoes_a_catalog_nor_reopens_access,
    removal_is_explicit_and_lasts,
    a_namespace_sees_its_own_operations_and_those_that_allow_it,
    mistakes_are_refused,
    contracts_that_would_refuse_are_found_before_a_call,
);

async fn billing(teams: &Teams, app: App) -> Runtime {
    teams.probe.join(&teams.shop, app.namespace("billing")).await
}

async fn publish(billing: &Runtime, force: bool) -> CatalogChange {
    billing.publish_services(force).await.unwrap()[0].change
}

async fn an_old_binary_neither_undoes_a_catalog_nor_reopens_access(store: Store) {
    let teams = Teams::serving(store, only!(First)).await;
    let ads = teams.other("ads").await;
    let allowed = async || {
        finish(&ads, &dial(&ads, plan::<Book>("a").waits(false)).await).await.unwrap() == ACCEPTED
    };
    let (second, third) =
        (billing(&teams, only!(Second)).await, billing(&teams, only!(Third)).await);
    assert_eq!(publish(&teams.billing, false).await, CatalogChange::Unchanged);
    assert!(!allowed().await);

    second.worker().until_idle().start().await.unwrap();
    teams.serve().await;
    assert!(allowed().await, "the first binary has restarted, and changed nothing");

    // It takes access back, by going back to the first one's policy.
    assert_eq!(publish(&third, false).await, CatalogChange::Updated);
    second.worker().until_idle().start().await.unwrap();
    assert_eq!(publish(&second, false).await, CatalogChange::Superseded);
    assert!(!allowed().await);

    assert_eq!(publish(&second, true).await, CatalogChange::Updated);
    assert_eq!(publish(&third, false).await, CatalogChange::Superseded);
    assert!(allowed().await);
}

async fn removal_is_explicit_and_lasts(store: Store) {
    let teams = Teams::serving(store, only!(First, Private)).await;
    publish(&billing(&teams, only!(Private)).await, false).await;
    let open = teams.dial(plan::<Book>("a")).await;
    assert!(matches!(teams.shop.remove_service(Book::ADDRESS).await, Err(RuntimeError::Input(_))));
    let typo = teams.billing.remove_service("billing/book/a/c").await.unwrap_err();
    assert!(typo.to_string().contains("did you mean"), "{typo}");
    assert_eq!(teams.billing.remove_service("billing/book/a/").await.unwrap(), [Book::ADDRESS]);

    teams.serve().await;
    assert_eq!(teams.told(&open).await, completed("A"));
    assert_eq!(teams.at_once(plan::<Book>("b")).await, "RejectedNotFound");
    assert_eq!(teams.billing.service_catalog().await.unwrap().len(), 1);
    assert_eq!(publish(&teams.billing, true).await, CatalogChange::Added);
    assert_eq!(teams.call(plan::<Book>("c")).await, completed("C"));
}

async fn a_namespace_sees_its_own_operations_and_those_that_allow_it(store: Store) {
    let teams = Teams::serving(store, only!(Second, Private)).await;
    let listed = async |client: &Runtime| -> Vec<_> {
        let entries = client.service_catalog().await.unwrap().into_iter();
        entries
            .map(|it| format!("{} {:?} {:?}", it.address, it.operation_type, it.policy.allow))
            .collect()
    };
    let own = [
        r#"billing/book/a/b Some("book.second") ["shop", "ads"]"#,
        r#"billing/book/c/d Some("book.private") ["audit"]"#,
    ];
    assert_eq!(listed(&teams.billing).await, own);
    assert_eq!(listed(&teams.shop).await, [r#"billing/book/a/b None ["shop"]"#]);
    assert!(listed(&teams.other("web").await).await.is_empty());
}

async fn mistakes_are_refused(store: Store) {
    let (app, probe) = Probe::start(store, only!(First)).await;
    let elsewhere = app.publish_services(false).await.unwrap_err().to_string();
    assert!(elsewhere.contains(r#"add `.namespace("billing")`"#), "{elsewhere}");
    assert!(
        probe
            .join(&app, only!(Both).namespace("billing"))
            .await
            .service_catalog()
            .await
            .unwrap()
            .is_empty()
    );
    let twice = only!(First, Second).provide(probe).connect(app.database()).await.unwrap_err();
    assert!(twice.to_string().contains("`billing/book/a/b` is declared twice"), "{twice}");
}

async fn contracts_that_would_refuse_are_found_before_a_call(store: Store) {
    let teams = Teams::start(store, only!(Both), only!(Private)).await;
    let found = async || -> Vec<_> {
        teams
            .shop
            .unreachable_contracts()
            .await
            .unwrap()
            .into_iter()
            .map(|it| (it.address, it.outcome, it.in_code))
            .collect()
    };
    let secret = (Secret::ADDRESS.into(), CallOutcome::RejectedForbidden, true);
    assert_eq!(
        found().await,
        [(Book::ADDRESS.into(), CallOutcome::RejectedNotFound, true), secret.clone()]
    );
    publish(&billing(&teams, only!(First)).await, false).await;
    teams.at_once(Plan { address: "x/y/z/w".into(), ..Plan::default() }).await;
    assert_eq!(found().await, [secret, ("x/y/z/w".into(), CallOutcome::RejectedNotFound, false)]);
}
