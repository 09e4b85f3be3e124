//! The operations and service calls that share a root, each under the one that caused it.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use super::View;
use super::browse::{Listed, listed};
use crate::context::Origin;
use crate::error::{Fallible, RuntimeError};
use crate::id::OperationId;
use crate::service::{CallFilter, CallId, ServiceCall};
use crate::store::Tx;

/// The most that are read of the root's descendants, of its calls, and of the operation's children.
const BREADTH: usize = 100;

/// The most ancestors that are followed.
const HEIGHT: usize = 20;

#[derive(Clone, Debug)]
pub enum Node {
    Operation(Box<Listed>),
    Call(Box<ServiceCall>),
}

/// A handler has the id of its call, so the id alone does not tell them apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct NodeId(OperationId, bool);

impl From<OperationId> for NodeId {
    fn from(id: OperationId) -> Self {
        Self(id, false)
    }
}

impl From<CallId> for NodeId {
    fn from(id: CallId) -> Self {
        Self(id.0, true)
    }
}

impl Node {
    pub fn id(&self) -> NodeId {
        match self {
            Self::Operation(operation) => operation.summary.id.into(),
            Self::Call(call) => call.service_call_id.into(),
        }
    }

    /// What it may stand under, the nearest first.
    fn parents(&self) -> [Option<NodeId>; 2] {
        match self {
            Self::Operation(it) => {
                [Some(CallId(it.summary.id).into()), it.causation_id.map(Into::into)]
            }
            Self::Call(call) => [Some(call.caller_id.into()), None],
        }
    }
}

/// As much of a tree as this namespace may see. However large that is, it has what was asked about,
/// with its nearest ancestors and its first children.
#[derive(Clone, Debug)]
pub struct Tree {
    /// Depth first, each with its depth. One whose cause is not here has depth 0.
    pub nodes: Vec<(usize, Node)>,
    /// Whether there are more.
    pub truncated: bool,
}

impl Tree {
    pub fn operation(&self, id: OperationId) -> Option<&Listed> {
        self.nodes.iter().find_map(|(_, node)| match node {
            Node::Operation(it) if it.summary.id == id => Some(&**it),
            _ => None,
        })
    }

    /// The call that an operation serves.
    pub fn call_to(&self, id: OperationId) -> Option<&ServiceCall> {
        self.nodes.iter().find_map(|(_, node)| match node {
            Node::Call(it) if it.operation_id == Some(id) => Some(&**it),
            _ => None,
        })
    }
}

impl View {
    pub async fn tree(&self, id: OperationId) -> Fallible<Tree> {
        let call = match self.stored_call(CallId(id)).await {
            Err(RuntimeError::NoSuchCall(_)) => None,
            call => Some(call?),
        };
        self.tree_around(id, call).await
    }

    pub async fn tree_of_call(&self, call: &ServiceCall) -> Fallible<Tree> {
        self.tree_around(call.operation_id.unwrap_or(call.caller_id), Some(call.clone())).await
    }

    async fn tree_around(&self, id: OperationId, call: Option<ServiceCall>) -> Fallible<Tree> {
        let read = self.store().run(|store| async move {
            let mut tx = store.read().await?;
            let (root, ids, truncated) = relatives(&mut tx, id).await?;
            let receipts = tx.receipts(ids.into_iter().collect()).await?;
            let lanes = tx.lanes(receipts.iter().map(|it| it.lane)).await?;
            let operations = listed(&mut tx, receipts, &lanes).await?;
            tx.commit().await.map(|()| (root, operations, truncated))
        });
        let (root, operations, truncated) = read.await?;
        let page = self.0.stored_calls(CallFilter::new().correlation_id(root), BREADTH).await?;
        let calls = page.calls.into_iter().chain(call).map(|it| Node::Call(it.into()));
        let nodes = operations.into_iter().map(|it| Node::Operation(it.into())).chain(calls);
        let nodes = depth_first(nodes.map(|node| (node.id(), node)).collect());
        Ok(Tree { nodes, truncated: truncated || page.next.is_some() })
    }
}

async fn origin(tx: &mut Tx<'_>, id: OperationId) -> Fallible<Origin> {
    let stored = tx.receipts(vec![id]).await?.pop().and_then(|it| it.origin);
    Ok(Origin::decode(stored.as_deref()).unwrap_or_default())
}

/// The root, the ids of any namespace, and whether some are left out.
async fn relatives(
    tx: &mut Tx<'_>,
    id: OperationId,
) -> Fallible<(OperationId, BTreeSet<OperationId>, bool)> {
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
    Ok((root, ids, truncated))
}

fn depth_first(all: BTreeMap<NodeId, Node>) -> Vec<(usize, Node)> {
    let present: HashSet<_> = all.keys().copied().collect();
    let mut children = HashMap::<_, Vec<_>>::new();
    for node in all.into_values().rev() {
        let parent = node.parents().into_iter().flatten().find(|parent| present.contains(parent));
        children.entry(parent).or_default().push(node);
    }
    let mut under = |parent, depth| {
        children.remove(&parent).into_iter().flatten().map(move |child: Node| (depth, child))
    };
    let (mut nodes, mut stack) = (Vec::new(), Vec::from_iter(under(None, 0)));
    while let Some((depth, node)) = stack.pop() {
        stack.extend(under(Some(node.id()), depth + 1));
        nodes.push((depth, node));
    }
    nodes
}
