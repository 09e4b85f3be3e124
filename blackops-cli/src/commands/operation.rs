//! `operation list` and `operation run`.

use std::io::Read;
use std::path::Path;

use blackops_core::app::App;
use blackops_core::codec::MAX_JSON_BYTES;
use blackops_core::rules::lifecycle::State;
use blackops_core::task::Timing;
use serde::Serialize;
use serde_json::json;

use super::Session;
use crate::failure::{Exit, Failure};
use crate::manifest::describe;
use crate::output::{cell, table};
use crate::signals::Signals;

pub(super) fn list(session: &Session, app: App) -> Exit {
    let registry = session.registry(app)?;
    session.output.ok(json!({ "operations": describe(&registry) }), || {
        let rows = registry.operations().map(|entry| {
            let it = &entry.definition;
            [
                it.name.to_owned(),
                format!(
                    "{}{}",
                    it.strategy,
                    if it.ephemeral {
                        ", ephemeral"
                    } else if it.workflow {
                        ", workflow"
                    } else {
                        ""
                    }
                ),
                cell(
                    it.schedule
                        .map(|schedule| schedule.name)
                        .or(it.schedulable.map(|_| "at run time")),
                ),
                cell(it.policy_name()),
                it.place.to_owned(),
            ]
        });
        table(["TYPE", "STRATEGY", "SCHEDULE", "POLICY", "SOURCE"], rows)
    })
}

/// The JSON that `--value` gives: itself, a file's, or standard input's.
pub(super) fn read_value(argument: String) -> Result<String, Failure> {
    let (name, source): (_, std::io::Result<Box<dyn Read>>) = match argument.strip_prefix('@') {
        None if argument != "-" => return Ok(argument),
        None | Some("-") => ("standard input", Ok(Box::new(std::io::stdin()))),
        Some("") => {
            return Err(Failure::Configuration(
                "write the file's name straight after the `@`".into(),
            ));
        }
        Some(path) if path.starts_with("~/") => {
            let message = "a shell does not expand a `~` after `@`; write `@$HOME/…`";
            return Err(Failure::Configuration(message.into()));
        }
        Some(path) if path.starts_with(['{', '[', '"']) && !Path::new(path).exists() => {
            return Err(Failure::Configuration(
                "`@` is for a file; leave it out before JSON".into(),
            ));
        }
        Some(path) => (path, std::fs::File::open(path).map(|file| Box::new(file) as _)),
    };
    // Windows saves text with a byte order mark, and often as UTF-16.
    let mut decoder = encoding_rs_io::DecodeReaderBytesBuilder::new();
    decoder.strip_bom(true).utf8_passthru(true);
    let unreadable =
        |cause| Failure::Configuration(format!("could not read the value from {name}: {cause}"));
    let (limit, mut bytes) = (MAX_JSON_BYTES as u64 + 1, Vec::new());
    source
        .and_then(|source| decoder.build(source).take(limit).read_to_end(&mut bytes))
        .map_err(|error| unreadable(error.to_string()))?;
    // The size comes first, because the limit may have cut a character in two.
    if bytes.len() > MAX_JSON_BYTES {
        return Err(unreadable(format!("it is over the limit of {} MiB", MAX_JSON_BYTES >> 20)));
    }
    String::from_utf8(bytes).map_err(|_| unreadable("it is not UTF-8; save it as UTF-8".into()))
}

pub(super) async fn run(
    session: &Session,
    app: App,
    operation_type: &str,
    value: Option<String>,
    timing: Timing,
) -> Exit {
    #[derive(Serialize)]
    struct Body<'a> {
        operation_id: String,
        #[serde(skip_serializing_if = "Option::is_none")]
        category: Option<&'a str>,
        #[serde(skip_serializing_if = "Option::is_none")]
        code: Option<&'a str>,
    }

    let registry = session.registry(app)?;
    let entry = registry.find(operation_type)?.clone();
    let value = entry.parse_value(value.map(read_value).transpose()?.as_deref())?;
    let task = session.open(registry).await?.run_manually(entry, value, timing).await?;
    let run = Signals::listen().await?.supervise(task).await?;

    let (id, state) = (run.id, run.state());
    let body = Body { operation_id: id.to_string(), category: run.category(), code: run.code() };
    session.output.report(&state.to_string(), &body, || {
        let reasons = [("category", body.category), ("code", body.code)];
        let reasons =
            reasons.iter().filter_map(|(name, text)| Some(format!("\n{name}: {}", (*text)?)));
        format!("operation_id: {id}\nstatus: {state}{}", reasons.collect::<String>())
    });
    Ok(u8::from(!matches!(state, State::Accepted | State::Completed)))
}
