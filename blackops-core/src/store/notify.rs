//! Carries news between processes with `NOTIFY`.
//!
//! A transaction that notifies takes a lock on the whole server as it commits. So under any
//! load news is sent afterwards, merged, on a connection of its own.

use std::fmt::Write;
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use chrono::DateTime;
use sqlx::postgres::{PgListener, PgPoolOptions};
use sqlx::{AssertSqlSafe, Executor};
use tokio_util::task::AbortOnDropHandle;

use super::database::Address;
use super::pool::{Link, Pool, within};
use super::wake::{Hub, Inbox, News};
use super::{Database, Store};
use crate::engine;
use crate::sync::Lock;

/// The least time between two notifications from one process.
const SPACING: Duration = Duration::from_millis(2);

/// How long a producer must have been quiet to notify in its own statement.
const QUIET: Duration = Duration::from_millis(10);

/// We cannot see the application commit, so we guess: most transactions end within these times.
const GUESSES: [Duration; 2] = [Duration::from_millis(4), Duration::from_millis(30)];

/// PostgreSQL refuses a payload of 8,000 bytes.
const MAX_TRACKS: usize = 150;

const PROBE_INTERVAL: Duration = Duration::from_secs(15);
const ANSWER_TIMEOUT: Duration = Duration::from_secs(5);

pub(super) struct Notifier {
    shared: Arc<Shared>,
    tasks: OnceLock<Option<AbortOnDropHandle<((), ())>>>,
}

struct Shared {
    database: Database,
    hub: Arc<Hub>,
    pool: Pool,
    outbox: Inbox,
    uncommitted: Inbox,
    sending: tokio::sync::Mutex<()>,
    last_enqueue: Lock<Option<Instant>>,
}

impl Database {
    fn notifies(&self) -> bool {
        self.notifications && matches!(self.address, Address::Postgres(_))
    }
}

impl Notifier {
    pub(super) fn new(database: &Database, hub: &Arc<Hub>) -> Self {
        let (outbox, uncommitted, sending, last_enqueue) = Default::default();
        let shared = Shared {
            database: database.clone(),
            hub: hub.clone(),
            pool: Pool::new(1),
            outbox,
            uncommitted,
            sending,
            last_enqueue,
        };
        Self { shared: Arc::new(shared), tasks: OnceLock::new() }
    }

    pub(super) fn send(&self, news: &News) {
        if self.shared.database.notifies() && news.is_for_workers() && !news.notified {
            self.started().outbox.put(news);
        }
    }

    pub(super) fn send_soon(&self, news: &News) {
        self.started().uncommitted.put(news);
    }

    /// A producer that has been quiet may notify in its own statement, which saves a round trip and
    /// is too rare to contend. Gives the payload, short of the time.
    pub(super) fn opening(&self, track: i64) -> Option<String> {
        let before = self.shared.last_enqueue.lock().replace(Instant::now());
        let quiet = before.is_none_or(|before| before.elapsed() > QUIET);
        (quiet && self.shared.database.notifies())
            .then(|| format!("{} {track}@", self.shared.hub.id))
    }

    /// Sends what is left, for a process that is about to exit.
    pub(super) async fn flush(&self, pool: &Pool) {
        self.shared.send(pool).await;
        self.shared.pool.close().await;
    }

    fn started(&self) -> &Shared {
        self.tasks.get_or_init(|| {
            let shared = self.shared.clone();
            let tasks = engine::spawn(async move { tokio::join!(shared.relay(), shared.guess()) });
            tasks.ok().map(AbortOnDropHandle::new)
        });
        &self.shared
    }
}

impl Shared {
    async fn relay(&self) {
        loop {
            self.outbox.arrival().await;
            let pause = tokio::time::sleep(SPACING);
            self.send(&self.pool).await;
            pause.await;
        }
    }

    async fn guess(&self) {
        loop {
            self.uncommitted.arrival().await;
            let mut news = News::default();
            for wait in GUESSES {
                news.add(&self.uncommitted.take());
                tokio::time::sleep(wait).await;
                self.hub.deliver(&news);
                if self.database.notifies() {
                    self.outbox.put(&news);
                }
            }
        }
    }

    async fn send(&self, pool: &Pool) {
        let _sending = self.sending.lock().await;
        let news = self.outbox.take();
        if !news.is_for_workers() {
            return;
        }
        // With no tracks, it asks for a survey.
        let mut payload = self.hub.id.to_string();
        if !news.survey && news.tracks.len() <= MAX_TRACKS {
            for (track, due_at) in &news.tracks {
                let _ = write!(payload, " {track}@{}", due_at.timestamp_micros());
            }
        }
        if let Ok((Link::Postgres(mut connection), _permit)) = pool.take(&self.database).await {
            // Unprepared, for a pooler's sake. Neither part can hold a quote.
            let notify = AssertSqlSafe(format!("NOTIFY \"{}\", '{payload}'", self.database.schema));
            if within(ANSWER_TIMEOUT, connection.execute(notify)).await.is_ok() {
                pool.put(Link::Postgres(connection));
            }
        }
    }
}

impl Store {
    /// Passes other processes' news to this one's workers, for as long as it is polled.
    pub(crate) async fn listen(self) {
        // A pooler would leave the `LISTEN` on a server connection, for other clients to find.
        while self.shared.database.notifies() && !self.shared.database.pooled {
            let _ = self.listen_until_failure().await;
            tokio::time::sleep(Duration::from_secs(1)).await;
        }
    }

    async fn listen_until_failure(&self) -> sqlx::Result<()> {
        let (database, hub) = (&self.shared.database, &self.shared.hub);
        let Address::Postgres(options) = database.current_address() else { return Ok(()) };
        let pool = PgPoolOptions::new().max_connections(1).acquire_timeout(ANSWER_TIMEOUT);
        let pool = pool.max_lifetime(None).idle_timeout(None).connect_lazy_with(*options);
        let mut listener = PgListener::connect_with(&pool).await?;
        listener.eager_reconnect(false);
        within(ANSWER_TIMEOUT, listener.listen(&database.schema)).await?;
        // Whatever was sent while nobody listened is lost.
        hub.deliver(&News::survey());

        let ours = hub.id.to_string();
        loop {
            match tokio::time::timeout(PROBE_INTERVAL, listener.try_recv()).await {
                Err(_) => within(ANSWER_TIMEOUT, listener.execute("SELECT 1")).await.map(drop)?,
                Ok(received) => {
                    let Some(notification) = received? else { return Ok(()) };
                    if !notification.payload().starts_with(&ours) {
                        hub.deliver(&read(notification.payload()));
                    }
                }
            }
        }
    }
}

fn read(payload: &str) -> News {
    let track = |item: &str| {
        let (track, micros) = item.split_once('@')?;
        Some((track.parse().ok()?, DateTime::from_timestamp_micros(micros.parse().ok()?)?))
    };
    let tracks: std::collections::BTreeMap<_, _> = payload.split(' ').filter_map(track).collect();
    News { survey: tracks.is_empty(), tracks, ..News::default() }
}
