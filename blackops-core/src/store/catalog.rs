//! The catalog of service operations.

use std::collections::BTreeMap;

use chrono::{DateTime, Utc};

use super::Tx;
use super::sql::{sql, table};
use crate::error::Fallible;
use crate::service::Listing;

pub(crate) struct Row {
    pub listing: Listing,
    pub published_at: DateTime<Utc>,
    /// The row stays, so that an old binary cannot bring the operation back.
    pub removed: bool,
}

impl Tx<'_> {
    /// The rows at `addresses`, or all of them.
    pub(crate) async fn catalog(
        &mut self,
        addresses: Option<Vec<&str>>,
    ) -> Fallible<BTreeMap<String, Row>> {
        let select =
            sql("SELECT address, built_at, policy, coalesce(target, 'null'), published_at, removed
            FROM blackops.catalog");
        let select = match addresses {
            Some(addresses) => select.then(" WHERE address IN ?").list(addresses),
            None => select,
        };
        let rows = self.fetch(select, |row| {
            let listing = Listing {
                address: row.get()?,
                built_at: row.get()?,
                policy: row.json()?,
                target: row.json()?,
            };
            Ok((
                listing.address.clone(),
                Row { listing, published_at: row.get()?, removed: row.get()? },
            ))
        });
        Ok(rows.await?.into_iter().collect())
    }

    /// Stores rows, which are in order of address. Without `force`, only over older ones.
    pub(crate) async fn save_catalog(&mut self, rows: &[Row], force: bool) -> Fallible<()> {
        let json = |Row { listing, .. }: &Row| {
            let target = listing.target.as_ref().and_then(|it| serde_json::to_string(it).ok());
            (serde_json::to_string(&listing.policy).unwrap_or_default(), target)
        };
        let json: Vec<_> = rows.iter().map(json).collect();
        let rows = table(rows.iter().zip(&json))
            .column("address", |(it, _)| &it.listing.address)
            .column("built_at", |(it, _)| it.listing.built_at)
            .column("published_at", |(it, _)| it.published_at)
            .column("removed", |(it, _)| it.removed)
            .column("policy", |(_, json)| &json.0)
            .column("target", |(_, json)| json.1.as_ref());
        let upsert = sql("INSERT INTO blackops.catalog AS c (address, built_at, published_at, removed, policy, target)
            SELECT * FROM ? r WHERE true ON CONFLICT (address) DO UPDATE
            SET built_at = excluded.built_at, published_at = excluded.published_at, removed = excluded.removed,
                policy = excluded.policy, target = excluded.target
            WHERE ? OR excluded.built_at > c.built_at");
        self.execute(upsert.table(rows).bind(force)).await
    }
}
