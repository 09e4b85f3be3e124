//! The console's way into the database.

use chrono::{DateTime, Utc};

use crate::client::Client;
use crate::error::Fallible;
use crate::store::Store;

/// The reads that only the console and the command line make. They are here, and not on
/// [`Client`], to stay out of the stable API.
#[derive(Clone, Debug)]
pub struct View(pub(crate) Client);

impl View {
    pub fn of(client: &Client) -> Self {
        Self(client.clone())
    }

    pub(crate) fn store(&self) -> &Store {
        self.0.store()
    }

    pub fn namespace(&self) -> &str {
        self.store().namespace()
    }

    /// The database's time.
    pub async fn time(&self) -> Fallible<DateTime<Utc>> {
        self.store().time().await
    }
}
