//! Tells this process's workers and waiters what has just been committed.
//!
//! These are only hints, which make things sooner. Polling alone is correct.

use std::collections::BTreeMap;
use std::sync::{Arc, LazyLock, Weak};

use chrono::{DateTime, Utc};
use tokio::sync::Notify;
use uuid::Uuid;

use super::{Database, Store};
use crate::rules::lifecycle::NEVER;
use crate::sync::Lock;
use crate::worker::handoff::Vacancy;

#[derive(Clone, Debug, Default)]
pub(crate) struct News {
    /// The earliest due time that was put on each track.
    pub tracks: BTreeMap<i64, DateTime<Utc>>,
    /// Anything may have changed.
    pub survey: bool,
    /// An operation has ended.
    pub endings: bool,
    /// Other processes have been told already.
    pub notified: bool,
}

impl News {
    pub(crate) fn survey() -> Self {
        Self { survey: true, ..Self::default() }
    }

    pub(crate) fn queued(&mut self, track: i64, due_at: DateTime<Utc>) {
        if due_at >= NEVER {
            return;
        }
        let earliest = self.tracks.entry(track).or_insert(due_at);
        *earliest = due_at.min(*earliest);
    }

    pub(super) fn add(&mut self, more: &Self) {
        self.survey |= more.survey;
        more.tracks.iter().for_each(|(track, due_at)| self.queued(*track, *due_at));
    }

    pub(crate) fn is_for_workers(&self) -> bool {
        self.survey || !self.tracks.is_empty()
    }
}

/// News for one reader, merged until it is read.
#[derive(Default)]
pub(crate) struct Inbox {
    news: Lock<News>,
    arrived: Notify,
}

impl Inbox {
    pub(crate) fn put(&self, more: &News) {
        self.news.lock().add(more);
        self.arrived.notify_one();
    }

    pub(crate) fn take(&self) -> News {
        std::mem::take(&mut self.news.lock())
    }

    pub(crate) async fn arrival(&self) {
        self.arrived.notified().await;
    }
}

/// What all of a process's clients and workers on one database share.
pub(super) struct Hub {
    /// Tells our own notifications from those of other processes.
    pub id: Uuid,
    pub writer: Arc<tokio::sync::Mutex<()>>,
    inboxes: Lock<Vec<Weak<Inbox>>>,
    endings: Notify,
    vacancy: Lock<Option<Vacancy>>,
}

impl Hub {
    pub(super) fn of(database: &Database) -> Arc<Self> {
        static HUBS: LazyLock<Lock<BTreeMap<String, Weak<Hub>>>> = LazyLock::new(Lock::default);
        let mut hubs = HUBS.lock();
        hubs.retain(|_, hub| hub.strong_count() > 0);
        let slot = hubs.entry(database.to_string()).or_default();
        slot.upgrade().unwrap_or_else(|| {
            let (writer, inboxes, endings, vacancy) = Default::default();
            let hub = Arc::new(Self { id: Uuid::now_v7(), writer, inboxes, endings, vacancy });
            *slot = Arc::downgrade(&hub);
            hub
        })
    }

    pub(super) fn deliver(&self, news: &News) {
        if news.endings {
            self.endings.notify_waiters();
        }
        if news.is_for_workers() {
            self.inboxes
                .lock()
                .retain(|inbox| inbox.upgrade().map(|inbox| inbox.put(news)).is_some());
        }
    }
}

impl Store {
    pub(crate) fn inbox(&self) -> Arc<Inbox> {
        let inbox = Arc::default();
        self.shared.hub.inboxes.lock().push(Arc::downgrade(&inbox));
        inbox
    }

    pub(crate) fn vacancy(&self) -> &Lock<Option<Vacancy>> {
        &self.shared.hub.vacancy
    }

    /// Completes when an operation ends in this process, from this call on.
    pub(crate) fn next_ending(&self) -> impl Future<Output = ()> {
        self.shared.hub.endings.notified()
    }

    pub(crate) fn announce(&self, news: News) {
        self.shared.hub.deliver(&news);
        self.shared.notifier.send(&news);
    }

    /// For a transaction that the application has yet to commit.
    pub(crate) fn announce_soon(&self, news: &News) {
        self.shared.notifier.send_soon(news);
    }
}
