//! The metrics. Their labels hold only the names of types, queues and schedules, and our own words.

use std::borrow::Cow;
use std::collections::{HashMap, HashSet};
use std::sync::atomic::AtomicU64;

use chrono::{DateTime, Utc};
use prometheus_client::encoding::text::{encode_eof, encode_registry};
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::Histogram;
use prometheus_client::registry::{Metric, Registry};

use super::backlog::Count;
use super::{Health, Probe};
use crate::app;
use crate::progress::Progress;
use crate::rules::lifecycle::{Cause, State, Strategy};
use crate::scheduler::{SkipReason, Tick};
use crate::word::Word;

type Labels<const N: usize> = [(&'static str, Cow<'static, str>); N];
type Gauges<const N: usize> = Family<Labels<N>, Gauge<f64, AtomicU64>>;

/// In seconds, from a millisecond to an attempt's default time-out.
const BUCKETS: [f64; 14] =
    [0.001, 0.005, 0.025, 0.1, 0.25, 0.5, 1.0, 2.5, 5.0, 15.0, 60.0, 300.0, 900.0, 3600.0];

pub(super) struct Meters {
    registry: Registry,
    /// To label an attempt without copying its type.
    types: HashMap<&'static str, &'static str>,
    /// The queues that the code names. Others may be made at run time, without limit.
    queues: HashSet<String>,
    attempts: Family<Labels<2>, Counter>,
    failures: Family<Labels<2>, Counter>,
    durations: Family<Labels<1>, Histogram>,
    admitted: Counter,
    unadmitted: Counter,
    lateness: Histogram,
    skips: Family<Labels<2>, Counter>,
}

fn add<M: Metric + Clone>(registry: &mut Registry, name: &str, help: &str, metric: M) -> M {
    registry.register(name, help, metric.clone());
    metric
}

fn histograms<const N: usize>() -> Family<Labels<N>, Histogram> {
    Family::new_with_constructor(|| Histogram::new(BUCKETS))
}

fn epoch_seconds(time: DateTime<Utc>) -> f64 {
    (time - DateTime::UNIX_EPOCH).as_seconds_f64()
}

impl Meters {
    pub(super) fn new(application: &app::registry::Registry) -> Self {
        let mut registry = Registry::with_prefix("blackops");
        let to = &mut registry;
        let meters = Self {
            attempts: add(
                to,
                "attempts",
                "Attempts, by the state that they left their operation in",
                Family::default(),
            ),
            failures: add(
                to,
                "attempt_failures",
                "Attempts that gave no outcome, by category",
                Family::default(),
            ),
            durations: add(to, "attempt_duration_seconds", "How long attempts ran", histograms()),
            admitted: add(
                to,
                "schedule_admitted",
                "Slots that were accepted or started",
                Counter::default(),
            ),
            unadmitted: add(
                to,
                "schedule_failures",
                "Slots that were refused or given up on, and schedules that could not be evaluated",
                Counter::default(),
            ),
            lateness: add(
                to,
                "schedule_lateness_seconds",
                "For each tick with a slot, the longest that one waited to be accepted or started",
                Histogram::new(BUCKETS),
            ),
            skips: add(to, "schedule_skips", "Slots that did not run", Family::default()),
            types: application
                .operations()
                .map(|it| (it.definition.name, it.definition.name))
                .collect(),
            queues: application
                .operations()
                .filter(|it| it.definition.strategy == Strategy::Deferred)
                .map(|it| it.definition.options.queue.to_string())
                .collect(),
            registry,
        };
        // `increase` misses the first event of a series that did not exist before it.
        for name in meters.types.keys() {
            for state in [State::Completed, State::Failed, State::DeadLettered] {
                let labels = [("type", Cow::from(*name)), ("state", state.word().into())];
                drop(meters.attempts.get_or_create(&labels));
            }
        }
        let declared = application.schedules().into_iter().map(|(it, _)| it.name.to_owned());
        for name in declared.chain(application.schedulable().iter().map(|it| format!("{it}:*"))) {
            SkipReason::ALL.iter().for_each(|reason| meters.skipped(&name, *reason, 0));
        }
        meters
    }

    fn skipped(&self, schedule: &str, reason: SkipReason, count: u64) {
        let labels = [("schedule", schedule.to_owned().into()), ("reason", reason.word().into())];
        self.skips.get_or_create(&labels).inc_by(count);
    }

    fn attempt(&self, progress: &Progress<'_>) {
        let name = self.types.get(progress.operation_type).map(|name| Cow::from(*name));
        let name = ("type", name.unwrap_or_else(|| progress.operation_type.to_owned().into()));
        self.attempts.get_or_create(&[name.clone(), ("state", progress.state.word().into())]).inc();
        // As in the journal, a snooze or a release is no failure unless it ended the operation.
        let is_failure = |category: &&str| {
            progress.state.has_ended()
                || Cause::from_word(category).is_none_or(Cause::spends_attempt)
        };
        if let Some(category) = progress.category.filter(is_failure) {
            let labels = [name.clone(), ("category", category.to_owned().into())];
            self.failures.get_or_create(&labels).inc();
        }
        if let Some((from, to)) = progress.ran {
            self.durations.get_or_create(&[name]).observe((to - from).as_seconds_f64());
        }
    }

    pub(super) fn encode(&self, count: &Count, health: &Health) -> String {
        let mut present = Registry::with_prefix("blackops");
        describe_queues(&mut present, count, &self.queues);
        describe_health(&mut present, health);
        let mut text = String::new();
        // Writing to a string cannot fail.
        let _ = encode_registry(&mut text, &self.registry);
        let _ = encode_registry(&mut text, &present);
        let _ = encode_eof(&mut text);
        text
    }
}

impl Probe {
    pub(super) fn tick(&self, tick: &Tick) {
        let Some(meters) = self.meters.get() else { return };
        meters.admitted.inc_by(tick.admitted);
        meters.unadmitted.inc_by(tick.failed);
        tick.lateness.iter().for_each(|late| meters.lateness.observe(late.as_secs_f64()));
        tick.skips.iter().for_each(|it| meters.skipped(&it.schedule, it.reason, it.count));
    }

    pub(crate) fn progress(&self, progress: &Progress<'_>) {
        if let Some(meters) = self.meters.get().filter(|_| progress.state != State::Accepted) {
            meters.attempt(progress);
        }
    }
}

fn set(to: &mut Registry, name: &str, help: &str, value: f64) {
    add(to, name, help, Gauge::<f64, AtomicU64>::default()).set(value);
}

fn describe_queues(to: &mut Registry, count: &Count, declared: &HashSet<String>) {
    let help = "Whether the database answered this scrape, and the last count of the queues";
    set(to, "database_up", help, f64::from(!count.failed));
    let Some((queues, time)) = count.queues.as_deref() else { return };
    let help = "When the queues were counted";
    set(to, "queues_counted_timestamp_seconds", help, epoch_seconds(*time));

    let help = "Unfinished deferred operations";
    let sizes = add(to, "queue_operations", help, Gauges::<2>::default());
    let help = "How long the oldest operation that is due has been due";
    let waits = add(to, "queue_oldest_wait_seconds", help, Gauges::<1>::default());
    let pauses = add(to, "queue_paused", "Whether the queue is paused", Gauges::<1>::default());
    for queue in queues {
        let is_idle = queue.due + queue.later + queue.running == 0 && !queue.paused;
        if is_idle && !declared.contains(&queue.name) {
            continue;
        }
        let name = [("queue", Cow::from(queue.name.clone()))];
        for (state, size) in
            [("due", queue.due), ("later", queue.later), ("running", queue.running)]
        {
            sizes.get_or_create(&[name[0].clone(), ("state", state.into())]).set(size as f64);
        }
        let wait = queue.oldest_due_at.map_or(0.0, |due| (*time - due).as_seconds_f64());
        waits.get_or_create(&name).set(wait.max(0.0));
        pauses.get_or_create(&name).set(f64::from(queue.paused));
    }
}

fn describe_health(to: &mut Registry, health: &Health) {
    set(to, "healthy", "Whether /health would answer 200", f64::from(health.healthy));
    let help = "The last good tick, of the loop of its kind that has gone longest without one";
    let ticks = add(to, "last_good_tick_timestamp_seconds", help, Gauges::<1>::default());
    let mut loops: Vec<_> = health.loops.iter().collect();
    loops.sort_by_key(|it| std::cmp::Reverse(it.last_good_tick_at));
    for it in loops {
        let time = it.last_good_tick_at.map_or(0.0, epoch_seconds);
        ticks.get_or_create(&[("loop", it.kind.into())]).set(time);
    }
}
