//! The web console: over HTTP, in a real browser, and the figures that it shows.

mod actions;
mod browser;
pub mod command;
mod figures;
mod guards;
pub mod http;
mod in_browser;
mod pages;
mod schedules;
mod services;
mod shop;
