//! IANA zone names. Offsets come from elsewhere, because this crate's rules are out of date.

use chrono_tz::TZ_VARIANTS;

use crate::mistake::{Mistake, nearest, quoted};

/// Accepts exactly the names of the IANA database.
pub fn check_timezone(name: &str) -> Result<(), Mistake> {
    if names().any(|known| known == name) {
        return Ok(());
    }
    let help = match suggestion(name) {
        Some(known) => format!("did you mean `{known}`?"),
        None => "write an IANA name, such as `UTC`, `Europe/Berlin` or `Asia/Tokyo`".into(),
    };
    Err(Mistake::new(format!("unknown timezone {}", quoted(name)), help))
}

fn names() -> impl Iterator<Item = &'static str> {
    TZ_VARIANTS.iter().map(|zone| zone.name())
}

fn city(name: &str) -> &str {
    name.rsplit('/').next().unwrap_or(name)
}

fn suggestion(name: &str) -> Option<&'static str> {
    let name = name.trim().replace(' ', "_");
    if let Some(known) = names().find(|known| known.eq_ignore_ascii_case(&name)) {
        return Some(known);
    }
    // Spelling is a poor guide to these: `PST` is one letter from `EST`, and the sign of
    // `Etc/GMT+9` is the opposite of the one in `GMT+9`.
    match name.to_ascii_uppercase().as_str() {
        "PST" | "PDT" | "PT" => return Some("America/Los_Angeles"),
        "EDT" | "ET" => return Some("America/New_York"),
        "CEST" => return Some("Europe/Berlin"),
        "JST" => return Some("Asia/Tokyo"),
        "Z" => return Some("UTC"),
        "LOCAL" | "LOCALTIME" | "SYSTEM" => return None,
        other if other.len() <= 4 || other.contains(|c: char| c.is_ascii_digit()) => return None,
        _ => {}
    }
    let in_city = |wanted: &str| names().find(|known| city(known).eq_ignore_ascii_case(wanted));
    in_city(city(&name))
        .or_else(|| nearest(city(&name), names().map(city)).and_then(in_city))
        .or_else(|| nearest(&name, names()))
}
