//! The web console: pages rendered on the server, from the calls that the command line makes.

mod actions;
mod assets;
mod counts;
mod guard;
mod layout;
mod page;
mod pages;
mod parts;
pub(crate) mod server;
mod slow;
mod visit;

use std::sync::Arc;

use axum::routing::{get, post};
use axum::{Router, middleware};
use blackops_core::operator::View;
use blackops_core::runtime::Runtime;

use self::counts::Counts;
use self::guard::Token;

/// The console, as a router for an application to mount behind its own authentication.
///
/// It lets in every request that reaches it under an allowed host name.
#[derive(Debug)]
#[must_use]
pub struct Console {
    runtime: Runtime,
    hosts: Vec<String>,
    read_only: bool,
    reveals: bool,
    token: Option<Token>,
}

/// What every request has to work with.
struct Shared {
    console: Console,
    counts: Counts,
}

impl Console {
    /// A console that answers to loopback names only, and can change things.
    pub fn new(runtime: &Runtime) -> Self {
        Self {
            runtime: runtime.clone(),
            hosts: ["localhost", "127.0.0.1", "[::1]"].map(String::from).into(),
            read_only: false,
            reveals: true,
            token: None,
        }
    }

    /// Also answers to this host name, such as `ops.example.com`, on any port.
    pub fn host(mut self, name: &str) -> Self {
        self.hosts.extend(guard::host_name(name.trim()));
        self
    }

    /// Shows no buttons, and refuses every change.
    pub fn read_only(self) -> Self {
        Self { read_only: true, ..self }
    }

    /// Never shows values, outcomes or the text of errors.
    pub fn no_reveal(self) -> Self {
        Self { reveals: false, ..self }
    }

    fn view(&self) -> View {
        View::of(&self.runtime)
    }

    /// The routes, to give to [`Router::nest`] under any path.
    pub fn router<S: Clone + Send + Sync + 'static>(self) -> Router<S> {
        let shared = Arc::new(Shared { console: self, counts: Counts::default() });
        Router::new()
            .route("/", get(pages::overview::show))
            .route("/overview", get(pages::overview::show))
            .route("/find", get(pages::find::show))
            .route("/schedules", get(pages::schedules::list))
            .route("/schedules/{name}", get(pages::schedule::show))
            .route("/schedules/{name}/pause", post(actions::pause_schedule))
            .route("/schedules/{name}/resume", post(actions::resume_schedule))
            .route("/schedules/{name}/trigger", post(actions::trigger))
            .route("/operations", get(pages::operations::all))
            .route("/operations/{id}", get(pages::operation::show))
            .route("/operations/{id}/cancel", post(actions::cancel))
            .route("/operations/{id}/retry", post(actions::retry))
            .route("/operations/{id}/signal", post(actions::signal))
            .route("/workflows", get(pages::operations::workflows))
            .route("/dead-letters", get(pages::dead_letters::show))
            .route("/dead-letters/retry", post(actions::retry_dead_letters))
            .route("/queues", get(pages::queues::list))
            .route("/queues/{name}", get(pages::queues::show))
            .route("/queues/{name}/pause", post(actions::pause_queue))
            .route("/queues/{name}/resume", post(actions::resume_queue))
            .route("/workers", get(pages::workers::show))
            .route("/services", get(pages::services::list))
            .route("/services/{id}", get(pages::services::show))
            .route("/services/{id}/cancel", post(actions::cancel_call))
            .route("/assets/{name}", get(assets::serve))
            .route("/{*unknown}", get(async || page::Problem::not_found("There is no such page.")))
            .route_layer(middleware::from_fn_with_state(shared.clone(), guard::admit))
            .with_state(shared)
    }
}
