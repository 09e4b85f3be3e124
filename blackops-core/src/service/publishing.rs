//! Changing the catalog.
//!
//! Each row has the time at which its declaration was compiled, and only a later one replaces it.
//! Comparing contents instead could not tell an old binary from a new one that takes access back.

use serde::Serialize;

use super::catalog::Catalog;
use super::{Listing, address};
use crate::client::Client;
use crate::error::{Fallible, RuntimeError};
use crate::mistake::{nearest, quoted};
use crate::runtime::Runtime;
use crate::store::catalog::Row;
use crate::word::words;

words! {
    /// What publishing does to one entry of the catalog.
    pub enum CatalogChange {
        /// The catalog did not have it.
        Added = "added",
        /// It replaces what an older binary published.
        Updated = "updated",
        /// The catalog has the same.
        Unchanged = "unchanged",
        /// A newer binary has changed it, or an operator has removed it, and that stands.
        Superseded = "superseded",
    }
}

/// One of the application's operations or restrictions, and what publishing did to it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Published {
    /// Of an operation, a service or an endpoint.
    pub address: String,
    /// What was done.
    pub change: CatalogChange,
}

impl Catalog {
    pub(super) fn change(&self, ours: &Listing, force: bool) -> CatalogChange {
        let Some(Row { listing, removed, .. }) = self.0.get(&ours.address) else {
            return CatalogChange::Added;
        };
        let same = !removed && (&listing.policy, &listing.target) == (&ours.policy, &ours.target);
        match (same, force || ours.built_at > listing.built_at) {
            (true, _) => CatalogChange::Unchanged,
            (false, true) if *removed => CatalogChange::Added,
            (false, true) => CatalogChange::Updated,
            (false, false) => CatalogChange::Superseded,
        }
    }
}

impl Runtime {
    /// Writes what the application serves in its namespace to the catalog, as the start of a
    /// worker does. What a newer binary has published stays, unless `force` is given: that is how
    /// to roll back. Nothing is ever removed.
    ///
    /// # Errors
    ///
    /// If the application serves nothing in this namespace, or the database fails.
    pub async fn publish_services(&self, force: bool) -> Result<Vec<Published>, RuntimeError> {
        let published = self.publish(force).await?;
        let ours = self.store().namespace();
        let problem = match self.registry().catalog.first() {
            _ if !published.is_empty() => return Ok(published),
            None => "the application serves no contract; bind a handler to one with `#[serves(…)]`"
                .into(),
            Some(Listing { address, .. }) => format!(
                "the application serves `{address}`, but runs in the namespace `{ours}`; add \
                 `.namespace(\"{}\")` to the `App`",
                address::namespace(address)
            ),
        };
        Err(RuntimeError::Configuration(problem))
    }

    pub(crate) async fn publish(&self, force: bool) -> Fallible<Vec<Published>> {
        let mut listings = self.registry().catalog.clone();
        listings.retain(|it| address::namespace(&it.address) == self.store().namespace());
        if listings.is_empty() {
            return Ok(Vec::new());
        }
        let publish = self.store().run(|store| async move {
            let mut tx = store.write().await?;
            let addresses = listings.iter().map(|it| &*it.address).collect();
            let (stored, now) = (Catalog(tx.catalog(Some(addresses)).await?), tx.now());
            let (mut published, mut rows) = (Vec::new(), Vec::new());
            for mut listing in listings {
                let change = stored.change(&listing, force);
                // Every binary that exists by now is older than a forced publication.
                listing.built_at = if force { now.max(listing.built_at) } else { listing.built_at };
                let before =
                    stored.0.get(&listing.address).filter(|_| change == CatalogChange::Unchanged);
                published.push(Published { address: listing.address.clone(), change });
                let published_at = before.map_or(now, |row| row.published_at);
                rows.push(Row { listing, published_at, removed: false });
            }
            tx.save_catalog(&rows, force).await?;
            tx.commit().await.map(|()| published)
        });
        publish.await
    }
}

impl Client {
    /// Removes an operation of this namespace from the catalog, or all those of a service or an
    /// endpoint, and gives their addresses. Calls that are open go on. No binary that has been built
    /// by now brings them back.
    ///
    /// # Errors
    ///
    /// If this namespace has published nothing at `address`, or the database fails.
    pub async fn remove_service(&self, address: &str) -> Result<Vec<String>, RuntimeError> {
        self.remove(address, false).await
    }

    /// Lifts what `restrict!` has put on an endpoint or a service of this namespace, as
    /// [`remove_service`](Self::remove_service) removes operations.
    ///
    /// # Errors
    ///
    /// If this namespace has published no restriction at `address`, or the database fails.
    pub async fn remove_restriction(&self, address: &str) -> Result<Vec<String>, RuntimeError> {
        self.remove(address, true).await
    }

    async fn remove(&self, address: &str, restriction: bool) -> Fallible<Vec<String>> {
        let level = address.trim().trim_end_matches('/').to_owned();
        let remove = self.store().run(|store| async move {
            let mut tx = store.write().await?;
            let mut ours: Vec<_> = tx.catalog(None).await?.into_values().collect();
            ours.retain(|Row { listing, .. }| {
                listing.target.is_none() == restriction
                    && address::namespace(&listing.address) == store.namespace()
            });
            let mut rows: Vec<_> = ours
                .extract_if(.., |Row { listing, .. }| match restriction {
                    true => listing.address == level,
                    false => address::is_within(&listing.address, &level),
                })
                .collect();
            if rows.is_empty() {
                let help = nearest(&level, ours.iter().map(|row| &*row.listing.address))
                    .map_or("`service list` shows what it has".into(), |it| {
                        format!("did you mean `{it}`?")
                    });
                return Err(RuntimeError::Input(format!(
                    "the namespace `{}` has published no {} at {}; {help}",
                    store.namespace(),
                    if restriction { "restriction" } else { "operation" },
                    quoted(&level)
                )));
            }
            for row in &mut rows {
                (row.removed, row.published_at) = (true, tx.now());
                row.listing.built_at = row.listing.built_at.max(tx.now());
            }
            tx.save_catalog(&rows, true).await?;
            tx.commit().await.map(|()| rows.into_iter().map(|row| row.listing.address).collect())
        });
        remove.await
    }
}
