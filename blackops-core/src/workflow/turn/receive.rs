//! Puts what comes from outside, letters and the passing of time, on record.

use chrono::{DateTime, Utc};

use super::{Turn, is_idle};
use crate::id::OperationId;
use crate::service::{Answer, CallId};
use crate::store::mail::Letter;
use crate::workflow::record::{Ending, Fact, Kind, Label};
use crate::workflow::state::{Action, RunState};

impl<'a> Turn<'_, 'a> {
    /// Records letters and timers in the order that they came, up to the first signal.
    pub(super) fn receive(&mut self, state: &mut RunState<'a>, now: DateTime<Utc>) {
        self.run.listeners.retain(|position| is_idle(state, *position));
        // A time-out must not overtake a signal that we have not looked for.
        let unseen = |(at, _): &(DateTime<Utc>, u32)| self.looked_at < *at && *at <= now;
        if !self.run.listeners.is_empty()
            && (self.letters.is_none()
                || self.run.timers.iter().take_while(|it| it.0 <= now).any(unseen))
        {
            self.next_look = tokio::time::Instant::now();
            return;
        }
        let mut letters =
            self.letters.as_mut().map(std::mem::take).unwrap_or_default().into_iter().peekable();
        let (mut unread, mut first) = (Vec::new(), true);
        loop {
            let timer = self.run.timers.first().copied().filter(|(at, _)| *at <= now);
            let Some(letter) = letters.next_if(|it| timer.is_none_or(|(at, _)| it.sent_at <= at))
            else {
                let Some((_, position)) = timer else { break };
                self.run.timers.pop_first();
                first &= !self.ring(state, position, now);
                continue;
            };
            let (positions, ending) = match letter.kind {
                // The body may be about to wait for it, or to stop waiting.
                Kind::Signal if !first => {
                    unread.push(letter);
                    break;
                }
                Kind::Signal => match self.listener(state, &letter) {
                    Some(position) => (vec![position], Ending::Ok(letter.data)),
                    None => {
                        unread.push(letter);
                        continue;
                    }
                },
                Kind::Child | Kind::Call => addressees(state, &letter),
                _ => (Vec::new(), Ending::Cancelled),
            };
            self.read.insert(letter.id);
            self.desk.effects.lock().read_letters.push(letter.id);
            first = false;
            for position in positions {
                if let Some(label) = state.known.get(&position).map(|known| known.label.clone()) {
                    state.record_at(position, label, Fact::Ended(ending.clone()));
                }
            }
            if letter.kind == Kind::Cancel {
                state.record(None, Label::new(Kind::Cancel, ""), Fact::Ended(ending));
            }
            if !matches!(letter.kind, Kind::Child | Kind::Call) {
                break;
            }
        }
        if let Some(kept) = &mut self.letters {
            kept.extend(unread.into_iter().chain(letters));
        }
    }

    /// The oldest wait that a signal fits.
    fn listener(&self, state: &RunState<'a>, letter: &Letter) -> Option<u32> {
        self.run.listeners.iter().copied().find(|position| {
            state.commands.get(position).is_some_and(|command| {
                command.label.name == letter.name
                    && matches!(command.action, Some(Action::Signal(_, fits)) if fits(&letter.data))
            })
        })
    }

    /// Says whether that ended a command.
    fn ring(&mut self, state: &mut RunState<'a>, position: u32, now: DateTime<Utc>) -> bool {
        let Some(label) = state
            .commands
            .get(&position)
            .filter(|_| is_idle(state, position))
            .map(|it| it.label.clone())
        else {
            return false;
        };
        let ending = match label.kind {
            Kind::Sleep => Ending::Ok("null".into()),
            Kind::Signal | Kind::Call => Ending::TimedOut,
            _ => {
                self.begin(state, position, now);
                return false;
            }
        };
        state.record_at(position, label, Fact::Ended(ending));
        true
    }
}

/// The positions that wait for the child or the call whose end a letter tells of. There are none if
/// the wait is over, or was in an earlier generation.
fn addressees(state: &RunState<'_>, letter: &Letter) -> (Vec<u32>, Ending) {
    let unreadable = |_| Ending::Failed("its end could not be read".into());
    let Ok(id) = letter.name.parse::<OperationId>() else { return (Vec::new(), Ending::Cancelled) };
    if letter.kind == Kind::Child {
        let position = state.children.get(&id).copied();
        return (
            position.into_iter().collect(),
            serde_json::from_str(&letter.data).unwrap_or_else(unreadable),
        );
    }
    // One that is leaving the call is about to learn of its end from the database.
    let is_leaving = |position: &u32| state.commands.get(position).is_some_and(|it| it.busy);
    let waiting = state.waits_for(CallId(id));
    let answer = serde_json::from_str(&letter.data).and_then(|answer| {
        let result = letter.result.as_deref().map(serde_json::from_str).transpose()?;
        Ok(Box::new(Answer { result, ..answer }))
    });
    let ending = answer.map_or_else(unreadable, Ending::Answered);
    (waiting.filter(|at| !is_leaving(at)).collect(), ending)
}
