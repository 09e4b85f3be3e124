//! Large batches of new operations, by PostgreSQL's binary `COPY`, which writes whole pages at once.

use chrono::{DateTime, Utc};

use super::Tx;
use super::operations::NewOperation;
use crate::error::Fallible;

/// Below this, one `INSERT` wins by needing fewer round trips.
pub(super) const WORTH_COPYING: usize = 1000;

struct Rows(Vec<u8>);

impl Rows {
    fn new() -> Self {
        Self(b"PGCOPY\n\xff\r\n\0\0\0\0\0\0\0\0\0".into())
    }

    fn push<const N: usize>(&mut self, fields: [Option<&[u8]>; N]) {
        self.0.extend((N as i16).to_be_bytes());
        for field in fields {
            self.0.extend(field.map_or(-1, |bytes| bytes.len() as i32).to_be_bytes());
            self.0.extend(field.unwrap_or_default());
        }
    }
}

fn time(time: DateTime<Utc>) -> [u8; 8] {
    const YEAR_2000: i64 = 946_684_800_000_000;
    (time.timestamp_micros() - YEAR_2000).to_be_bytes()
}

impl Tx<'_> {
    /// Stores operations and queues them, as of [`now`](Self::now).
    pub(super) async fn copy_in(&mut self, queued: &[NewOperation]) -> Fallible<()> {
        let (now, mut operations, mut ready) = (self.now(), Rows::new(), Rows::new());
        operations.0.reserve(queued.iter().map(|it| it.value.len() + 110).sum());
        for it in queued {
            let (id, lane, due_at) =
                (it.id.0.as_bytes(), it.lane.id.to_be_bytes(), time(it.due_at(now).unwrap_or(now)));
            let [backoff, max_backoff, timeout] =
                [it.policy.backoff, it.policy.max_backoff, it.policy.timeout]
                    .map(|it| (it.as_millis() as i64).to_be_bytes());
            operations.push([
                Some(id),
                Some(&lane),
                Some(&time(now)),
                Some(&due_at),
                Some(&backoff),
                Some(&max_backoff),
                Some(&timeout),
                Some(&it.policy.max_attempts.to_be_bytes()),
                Some(it.value.as_bytes()),
                it.origin.as_ref().map(String::as_bytes),
            ]);
            ready.push([Some(&lane), Some(&due_at), Some(id), Some(&[0; 4]), Some(&[0; 4])]);
        }
        let columns =
            "operations (id, lane, received_at, due_at, backoff_ms, max_backoff_ms, timeout_ms,
                                   max_attempts, value, origin)";
        self.copy(columns, &operations.0).await?;
        self.copy("ready (lane, due_at, id, claims, attempts)", &ready.0).await
    }
}
