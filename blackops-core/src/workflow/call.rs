//! Calls from a workflow into another namespace.

use std::borrow::Cow;
use std::fmt;
use std::marker::PhantomData;
use std::pin::Pin;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::command::Durable;
use super::definition::Workflow;
use super::errand::{Order, Subject};
use super::flow::Flow;
use super::record::{Ending, Kind, Label};
use super::state::Action;
use crate::codec;
use crate::duration::MAX_DURATION;
use crate::error::{Fallible, RuntimeError};
use crate::service::asks::Verb;
use crate::service::{
    CallError, CallErrorKind, CallId, CallOutcome, Contract, Mode, Reply, address,
};

impl<'a, W: Workflow> Flow<'a, W> {
    /// Calls a service operation, exactly once, in the mode that the catalog gives it.
    pub fn call<C: Contract>(&self, request: C::Request) -> Call<'a, C::Response, C::Error> {
        self.call_at(C::ADDRESS.into(), codec::encode("request", &request))
    }

    /// Like [`call`](Self::call) with no contract, for an address such as
    /// `billing/billing/invoices/create`. The request, `T` and `E` may be `serde_json::Value`.
    pub fn call_by_name<T, E>(
        &self,
        address: &str,
        request: impl Serialize + DeserializeOwned,
    ) -> Call<'a, T, E> {
        match address::check(address) {
            Ok(()) => self.call_at(address.to_owned().into(), codec::encode("request", &request)),
            Err(mistake) => self.call_at("".into(), Err(RuntimeError::from(mistake))),
        }
    }

    /// Waits for the end of a call that this namespace has made: one that was only accepted, or
    /// whose wait timed out.
    pub fn wait_for_call<C: Contract>(
        &self,
        id: CallId,
    ) -> Call<'a, C::Response, C::Error, wait::Again> {
        self.order("wait".into(), Subject::Call(id, Verb::Wait))
    }

    /// How a call that this namespace has made stands now.
    pub fn look_up_call(&self, id: CallId) -> Call<'a, (), W::Error, wait::Present> {
        self.order("look_up".into(), Subject::Call(id, Verb::LookUp))
    }

    /// Cancels a call that this namespace has made, for all its callers, unless it has ended. Gives
    /// how it then stands.
    pub fn cancel_call(&self, id: CallId) -> Call<'a, (), W::Error, wait::Present> {
        self.order("cancel".into(), Subject::Call(id, Verb::Cancel))
    }

    fn call_at<T, E>(
        &self,
        address: Cow<'static, str>,
        request: Fallible<String>,
    ) -> Call<'a, T, E> {
        self.order(address, Subject::Request(request))
    }

    fn order<T, E, M>(&self, name: Cow<'static, str>, subject: Subject) -> Call<'a, T, E, M> {
        let (label, action) =
            (Label { kind: Kind::Call, name }, Action::Call(Box::new(Order::new(subject))));
        Call {
            durable: Durable::new(&self.state, label, self.shielded, action),
            types: PhantomData,
        }
    }
}

/// A call. Await it for a [`Reply`], whose response depends on what it waits for.
#[must_use = "nothing is called until this is awaited"]
pub struct Call<'a, T, E, M = wait::ByCatalog> {
    durable: Durable<'a>,
    types: PhantomData<fn(T, E, M)>,
}

impl<'a, T, E, M> Call<'a, T, E, M> {
    fn with<N>(mut self, change: impl FnOnce(&mut Order)) -> Call<'a, T, E, N> {
        if let Some(Action::Call(order)) = &mut self.durable.action {
            change(order);
        }
        Call { durable: self.durable, types: PhantomData }
    }

    /// Makes the call safe to repeat, from any run of this namespace. For one address, the same key
    /// and request attach to the first call, even after it has ended. Another request is an
    /// [`IdempotencyConflict`](CallErrorKind::IdempotencyConflict).
    pub fn idempotency_key(self, key: impl Into<String>) -> Self
    where
        M: wait::NewCall,
    {
        self.with(|order| order.key = Some(key.into()))
    }

    /// Stops waiting after this long, with [`WaitTimedOut`](CallErrorKind::WaitTimedOut). The call
    /// goes on.
    pub fn wait_timeout(self, timeout: Duration) -> Self
    where
        M: wait::MayWait,
    {
        self.with(|order| order.wait_timeout = Some(timeout.min(MAX_DURATION)))
    }

    /// Mode `sync`: waits until the call has ended, whatever the catalog's mode is.
    pub fn completed(self) -> Call<'a, T, E, wait::Completed>
    where
        M: wait::Undecided,
    {
        self.with(|order| order.mode = Some(Mode::Sync))
    }

    /// Mode `async`: waits only until the call has been admitted, whatever the catalog's mode is.
    pub fn accepted(self) -> Call<'a, T, E, wait::Accepted>
    where
        M: wait::Undecided,
    {
        self.with(|order| order.mode = Some(Mode::Async))
    }
}

impl<T: DeserializeOwned, E: DeserializeOwned, M: wait::Wait> Future for Call<'_, T, E, M> {
    type Output = Result<Reply<M::Response<T>>, CallError<E>>;

    fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Self::Output> {
        let durable = &mut self.get_mut().durable;
        if !durable.is_as_ordered() {
            return Poll::Pending;
        }
        let (ending, service_call_id) = (ready!(durable.poll_ending(context)), durable.call());
        let kind = match (ending, service_call_id) {
            (Ending::Answered(answer), _) => match CallErrorKind::of(&answer) {
                Some(kind) if !M::REPORTS || answer.outcome == CallOutcome::RejectedNotFound => {
                    kind
                }
                _ => {
                    let Ok(response) = M::response(answer.data()) else { return durable.unfit() };
                    let (service_call_id, status, outcome) =
                        (answer.id, answer.status, answer.outcome);
                    let call_deadline_at = answer.deadline_at;
                    return Poll::Ready(Ok(Reply {
                        service_call_id,
                        status,
                        outcome,
                        call_deadline_at,
                        response,
                    }));
                }
            },
            (Ending::TimedOut, Some(id)) => CallErrorKind::WaitTimedOut(id),
            (Ending::Failed(reason), _) => CallErrorKind::Invalid(reason),
            _ => CallErrorKind::Cancelled,
        };
        Poll::Ready(Err(CallError { service_call_id, kind }))
    }
}

impl<T, E, M> fmt::Debug for Call<'_, T, E, M> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Call").finish_non_exhaustive()
    }
}

/// What a [`Call`] waits for, as types. Only its methods choose between them.
pub mod wait {
    use serde::de::DeserializeOwned;

    /// Whatever the catalog's mode says. The response is `Some` if the call has completed.
    #[derive(Debug)]
    pub enum ByCatalog {}

    /// The end of a new call.
    #[derive(Debug)]
    pub enum Completed {}

    /// The admission of a new call. There is no response.
    #[derive(Debug)]
    pub enum Accepted {}

    /// The end of a call that was made earlier.
    #[derive(Debug)]
    pub enum Again {}

    /// Nothing. A call that has failed is reported, and is no error.
    #[derive(Debug)]
    pub enum Present {}

    #[doc(hidden)]
    pub trait Wait {
        type Response<T>;
        const REPORTS: bool;
        fn response<T: DeserializeOwned>(
            json: Option<&str>,
        ) -> serde_json::Result<Self::Response<T>>;
    }

    macro_rules! waits {
        ($($name:ident, $reports:literal => $response:ty = |$json:pat_param| $decode:expr;)+) => {$(
            impl Wait for $name {
                type Response<T> = $response;
                const REPORTS: bool = $reports;
                fn response<T: DeserializeOwned>($json: Option<&str>) -> serde_json::Result<$response> {
                    $decode
                }
            }
        )+};
    }

    waits! {
        ByCatalog, false => Option<T> = |json| json.map(serde_json::from_str).transpose();
        Completed, false => T = |json| serde_json::from_str(json.unwrap_or_default());
        Again, false => T = |json| Completed::response(json);
        Accepted, false => () = |_| Ok(());
        Present, true => () = |_| Ok(());
    }

    #[doc(hidden)]
    #[diagnostic::on_unimplemented(
        message = "a call is either `async`, and waits until it is accepted, or `sync`, and waits until it has completed",
        label = "what this call waits for is settled already",
        note = "keep one of `.accepted()` and `.completed()`; `flow.wait_for_call` can wait for an accepted call later"
    )]
    pub trait Undecided {}
    #[diagnostic::do_not_recommend]
    impl Undecided for ByCatalog {}

    #[doc(hidden)]
    #[diagnostic::on_unimplemented(message = "only a new call has an idempotency key")]
    pub trait NewCall {}
    impl NewCall for ByCatalog {}
    impl NewCall for Completed {}
    impl NewCall for Accepted {}

    #[doc(hidden)]
    #[diagnostic::on_unimplemented(
        message = "this does not wait for the call's end, so it has no wait to time out"
    )]
    pub trait MayWait {}
    impl MayWait for ByCatalog {}
    impl MayWait for Completed {}
    impl MayWait for Again {}
}
