//! Throughput, backlog and waits, as inline SVG.

use std::time::Duration;

use blackops_core::operator::Series;
use blackops_core::rules::tally::{Period, Tally};
use blackops_core::word::Word;
use chrono::{DateTime, Utc};
use maud::{Markup, html};

use super::text::{duration, number, short_number};
use super::{card, staleness, tabs};
use crate::console::slow::Counted;
use crate::console::visit::Visit;

const HEIGHT: f64 = 128.0;

#[derive(Clone, Copy, PartialEq)]
enum Shape {
    /// Stacked.
    Bars,
    Area,
    Lines,
}

#[derive(Clone, Copy)]
enum Unit {
    Count,
    Millis,
}

impl Unit {
    fn exact(self, value: u64) -> String {
        match self {
            Self::Count => number(value),
            Self::Millis => duration(Duration::from_millis(value)),
        }
    }

    fn short(self, value: u64) -> String {
        match self {
            Self::Millis if value > 0 => self.exact(value),
            _ => short_number(value),
        }
    }

    /// The top of an axis that reaches `most`, and whose half is a round figure too.
    fn top(self, most: u64) -> u64 {
        const SECONDS: [u64; 14] =
            [10, 20, 60, 120, 240, 600, 1200, 3600, 7200, 14_400, 43_200, 86_400, 172_800, 345_600];
        let decimal = |least: u64| {
            let round = (0..18).flat_map(|power| [2, 4, 6, 8, 10].map(|it| it * 10u64.pow(power)));
            round.into_iter().find(|top| *top >= least).unwrap_or(least)
        };
        match self {
            Self::Millis if most > 10_000 => {
                let round = SECONDS.map(|it| it * 1000).into_iter().find(|top| *top >= most);
                round.unwrap_or_else(|| decimal(most.div_ceil(86_400_000)) * 86_400_000)
            }
            _ => decimal(most),
        }
    }
}

struct Chart<const N: usize> {
    title: &'static str,
    shape: Shape,
    unit: Unit,
    /// The name and tone of each figure.
    keys: [(&'static str, &'static str); N],
    /// `None` where there was nothing to measure.
    steps: Series<Option<[u64; N]>>,
    note: Markup,
    if_empty: &'static str,
}

pub(crate) fn period_name(period: Period) -> &'static str {
    match period {
        Period::Hour => "1 hour",
        Period::Day => "24 hours",
        Period::Week => "7 days",
    }
}

pub(crate) fn periods(visit: &Visit) -> Markup {
    let tab = |period: &Period| {
        let link = visit.location.with(&[("period", Some(period.word()))]);
        (period_name(*period).into(), link, *period == visit.period())
    };
    tabs("Period", Period::ALL.iter().map(tab))
}

pub(crate) fn charts(
    period: Period,
    activity: &Series<Tally>,
    backlog: &Option<Counted<Series<u64>>>,
) -> Markup {
    let step = duration(period.step().to_std().unwrap_or_default());
    let ends = |it: &Tally| Some([it.completed, it.retried, it.failed]);
    let throughput = Chart {
        title: "Throughput",
        shape: Shape::Bars,
        unit: Unit::Count,
        keys: [("completed", "good"), ("retried", "warn"), ("failed", "bad")],
        steps: activity.iter().map(|(at, it)| (*at, ends(it))).collect(),
        note: html! { "attempts per " (step) },
        if_empty: "No attempt ended",
    };
    let due = Chart {
        title: "Backlog",
        shape: Shape::Area,
        unit: Unit::Count,
        keys: [("due and not started", "busy")],
        steps: match backlog {
            Some(backlog) => backlog.value.iter().map(|(at, it)| (*at, Some([*it]))).collect(),
            None => activity.iter().map(|(at, _)| (*at, None)).collect(),
        },
        note: staleness(backlog),
        if_empty: if backlog.is_some() { "No backlog" } else { "Counting…" },
    };
    let waits =
        |it: &Tally| Some([it.longest_wait, it.mean_wait()?].map(|it| it.as_millis() as u64));
    let waits = Chart {
        title: "Wait time",
        shape: Shape::Lines,
        unit: Unit::Millis,
        keys: [("longest", "idle"), ("mean", "asleep")],
        steps: activity.iter().map(|(at, it)| (*at, waits(it))).collect(),
        note: html! { "from due to start" },
        if_empty: "Nothing waited",
    };
    html! { div.charts { (throughput.show(period)) (due.show(period)) (waits.show(period)) } }
}

impl<const N: usize> Chart<N> {
    fn show(&self, period: Period) -> Markup {
        let height = |figures: [u64; N]| match self.shape {
            Shape::Bars => figures.iter().sum(),
            _ => figures.into_iter().max().unwrap_or(0),
        };
        let most = self.steps.iter().filter_map(|it| it.1.map(height)).max().unwrap_or(0);
        let (top, count) = (self.unit.top(most), self.steps.len());
        let (every, format) = match period {
            Period::Hour => (15 * 60, "%H:%M"),
            Period::Day => (6 * 3600, "%H:%M"),
            Period::Week => (24 * 3600, "%a"),
        };
        let ticks = self.steps.iter().enumerate().filter(|(_, it)| it.0.timestamp() % every == 0);
        let label = format!("{}, at most {}", self.title, self.unit.exact(most));
        let plot = html! {
            svg.plot height=(HEIGHT + 20.0) role="img" aria-label=(label) {
                @for (value, y) in [(top, 0.0), (top / 2, HEIGHT / 2.0), (0, HEIGHT)] {
                    line.rule x1="0" x2="100%" y1=(y + 0.5) y2=(y + 0.5) {}
                    @if most > 0 || value == 0 {
                        text x="-8" y=(y + 4.0) text-anchor="end" { (self.unit.short(value)) }
                    }
                }
                @for (index, (at, _)) in ticks {
                    text x=(format!("{:.2}%", (index as f64 + 0.5) * 100.0 / count as f64)) y=(HEIGHT + 17.0) text-anchor="middle" {
                        (at.format(format).to_string())
                    }
                }
                @if most == 0 {
                    text.nothing x="50%" y=(HEIGHT / 2.0 - 10.0) text-anchor="middle" { (self.if_empty) }
                } @else {
                    svg height=(HEIGHT) viewBox={ "0 0 " (count) " " (HEIGHT) } preserveAspectRatio="none" {
                        @for (key, (_, tone)) in self.keys.iter().enumerate() {
                            g.(tone) { (self.marks(key, top)) }
                        }
                        @for (index, (at, figures)) in self.steps.iter().enumerate() {
                            rect.probe x=(index) width="1" height=(HEIGHT) { title { (self.tip(*at, *figures)) } }
                        }
                    }
                }
            }
            ul.legend { @for (name, tone) in self.keys { li.(tone) { (name) } } }
        };
        card(self.title, self.note.clone(), plot)
    }

    fn marks(&self, key: usize, top: u64) -> Markup {
        let y = |value: u64| HEIGHT - value as f64 / top as f64 * HEIGHT;
        let mut path = String::new();
        let mut is_joined = false;
        for (index, (_, figures)) in self.steps.iter().enumerate() {
            match (figures, self.shape) {
                (Some(figures), Shape::Bars) if figures[key] > 0 => {
                    let below: u64 = figures[..key].iter().sum();
                    // One failure among thousands must still show.
                    let length = (y(below) - y(below + figures[key])).max(1.5);
                    path += &format!("M{index}.14 {:.1}h.72v-{length:.1}h-.72z", y(below));
                }
                (Some(figures), Shape::Area | Shape::Lines) => {
                    let pen = if is_joined { 'L' } else { 'M' };
                    path += &format!("{pen}{index}.5 {:.1}h0", y(figures[key]));
                }
                _ => {}
            }
            is_joined = figures.is_some();
        }
        html! {
            @if self.shape == Shape::Area { path.area d={ (path) "V" (HEIGHT) "H.5z" } {} }
            path.(if self.shape == Shape::Bars { "bars" } else { "line" }) d=(path) {}
        }
    }

    fn tip(&self, at: DateTime<Utc>, figures: Option<[u64; N]>) -> String {
        let lines = figures.into_iter().flatten().zip(self.keys);
        lines.fold(at.format("%a %H:%M").to_string(), |tip, (value, (name, _))| {
            format!("{tip}\n{name}: {}", self.unit.exact(value))
        })
    }
}
