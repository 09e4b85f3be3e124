//! Large batches of new operations, by PostgreSQL's binary `COPY`, which writes whole pages at once.

use chrono::{DateTime, Utc};

use super::Tx;
use super::operations::NewOperation;
use super::pool::within;
use super::transaction::STATEMENT_TIMEOUT;
use crate::error::Fallible;

/// Below this, one `INSERT` wins by needing fewer round trips.
pub(super) const WORTH_COPYING: usize = 1000;

/// The server works on one piece while the next is made.
const PIECE_ROWS: usize = 256;

const HEADER: &[u8] = b"PGCOPY\n\xff\r\n\0\0\0\0\0\0\0\0\0";

const TARGETS: [(&str, WriteRow); 2] = [
    (
        "operations (id, lane, received_at, due_at, backoff_ms, max_backoff_ms, timeout_ms,
                     max_attempts, value, origin)",
        operation,
    ),
    ("ready (lane, due_at, id, claims, attempts)", ready),
];

type WriteRow = fn(&NewOperation, DateTime<Utc>, &mut Rows);

struct Rows(Vec<u8>);

impl Rows {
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

fn operation(it: &NewOperation, now: DateTime<Utc>, to: &mut Rows) {
    let [backoff, max_backoff, timeout] =
        [it.policy.backoff, it.policy.max_backoff, it.policy.timeout]
            .map(|it| (it.as_millis() as i64).to_be_bytes());
    to.push([
        Some(it.id.0.as_bytes()),
        Some(&it.lane.id.to_be_bytes()),
        Some(&time(now)),
        Some(&time(it.due_at(now).unwrap_or(now))),
        Some(&backoff),
        Some(&max_backoff),
        Some(&timeout),
        Some(&it.policy.max_attempts.to_be_bytes()),
        Some(it.value.as_bytes()),
        it.origin.as_ref().map(String::as_bytes),
    ]);
}

fn ready(it: &NewOperation, now: DateTime<Utc>, to: &mut Rows) {
    let (lane, due_at) = (it.lane.id.to_be_bytes(), time(it.due_at(now).unwrap_or(now)));
    to.push([Some(&lane), Some(&due_at), Some(it.id.0.as_bytes()), Some(&[0; 4]), Some(&[0; 4])]);
}

impl Tx<'_> {
    /// Stores operations and queues them, as of [`now`](Self::now). Returns false, having done
    /// nothing, if they are too few or this transaction cannot copy.
    pub(super) async fn copy_in(&mut self, queued: &[NewOperation]) -> Fallible<bool> {
        let (now, schema) = (self.now(), &self.store.shared.database.schema);
        let Some(connection) = self.copier().filter(|_| queued.len() >= WORTH_COPYING) else {
            return Ok(false);
        };
        for (target, write) in TARGETS {
            let statement = format!("COPY \"{schema}\".{target} FROM STDIN (FORMAT binary)");
            let copy = async {
                let mut copy = connection.copy_in_raw(&statement).await?;
                let mut rows = Rows(HEADER.into());
                for piece in queued.chunks(PIECE_ROWS) {
                    piece.iter().for_each(|it| write(it, now, &mut rows));
                    copy.send(&*rows.0).await?;
                    rows.0.clear();
                }
                copy.finish().await
            };
            within(STATEMENT_TIMEOUT, copy).await?;
        }
        Ok(true)
    }
}
