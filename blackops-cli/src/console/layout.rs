//! The frame around every page.

use axum::response::Html;
use maud::{DOCTYPE, Markup, html};

use super::page::Page;
use super::visit::Location;
use super::{Console, actions, assets};

/// The path, the name, the key that follows `g`, and the icon's strokes.
const SECTIONS: [(&str, &str, &str, &str); 8] = [
    ("overview", "Overview", "h", "M1.5 8.5h3l2-5.5 3 10 2-4.5h3"),
    ("schedules", "Schedules", "s", "M8 1.8a6.2 6.2 0 1 0 .01 0zM8 4.6V8l2.4 1.6"),
    ("operations", "Operations", "o", "M2 4h.5M5.5 4H14M2 8h.5M5.5 8H14M2 12h.5M5.5 12H14"),
    ("workflows", "Workflows", "f", "M2 2h4.5v4H2zM9.5 10H14v4H9.5zM4.2 6v6h5.3M6.5 4h5.3v6"),
    ("dead-letters", "Dead letters", "d", "M2 3.5h12v9H2zM6.2 6.2l3.6 3.6M9.8 6.2 6.2 9.8"),
    ("queues", "Queues", "q", "M8 2 2 5l6 3 6-3zM2 8l6 3 6-3M2 11l6 3 6-3"),
    ("workers", "Workers", "w", "M2 2.5h12V7H2zM2 9h12v4.5H2zM4.5 4.8h.5M4.5 11.2h.5"),
    ("services", "Services", "v", "M2 5h11.5M11 2.5 13.5 5 11 7.5M14 11H2.5M5 8.5 2.5 11 5 13.5"),
];

/// `console` is `None` for someone who has been refused, and is to learn nothing of it.
pub(super) fn document(console: Option<&Console>, location: &Location, page: Page) -> Html<String> {
    let section = location.path.split('/').next().unwrap_or_default();
    let parent = SECTIONS.iter().find(|it| it.0 == section && it.0 != location.path);
    let markup = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                title { (page.title) " · BlackOps" }
                base href=(location.base);
                link rel="icon" href=(assets::link("icon.svg"));
                link rel="stylesheet" href=(assets::link("console.css"));
                script src=(assets::link("console.js")) {}
            }
            body.bare[console.is_none()] {
                @if let Some(console) = console {
                    a.skip href={ (location.base) (location.with(&[])) "#main" } { "Skip to the content" }
                    (sidebar(console, section, page.live))
                    (shortcuts())
                }
                main #main tabindex="-1" data-live[page.live] {
                    header.title {
                        h1 {
                            @if let (Some((path, name, ..)), Some(_)) = (parent, console) {
                                a href=(path) { (name) } span.slash aria-hidden="true" { "/" }
                            }
                            (page.title)
                        }
                        (page.badges)
                        div.tools { (page.tools) }
                    }
                    (page.body)
                }
                @if let Some(notice) = actions::notice(location) {
                    p.toast role="status" { (notice) }
                }
            }
        }
    };
    Html(markup.into_string())
}

fn sidebar(console: &Console, section: &str, live: bool) -> Markup {
    html! {
        aside.sidebar {
            a.brand href="overview" {
                img src=(assets::link("icon.svg")) alt="" width="26" height="26";
                span { strong { "BlackOps" } small title="Namespace" { (console.view().namespace()) } }
            }
            form.find action="find" role="search" {
                input #find type="search" name="q" placeholder="Id or name" aria-label="Find an id or a name" autocomplete="off" required;
                kbd aria-hidden="true" { "/" }
            }
            nav aria-label="Sections" {
                @for (path, name, key, icon) in SECTIONS {
                    a href=(path) data-key=(key) aria-current=[(path == section).then_some("page")] {
                        svg viewBox="0 0 16 16" aria-hidden="true" { path d=(icon) {} }
                        (name)
                    }
                }
            }
            footer {
                @if console.read_only { span.badge.idle { "read-only" } }
                @if live { button #live.scripted type="button" aria-pressed="true" { "Live" } }
                button #theme.scripted type="button" { "Light or dark" }
                button.scripted type="button" popovertarget="shortcuts" { "Keyboard shortcuts" }
                span.muted { "Times are in UTC" }
            }
        }
    }
}

fn shortcuts() -> Markup {
    html! {
        div #shortcuts.dialog popover {
            h2 { "Keyboard shortcuts" }
            dl.keys {
                dt { kbd { "/" } } dd { "Find an id or a name" }
                dt { kbd { "j" } kbd { "k" } } dd { "Next and previous row" }
                @for (_, name, key, _) in SECTIONS {
                    dt { kbd { "g" } kbd { (key) } } dd { (name) }
                }
                dt { kbd { "t" } } dd { "Light or dark" }
                dt { kbd { "?" } } dd { "This list" }
            }
        }
    }
}
