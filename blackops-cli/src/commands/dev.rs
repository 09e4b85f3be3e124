//! `dev`: everything in one process, with progress that a person can follow.

use blackops_core::app::App;
use blackops_core::controls::Controls;
use blackops_core::progress::Progress;
use blackops_core::store::is_local;
use chrono::Utc;
use serde_json::json;

use super::{Session, database, schedule};
#[cfg(feature = "console")]
use crate::console::{Console, server::Server};
use crate::failure::{Exit, Failure};
use crate::output::{line, printable, seconds, warn};
use crate::signals::Signals;

pub(super) async fn run(session: &Session, app: App, once: bool, console: bool) -> Exit {
    let registry = session.registry(app)?;
    let database = session.global.database()?;
    if session.global.database_url.is_none() && !is_local(&database) {
        return Err(Failure::Configuration(format!(
            "the environment names a database on another host ({database}), and `dev` would migrate \
             it and run its work; if you mean that, give it with `--database-url`"
        )));
    }
    // With `--json`, standard output holds the final report only.
    let json = session.output.json;
    let say = move |text: String| if json { warn(text) } else { line(text) };
    say(database::migrated(&database, database.migrate().await?));

    let runtime = session.open(registry).await?;
    Controls(runtime).observe(move |progress| say(describe(progress)));
    let signals = Signals::listen().await?;
    if !once {
        if console {
            #[cfg(feature = "console")]
            {
                let server = Server::bind(Console::new(runtime), None).await?;
                say(format!("Console: {}", server.url));
                let signals = signals.clone();
                tokio::spawn(async move { server.serve(&signals).await });
            }
        }
        say(format!(
            "\n{}\n\nRunning. Press Ctrl-C to stop.",
            schedule::summary(&runtime.schedules().await?)
        ));
        let worker = signals.supervise(runtime.worker().start());
        let (worker, ()) =
            tokio::try_join!(worker, signals.supervise(runtime.scheduler().start()))?;
        return session.output.ok(json!({ "worker": worker }), || "Stopped.");
    }

    let scheduled = signals.supervise(runtime.scheduler().run_once()).await?;
    let worked = signals.supervise(runtime.worker().until_idle().start()).await?;
    let failed = scheduled.failed + worked.rejected + worked.failed + worked.dead_lettered > 0;
    let schedules = runtime.schedules().await?;
    let body = json!({ "scheduler": scheduled, "worker": worked });
    session.output.verdict(failed, body, || {
        let quiet = scheduled.accepted + scheduled.failed + scheduled.skipped_overlap == 0;
        let note = if quiet { "No slot was due that has not run already.\n" } else { "" };
        format!("{note}\n{}", schedule::summary(&schedules))
    })
}

fn describe(progress: &Progress<'_>) -> String {
    let Progress { id, operation_type, state, category, code, retry_at, error, .. } = *progress;
    let retry = retry_at.map(|at| format!("again at {}", seconds(at)));
    let notes: Vec<_> = [category, code, error, retry.as_deref()].into_iter().flatten().collect();
    let notes = if notes.is_empty() {
        String::new()
    } else {
        format!("  ({})", printable(&notes.join("; ")))
    };
    format!("{}  {state:<15}  {id}  {operation_type}{notes}", Utc::now().format("%H:%M:%SZ"))
}
