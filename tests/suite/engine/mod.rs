//! Calendars, attributes, schedules and workers, through the library and the manual clock.

#[macro_use]
pub mod script;

mod attributes;
mod authorization;
mod calendar;
mod compile_errors;
mod embedded;
mod evaluation;
mod journal;
mod resumption;
mod services;
mod values;
mod worker;
