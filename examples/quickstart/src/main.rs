//! An inline, a deferred and an authorized schedule. Run `cargo run -p quickstart -- dev --once`.

use blackops::prelude::*;

/// A service: handlers get a clone of it by naming its type in a field.
#[derive(Clone)]
struct Mailer;

impl Mailer {
    async fn send(&self, subject: &str) -> std::io::Result<()> {
        eprintln!("[mailer] {subject}");
        Ok(())
    }
}

/// Inline: it completes inside `schedule run`.
#[scheduled_by(name = "cache.sweep", cron = "* * * * *")]
struct SweepCache;

impl Handler for SweepCache {
    type Value = ();
    type Outcome = u32;

    async fn handle(&self, _value: (), _context: &ExecutionContext) -> blackops::Result<u32> {
        Ok(0)
    }
}

/// Deferred: `schedule run` accepts it, and a worker runs it.
#[operation("digest.send")]
#[scheduled_by(name = "digest.minutely", cron = "* * * * *")]
#[deferred]
struct SendDigest {
    mailer: Mailer,
}

impl Handler for SendDigest {
    type Value = ();
    type Outcome = ();

    async fn handle(&self, _value: (), context: &ExecutionContext) -> blackops::Result<()> {
        self.mailer.send(&format!("Your digest, attempt {}", context.attempt())).await?;
        Ok(())
    }
}

/// Authorized: it runs for the actor that `ReportActor` gives, if `ReportPolicy` allows.
#[operation("report.generate")]
#[scheduled_by(name = "reports.minutely", cron = "* * * * *", timezone = "Asia/Tokyo")]
#[deferred]
#[authorize(ReportPolicy)]
struct GenerateReport {
    mailer: Mailer,
}

impl Handler for GenerateReport {
    type Value = ();
    type Outcome = ();

    async fn handle(&self, _value: (), context: &ExecutionContext) -> blackops::Result<()> {
        if let Some(slot) = context.schedule() {
            self.mailer.send(&format!("Report for {}", slot.local_time())).await?;
        }
        Ok(())
    }
}

#[derive(Inject)]
struct ReportPolicy;

impl Policy for ReportPolicy {
    async fn authorize(
        &self,
        actor: &Actor,
        _value: &(),
        _context: &ExecutionContext,
    ) -> blackops::Result<Decision> {
        Ok(if actor.kind() == "system" {
            Decision::Allow
        } else {
            Decision::Deny("report.system_only")
        })
    }
}

struct ReportActor;

impl ScheduledActorProvider for ReportActor {
    async fn actor(&self, _slot: &ScheduleContext) -> blackops::Result<Option<Actor>> {
        Ok(Some(Actor::new("reporting", "system")))
    }
}

#[tokio::main]
async fn main() -> std::process::ExitCode {
    blackops::run(App::new().provide(Mailer).scheduled_actor_provider(ReportActor)).await
}
