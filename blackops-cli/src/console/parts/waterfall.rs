//! Stretches of time, drawn on one scale down a table.

use chrono::{DateTime, Utc};
use maud::{Markup, html};

use super::text::between;

/// In percent of the scale: an instant still has to be seen.
const LEAST_WIDTH: f64 = 0.5;

#[derive(Clone, Copy)]
pub(crate) struct Scale {
    pub from: DateTime<Utc>,
    pub to: DateTime<Utc>,
}

impl Scale {
    fn percent(self, time: DateTime<Utc>) -> f64 {
        let length = (self.to - self.from).as_seconds_f64().max(1e-6);
        ((time - self.from).as_seconds_f64() / length * 100.0).clamp(0.0, 100.0)
    }

    pub(crate) fn heading(self) -> Markup {
        html! { th.track scope="col" { div { span { "0" } span { (between(self.from, self.to)) } } } }
    }

    /// The stretch in which something ran.
    pub(crate) fn bar(self, from: DateTime<Utc>, to: DateTime<Utc>, tone: &str) -> Markup {
        let start = self.percent(from).min(100.0 - LEAST_WIDTH);
        let width = (self.percent(to) - start).max(LEAST_WIDTH);
        html! { rect.(tone) x=(format!("{start:.2}%")) y="2" width=(format!("{width:.2}%")) height="10" rx="2" {} }
    }

    /// The stretch in which something waited.
    pub(crate) fn thread(self, from: DateTime<Utc>, to: DateTime<Utc>) -> Markup {
        let [from, to] = [from, to].map(|time| format!("{:.2}%", self.percent(time)));
        html! { line x1=(from) x2=(to) y1="7" y2="7" {} }
    }
}

pub(crate) fn track(marks: Markup) -> Markup {
    html! { td.track { svg height="14" aria-hidden="true" { (marks) } } }
}
