//! What every request passes through: the checks before its page, and the headers after it.

use std::fmt;
use std::sync::Arc;

use axum::extract::{Request, State};
use axum::http::uri::Authority;
use axum::http::{HeaderName, HeaderValue, StatusCode, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use blackops_core::error::{Fallible, RuntimeError};
use subtle::ConstantTimeEq;

use super::page::{Page, Problem};
use super::visit::Location;
use super::{Console, Shared, assets, layout};

const HEADERS: [(HeaderName, &str); 5] = [
    (
        header::CONTENT_SECURITY_POLICY,
        "default-src 'none'; style-src 'self'; script-src 'self'; img-src 'self'; \
         connect-src 'self'; form-action 'self'; base-uri 'self'; frame-ancestors 'none'",
    ),
    (header::CACHE_CONTROL, "no-store"),
    // With `no-referrer`, a browser would leave the origin out of our own forms.
    (header::REFERRER_POLICY, "same-origin"),
    (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
    (HeaderName::from_static("cross-origin-resource-policy"), "same-origin"),
];

pub(super) struct Token {
    secret: String,
    /// A host's cookies are shared between its ports, so each console names its own.
    cookie: String,
}

impl Token {
    pub(super) fn generate(port: u16) -> Fallible<Self> {
        let mut bytes = [0; 16];
        getrandom::fill(&mut bytes).map_err(|error| {
            RuntimeError::Configuration(format!("could not make the console's token: {error}"))
        })?;
        let secret = format!("{:032x}", u128::from_be_bytes(bytes));
        Ok(Self { secret, cookie: format!("blackops_console_{port}") })
    }

    pub(super) fn secret(&self) -> &str {
        &self.secret
    }

    fn is(&self, offered: &str) -> bool {
        self.secret.as_bytes().ct_eq(offered.as_bytes()).into()
    }

    fn comes_with(&self, request: &Request) -> bool {
        let cookies = request.headers().get_all(header::COOKIE).iter();
        let cookies = cookies.flat_map(|it| it.as_bytes().split(|byte| *byte == b';'));
        let ours = cookies.filter_map(|it| {
            str::from_utf8(it).ok()?.trim().strip_prefix(&self.cookie)?.strip_prefix('=')
        });
        let bearer = text(request, "authorization").and_then(|it| it.strip_prefix("Bearer "));
        ours.chain(bearer).any(|offered| self.is(offered))
    }

    /// Moves the token from the address bar, where it would be shared with each link, to a cookie.
    fn exchange(&self, location: &Location) -> Option<Response> {
        location.get("token").filter(|offered| self.is(offered))?;
        let cookie = format!("{}={}; Path=/; HttpOnly; SameSite=Lax", self.cookie, self.secret);
        let redirect = location.redirect(&location.with(&[("token", None)]));
        Some(([(header::SET_COOKIE, cookie)], redirect).into_response())
    }
}

impl fmt::Debug for Token {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("..")
    }
}

pub(super) async fn admit(
    State(shared): State<Arc<Shared>>,
    mut request: Request,
    next: Next,
) -> Response {
    let (console, location) = (&shared.console, Location::of(&request));
    let refusal = refusal(console, &location, &request);
    let admitted = refusal.is_none();
    let mut response = match refusal {
        Some(refusal) => refusal,
        None => {
            request.extensions_mut().insert(location.clone());
            next.run(request).await
        }
    };
    if let Some(page) = response.extensions_mut().remove::<Page>() {
        let html = layout::document(admitted.then_some(console), &location, page);
        response = (response.status(), html).into_response();
    }
    for (name, value) in HEADERS {
        response.headers_mut().entry(name).or_insert(HeaderValue::from_static(value));
    }
    response
}

/// The answer to a request that is not to reach its page.
fn refusal(console: &Console, location: &Location, request: &Request) -> Option<Response> {
    let refuse = |status, title, text| Some(Problem::new(status, title, text).into_response());
    // A name that its owner points at this address must not make their pages our origin.
    if !authority(request).and_then(host_name).is_some_and(|it| console.hosts.contains(&it)) {
        let text = "The console does not answer to this host name. Use localhost or, where an \
                    application mounts it, allow the name with Console::host.\n";
        return Some((StatusCode::FORBIDDEN, text).into_response());
    }
    let changes = !request.method().is_safe();
    if let Some(token) = console.token.as_ref().filter(|_| !assets::has(request.uri().path())) {
        if let Some(redirect) = token.exchange(location).filter(|_| !changes) {
            return Some(redirect);
        }
        if !token.comes_with(request) {
            let text = "Open the address that the console printed when it started. Its token is \
                        new at each start.";
            return refuse(StatusCode::UNAUTHORIZED, "Token needed", text);
        }
    }
    if changes && !is_from_our_page(request) {
        let text = "This request did not come from a page of the console, so nothing was changed.";
        return refuse(StatusCode::FORBIDDEN, "Refused", text);
    }
    if changes && console.read_only {
        let text = "This console is read-only, so nothing was changed.";
        return refuse(StatusCode::FORBIDDEN, "Refused", text);
    }
    None
}

/// No page can set these two headers. Unlike a form token, they need no state that replicas share.
fn is_from_our_page(request: &Request) -> bool {
    if let Some(site) = text(request, "sec-fetch-site") {
        return site == "same-origin";
    }
    let origin = text(request, "origin").and_then(|origin| origin.split_once("://"));
    origin.zip(authority(request)).is_some_and(|((_, from), to)| from.eq_ignore_ascii_case(to))
}

fn authority(request: &Request) -> Option<&str> {
    request.uri().authority().map(Authority::as_str).or_else(|| text(request, "host"))
}

pub(super) fn host_name(authority: &str) -> Option<String> {
    let authority = authority.split_once("://").map_or(authority, |(_, rest)| rest);
    let authority = authority.trim_end_matches('/').parse::<Authority>().ok()?;
    Some(authority.host().to_ascii_lowercase())
}

fn text<'a>(request: &'a Request, header: &str) -> Option<&'a str> {
    request.headers().get(header)?.to_str().ok()
}
