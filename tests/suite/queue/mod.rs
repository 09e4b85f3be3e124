//! The job queue, through the library and the manual clock.

#[macro_use]
pub mod desk;

mod cancelling;
mod clients;
mod crowds;
mod faults;
mod handler_transactions;
mod key_limits;
mod keys;
mod ledger;
mod options;
mod queues;
mod renewals;
mod retention;
mod retrying;
mod search;
mod sizes;
mod traces;
mod transactions;
