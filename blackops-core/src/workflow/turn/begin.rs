//! Begins what a command needs, given what history already has of it.

use std::sync::Arc;

use chrono::{DateTime, SubsecRound, Utc};
use futures_util::future::abortable;

use super::Turn;
use crate::rules::lifecycle::NEVER;
use crate::sync::Lock;
use crate::workflow::desk::Done;
use crate::workflow::errand::Errand;
use crate::workflow::record::{Ending, Fact};
use crate::workflow::state::{Action, Deadline, RunState};
use crate::workflow::step::{StepAttempt, StepContext};

impl<'a> Turn<'_, 'a> {
    pub(super) fn begin(&mut self, state: &mut RunState<'a>, position: u32, now: DateTime<Utc>) {
        let (cancelled, fact) =
            (state.cancelled, state.known.get(&position).and_then(|it| it.fact.clone()));
        let Some(command) = state.commands.get_mut(&position).filter(|it| !it.busy) else { return };
        let (label, doomed) = (command.label.clone(), cancelled && !command.shielded);
        let deadline = match (&mut command.action, fact.as_ref()) {
            (None, _) => return,
            (Some(Action::Child(_)), Some(Fact::Started { child })) => {
                if doomed && self.run.told_to_cancel.insert(*child) {
                    let (desk, child) = (self.desk.clone(), *child);
                    self.jobs.push(Box::pin(async move {
                        desk.cancel(vec![child]).await.map(|()| Done::Other)
                    }));
                }
                return;
            }
            (Some(Action::Call(_)), Some(&Fact::Called { call, .. })) if doomed => {
                command.busy = true;
                // A run leaves as a whole, so it stays for a wait that goes on after a cancellation.
                let goes_on = |at| state.commands.get(&at).is_some_and(|it| it.shielded);
                if state.waits_for(call).any(goes_on) {
                    return state.record_at(position, label, Fact::Ended(Ending::Cancelled));
                }
                return self.desk.effects.lock().errands.push(Errand::leave(position, label, call));
            }
            (Some(Action::Call(_)), Some(&Fact::Called { until, .. })) => {
                // As with a signal, an answer that came in time wins over the time-out.
                self.run.listeners.extend(until.map(|_| position));
                return self.run.timers.extend(until.map(|until| (until, position)));
            }
            _ if doomed => return state.record_at(position, label, Fact::Ended(Ending::Cancelled)),
            (Some(Action::Call(order)), _) => {
                command.busy = true;
                return match order.send(position, label.clone(), &self.desk.claim.context, now) {
                    Ok(errand) => self.desk.effects.lock().errands.push(errand),
                    Err(error) => state.record_at(
                        position,
                        label,
                        Fact::Ended(Ending::Failed(error.to_string())),
                    ),
                };
            }
            (Some(Action::Child(request)), _) => {
                command.busy = true;
                let admit = request
                    .take()
                    .map(|request| self.desk.clone().admit(position, label, *request));
                return self.jobs.extend(admit.map(|admit| Box::pin(admit) as _));
            }
            (Some(Action::Step(..)), Some(Fact::Retrying { at, .. })) if *at > now => {
                self.run.timers.insert((*at, position));
                return;
            }
            (Some(Action::Step(work, policy)), fact) => {
                command.busy = true;
                let attempt = Arc::new(StepAttempt {
                    context: self.desk.claim.context.clone(),
                    generation: self.run.generation,
                    position,
                    attempt: if let Some(Fact::Retrying { attempt, .. }) = fact {
                        attempt + 1
                    } else {
                        1
                    },
                    timeout: policy.timeout,
                    transaction: Default::default(),
                    pen: self.run.pen.clone(),
                    held_pen: Lock::default(),
                });
                let (work, stop) = abortable(work(StepContext(attempt.clone())));
                self.steps.insert(position, stop);
                let work = async { work.await.ok() };
                return self
                    .jobs
                    .push(Box::pin(self.desk.clone().step(label, *policy, attempt, work)));
            }
            (Some(Action::Sleep(deadline)), _) => Some(*deadline),
            (Some(Action::Signal(deadline, _)), _) => {
                self.run.listeners.insert(position);
                *deadline
            }
        };
        let until = match (fact, deadline) {
            (Some(Fact::Waiting { until }), _) => until,
            (_, deadline) => {
                let until = deadline.map(|deadline| match deadline {
                    Deadline::In(duration) => (now + duration).trunc_subsecs(6),
                    Deadline::At(time) => time.clamp(now, NEVER).trunc_subsecs(6),
                });
                state.record_at(position, label, Fact::Waiting { until });
                until
            }
        };
        self.run.timers.extend(until.map(|until| (until, position)));
    }
}
