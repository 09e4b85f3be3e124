//! Every feature through the command line. A time is that of the whole process.

use anyhow::{Result, ensure};
use tokio::process::Command;

use crate::library::Known;
use crate::timings::Timings;

/// With this set, the binary is the application.
pub const AS_APPLICATION: &str = "BENCH_SWEEP_APPLICATION";

const VALUE: &str = r#"--value {"customer":1,"note":"é","lines":{}}"#;

const POINTS: &[&str] = &[
    "database status",
    "schedule run",
    "schedule list --limit 50",
    "schedule explain sweep.minutely",
    "schedule history sweep.minutely",
    "schedule pause sweep.job:1{round}",
    "schedule trigger sweep.job:2{round}",
    "schedule change sweep.job:3{round} --timezone Asia/Tokyo",
    "schedule delete sweep.job:4{round}",
    "operation run sweep.inline {value}",
    "operation run sweep.job {value}",
    "operation inspect {run}",
    "operation search",
    "operation search --state waiting",
    "operation search --type sweep.inline",
    "operation cancel {waiting}",
    "operation retry {dead}",
    "journal show {dead}",
    "workflow start sweep.checkout {value}",
    "workflow signal {run} sweep.shipped",
    "workflow list",
    "workflow history {run}",
    "service publish",
    "service list",
    "service calls",
    "service inspect {call}",
    "queue list",
    "queue pause other{round}",
    "worker list",
    "worker run --until-idle",
];

const BULK: &[&str] =
    &["workflow replay", "doctor", "operation retry --all --dry-run", "maintenance run --dry-run"];

async fn run(url: &str, words: &str) -> Result<()> {
    let mut command = Command::new(std::env::current_exe()?);
    command.args(words.split(' ')).env(AS_APPLICATION, "").env("BLACKOPS_DATABASE_URL", url);
    let output = command.output().await?;
    // Nothing here keeps a worker alive, which `doctor` rightly reports.
    let expected = output.status.success() || words == "doctor" && output.status.code() == Some(1);
    ensure!(expected, "{}", String::from_utf8_lossy(&output.stderr));
    Ok(())
}

pub async fn operate(url: &str, known: &Known, times: &mut Timings) -> Result<()> {
    for words in POINTS {
        let filled = |round: usize| {
            let words = words.replace("{value}", VALUE).replace("{round}", &round.to_string());
            let ids =
                [("{run}", &known.runs), ("{waiting}", &known.waiting), ("{dead}", &known.dead)];
            let words = ids.iter().fold(words, |words, (name, ids)| {
                words.replace(name, &ids[10 + round].to_string())
            });
            words.replace("{call}", &known.call.to_string())
        };
        times.point(&format!("$ {words}"), async |round| run(url, &filled(round)).await).await?;
    }
    for words in BULK {
        times.bulk(&format!("$ {words}"), run(url, words)).await?;
    }
    Ok(())
}
