//! Contracts, and what the attributes register about them.

use std::any::TypeId;
use std::marker::PhantomData;
use std::time::Duration;

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::Mode;
use crate::codec;
use crate::handler::Error;
use crate::rules::lifecycle::{Cause, Report};
use crate::rules::limit::Limit;

/// The address and the types of a service operation. `#[contract(…)]` implements it.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a contract",
    note = "add `#[contract(…)]` to it"
)]
pub trait Contract: 'static {
    /// `namespace/endpoint/service/operation`.
    const ADDRESS: &'static str;
    /// What the caller sends.
    type Request: Serialize + DeserializeOwned + Send + Sync + 'static;
    /// What the handler answers.
    type Response: Serialize + DeserializeOwned + Send + 'static;
    /// How the handler says no.
    type Error: Serialize + DeserializeOwned + Send + 'static;
}

/// Stands for the contract of a call that was made by name, when waiting for it again.
#[derive(Debug)]
pub struct Untyped<T = Value, E = Value>(PhantomData<fn() -> (T, E)>);

impl<T, E> Contract for Untyped<T, E>
where
    T: Serialize + DeserializeOwned + Send + 'static,
    E: Serialize + DeserializeOwned + Send + 'static,
{
    const ADDRESS: &'static str = "";
    type Request = Value;
    type Response = T;
    type Error = E;
}

/// The handler of a contract. `#[serves(…)]` implements it.
pub trait Serves {
    /// What it serves.
    type Contract: Contract;

    /// Ends a deferred operation as `failed`, and gives its caller `error`.
    fn fail(error: <Self::Contract as Contract>::Error) -> Error {
        codec::encode("error", &error).map_or_else(Error::permanent, |json| {
            Error::reported(Report::Failed(Cause::Application, Some(json)))
        })
    }
}

#[diagnostic::on_unimplemented(
    message = "the handler has `{Self}` where its contract has `{T}`",
    label = "this contract's types differ from the handler's",
    note = "`Value` must be the contract's `request`, `Outcome` its `response`, and a workflow's `Error` its `error`"
)]
pub trait Fits<T> {}

#[diagnostic::do_not_recommend]
impl<T> Fits<T> for T {}

/// The arguments of `#[serves]`.
#[derive(Clone, Copy, Debug)]
pub struct Offer {
    pub address: &'static str,
    /// When the attribute was compiled, in microseconds. It tells an old binary from a new one.
    pub built_at: i64,
    pub allow: &'static [&'static str],
    pub mode: Mode,
    pub timeout: Option<Duration>,
    /// In microseconds.
    pub deadline_at: Option<i64>,
    pub limit: Limit,
    /// The failures in a row that open the circuit, and how long it stays open.
    pub circuit: Option<(u32, Duration)>,
    pub cancel_with_caller: bool,
}

/// The contract's address, if the handler's types are the contract's.
pub const fn address_of<C: Contract, V, O, E>() -> &'static str
where
    V: Fits<C::Request>,
    O: Fits<C::Response>,
    E: Fits<C::Error>,
{
    C::ADDRESS
}

/// The arguments of `restrict!`.
#[derive(Debug)]
pub struct Restriction {
    /// Of an endpoint or a service.
    pub address: &'static str,
    pub built_at: i64,
    pub allow: &'static [&'static str],
    pub place: &'static str,
}

inventory::collect!(Restriction);

/// A `call::<T>` in the `impl` of a workflow.
#[derive(Debug)]
pub struct CallSite {
    pub workflow: fn() -> TypeId,
    /// `None` if `T` is no contract, and so the method is not ours.
    pub address: Option<&'static str>,
}

inventory::collect!(CallSite);

/// `Named::<T>::ADDRESS` is the inherent constant if `T` is a contract, and else the trait's.
#[derive(Debug)]
pub struct Named<T: ?Sized>(PhantomData<T>);

impl<C: Contract> Named<C> {
    pub const ADDRESS: Option<&'static str> = Some(C::ADDRESS);
}

pub trait NoContract {
    const ADDRESS: Option<&'static str> = None;
}

impl<T: ?Sized> NoContract for Named<T> {}
