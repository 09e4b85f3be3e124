//! W3C trace context, carried from an enqueue to its attempts.

use serde::{Deserialize, Serialize};
use tracing::Span;

use crate::context::ExecutionContext;

/// The standard's own limit on what must be passed on.
const MAX_STATE_BYTES: usize = 512;

/// The `traceparent` and `tracestate` of the request that an operation was enqueued in.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct TraceContext {
    traceparent: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    tracestate: Option<String>,
}

impl TraceContext {
    /// Reads the two headers. As the standard asks, a malformed `traceparent` gives `None`, and a
    /// `tracestate` that is too long or not printable is left out.
    pub fn new(traceparent: &str, tracestate: Option<&str>) -> Option<Self> {
        let mut parts = traceparent.trim().split('-');
        let mut hex = |length: usize| {
            let is_hex = |byte: u8| matches!(byte, b'0'..=b'9' | b'a'..=b'f');
            parts.next().filter(|part| part.len() == length && part.bytes().all(is_hex))
        };
        let (version, trace, parent, flags) = (hex(2)?, hex(32)?, hex(16)?, hex(2)?);
        let is_zero = |id: &str| id.bytes().all(|byte| byte == b'0');
        if version == "ff"
            || is_zero(trace)
            || is_zero(parent)
            || version == "00" && parts.next().is_some()
        {
            return None;
        }
        let printable = |state: &&str| state.bytes().all(|byte| (b' '..=b'~').contains(&byte));
        let tracestate =
            tracestate.filter(|it| (1..=MAX_STATE_BYTES).contains(&it.len())).filter(printable);
        Some(Self {
            traceparent: format!("00-{trace}-{parent}-{flags}"),
            tracestate: tracestate.map(Into::into),
        })
    }

    /// The value of the `traceparent` header.
    pub fn traceparent(&self) -> &str {
        &self.traceparent
    }

    /// The value of the `tracestate` header.
    pub fn tracestate(&self) -> Option<&str> {
        self.tracestate.as_deref()
    }
}

pub(crate) fn attempt_span(context: &ExecutionContext) -> Span {
    let trace = context.trace_context();
    let span = tracing::info_span!(
        target: "blackops",
        parent: None,
        "attempt",
        operation_type = context.operation_type,
        id = %context.id,
        attempt = context.attempt,
        traceparent = trace.map(TraceContext::traceparent),
    );
    #[cfg(feature = "opentelemetry")]
    if let Some(trace) = trace {
        open_telemetry::adopt(&span, trace);
    }
    span
}

#[cfg(feature = "opentelemetry")]
pub(crate) use open_telemetry::of_span;

#[cfg(not(feature = "opentelemetry"))]
pub(crate) fn of_span(_span: &Span) -> Option<TraceContext> {
    None
}

#[cfg(feature = "opentelemetry")]
mod open_telemetry {
    use opentelemetry::Context;
    use opentelemetry::trace::{SpanContext, SpanId, TraceContextExt, TraceFlags, TraceId};
    use tracing::Span;
    use tracing_opentelemetry::OpenTelemetrySpanExt;

    use super::TraceContext;

    pub(crate) fn of_span(span: &Span) -> Option<TraceContext> {
        let context = span.context();
        let span = context.span();
        let ids = span.span_context();
        let parent = format!("00-{}-{}-{:02x}", ids.trace_id(), ids.span_id(), ids.trace_flags());
        TraceContext::new(&parent, Some(&ids.trace_state().header()))
    }

    pub(super) fn adopt(span: &Span, trace: &TraceContext) -> Option<()> {
        let mut parts = trace.traceparent.split('-').skip(1);
        let remote = SpanContext::new(
            TraceId::from_hex(parts.next()?).ok()?,
            SpanId::from_hex(parts.next()?).ok()?,
            TraceFlags::new(u8::from_str_radix(parts.next()?, 16).ok()?),
            true,
            trace.tracestate().and_then(|state| state.parse().ok()).unwrap_or_default(),
        );
        span.set_parent(Context::new().with_remote_span_context(remote)).ok()
    }
}
