//! `schedule next`, which needs neither an application nor a database.

use blackops_core::calendar::Calendar;
use blackops_core::time::parse_time;
use chrono::Utc;
use serde_json::json;

use crate::arguments::Next;
use crate::failure::Exit;
use crate::output::{Output, seconds, table};

pub(crate) fn next(output: Output, next: &Next) -> Exit {
    let calendar = Calendar::new(&next.cron, &next.timezone)?;
    let after = next.after.as_deref().map_or_else(|| Ok(Utc::now()), parse_time)?;
    let slots: Vec<_> = calendar.after(after).take(next.count as usize).collect();
    output.ok(json!({ "slots": slots.iter().copied().map(seconds).collect::<Vec<_>>() }), || {
        let local = |slot| calendar.local(slot).format("%a %Y-%m-%d %H:%M %:z").to_string();
        table(["SLOT", &next.timezone], slots.iter().map(|slot| [seconds(*slot), local(*slot)]))
    })
}
