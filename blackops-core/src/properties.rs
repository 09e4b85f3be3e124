//! What holds for every parser on any input. The seeded test below and `fuzz/` both check these.
//!
//! Each property panics if it is broken, and says whether the input was accepted.

use chrono::DateTime;
use serde_json::Value;

use crate::calendar::{Calendar, Cron, check_timezone};
use crate::clock::timestamp;
use crate::context::Origin;
use crate::duration::{MAX_DURATION, parse_duration, parse_rate};
use crate::id::OperationId;
use crate::name::Name;
use crate::service::address;
use crate::store::Database;
use crate::store::leases::Member;
use crate::time::{parse_moment, parse_schedule_time, parse_time};
use crate::trace::TraceContext;
use crate::{codec, mistake};

pub struct Parser {
    pub name: &'static str,
    pub holds: fn(&str) -> bool,
    /// Inputs to start from, separated by `|`.
    pub seeds: &'static str,
}

const fn parser(name: &'static str, holds: fn(&str) -> bool, seeds: &'static str) -> Parser {
    Parser { name, holds, seeds }
}

pub const PARSERS: &[Parser] = &[
    parser(
        "cron",
        cron,
        "*/5 9-17 1,15 * 1-5|0 0 29 2 *|0 0 9 ? JAN-MAR fri#2 2027|@daily|5/2 22-2/3 L * sun",
    ),
    parser("zone", zone, "UTC|Asia/Tokyo|america/new york|Etc/GMT+9|PST"),
    parser("duration", duration, "30s|1h 30m|1.5d|100years|5M|18446744073709551615ns"),
    parser("rate", rate, "10/s|100 / 5m|4294967295/1ms"),
    parser("name", name, "reports.daily|mail_bulk-2|Report Daily"),
    parser("service", service, "billing/billing/invoices/create|a/b-c/d.e/f_1"),
    parser("id", id, "01900000-0000-7000-8000-000000000000|{01900000-0000-7000-8000-00000000000A}"),
    parser(
        "time",
        time,
        "2027-01-02T09:00:00.5+09:00|2027-1-2 9:00 UTC|9998-12-31T23:59:60-23:59|20270102T0900Z|\
         Sat, 02 Jan 2027 09:00:00 +0100|2027-01-02T09:00+09:00[Asia/Tokyo]|2h ago",
    ),
    parser(
        "address",
        address,
        "postgres://u:p@h:5432/d?sslmode=require|postgresql://[::1]/d?host=/run&options[a]=b|sqlite:a b.db?mode=rwc",
    ),
    parser("password", password, "p@ss|12/a?b=c|a#b%2F:[]|12?x=y&z"),
    parser("trace", trace, "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01 a=b"),
    parser("json", json, r#"{"b":[1,2.5e3,{"a":"\"[\u0000"}],"a":null}|[[[[true]]]]|'{a:1}'"#),
    parser("origin", origin, r#"{"causation_id":"01900000-0000-7000-8000-000000000000"}|{}"#),
    parser("members", members, "0123456789abcdefghijklmn\u{1}|0123456789abcdefghijklmn\0."),
];

/// An error is short, and cannot move a terminal's cursor, whatever it quotes.
fn explained<T>(result: Result<T, impl ToString>) -> Option<T> {
    let check = |text: String| {
        assert!(text.len() < 4000, "{text:?}");
        assert!(!text.contains(|c: char| c.is_control() && c != '\n'), "{text:?}");
        assert!(text.lines().skip(1).all(|line| line.starts_with("help: ")), "{text:?}");
    };
    result.map_err(|error| check(error.to_string())).ok()
}

fn cron(text: &str) -> bool {
    let Some(calendar) = explained(Calendar::new(text, "UTC")) else { return false };
    assert!(text.parse::<Cron>().is_ok_and(|cron| !cron.describe().is_empty()));
    let slots: Vec<_> = calendar.after(DateTime::UNIX_EPOCH).take(2).collect();
    assert!(
        matches!(slots[..], [a, b] if DateTime::UNIX_EPOCH < a && a < b && a.timestamp() % 60 == 0)
    );
    true
}

fn zone(text: &str) -> bool {
    let known = explained(check_timezone(text)).is_some();
    assert_eq!(Calendar::new("0 12 * * *", text).is_ok(), known);
    known
}

fn duration(text: &str) -> bool {
    let Some(duration) = explained(parse_duration(text)) else { return false };
    assert!(duration <= MAX_DURATION);
    assert_eq!(parse_duration(&humantime::format_duration(duration).to_string()), Ok(duration));
    true
}

fn rate(text: &str) -> bool {
    let Some((count, period)) = explained(parse_rate(text)) else { return false };
    assert!(count > 0 && period.as_millis() > 0 && period <= MAX_DURATION);
    true
}

fn name(text: &str) -> bool {
    assert!(mistake::quoted(text).len() < 1000);
    let kinds = [Name::Schedule, Name::OperationType, Name::Queue, Name::Namespace, Name::Signal];
    let accepted = kinds.iter().filter_map(|kind| explained(kind.check(text))).count() > 0;
    // So a name needs no quoting in a shell, a URL or a metric's label.
    let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"._-".contains(&byte);
    assert!(!accepted || (1..=128).contains(&text.len()) && text.bytes().all(is_plain));
    accepted
}

fn service(text: &str) -> bool {
    let accepted = explained(address::check(text)).is_some();
    assert!(!accepted || address::levels(text).iter().all(|level| address::is_within(text, level)));
    accepted
}

fn id(text: &str) -> bool {
    let Some(id) = explained(text.parse::<OperationId>()) else { return false };
    assert_eq!(id.to_string().parse().ok(), Some(id));
    true
}

fn time(text: &str) -> bool {
    let in_schedule = explained(parse_schedule_time(text));
    let moment = explained(parse_moment(text, DateTime::UNIX_EPOCH));
    let Some(time) = explained(parse_time(text)) else { return false };
    assert_eq!((moment, in_schedule), (Some(time), Some(time.into())));
    // The stored form has one length, so that it sorts, and reads back as it was.
    let stored = timestamp(time);
    assert_eq!((stored.len(), parse_time(&stored).map(timestamp)), (27, Ok(stored.clone())));
    true
}

fn address(text: &str) -> bool {
    let Some(database) = explained(Database::from_url(text)) else { return false };
    let _ = (crate::store::is_local(&database), database.to_string());
    true
}

/// However a password is written, the address is refused or names the server that was meant.
fn password(text: &str) -> bool {
    let url = format!("postgres://app:{text}@db.invalid:5/shop");
    let Some(database) = explained(Database::from_url(&url)) else { return false };
    // With these, what is meant as a password can be a whole address of its own.
    let is_an_option = text.contains('?') && text.contains('=');
    let named = database.to_string().starts_with("PostgreSQL db.invalid:5/shop,");
    assert!(
        named || is_an_option && crate::store::TEXT_OPTIONS.iter().any(|it| text.contains(it)),
        "{database}"
    );
    true
}

fn trace(text: &str) -> bool {
    let (parent, state) = text.split_once(' ').map_or((text, None), |(a, b)| (a, Some(b)));
    let Some(trace) = TraceContext::new(parent, state) else { return false };
    assert_eq!(trace.traceparent().len(), 55);
    assert_eq!(TraceContext::new(trace.traceparent(), trace.tracestate()).as_ref(), Some(&trace));
    true
}

fn json(text: &str) -> bool {
    fn depth(value: &Value) -> usize {
        match value {
            Value::Array(items) => 1 + items.iter().map(depth).max().unwrap_or(0),
            Value::Object(map) => 1 + map.values().map(depth).max().unwrap_or(0),
            _ => 0,
        }
    }
    let read = |json: &str| serde_json::from_str::<Value>(json);
    let Some(value) = explained(codec::read_typed(text, "it", read)) else { return false };
    let encoded = codec::encode("value", &value).expect("what was read can be stored");
    assert_eq!((&encoded, codec::depth(&encoded)), (&value.to_string(), depth(&value)));
    let canonical = codec::canonical(&encoded);
    assert_eq!((read(&canonical).ok(), codec::canonical(&canonical)), (Some(value), canonical));
    true
}

fn origin(text: &str) -> bool {
    let Some(origin) = explained(Origin::decode(Some(text))) else { return false };
    let stored = origin.encode();
    assert_eq!(Origin::decode(stored.as_deref()).ok().map(|it| it.encode()), Some(stored));
    true
}

fn members(text: &str) -> bool {
    // Each character stands for a byte, so that every byte can come up.
    let bytes: Vec<_> = text.chars().map(|c| c as u8).collect();
    let members = Member::unpack_all(&bytes);
    assert_eq!(members.len(), bytes.len() / 25);
    assert_eq!(Member::unpack_all(&Member::pack_all(&members)), members);
    !members.is_empty()
}

#[cfg(test)]
mod tests {
    use super::*;

    const PIECES: &str = "0|1|9|60|4294967296|99999999999999999999| |\t|\n|\0|\u{1b}|-|+|.|,|:|/|?|#|@|%|\
                          %00|&|=|*|\\|\"|[|]|{|}|a|M|Z|é|İ|０|−|🦀|\u{feff}";

    fn mutated(seeds: &[&str], random: &mut fastrand::Rng) -> String {
        let chars = |text: &str| text.chars().collect::<Vec<_>>();
        let pieces: Vec<_> = PIECES.split('|').collect();
        let mut text = chars(seeds[random.usize(..seeds.len())]);
        for _ in 0..random.usize(1..=3) {
            let at = random.usize(..=text.len());
            let end = (at + random.usize(..3)).min(text.len());
            let other = chars(seeds[random.usize(..seeds.len())]);
            let new = match random.u8(..8) {
                0 => Vec::new(),
                1 => other[random.usize(..other.len())..].to_vec(),
                2 => text[at..end].repeat(random.usize(..200)),
                _ => chars(pieces[random.usize(..pieces.len())]),
            };
            text.splice(at..end, new);
        }
        text.into_iter().collect()
    }

    #[test]
    fn every_parser_keeps_its_properties() {
        for Parser { name, holds, seeds } in PARSERS {
            let seeds: Vec<_> = seeds.split('|').collect();
            let mut random = fastrand::Rng::with_seed(7);
            let rounds = if *name == "zone" { 500 } else { 10_000 };
            let accepted = (0..rounds).filter(|_| {
                let text = mutated(&seeds, &mut random);
                std::panic::catch_unwind(|| holds(&text))
                    .unwrap_or_else(|_| panic!("{name}: {text:?}"))
            });
            let accepted = accepted.count();
            assert!(0 < accepted && accepted < rounds, "{name} accepted {accepted}");
        }
    }
}
