//! What workflows ask about calls, served in the transaction that writes their history.

use std::collections::HashMap;

use super::boundary::{self, Admission};
use super::{Answer, CallId, CallOutcome, Mode, NewCall, ending};
use crate::error::Fallible;
use crate::id::OperationId;
use crate::store::Tx;
use crate::store::callers::{Stake, Stakes};

pub(crate) enum Ask {
    Make(Box<NewCall>),
    About(CallId, Verb),
}

/// What a run does about a call that exists.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Verb {
    /// Becomes one of its callers, without waiting.
    Join,
    Wait,
    LookUp,
    Cancel,
    /// Stops being one of its callers, because the run was cancelled.
    Leave,
}

/// The run that asks.
#[derive(Clone, Copy)]
pub(crate) struct Asker {
    pub run: OperationId,
    pub correlation_id: OperationId,
}

pub(crate) struct Served {
    pub answer: Answer,
    /// The call is open, and a letter will tell the run of its end.
    pub waits: bool,
}

/// Gives one reply for each ask, in order.
pub(crate) async fn serve(tx: &mut Tx<'_>, asks: &[(Asker, &Ask)]) -> Fallible<Vec<Served>> {
    if asks.is_empty() {
        return Ok(Vec::new());
    }
    let new = asks.iter().filter_map(|(asker, ask)| match ask {
        Ask::Make(call) => Some((asker.run, &**call)),
        Ask::About(..) => None,
    });
    let mut admissions = boundary::admit(tx, &new.collect::<Vec<_>>()).await?.into_iter();

    let mut plans = Vec::with_capacity(asks.len());
    for (asker, ask) in asks {
        let verb = |mode| if mode == Mode::Sync { Verb::Wait } else { Verb::Join };
        plans.extend(match ask {
            Ask::About(id, verb) => Some((*asker, *id, *verb, None)),
            Ask::Make(_) => admissions.next().map(|(mode, admission)| match admission {
                Admission::Recorded(answer) => (*asker, answer.id, verb(mode), Some(answer)),
                Admission::Repeats(first) => (*asker, first, verb(mode), None),
            }),
        });
    }
    let about = plans.iter().filter(|plan| plan.3.is_none()).map(|plan| (plan.0, plan.1, plan.2));
    let answers = act(tx, about.collect()).await?;

    let served = plans.into_iter().map(|(_, id, verb, answer)| {
        let unknown = || Answer::new(id, CallOutcome::RejectedNotFound, None);
        let answer = answer.or_else(|| answers.get(&id).cloned()).unwrap_or_else(unknown);
        Served { waits: verb == Verb::Wait && !answer.status.has_ended(), answer }
    });
    Ok(served.collect())
}

/// Acts on those of the calls that this namespace made, and gives how each then stands.
pub(crate) async fn act(
    tx: &mut Tx<'_>,
    asks: Vec<(Asker, CallId, Verb)>,
) -> Fallible<HashMap<CallId, Answer>> {
    let ours = tx.calls_made_here(asks.iter().map(|(_, id, _)| *id).collect()).await?;
    // The lock makes an ending either come first, or find the callers that are added here.
    let open = tx.lock_open_calls(ours.clone()).await?;
    let overdue = open.values().filter(|call| call.is_overdue(tx.now()));
    let (mut over, mut left, mut stakes) =
        (overdue.map(|call| call.id).collect::<Vec<_>>(), Vec::new(), Stakes::new());
    for (Asker { run, correlation_id }, id, verb) in asks {
        match verb {
            _ if ours.binary_search(&id).is_err() => {}
            Verb::LookUp => {}
            Verb::Cancel => over.push(id),
            Verb::Join | Verb::Wait | Verb::Leave => {
                let stake = stakes.entry((id, run)).or_insert(Stake {
                    correlation_id,
                    attached: true,
                    waits: false,
                });
                stake.attached = verb != Verb::Leave;
                stake.waits |= verb == Verb::Wait;
                left.extend(
                    open.get(&id)
                        .filter(|it| !stake.attached && it.cancel_with_caller)
                        .map(|it| it.id),
                );
            }
        }
    }
    tx.save_stakes(&stakes).await?;
    over.extend(tx.deserted(left).await?);
    ending::cut_short(tx, over).await?;
    Ok(tx.calls(ours).await?.into_iter().map(|call| (call.answer.id, call.answer)).collect())
}
