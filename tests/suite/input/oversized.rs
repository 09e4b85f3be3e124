//! Input far past the limits, given to a process that has little memory and little time.

use crate::process::harness::{FIXTURE, Invocation, Site};
use crate::support::Store;

/// The kernel ends it at 256 MiB of data or 10 seconds of processor time, however busy the host is.
fn capped(site: &Site, words: &str) -> Invocation {
    let shell =
        site.binary("sh", "-c").arg(r#"ulimit -d 262144 && ulimit -t 10 && exec "$0" "$@""#);
    words.split_whitespace().fold(shell.arg(FIXTURE).arg("--json"), Invocation::arg)
}

#[tokio::test]
async fn a_value_is_refused_however_large_or_deep() {
    let site = Site::migrated(Store::Sqlite).await;
    let run =
        site.fixture("workflow start flow.gates --json --value []").run().await.operation_id();
    site.write("deep.json", "[".repeat(4 << 20) + &"]".repeat(4 << 20));
    site.write("open.json", "{\"a\":".repeat(1 << 20));
    for command in [
        "operation run job.inline",
        "workflow start flow.gates",
        &format!("workflow signal {run} flow.answer"),
    ] {
        for (value, cause) in [
            ("@/dev/zero", "8 MiB"),
            ("-", "8 MiB"),
            ("@deep.json", "100 levels"),
            ("@open.json", "100 levels"),
        ] {
            let endless = std::fs::File::open("/dev/zero").unwrap();
            let run = capped(&site, &format!("{command} --value {value}")).stdin(endless);
            run.run().await.misconfigured(cause);
        }
    }
    assert_eq!(site.sql("SELECT count(*) FROM blackops.operations").await, [["1"]]);
}

#[tokio::test]
async fn a_long_argument_gets_a_short_answer() {
    let site = Site::migrated(Store::Sqlite).await;
    // Linux passes on no argument of over 128 KiB.
    for text in ["a".repeat(120_000), "9".repeat(120_000), "1,".repeat(60_000)] {
        for words in [
            "",
            "operation run",
            "operation inspect",
            "operation search --type",
            "operation search --since",
            "operation search --state",
            "operation search --limit",
            "queue pause",
            "queue limit mail --rate",
            "schedule history",
            "schedule explain leap.inline --at",
            "schedule create --cron=*",
            "schedule create job.deferred:a --cron",
            "service inspect",
            "service remove",
            "schedule next --cron",
            "schedule run --lease",
            "worker run --queue",
            "worker run --metrics",
            "workflow start flow.gates --value [] --id",
            "database status --database-url",
        ] {
            let run = capped(&site, words).arg(&text).run().await.fails(2, "configuration_error");
            assert!(run.stderr.len() < 1000, "{words}: {} bytes", run.stderr.len());
        }
    }
}

#[tokio::test]
async fn a_large_count_or_manifest_is_refused() {
    let site = Site::migrated(Store::Sqlite).await;
    for (words, cause) in [
        ("operation search --limit 10001", "10000"),
        ("schedule history leap.inline --limit 100001", "100000"),
        ("worker run --concurrency 18446744073709551615", "100000"),
        ("service calls --limit 100000", "a page"),
        ("schedule backfill minutely.inline --from 1970-01-01 --to 9000-01-01", "100000 slots"),
        ("worker run --lease 101years", "100 years"),
        ("operation list --manifest /dev/zero", "damaged"),
    ] {
        capped(&site, words).run().await.misconfigured(cause);
    }
    let next =
        |count| capped(&site, "schedule next --count").arg(count).arg("--cron=* * * * *").run();
    next("100001").await.misconfigured("100000");
    assert_eq!(next("100000").await.ok()["slots"].as_array().unwrap().len(), 100_000);
}
