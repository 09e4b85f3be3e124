//! OpenTelemetry traces: a scheduled operation, the enqueue that it makes and the attempt that
//! follows are one trace, whichever processes run them.
//!
//! ```sh
//! cargo run -p telemetry -- dev --once
//! ```

use blackops::prelude::*;
use opentelemetry::trace::TracerProvider;
use opentelemetry_sdk::Resource;
use opentelemetry_sdk::trace::SdkTracerProvider;
use tracing::Level;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

#[scheduled_by(name = "digest.minutely", cron = "* * * * *")]
struct PlanDigest;

impl Handler for PlanDigest {
    type Value = ();
    type Outcome = ();

    async fn handle(&self, (): (), context: &ExecutionContext) -> blackops::Result<()> {
        context.enqueue::<SendDigest>(7).await?;
        Ok(())
    }
}

#[operation("digest.send")]
#[deferred]
struct SendDigest;

impl Handler for SendDigest {
    type Value = u64;
    type Outcome = ();

    async fn handle(&self, reader: u64, _: &ExecutionContext) -> blackops::Result<()> {
        tracing::info_span!("render", reader).in_scope(|| tracing::info!("rendered"));
        Ok(())
    }
}

#[tokio::main]
async fn main() -> std::process::ExitCode {
    // This exporter prints each span. To send them to a collector, use `opentelemetry-otlp`'s.
    let provider = SdkTracerProvider::builder()
        .with_batch_exporter(opentelemetry_stdout::SpanExporter::default())
        .with_resource(Resource::builder().with_service_name("digest").build())
        .build();
    // Named targets only: the database driver's events hold SQL and parts of the address.
    let targets =
        Targets::new().with_targets([("blackops", Level::INFO), ("telemetry", Level::INFO)]);
    tracing_subscriber::registry()
        .with(targets)
        .with(tracing_subscriber::fmt::layer().with_writer(std::io::stderr))
        .with(tracing_opentelemetry::layer().with_tracer(provider.tracer("digest")))
        .init();

    let code = blackops::run(App::new()).await;
    // Without this, a short run such as `schedule run` would exit before its spans are sent.
    if let Err(error) = provider.shutdown() {
        eprintln!("some spans were not sent: {error}");
    }
    code
}
