//! What a request is answered with: a page, or a problem.

use axum::Extension;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use blackops_core::error::RuntimeError;
use blackops_core::mistake::Mistake;
use maud::{Markup, html};

pub(super) type Answer<T = Page> = Result<T, Problem>;

/// A page without its frame, which the guard adds.
#[derive(Clone, Default)]
pub(super) struct Page {
    pub title: String,
    /// Beside the title.
    pub badges: Markup,
    /// At the far end of the title's line.
    pub tools: Markup,
    pub body: Markup,
    /// It keeps itself up to date.
    pub live: bool,
}

impl Page {
    pub(super) fn new(title: impl Into<String>, body: Markup) -> Self {
        Self { title: title.into(), body, ..Self::default() }
    }

    pub(super) fn live(title: impl Into<String>, body: Markup) -> Self {
        Self { live: true, ..Self::new(title, body) }
    }
}

impl IntoResponse for Page {
    fn into_response(self) -> Response {
        Extension(self).into_response()
    }
}

pub(super) struct Problem {
    pub status: StatusCode,
    title: &'static str,
    pub text: String,
}

impl Problem {
    pub(super) fn new(status: StatusCode, title: &'static str, text: impl Into<String>) -> Self {
        Self { status, title, text: text.into() }
    }

    pub(super) fn not_found(text: impl Into<String>) -> Self {
        Self::new(StatusCode::NOT_FOUND, "Not found", text)
    }
}

impl From<RuntimeError> for Problem {
    fn from(error: RuntimeError) -> Self {
        let (status, title) = match error {
            RuntimeError::NotFound(_) | RuntimeError::NoSuchCall(_) => {
                (StatusCode::NOT_FOUND, "Not found")
            }
            RuntimeError::Input(_) => (StatusCode::BAD_REQUEST, "That did not work"),
            RuntimeError::Storage(_) => (StatusCode::SERVICE_UNAVAILABLE, "The database failed"),
            _ => (StatusCode::CONFLICT, "Refused"),
        };
        Self::new(status, title, error.to_string())
    }
}

impl From<Mistake> for Problem {
    fn from(mistake: Mistake) -> Self {
        RuntimeError::from(mistake).into()
    }
}

impl IntoResponse for Problem {
    fn into_response(self) -> Response {
        let body = html! { p.notice.bad role="alert" { (super::parts::prose(&self.text)) } };
        (self.status, Page::new(self.title, body)).into_response()
    }
}
