//! What people really type works, or is explained.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::time::Duration;

use blackops::Database;
use blackops_core::duration::parse_duration;
use blackops_core::time::{parse_moment, parse_schedule_time, parse_time};
use serde_json::json;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpListener;

use crate::process::harness::{FIXTURE, Site, TOOL};
use crate::support::{Store, minutes, time};

#[test]
fn a_time_may_have_any_offset_in_any_usual_form() {
    let meant = time("2027-01-02T09:00:00Z");
    for text in [
        "2027-01-02T14:45:00+05:45",
        "2027-01-02t09:00:00z",
        " 2027-01-02 18:00:00 +0900\r",
        "2027-01-02 18:00 +09:00",
        "2027-01-02 09:00 UTC",
        "2027-01-02 09:00:00 GMT",
        "2027-01-02 18:00:00.000000+09",
        "2027-01-02T10:00:00,000000000+01:00",
        "2027-01-02T01:00:00.0000000-08:00",
        "2027-01-02T04:00:00−05:00",
        "2027-1-2 9:00Z",
        "20270102T090000Z",
        "2027-01-02T18:00:00+09:00[Asia/Tokyo]",
        "Sat, 02 Jan 2027 10:00:00 +0100",
    ] {
        assert_eq!(parse_time(text), Ok(meant), "{text}");
    }
    for text in [
        "2027-01-02",
        "2027-01-02 09:00",
        "02-01-27 09:00Z",
        "01/02/2027 09:00Z",
        "2027-01-02 09:00 GMT+9",
    ] {
        assert!(parse_time(text).unwrap_err().to_string().contains("an offset"), "{text}");
    }
    assert!(parse_schedule_time("2027-01-02").is_ok() && parse_schedule_time("02-01-27").is_err());
    for text in ["2h", "2H", "2 hours ago", "-2h", "1h 60m"] {
        assert_eq!(parse_moment(text, meant), Ok(meant - minutes(120)), "{text}");
    }
    assert!(parse_moment("30", meant).unwrap_err().to_string().contains("a duration ago"));
}

#[test]
fn a_capital_m_is_not_taken_for_months() {
    assert!(parse_duration("5M").unwrap_err().to_string().contains("minutes or months"));
    assert_eq!(parse_duration("250MS"), Ok(Duration::from_millis(250)));
    assert_eq!(parse_duration("5 Minutes"), Ok(minutes(5)));
}

#[tokio::test]
async fn a_value_that_a_shell_or_an_editor_has_changed_is_explained() {
    let site = Site::migrated(Store::Sqlite).await;
    site.write("value.json", "[]");
    site.write("wide.json", "[\0]\0");
    site.write("empty.json", "");
    let run = |value| site.fixture("operation run job.inline --json --value").arg(value).run();
    for (value, cause) in [
        (r#"'[{"return":"a"}]'"#, "single quotes"),
        ("[{return:a}]", "need double quotes"),
        ("[{“return”:“a”}]", "curly quotes"),
        ("```json\n[]\n```", "code fence"),
        ("// sample\n[]", "no comments"),
        ("value.json", "`@FILE`"),
        ("@wide.json", "UTF-16"),
        ("@empty.json", "empty"),
        ("-", "empty"),
        ("@~/value.json", "$HOME"),
        ("@[]", "`@` is for a file"),
        (r#"[{"return":"a","fail":"b"}]"#, "does not fit"),
    ] {
        run(value).await.misconfigured(cause);
    }
    run("\u{feff}[]").await.exits(0);
}

/// Plays a server for just long enough to be sent a password.
async fn password_sent_to(server: &TcpListener) -> String {
    let (mut client, _) = server.accept().await.unwrap();
    let mut startup = vec![0; client.read_u32().await.unwrap() as usize - 4];
    client.read_exact(&mut startup).await.unwrap();
    client.write_all(b"R\0\0\0\x08\0\0\0\x03").await.unwrap();
    assert_eq!(client.read_u8().await.unwrap(), b'p');
    let mut password = vec![0; client.read_u32().await.unwrap() as usize - 5];
    client.read_exact(&mut password).await.unwrap();
    String::from_utf8(password).unwrap()
}

#[tokio::test]
async fn a_password_arrives_whole_or_is_refused_with_its_escape() {
    let server = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let host = server.local_addr().unwrap();
    let address = |scheme, password| {
        Database::from_url(&format!("{scheme}://app:{password}@{host}/shop?sslmode=disable"))
    };
    for (scheme, typed, meant) in [
        ("postgres", "p@ss:w0rd", "p@ss:w0rd"),
        ("postgresql", "a b[]{}&=+$!*'\"\\^|é", "a b[]{}&=+$!*'\"\\^|é"),
        ("PostgreSQL", "100%sure", "100%sure"),
        ("postgres", "a%2Fb%3Fc%23d%25e", "a/b?c#d%e"),
    ] {
        let database = address(scheme, typed).unwrap();
        assert_eq!(tokio::join!(password_sent_to(&server), database.status()).0, meant);
    }
    for typed in
        ["a/b", "a?b", "a#b", "12/b", "12?a=b", "12/a?b=c", "p@ss?a=b", "#a=b", "12#?user=a"]
    {
        let error = address("postgres", typed).unwrap_err().to_string();
        assert!(error.contains("`%2F`"), "{typed}: {error}");
    }
    let as_options = format!("postgres://{host}/shop?user=me@corp&password=p@ss&sslmode=disable");
    let database = Database::from_url(&as_options).unwrap();
    assert_eq!(tokio::join!(password_sent_to(&server), database.status()).0, "p@ss");
}

#[tokio::test]
async fn an_address_that_would_be_misread_is_explained() {
    let site = Site::empty(Store::Sqlite);
    site.write("Cargo.toml", "[package]");
    let migrate = |url: &[u8]| {
        site.fixture("database migrate --json")
            .env("BLACKOPS_DATABASE_URL", OsStr::from_bytes(url))
            .run()
    };
    for (url, cause) in [
        (&b"\"sqlite:a.db\""[..], "in quotes"),
        (b"sqlite:~/a.db", "`~`"),
        (b"sqlite:file:a.db", "`file:`"),
        (b"sqlite:.", "a folder"),
        (b"sqlite:caf\xe9.db", "not UTF-8"),
    ] {
        migrate(url).await.misconfigured(cause);
    }
    assert_eq!(site.path("").read_dir().unwrap().count(), 1);
    migrate(b"sqlite://a.db?_journal_mode=WAL&timeout=5\r").await.exits(0);
    assert!(site.path("a.db").exists());
}

#[tokio::test]
async fn paths_may_have_spaces() {
    let site = Site::empty(Store::Sqlite);
    let project =
        site.write("my shop (é) 100%/Cargo.toml", "[package]").parent().unwrap().to_owned();
    let binary = project.join("the app");
    std::fs::hard_link(FIXTURE, &binary)
        .or_else(|_| std::fs::copy(FIXTURE, &binary).map(drop))
        .unwrap();
    site.binary(&binary, "build compile").within(&project).run().await.exits(0);
    let manifest = project.join(".blackops/manifest.json");
    let tool = |words| {
        site.binary(TOOL, words).arg("--manifest").arg(&manifest).without("BLACKOPS_DATABASE_URL")
    };
    tool("database migrate").run().await.exits(0).says("my shop (é) 100%/blackops.db");
    tool("operation run job.deferred").value(json!([])).run().await.exits(0);
    let url = format!("sqlite:{}/blackops.db", project.display());
    let worker = site.fixture("worker run --until-idle --json --database-url").arg(url);
    assert_eq!(worker.run().await.ok()["completed"], 1);
}

#[tokio::test]
async fn a_manifest_that_is_changed_anywhere_is_used_or_refused() {
    let site = Site::empty(Store::Sqlite);
    site.fixture("build compile --manifest m.json").run().await.exits(0);
    let whole = std::fs::read(site.path("m.json")).unwrap();
    let list = site.fixture("operation list").run().await.stdout;
    let mut random = fastrand::Rng::with_seed(7);
    for round in 0..60 {
        // Half of the changes go to the head, which is all that the tool itself reads.
        let (mut bytes, at) = (whole.clone(), random.usize(..[150, whole.len()][round % 2]));
        match random.u8(..4) {
            0 => bytes.truncate(at),
            1 => drop(bytes.remove(at)),
            _ => bytes[at] = random.u8(..),
        }
        site.write("m.json", bytes);
        let run = site.binary(TOOL, "operation list --manifest m.json").run().await;
        if run.stdout != list {
            run.exits(2).says("blackops build compile");
        }
    }
}
