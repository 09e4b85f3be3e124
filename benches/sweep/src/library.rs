//! Every feature through the library. It also fills the database for the other interfaces.

use std::time::Duration;

use anyhow::{Result, ensure};
use blackops::service::{CallFilter, CallId, CallStatus};
use blackops::{Filter, OperationId, Runtime, State};
use chrono::{TimeDelta, Utc};
use futures_util::{StreamExt, TryStreamExt, stream};

use crate::application::{Checkout, Doomed, Inline, Job, Order, Ordered, Shipped, retention};
use crate::timings::Timings;

const CALLERS: usize = 32;

/// Some of what is stored.
pub struct Known {
    pub waiting: Vec<OperationId>,
    pub dead: Vec<OperationId>,
    pub runs: Vec<OperationId>,
    pub call: CallId,
}

async fn each<T, E, F: IntoFuture<Output = Result<T, E>>>(
    count: usize,
    work: impl Fn(usize) -> F,
) -> Result<Vec<T>, E> {
    stream::iter(0..count)
        .map(|index| work(index).into_future())
        .buffered(CALLERS)
        .try_collect()
        .await
}

pub async fn fill(app: &Runtime, size: usize, times: &mut Timings) -> Result<Known> {
    let (orders, work) =
        (|| (0..size).map(Order::new), || async { app.worker().until_idle().start().await });
    times.bulk("enqueue_many", app.enqueue_many::<Job>(orders())).await?;
    let keyed = |index| app.enqueue::<Job>(Order::new(index)).idempotency_key(format!("k{index}"));
    times.bulk("enqueue with keys", each(size, keyed)).await?;
    ensure!(times.bulk("work jobs", work()).await?.completed == 2 * size as u64);
    times.bulk("enqueue ordered", app.enqueue_many::<Ordered>(orders())).await?;
    ensure!(times.bulk("work ordered", work()).await?.completed == size as u64);
    let dead = app.enqueue_many::<Doomed>(orders()).await?;
    ensure!(times.bulk("work failures", work()).await?.dead_lettered == size as u64);

    let runs = times
        .bulk("start workflows", each(size, |index| app.start::<Checkout>(Order::new(index))))
        .await?;
    ensure!(times.bulk("work workflows and calls", work()).await?.completed == size as u64);
    let schedule = |index: usize| {
        let cron = format!("{} {} 29 2 *", index % 60, index % 24);
        app.create_schedule::<Job>(index.to_string(), cron, Order::new(index))
            .timezone("Australia/Lord_Howe")
    };
    times.bulk("create schedules", each(size, schedule)).await?;
    app.scheduler().run_once().await?;
    let to = Utc::now() - TimeDelta::minutes(2);
    let backfill =
        app.scheduler().backfill("sweep.minutely", to - TimeDelta::minutes(size as i64 / 10), to);
    times.bulk("backfill a tenth as many", backfill.start()).await?;

    let waiting = app.enqueue_many::<Job>(orders()).delay(Duration::from_secs(3600)).await?;
    Ok(Known {
        waiting: waiting.iter().map(|it| it.id()).collect(),
        dead: dead.iter().map(|it| it.id()).collect(),
        runs: runs.iter().map(|it| it.id()).collect(),
        call: app.service_calls(CallFilter::new(), 1).await?.calls[0].service_call_id,
    })
}

pub async fn operate(app: &Runtime, known: &Known, times: &mut Timings) -> Result<()> {
    times.point("enqueue", async |it| app.enqueue::<Job>(Order::new(it)).await).await?;
    times.point("run inline", async |it| app.run::<Inline>(Order::new(it)).await).await?;
    times.point("inspect", async |it| app.inspect(known.runs[it]).await).await?;
    for state in [State::Completed, State::DeadLettered, State::Waiting, State::Cancelled] {
        times
            .point(&format!("search {state}"), async |_| {
                app.search(Filter::new().state(state), 50).await
            })
            .await?;
    }
    times.point("cancel", async |it| app.cancel(known.waiting[it]).await).await?;
    times.point("retry", async |it| app.retry(known.dead[it]).await).await?;
    times.point("signal", async |it| app.signal(known.runs[it], Shipped).await).await?;
    times.point("workflow history", async |it| app.workflow_history(known.runs[it]).await).await?;
    times.point("queues", async |_| app.queues().await).await?;
    times.point("idle schedule run", async |_| app.scheduler().run_once().await).await?;
    times.point("schedule page", async |_| app.schedule_page(None, 50).await).await?;
    times.point("explain", async |_| app.explain_schedule("sweep.minutely", None).await).await?;
    times
        .point("trigger", async |it| app.trigger_schedule(&format!("sweep.job:{it}")).await)
        .await?;
    times.point("service catalog", async |_| app.service_catalog().await).await?;
    times.point("service call", async |_| app.service_call(known.call).await).await?;
    for status in [CallStatus::Completed, CallStatus::Failed] {
        let list = async |_| app.service_calls(CallFilter::new().status(status), 50).await;
        times.point(&format!("service calls {status}"), list).await?;
    }
    ensure!(times.bulk("replay", app.replay_workflows()).await?.problems.is_empty());
    times.bulk("doctor", app.doctor(Duration::from_secs(600))).await.map(drop)
}

pub async fn empty(app: &Runtime, known: &Known, times: &mut Timings) -> Result<()> {
    times.bulk("retry all", app.retry_dead_letters(Filter::new(), false)).await?;
    let (runs, waiting) = (&known.runs[20..], &known.waiting);
    times.bulk("signal all", each(runs.len(), |index| app.signal(runs[index], Shipped))).await?;
    times.bulk("cancel all", each(waiting.len(), |index| app.cancel(waiting[index]))).await?;
    times.bulk("work the rest", app.worker().until_idle().start()).await?;
    ensure!(times.bulk("purge", app.purge(retention(), false)).await?.calls >= runs.len() as u64);
    Ok(())
}
