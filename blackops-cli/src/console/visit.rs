//! What a page knows of its request.

use std::sync::Arc;

use axum::extract::{FromRequestParts, OriginalUri, Request};
use axum::http::request::Parts;
use axum::response::Redirect;
use blackops_core::app::registry::Registry;
use blackops_core::controls::Controls;
use blackops_core::operator::View;
use blackops_core::rules::tally::Period;
use blackops_core::runtime::Runtime;
use blackops_core::word::Word;
use chrono::{DateTime, Utc};

use super::Shared;
use super::page::Problem;

/// Where a request is. Links are relative to `base`, so the console works under any path.
#[derive(Clone, Default)]
pub(super) struct Location {
    /// With a slash at each end.
    pub base: String,
    pub path: String,
    parameters: Vec<(String, String)>,
}

impl Location {
    pub(super) fn of(request: &Request) -> Self {
        let uri = request.uri();
        let whole = request.extensions().get().map_or(uri, |OriginalUri(whole)| whole).path();
        let mount = whole.strip_suffix(uri.path()).unwrap_or(whole);
        // Two slashes at the start would name another host.
        let slashes = ['/', '\\'];
        let base = match mount.trim_matches(slashes) {
            "" => "/".into(),
            mount => format!("/{mount}/"),
        };
        let path = match uri.path().trim_start_matches(slashes) {
            "" => "overview".into(),
            path => path.into(),
        };
        let parameters = form_urlencoded::parse(uri.query().unwrap_or_default().as_bytes());
        Self { base, path, parameters: parameters.into_owned().collect() }
    }

    pub(super) fn redirect(&self, link: &str) -> Redirect {
        Redirect::to(&format!("{}{link}", self.base))
    }

    /// A form sends its empty fields too, and they count as absent.
    pub(super) fn get(&self, name: &str) -> Option<&str> {
        let value = self.parameters.iter().find(|(key, _)| key == name);
        value.map(|(_, value)| value.trim()).filter(|value| !value.is_empty())
    }

    /// A link to this page with some parameters changed, and without its notice.
    pub(super) fn with(&self, changes: &[(&str, Option<&str>)]) -> String {
        let is_kept = |key: &str| {
            !["done", "count"].contains(&key) && changes.iter().all(|(name, _)| *name != key)
        };
        let kept = self.parameters.iter().map(|(key, value)| (key.as_str(), value.as_str()));
        let kept = kept.filter(|(key, value)| is_kept(key) && !value.is_empty());
        let changed = changes.iter().filter_map(|(name, value)| Some((*name, (*value)?)));
        link(&self.path, &kept.chain(changed).collect::<Vec<_>>())
    }
}

pub(super) fn link(path: &str, parameters: &[(&str, &str)]) -> String {
    let query = form_urlencoded::Serializer::new(String::new()).extend_pairs(parameters).finish();
    match (query.is_empty(), path.contains('?')) {
        (true, _) => path.into(),
        (_, true) => format!("{path}&{query}"),
        (_, false) => format!("{path}?{query}"),
    }
}

pub(super) struct Visit {
    pub shared: Arc<Shared>,
    pub location: Location,
    /// By the database's clock, like every time that it is compared with.
    pub now: DateTime<Utc>,
}

impl FromRequestParts<Arc<Shared>> for Visit {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, shared: &Arc<Shared>) -> Result<Self, Problem> {
        let now = shared.console.view().time().await?;
        Ok(Self {
            shared: shared.clone(),
            location: parts.extensions.remove().unwrap_or_default(),
            now,
        })
    }
}

impl Visit {
    pub(super) fn runtime(&self) -> &Runtime {
        &self.shared.console.runtime
    }

    pub(super) fn registry(&self) -> &Registry {
        Controls(self.runtime()).registry()
    }

    pub(super) fn view(&self) -> View {
        self.shared.console.view()
    }

    pub(super) fn get(&self, name: &str) -> Option<&str> {
        self.location.get(name)
    }

    pub(super) fn can_change(&self) -> bool {
        !self.shared.console.read_only
    }

    /// Whether private data has been asked for, and may be shown.
    pub(super) fn reveals(&self) -> bool {
        self.shared.console.reveals && self.get("reveal").is_some()
    }

    pub(super) fn period(&self) -> Period {
        self.get("period").and_then(Period::from_word).unwrap_or(Period::Hour)
    }
}
