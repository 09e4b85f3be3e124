//! The operations that share a root, each under the one that caused it.

use std::collections::{BTreeSet, HashMap, HashSet};

use super::browse::{Listed, listed};
use crate::client::Client;
use crate::context::Origin;
use crate::error::{Fallible, RuntimeError};
use crate::id::OperationId;
use crate::store::Tx;

/// The most that are read of the root's descendants, and again of the operation's children.
const BREADTH: usize = 100;

/// The most ancestors that are followed.
const HEIGHT: usize = 20;

#[derive(Clone, Debug)]
pub struct Tree {
    /// Depth first, each with its depth. One whose cause is left out or purged has depth 0.
    pub nodes: Vec<(usize, Listed)>,
    /// Whether there are more.
    pub truncated: bool,
}

impl Client {
    /// The tree that an operation is in. However large that is, this has the operation itself, its
    /// nearest ancestors and its first children.
    #[doc(hidden)]
    pub async fn tree(&self, id: OperationId) -> Fallible<Tree> {
        let tree = self.store().run(|store| async move {
            let mut tx = store.read().await?;
            tx.lane_of(id).await?.ok_or(RuntimeError::NotFound(id))?;
            let (ids, truncated) = relatives(&mut tx, id).await?;
            let receipts = tx.receipts(ids.into_iter().collect()).await?;
            let lanes = tx.lanes(receipts.iter().map(|it| it.lane)).await?;
            let operations = listed(&mut tx, receipts, &lanes).await?;
            tx.commit().await.map(|()| Tree { nodes: depth_first(operations), truncated })
        });
        tree.await
    }
}

async fn origin(tx: &mut Tx<'_>, id: OperationId) -> Fallible<Origin> {
    let stored = tx.receipts(vec![id]).await?.pop().and_then(|it| it.origin);
    Ok(Origin::decode(stored.as_deref()).unwrap_or_default())
}

async fn relatives(tx: &mut Tx<'_>, id: OperationId) -> Fallible<(BTreeSet<OperationId>, bool)> {
    let own = origin(tx, id).await?;
    let root = own.correlation_id.unwrap_or(id);
    let (mut ids, mut truncated) = (BTreeSet::from([root, id]), false);
    let mut cause = own.causation_id;
    while let Some(ancestor) = cause.filter(|it| ids.len() < HEIGHT && ids.insert(*it)) {
        cause = origin(tx, ancestor).await?.causation_id;
    }
    for ancestor in BTreeSet::from([root, id]) {
        let descendants = tx.descendants(ancestor, BREADTH + 1).await?;
        truncated |= descendants.len() > BREADTH;
        ids.extend(descendants.into_iter().take(BREADTH));
    }
    Ok((ids, truncated))
}

fn depth_first(operations: Vec<Listed>) -> Vec<(usize, Listed)> {
    let present: HashSet<_> = operations.iter().map(|it| it.summary.id).collect();
    let mut children = HashMap::<_, Vec<_>>::new();
    for operation in operations.into_iter().rev() {
        let parent = operation.causation_id.filter(|cause| present.contains(cause));
        children.entry(parent).or_default().push(operation);
    }
    let mut under = |parent, depth| {
        children.remove(&parent).into_iter().flatten().map(move |child: Listed| (depth, child))
    };
    let (mut nodes, mut stack) = (Vec::new(), Vec::from_iter(under(None, 0)));
    while let Some((depth, operation)) = stack.pop() {
        stack.extend(under(Some(operation.summary.id), depth + 1));
        nodes.push((depth, operation));
    }
    nodes
}
