//! W3C trace context, from an enqueue to its attempts.

use blackops::TraceContext;
use blackops::prelude::*;
use opentelemetry::trace::{TraceContextExt, TracerProvider};
use opentelemetry_sdk::trace::SdkTracerProvider;
use tracing::{Instrument, Level, Span};
use tracing_opentelemetry::OpenTelemetrySpanExt;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::layer::SubscriberExt;

use crate::support::Store;

const PARENT: &str = "00-4bf92f3577b34da6a3ce929d0e0e4736-00f067aa0ba902b7-01";

/// Gives the context that it carries and the trace of its span, at the second attempt.
#[operation("queue.traces.probe")]
#[deferred(backoff = "0s")]
struct Probe;

impl Handler for Probe {
    type Value = ();
    type Outcome = (Option<TraceContext>, String);

    async fn handle(&self, (): (), context: &ExecutionContext) -> blackops::Result<Self::Outcome> {
        if context.attempt() == 1 {
            Err("not yet")?;
        }
        Ok((context.trace_context().cloned(), trace_id(&Span::current())))
    }
}

#[operation("queue.traces.parent")]
#[deferred]
struct Parent;

impl Handler for Parent {
    type Value = ();
    type Outcome = blackops::OperationId;

    async fn handle(&self, (): (), context: &ExecutionContext) -> blackops::Result<Self::Outcome> {
        Ok(context.enqueue::<Probe>(()).await?.id())
    }
}

fn trace_id(span: &Span) -> String {
    span.context().span().span_context().trace_id().to_string()
}

on_both_stores!(a_context_reaches_retries_and_children);

async fn a_context_reaches_retries_and_children(store: Store) {
    let app = store.start(only!(Parent, Probe)).await;
    let trace = TraceContext::new(PARENT, Some("vendor=1"));
    let parent = app.enqueue::<Parent>(()).trace_context(trace.clone()).await.unwrap();
    let untraced = app.enqueue::<Probe>(()).await.unwrap();
    app.run_worker().await.unwrap();
    let child = app.handle::<Probe>(parent.outcome().await.unwrap());
    assert_eq!(child.outcome().await.unwrap().0, trace);
    assert_eq!(untraced.outcome().await.unwrap().0, None);
}

#[test]
fn malformed_headers_are_dropped() {
    let zero = PARENT.replace("00f067aa0ba902b7", "0000000000000000");
    for header in ["", &PARENT[1..], &PARENT.to_uppercase(), &format!("{PARENT}-00"), &zero] {
        assert_eq!(TraceContext::new(header, None), None, "{header}");
    }
    let trace = TraceContext::new(PARENT, Some("a=\0")).unwrap();
    assert_eq!((trace.traceparent(), trace.tracestate()), (PARENT, None));
}

/// On one thread, so that the handlers run under this test's subscriber.
#[tokio::test]
async fn opentelemetry_spans_join_the_trace_of_the_request() {
    // While there is only one subscriber, `tracing` asks the thread that first reaches a span
    // whether it is wanted, and that may be another test's.
    let _second = tracing::Dispatch::new(tracing_subscriber::registry());
    for level in [Level::INFO, Level::WARN] {
        let tracer = SdkTracerProvider::builder().build().tracer("test");
        let subscriber = tracing_subscriber::registry()
            .with(tracing_opentelemetry::layer().with_tracer(tracer))
            .with(Targets::new().with_default(Level::INFO).with_target("blackops", level));
        let _subscriber = tracing::subscriber::set_default(subscriber);

        let app = Store::Sqlite.start(only!(Parent, Probe)).await;
        let request = tracing::info_span!("request");
        let expected = trace_id(&request);
        let parent = app.enqueue::<Parent>(()).into_future().instrument(request).await.unwrap();
        app.run_worker().await.unwrap();
        let child = app.handle::<Probe>(parent.outcome().await.unwrap());
        let (carried, of_span) = child.outcome().await.unwrap();
        assert!(carried.unwrap().traceparent().contains(&expected), "at {level}");
        assert_eq!(of_span == expected, level == Level::INFO, "the attempt's span, at {level}");
    }
}
