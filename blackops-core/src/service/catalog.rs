//! Reading the catalog.

use std::collections::{BTreeMap, BTreeSet};

use chrono::{DateTime, Utc};
use serde::Serialize;

use super::{CallPolicy, Listing, Target, address};
use crate::client::Client;
use crate::clock;
use crate::error::{Fallible, RuntimeError};
use crate::store::Tx;
use crate::store::catalog::Row;

/// A service operation in the catalog.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct CatalogEntry {
    /// `namespace/endpoint/service/operation`.
    pub address: String,
    /// The handler, if it is in this namespace.
    #[serde(rename = "type")]
    pub operation_type: Option<String>,
    /// With the restrictions of its endpoint and its service.
    pub policy: CallPolicy,
    /// When it last changed.
    #[serde(serialize_with = "clock::serialize")]
    pub published_at: DateTime<Utc>,
}

/// The rows of the catalog, by address.
pub(super) struct Catalog(pub BTreeMap<String, Row>);

impl Catalog {
    /// The rows that bear on these operations.
    pub(super) async fn around(tx: &mut Tx<'_>, addresses: BTreeSet<&str>) -> Fallible<Self> {
        let levels = addresses.into_iter().flat_map(address::levels).collect();
        tx.catalog(Some(levels)).await.map(Self)
    }

    pub(super) fn resolve(&self, address: &str) -> Option<(CallPolicy, &Target)> {
        let [endpoint, service, operation] =
            address::levels(address).map(|it| self.0.get(it).filter(|row| !row.removed));
        let allowed = |level: Option<&Row>| level.map(|row| row.listing.policy.allow.clone());
        let Listing { policy, target, .. } = &operation?.listing;
        let (endpoint_allow, service_allow) = (allowed(endpoint), allowed(service));
        Some((CallPolicy { endpoint_allow, service_allow, ..policy.clone() }, target.as_ref()?))
    }
}

impl Client {
    /// The service operations of this namespace, and those of others that it may call.
    ///
    /// # Errors
    ///
    /// If the database fails.
    pub async fn service_catalog(&self) -> Result<Vec<CatalogEntry>, RuntimeError> {
        let list = self.store().run(|store| async move {
            let mut tx = store.read().await?;
            let (catalog, namespace) = (Catalog(tx.catalog(None).await?), store.namespace());
            tx.commit().await?;
            let entries = catalog.0.iter().filter_map(|(address, row)| {
                let (policy, target) = catalog.resolve(address)?;
                let (operation_type, policy) = match address::namespace(address) == namespace {
                    true => (Some(target.operation_type.clone()), policy),
                    false if policy.allows(namespace) => (None, policy.for_caller(namespace)),
                    false => return None,
                };
                Some(CatalogEntry {
                    address: address.clone(),
                    operation_type,
                    policy,
                    published_at: row.published_at,
                })
            });
            Ok(entries.collect())
        });
        list.await
    }
}
