//! One file for each page, or large part of one.

mod attempts;
mod attention;
pub(super) mod dead_letters;
pub(super) mod find;
mod history;
pub(super) mod operation;
pub(super) mod operations;
pub(super) mod overview;
pub(super) mod queues;
pub(super) mod schedule;
pub(super) mod schedules;
pub(super) mod services;
mod tree;
pub(super) mod workers;
