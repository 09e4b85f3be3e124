//! The boundary: resolve, authorize, look up the key, limit, break the circuit, dispatch.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use chrono::{DateTime, Utc};
use uuid::Uuid;

use super::catalog::Catalog;
use super::{Answer, CallId, CallOutcome, CallPolicy, Caller, Mode, Target, address};
use crate::authorization::Actor;
use crate::context::Origin;
use crate::error::Fallible;
use crate::id::OperationId;
use crate::rules::boundary::Traffic;
use crate::store::Tx;
use crate::store::calls::{End, Made, OpenCall};
use crate::store::gates::Changes;
use crate::store::lanes::Lane;
use crate::store::operations::{Due, NewOperation, chunks};
use crate::trace::TraceContext;

/// A call that a run wants to make.
pub(crate) struct NewCall {
    pub id: CallId,
    pub address: String,
    pub request: String,
    /// A hash of the request.
    pub fingerprint: Uuid,
    /// A hash of the caller's namespace, the address and the idempotency key.
    pub key: Option<Uuid>,
    /// `None` leaves it to the catalog.
    pub mode: Option<Mode>,
    pub correlation_id: OperationId,
    pub trace: Option<TraceContext>,
}

pub(super) enum Admission {
    /// It has a record of its own.
    Recorded(Answer),
    /// Its key names an earlier call with the same request.
    Repeats(CallId),
}

/// A service operation, for the length of one transaction.
struct Door<'c> {
    policy: CallPolicy,
    policy_json: String,
    target: &'c Target,
    lane: Arc<Lane>,
    gate: i64,
    allowed: bool,
    traffic: Traffic,
}

/// What a batch of calls adds to the database.
#[derive(Default)]
struct Rows<'a> {
    made: Vec<Made<'a>>,
    open: Vec<OpenCall>,
    ends: Vec<End>,
    handlers: BTreeMap<&'a str, Vec<NewOperation>>,
}

/// Takes calls through the boundary in order, and gives each one's mode and what became of it.
pub(super) async fn admit(
    tx: &mut Tx<'_>,
    calls: &[(OperationId, &NewCall)],
) -> Fallible<Vec<(Mode, Admission)>> {
    let addresses: BTreeSet<_> = calls.iter().map(|(_, call)| &*call.address).collect();
    let (catalog, namespace) = (Catalog::around(tx, addresses.clone()).await?, tx.namespace());
    let mut doors: BTreeMap<_, _> = (addresses.into_iter())
        .filter_map(|address| Some((address, Door::new(&catalog, address, namespace)?)))
        .collect();
    let may_call = |call: &&NewCall| doors.get(&*call.address).is_some_and(|door| door.allowed);
    let keyed = calls.iter().map(|(_, call)| *call).filter(|it| it.key.is_some()).filter(may_call);
    let keyed: Vec<_> = keyed.collect();
    lock(tx, &mut doors, &keyed).await?;
    let mut firsts = tx.calls_with_keys(keyed.iter().filter_map(|call| call.key).collect()).await?;

    // The wait for the locks may have been long, and a rate counts from the real start.
    let now = tx.fresh_now();
    let (mut rows, mut admissions) = (Rows::default(), Vec::with_capacity(calls.len()));
    for &(caller_id, call) in calls {
        let mut door = doors.get_mut(&*call.address);
        let mode = call.mode.or(door.as_ref().map(|door| door.policy.mode)).unwrap_or_default();
        let (mut outcome, mut deadline_at) = (CallOutcome::RejectedNotFound, None);
        if let Some(door) = &mut door {
            outcome = match call.key.and_then(|key| firsts.get(&key)) {
                _ if !door.allowed => CallOutcome::RejectedForbidden,
                Some(&(first, fingerprint)) if fingerprint == call.fingerprint => {
                    admissions.push((mode, Admission::Repeats(first)));
                    continue;
                }
                Some(_) => CallOutcome::IdempotencyConflict,
                None if door.policy.deadline_at.is_some_and(|at| at <= now) => {
                    CallOutcome::TimedOut
                }
                None => {
                    door.traffic.admit(&door.policy, now).err().unwrap_or(CallOutcome::Accepted)
                }
            };
            if matches!(outcome, CallOutcome::Accepted | CallOutcome::TimedOut) {
                deadline_at = door.policy.deadline(now);
            }
        }
        let door = door.filter(|_| outcome == CallOutcome::Accepted);
        let (dispatched, answer) = (door.is_some(), Answer::new(call.id, outcome, deadline_at));
        if let Some(door) = door {
            firsts.extend(call.key.map(|key| (key, (call.id, call.fingerprint))));
            let caller = Caller {
                namespace: namespace.into(),
                service_call_id: call.id,
                call_deadline_at: deadline_at,
            };
            door.dispatch(caller_id, call, caller, tx.now(), &mut rows);
        } else {
            rows.ends.push(End { answer: answer.clone(), gate: None, broke: false });
        }
        rows.made.push(Made { call, caller_id, mode, deadline_at, dispatched });
        admissions.push((mode, Admission::Recorded(answer)));
    }

    let policies: HashMap<_, _> =
        doors.iter().map(|(address, it)| (*address, &*it.policy_json)).collect();
    tx.record_calls(&rows.made, &policies, &rows.open, &rows.ends).await?;
    for (namespace, handlers) in &rows.handlers {
        for chunk in chunks(handlers) {
            tx.receive_for(namespace, chunk, &[]).await?;
        }
    }
    save_rates(tx, &doors).await.map(|()| admissions)
}

/// Locks the operations whose calls must take turns, and reads their traffic.
async fn lock(
    tx: &mut Tx<'_>,
    doors: &mut BTreeMap<&str, Door<'_>>,
    keyed: &[&NewCall],
) -> Fallible<()> {
    let keyed: BTreeSet<_> = keyed.iter().map(|call| &*call.address).collect();
    let mut gates = BTreeSet::new();
    for (address, door) in
        doors.iter().filter(|(address, it)| it.is_guarded() || keyed.contains(*address))
    {
        gates.insert(door.gate);
        gates.extend(door.policy.circuit.map(|_| address::trial_gate(address)));
    }
    let mut starts = tx.lock_gates(gates.into_iter()).await?;
    for (address, door) in doors.iter_mut().filter(|(_, door)| door.is_guarded()) {
        let (limit, traffic) = (door.policy.limit, &mut door.traffic);
        traffic.starts = starts.remove(&door.gate).unwrap_or_default();
        if limit.bounds_concurrency() {
            traffic.open = tx.count_open_calls(door.gate, limit.free_slots(0)).await?;
        }
        if let Some(circuit) = door.policy.circuit {
            traffic.trials = starts.remove(&address::trial_gate(address)).unwrap_or_default();
            traffic.endings = tx.counted_endings(door.gate, circuit.failures).await?;
        }
    }
    Ok(())
}

/// No row says until when it is needed, so a purge leaves these gates alone.
async fn save_rates(tx: &mut Tx<'_>, doors: &BTreeMap<&str, Door<'_>>) -> Fallible<()> {
    let mut changes = Changes::default();
    for (address, Door { gate, traffic, .. }) in doors.iter().filter(|(_, door)| door.is_guarded())
    {
        for (gate, starts) in
            [(*gate, &traffic.starts), (address::trial_gate(address), &traffic.trials)]
        {
            if *starts != Default::default() {
                changes.starts.push((
                    gate,
                    serde_json::to_string(starts).unwrap_or_default(),
                    None,
                ));
            }
        }
    }
    tx.change_gates(&changes).await
}

impl<'c> Door<'c> {
    fn new(catalog: &'c Catalog, address: &str, caller: &str) -> Option<Self> {
        let (policy, target) = catalog.resolve(address)?;
        let Target { queue, operation_type, priority, gate, workflow, .. } = target;
        let lane = Lane::new(
            address::namespace(address),
            queue,
            operation_type,
            *priority,
            gate.is_some(),
            *workflow,
        );
        Some(Self {
            policy_json: serde_json::to_string(&policy).unwrap_or_default(),
            allowed: policy.allows(caller),
            policy,
            target,
            lane: Arc::new(lane),
            gate: address::gate(address),
            traffic: Traffic::default(),
        })
    }

    fn is_guarded(&self) -> bool {
        self.allowed && (self.policy.limit != Default::default() || self.policy.circuit.is_some())
    }

    fn dispatch<'a>(
        &self,
        caller_id: OperationId,
        call: &'a NewCall,
        caller: Caller,
        requested_at: DateTime<Utc>,
        rows: &mut Rows<'a>,
    ) {
        rows.open.push(OpenCall {
            id: call.id,
            gate: self.gate,
            lane: self.lane.id,
            requested_at,
            deadline_at: caller.call_deadline_at,
            watched: self.policy.circuit.is_some(),
            cancel_with_caller: self.policy.cancel_with_caller,
        });
        // The run's own actor stays behind: the calling code chose it, so it proves nothing here.
        let origin = Origin {
            correlation_id: Some(call.correlation_id),
            causation_id: Some(caller_id),
            actor: Some(Actor::new(&caller.namespace, "namespace")),
            trace: call.trace.clone(),
            gate: self.target.gate,
            caller: Some(Box::new(caller)),
            ..Origin::default()
        };
        let handler = NewOperation::new(
            call.id.0,
            self.lane.clone(),
            self.target.retry,
            call.request.clone(),
            &origin,
        );
        debug_assert_eq!(
            handler.due,
            Due::Now,
            "its place in the queue follows from `requested_at`"
        );
        rows.handlers.entry(address::namespace(&call.address)).or_default().push(handler);
    }
}
