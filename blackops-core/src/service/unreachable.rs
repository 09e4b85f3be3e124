//! Finds the calls that a binary would make in vain.

use std::collections::BTreeSet;
use std::time::Duration;

use serde::Serialize;

use super::catalog::Catalog;
use super::contract::CallSite;
use super::{CallOutcome, CatalogChange, address};
use crate::error::RuntimeError;
use crate::runtime::Runtime;
use crate::store::catalog::Row;

/// How far back refusals show what a binary calls by name, or outside a workflow's `impl`.
const RECENT: Duration = Duration::from_secs(24 * 60 * 60);

/// A contract that the application calls, and that would refuse it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Unreachable {
    /// The contract's address.
    pub address: String,
    /// `rejected_not_found` or `rejected_forbidden`.
    pub outcome: CallOutcome,
    /// The code names it. Otherwise it is known only from a call that was refused in the last day.
    pub in_code: bool,
}

impl Runtime {
    /// The contracts that the application calls, and that nobody serves or that do not allow its
    /// namespace. It counts its own catalog as published, and changes nothing.
    ///
    /// # Errors
    ///
    /// If the database fails.
    pub async fn unreachable_contracts(&self) -> Result<Vec<Unreachable>, RuntimeError> {
        let is_ours = |site: &&CallSite| {
            self.registry().operations().any(|it| it.definition.type_id == (site.workflow)())
        };
        let in_code: BTreeSet<_> =
            inventory::iter::<CallSite>().filter(is_ours).filter_map(|it| it.address).collect();
        let listings = self.registry().catalog.clone();
        let check = self.store().run(|store| async move {
            let mut tx = store.read().await?;
            let refused = tx.refused_addresses(tx.now() - RECENT).await?;
            let called: BTreeSet<_> =
                refused.iter().map(|it| &**it).chain(in_code.clone()).collect();
            let (mut catalog, published_at) =
                (Catalog::around(&mut tx, called.clone()).await?, tx.now());
            tx.commit().await?;
            for listing in listings {
                if address::namespace(&listing.address) == store.namespace()
                    && catalog.change(&listing, false) != CatalogChange::Superseded
                {
                    catalog.0.insert(
                        listing.address.clone(),
                        Row { listing, published_at, removed: false },
                    );
                }
            }
            let unreachable = called.into_iter().filter_map(|address| {
                let outcome = match catalog.resolve(address) {
                    None => CallOutcome::RejectedNotFound,
                    Some((policy, _)) if policy.allows(store.namespace()) => return None,
                    Some(_) => CallOutcome::RejectedForbidden,
                };
                Some(Unreachable {
                    address: address.into(),
                    outcome,
                    in_code: in_code.contains(address),
                })
            });
            Ok(unreachable.collect())
        });
        check.await
    }
}
